"""GMM-SVM: one machine for each speaker, against the background's utterances."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from daskspk.arrays import Array
from daskspk.corpus.manifest import by_speaker
from daskspk.corpus.protocol import Pairs
from daskspk.graph.cost import FLOPS, Cost, joined
from daskspk.graph.node import Node, Values, stage
from daskspk.models import gmm, svm
from daskspk.seeding import shuffled
from daskspk.settings.section import Count, Positive, Section
from daskspk.store import Artefact, Variable, ahead
from daskspk.systems.audio import Audio
from daskspk.systems.dataset import Dataset
from daskspk.systems.frames import Mfcc
from daskspk.systems.mixture import FIRST_ORDER, WEIGHTS, ZEROTH_ORDER
from daskspk.systems.score_norm import in_turns
from daskspk.systems.trained import (
    FORMS,
    VECTORS,
    Enrolment,
    Trained,
    models_cost,
    score_linear,
    scoring_cost,
)
from daskspk.systems.ubm import TrainedUbm, UbmRecogniser

GRAM = Variable("gram", "utterance other", "float32", "products of the vectors")


class Svm(Section):
    relevance: Positive = 8.0
    cost: Positive = 10.0
    impostors: Annotated[Count, Field(ge=2, le=20_000)] = 2000


class GmmSvm(UbmRecogniser):
    """A linear SVM for each speaker, on the supervectors of single utterances."""

    name = "gmm-svm"

    mfcc: Mfcc = Mfcc(floor=10.0)
    svm: Svm = Svm()

    def train(self, data: Dataset) -> Trained:
        ubm, speakers = self.train_ubm(data), by_speaker(data.background("cohort"))
        order = shuffled(speakers, data.seed, "svm")
        others = in_turns([speakers[name] for name in order], self.svm.impostors)
        statistics = [ubm.statistics(data.audio(b, self.front)) for b, _ in data.batches(others)]
        vectors = svm_impostors(statistics=statistics, ubm=ubm.model, relevance=self.svm.relevance)
        return TrainedGmmSvm(ubm, self.svm, vectors, tuple(u.speaker for u in others))


@dataclass(frozen=True)
class TrainedGmmSvm(Trained):
    ubm: TrainedUbm
    svm: Svm
    impostors: Node
    speakers: tuple[str, ...]  # of the impostors' utterances

    @property
    def model_bytes(self) -> int:
        return 4 * self.ubm.components * self.ubm.width

    def enrol(self, enrolment: Enrolment) -> Node:
        return train_machines(
            statistics=self.ubm.statistics(enrolment.audio),
            owners=enrolment.owners,
            ubm=self.ubm.model,
            impostors=self.impostors,
            barred=np.array(enrolment.speakers)[:, None] == np.array(self.speakers),
            relevance=self.svm.relevance,
            cost=self.svm.cost,
        )

    def score(self, audio: Audio, models: Sequence[Node], pairs: Pairs | None) -> Node:
        statistics, ubm, relevance = self.ubm.statistics(audio), self.ubm.model, self.svm.relevance
        return score_machines(
            statistics=statistics, ubm=ubm, models=models, pairs=pairs, relevance=relevance
        )


def _impostors_cost(statistics: Sequence[Cost]) -> Cost:
    count, components, width = joined(statistics)[FIRST_ORDER]
    size = components * width
    shapes = {VECTORS: (count, size), GRAM: (count, count)}
    return Cost(shapes, 4 * count * size, count**2 * size / FLOPS, streams=True)


@stage("enrol", cost=_impostors_cost)
def svm_impostors(statistics: Sequence[Artefact], ubm: Artefact, relevance: float) -> Values:
    parts = ahead(lambda batch: _supervectors(batch, ubm, relevance), statistics, ubm.store)
    vectors = np.vstack([*parts])
    return {VECTORS: vectors, GRAM: vectors @ vectors.T}


def _training(statistics: Cost, owners: Array, impostors: Cost, barred: Array) -> Cost:
    count, size = impostors[VECTORS]
    forms, kernel = models_cost(FORMS, owners, size + 1), (count + np.bincount(owners).max()) ** 2
    working = statistics.bytes_of(FIRST_ORDER) + 4 * len(owners) * count + 16 * int(kernel)
    return forms + Cost({}, working, barred.size * 2e-5)


@stage("enrol", cost=_training)
def train_machines(
    statistics: Artefact,
    owners: Array,
    ubm: Artefact,
    impostors: Artefact,
    barred: Array,
    relevance: float,
    cost: float,
) -> Values:
    """`barred` is (models, impostors): true where they are one speaker."""
    vectors, others = _supervectors(statistics, ubm, relevance), impostors[VECTORS]
    cross, gram = vectors @ others.T, impostors[GRAM]
    near, far = (
        np.zeros((len(barred), len(vectors)), np.float32),
        np.zeros(barred.shape, np.float32),
    )
    offsets = np.zeros(len(barred), np.float32)
    for model, allowed in enumerate(~barred):
        own = owners == model
        products = cross[np.ix_(own, allowed)], gram[np.ix_(allowed, allowed)]
        near[model, own], far[model, allowed], offsets[model] = svm.separate(
            vectors[own], *products, cost
        )
    return {FORMS: np.column_stack([near @ vectors + far @ others, offsets])}


@stage(
    "score",
    cost=lambda statistics, models, pairs: (
        scoring_cost(models, FORMS, statistics.length(FIRST_ORDER), pairs)
        + Cost({}, 2 * statistics.nbytes, 1.25e-9 * statistics.nbytes)
    ),
)
def score_machines(
    statistics: Artefact,
    ubm: Artefact,
    models: Sequence[Artefact],
    pairs: Pairs | None,
    relevance: float,
) -> Values:
    tests = _supervectors(statistics, ubm, relevance)
    return score_linear(np.pad(tests, ((0, 0), (0, 1)), constant_values=1), models, pairs)


def _supervectors(statistics: Artefact, ubm: Artefact, relevance: float) -> Array:
    shifts = gmm.adapt(statistics[ZEROTH_ORDER], statistics[FIRST_ORDER], relevance)
    return svm.supervectors(shifts, ubm[WEIGHTS])
