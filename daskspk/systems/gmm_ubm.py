"""GMM-UBM: MAP-adapted means, scored by their likelihood ratio against the UBM."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from daskspk.arrays import Array
from daskspk.corpus.protocol import Pairs
from daskspk.graph.cost import Cost
from daskspk.graph.node import Node, Values, stage
from daskspk.models import gmm, vts
from daskspk.settings.section import Count, Positive, Section
from daskspk.simd import LANES
from daskspk.store import LENGTHS, SCORES, Artefact, Variable
from daskspk.systems.audio import SPEECH, Audio
from daskspk.systems.dataset import Dataset
from daskspk.systems.frames import FRAMES, Mfcc
from daskspk.systems.mixture import FIRST_ORDER, MEANS, ZEROTH_ORDER, densities_cost, load_gmm
from daskspk.systems.trained import (
    Enrolment,
    Trained,
    models_cost,
    score_blocks,
    scoring_cost,
    sum_by_owner,
)
from daskspk.systems.ubm import TrainedUbm, UbmRecogniser

SHIFTS = Variable("shifts", "model component feature", "float32", "MAP shifts of the means")


class Map(Section):
    relevance: Positive = 8.0
    top: Annotated[Count, Field(le=128)] = 10  # with five, scores err by a tenth of their spread


class GmmUbm(UbmRecogniser):
    name = "gmm-ubm"

    mfcc: Mfcc = Mfcc(cepstra=20, bands=32, deltas=2, floor=10.0)
    map: Map = Map()

    def train(self, data: Dataset) -> Trained:
        return TrainedGmmUbm(self.train_ubm(data), self.map)


@dataclass(frozen=True)
class TrainedGmmUbm(Trained):
    ubm: TrainedUbm
    map: Map

    @property
    def model_bytes(self) -> int:
        return 4 * self.ubm.components * self.ubm.width

    def enrol(self, enrolment: Enrolment) -> Node:
        statistics = self.ubm.statistics(enrolment.audio)
        return adapt_models(
            statistics=statistics, owners=enrolment.owners, relevance=self.map.relevance
        )

    def score(self, audio: Audio, models: Sequence[Node], pairs: Pairs | None) -> Node:
        if self.ubm.compensated:
            return score_compensated(
                statistics=self.ubm.statistics(audio), models=models, pairs=pairs
            )
        features, ubm = self.ubm.features(audio), self.ubm.model
        return score_mixtures(
            features=features, ubm=ubm, models=models, pairs=pairs, top=self.map.top
        )


@stage(
    "enrol",
    cost=lambda statistics, owners: models_cost(SHIFTS, owners, *statistics[FIRST_ORDER][1:]),
)
def adapt_models(statistics: Artefact, owners: Array, relevance: float) -> Values:
    zeroth, first = (sum_by_owner(statistics[n], owners) for n in (ZEROTH_ORDER, FIRST_ORDER))
    return {SHIFTS: gmm.adapt(zeroth, first, relevance)}


def _scoring(
    features: Cost, ubm: Cost, models: Sequence[Cost], pairs: Pairs | None, top: int
) -> Cost:
    (frames, width), tests = features[FRAMES], features.length(LENGTHS)
    cost = scoring_cost(models, SHIFTS, tests, pairs, 4) + densities_cost(frames, *ubm[MEANS])
    seconds = cost.length(SCORES) * SPEECH * frames / tests * top * width * 7e-11
    panel = 4 * LANES * ubm.length(MEANS) * (width + 2)
    return cost + Cost({}, 8 * frames * top + 2 * panel, seconds)


@stage("score", cost=_scoring)
def score_mixtures(
    features: Artefact, ubm: Artefact, models: Sequence[Artefact], pairs: Pairs | None, top: int
) -> Values:
    background, tests = load_gmm(ubm), features.split(FRAMES)
    best = [gmm.top_components(background, frames, top) for frames in tests]

    def score(shifts: Array, wanted: Array) -> Array:
        # Laying out a test's own models costs about as much as scoring eight times as many.
        whole = 8 * wanted.sum(axis=1) >= len(shifts)
        packed, scores = whole.any() and gmm.pack(shifts), np.zeros(wanted.shape)
        for i, row in enumerate(wanted):
            if packed and whole[i]:
                scores[i] = gmm.score(background, packed, tests[i], best[i])
            elif row.any():
                scores[i, row] = gmm.score(background, gmm.pack(shifts[row]), tests[i], best[i])
        return scores

    return score_blocks(score, models, SHIFTS, len(tests), pairs)


@stage(
    "score",
    cost=lambda statistics, models, pairs: scoring_cost(
        models, SHIFTS, statistics.length(FIRST_ORDER), pairs
    ),
)
def score_compensated(
    statistics: Artefact, models: Sequence[Artefact], pairs: Pairs | None
) -> Values:
    zeroth, first = statistics[ZEROTH_ORDER], statistics[FIRST_ORDER]
    return score_blocks(
        lambda shifts, _: vts.score(zeroth, first, shifts), models, SHIFTS, len(zeroth), pairs
    )
