"""Back ends for one vector an utterance: LDA, then PLDA or the cosine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from math import ceil
from operator import add
from typing import Any, Literal, Self

import numpy as np

from daskspk.arrays import Array, unit_rows
from daskspk.corpus.protocol import Pairs, numbered
from daskspk.errors import DaskspkError
from daskspk.graph.batching import spread
from daskspk.graph.cost import Cost
from daskspk.graph.node import Node, Values, stage, total
from daskspk.models import plda as kernels
from daskspk.settings.section import Iterations, Section, Share, Whole
from daskspk.store import Artefact, Variable, arrays_of
from daskspk.systems.audio import Audio
from daskspk.systems.base import Recogniser
from daskspk.systems.dataset import Dataset
from daskspk.systems.trained import (
    FORMS,
    VECTORS,
    Enrolment,
    Trained,
    models_cost,
    score_blocks,
    score_linear,
    scoring_cost,
    sum_by_owner,
)

LDA_DIMENSIONS = 200
BATCHES_PER_SUM = 64

CENTRE = Variable("centre", "factor", "float64", "the mean that LDA or PLDA removes")
DIRECTIONS = Variable("directions", "direction factor", "float64", "the LDA or PLDA projection")
BETWEEN = Variable("between", "direction", "float64", "between-speaker variances")
SUMS = Variable("sums", "row factor", "float64", "partial sums: by speaker, then of products")


class Lda(Section):
    dimensions: Whole | None = None
    smoothing: Share = 0.1


class Plda(Section):
    iterations: Iterations = 10
    smoothing: Share = 0.3


class VectorRecogniser(Recogniser):
    """A recogniser that makes one vector of each utterance. `train_scoring` does the rest."""

    lda: Lda = Lda()
    scoring: Literal["plda", "cosine"] = "plda"
    plda: Plda = Plda()

    def settings(self) -> dict[str, Any]:
        idle = ("plda.",) if self.scoring == "cosine" else ()
        return {key: value for key, value in super().settings().items() if not key.startswith(idle)}

    def with_lda(self, data: Dataset, width: int) -> Self:
        """With LDA's dimensions set, for vectors of that width."""
        if (dimensions := self.lda.dimensions) is None:
            # Fewer speakers cannot say which directions to drop.
            speakers = len({u.speaker for u in data.background("plda")})
            dimensions = LDA_DIMENSIONS if speakers > LDA_DIMENSIONS else width
        return self.with_values(lda={"dimensions": min(dimensions, width)})

    def train_scoring(self, embed: Callable[[Audio], Node], data: Dataset) -> Trained:
        """`embed` gives a node of `VECTORS`."""
        if not self.lda.dimensions and self.scoring == "cosine":
            return TrainedVectors(embed, None, None)
        batches = data.training("plda", noisy=self.multi_condition)
        speakers = numbered(*(utterances for _, utterances in batches))
        n_speakers = 1 + max(int(numbers.max()) for numbers in speakers)
        if not 1 < n_speakers < len(data.background("plda")):
            raise DaskspkError(
                "LDA and PLDA need two or more background speakers, some with several utterances; "
                'add to corpus.background, or set scoring = "cosine" and lda.dimensions = 0'
            )
        vectors = [embed(data.audio(batch, self.front)) for batch, _ in batches]
        count = ceil(len(batches) / BATCHES_PER_SUM)

        def sums(lda: Node | None) -> Node:
            blocks = zip(spread(vectors, count), spread(speakers, count), strict=True)
            return total(
                [
                    accumulate_speakers(vectors=v, speakers=s, n_speakers=n_speakers, lda=lda)
                    for v, s in blocks
                ]
            )

        lda = estimate_lda(sums=sums(None), **dict(self.lda)) if self.lda.dimensions else None
        plda = estimate_plda(sums=sums(lda), **dict(self.plda)) if self.scoring == "plda" else None
        return TrainedVectors(embed, lda, plda)


@dataclass(frozen=True)
class TrainedVectors(Trained):
    embed: Callable[[Audio], Node]
    lda: Node | None
    plda: Node | None

    def enrol(self, enrolment: Enrolment) -> Node:
        vectors = self.embed(enrolment.audio)
        return enrol_vectors(vectors=vectors, owners=enrolment.owners, lda=self.lda, plda=self.plda)

    def score(self, audio: Audio, models: Sequence[Node], pairs: Pairs | None) -> Node:
        vectors = self.embed(audio)
        return score_vectors(
            vectors=vectors, models=models, pairs=pairs, lda=self.lda, plda=self.plda
        )


def _width(vectors: Cost, lda: Cost | None) -> int:
    return lda.length(DIRECTIONS) if lda else vectors[VECTORS][1]


def _accumulating(vectors: Sequence[Cost], n_speakers: int, lda: Cost | None) -> Cost:
    width = _width(vectors[0], lda)
    sums = Cost({SUMS: (n_speakers + width, width)}, streams=True)
    return sums + Cost(working=2 * sums.nbytes + 8 * max(each.nbytes for each in vectors))


def _lda_cost(sums: Cost, dimensions: int) -> Cost:
    width = sums[SUMS][1]
    return Cost({CENTRE: (width,), DIRECTIONS: (min(dimensions, width), width)}, 12 * sums.nbytes)


def _enrolling(vectors: Cost, owners: Array, lda: Cost | None, plda: Cost | None) -> Cost:
    forms = models_cost(FORMS, owners, _width(vectors, lda) + 2 * bool(plda))
    return forms + Cost(working=12 * vectors.nbytes)


@stage("LDA, PLDA", stored=False, cost=_accumulating)
def accumulate_speakers(
    vectors: Sequence[Artefact], speakers: Sequence[Array], n_speakers: int, lda: Artefact | None
) -> kernels.SpeakerSums:
    parts = zip(arrays_of(vectors, VECTORS), speakers, strict=True)
    return reduce(add, (kernels.accumulate(_project(v, lda), s, n_speakers) for v, s in parts))


@stage("LDA, PLDA", cost=_lda_cost)
def estimate_lda(sums: kernels.SpeakerSums, dimensions: int, smoothing: float) -> Values:
    lda = kernels.train_lda(sums, dimensions, smoothing)
    return {CENTRE: lda.centre, DIRECTIONS: lda.directions}


@stage(
    "LDA, PLDA", cost=lambda sums: _lda_cost(sums, sums[SUMS][1]) + Cost({BETWEEN: sums[SUMS][1:]})
)
def estimate_plda(sums: kernels.SpeakerSums, iterations: int, smoothing: float) -> Values:
    plda = kernels.train_plda(sums, iterations, smoothing)
    return {CENTRE: plda.centre, DIRECTIONS: plda.directions, BETWEEN: plda.between}


@stage("enrol", cost=_enrolling)
def enrol_vectors(
    vectors: Artefact, owners: Array, lda: Artefact | None, plda: Artefact | None
) -> Values:
    sums, counts = sum_by_owner(_project(vectors[VECTORS], lda), owners), np.bincount(owners)
    return {FORMS: _load(plda).enrol(sums / counts[:, None], counts) if plda else unit_rows(sums)}


@stage(
    "score",
    cost=lambda vectors, models, pairs: (
        scoring_cost(models, FORMS, vectors.length(VECTORS), pairs)
        + Cost(working=8 * vectors.nbytes)
    ),
)
def score_vectors(
    vectors: Artefact,
    models: Sequence[Artefact],
    pairs: Pairs | None,
    lda: Artefact | None,
    plda: Artefact | None,
) -> Values:
    tests = _project(vectors[VECTORS], lda)
    if not plda:
        return score_linear(tests, models, pairs)
    model = _load(plda)
    return score_blocks(lambda some, _: model.score(tests, some), models, FORMS, len(tests), pairs)


def _project(vectors: Array, lda: Artefact | None) -> Array:
    units = unit_rows(vectors)
    return kernels.Lda(lda[CENTRE], lda[DIRECTIONS]).project(units) if lda else units


def _load(plda: Artefact) -> kernels.Plda:
    return kernels.Plda(plda[CENTRE], plda[DIRECTIONS], plda[BETWEEN])
