"""A trained back end for vectors: projecting them, enrolling models and scoring trials."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import ceil
from operator import add
from typing import Any

import numpy as np

from daskspk.arrays import Array, row_energy, unit_rows
from daskspk.conditions.base import Condition
from daskspk.corpus.protocol import Model, Pairs, numbered
from daskspk.graph.batching import spread, stable_batches
from daskspk.graph.cost import FLOPS, Cost, joined
from daskspk.graph.node import Node, Values, stage, total
from daskspk.models import plda as kernels
from daskspk.store import SCORES, Artefact, Variable, arrays_of
from daskspk.systems.audio import Audio, FrontEnd
from daskspk.systems.dataset import Dataset, LabelledBatch
from daskspk.systems.trained import (
    BLOCK_BYTES,
    FORMS,
    VECTORS,
    Enrolment,
    Trained,
    models_cost,
    pick,
    score_blocks,
    scoring_cost,
    sum_by_owner,
)

BATCHES_PER_SUM = 64
ROWS = 256  # of tests, or of models, that are scored in one product

CENTRE = Variable("centre", "factor", "float64", "the mean that is removed from vectors")
DIRECTIONS = Variable("directions", "direction factor", "float64", "the LDA or PLDA projection")
BETWEEN = Variable("between", "direction", "float64", "between-speaker variances")
SUMS = Variable("sums", "row factor", "float64", "partial sums: by speaker, then of products")
MEASURES = Variable("measures", "model measure", "float32", "seconds, and mean length of vectors")
DURATIONS = "durations"  # a note beside `VECTORS`: each utterance's seconds


@dataclass(frozen=True)
class TrainedVectors(Trained):
    embed: Callable[[Audio], Node]
    lda: Node | None
    plda: Node | None
    mean: Node | None = None
    measures: bool = False  # whether models keep what a calibration by quality needs

    @property
    def parts(self) -> dict[str, Any]:
        """As the stages take them."""
        return {"mean": self.mean, "lda": self.lda, "plda": self.plda}

    def enrol(self, enrolment: Enrolment) -> Node:
        return self._enrol([self.embed(enrolment.audio)], None, enrolment.owners)

    def score(self, audio: Audio, models: Sequence[Node], pairs: Pairs | None) -> Node:
        return score_vectors(vectors=[self.embed(audio)], models=models, pairs=pairs, **self.parts)

    def enrol_all(
        self, data: Dataset, front: FrontEnd, models: Sequence[Model], condition: Condition
    ) -> list[Node]:
        """An utterance that is a test too, as in VoxCeleb's lists, is embedded only once."""
        needed = {u.id: u for model in models for u in model.utterances}
        tested = {u.id for u in data.protocol.trials.tests}
        if tested.isdisjoint(needed):
            return super().enrol_all(data, front, models, condition)
        rest = data.batches([u for name, u in needed.items() if name not in tested], condition)
        batches = [*data.tests(condition), *rest]
        places = {
            u.id: (number, row)
            for number, part in enumerate(batches)
            for row, u in enumerate(part.utterances)
        }
        sizes, blocks = np.array([len(part.utterances) for part in batches]), []
        most = BLOCK_BYTES / self.model_bytes
        for block in stable_batches(models, lambda m: m.id, lambda m: len(m.utterances), most):
            numbers, rows = np.array([places[u.id] for m in block for u in m.utterances]).T
            used, which = np.unique(numbers, return_inverse=True)
            vectors = [self.embed(data.audio(batches[number].batch, front)) for number in used]
            owners = np.repeat(np.arange(len(block)), [len(m.utterances) for m in block])
            starts = sizes[used].cumsum() - sizes[used]
            blocks.append(self._enrol(vectors, starts[which] + rows, owners))
        return blocks

    def _enrol(self, vectors: Sequence[Node], rows: Array | None, owners: Array) -> Node:
        return enrol_vectors(
            vectors=vectors, rows=rows, owners=owners, measures=self.measures, **self.parts
        )


@dataclass(frozen=True)
class Scoring:
    """The trained parts in a task."""

    mean: Artefact | None
    lda: Artefact | None
    plda: Artefact | None

    def project(self, vectors: Array) -> Array:
        mean, lda = self.mean, self.lda
        units = unit_rows(vectors - mean[CENTRE].astype(np.float32) if mean else vectors)
        return kernels.Lda(lda[CENTRE], lda[DIRECTIONS]).project(units) if lda else units

    def tests(self, vectors: Sequence[Artefact]) -> Array:
        return self.project(np.concatenate([*arrays_of(vectors, VECTORS)]))

    def enrol(self, sums: Array, counts: Array) -> Array:
        return self._plda.enrol(sums / counts[:, None], counts) if self._plda else unit_rows(sums)

    def score(self, tests: Array, forms: Array) -> Array:
        """(tests, models)"""
        return self._plda.score(tests, forms) if self._plda else tests @ forms.T

    @cached_property
    def _plda(self) -> kernels.Plda | None:
        own = self.plda
        return kernels.Plda(own[CENTRE], own[DIRECTIONS], own[BETWEEN]) if own else None


def measures_of(vectors: Sequence[Artefact]) -> Array:
    """Each utterance's seconds, and the length of its vector."""
    lengths = np.sqrt(np.concatenate([*map(row_energy, arrays_of(vectors, VECTORS))]))
    return np.column_stack([np.concatenate([part.notes[DURATIONS] for part in vectors]), lengths])


def speaker_sums(
    vectors: Sequence[Node],
    batches: Sequence[LabelledBatch],
    mean: Node | None = None,
    lda: Node | None = None,
    *,
    raw: bool = False,
) -> Node:
    """Of the batches' vectors, projected or `raw`. Speakers are numbered in order of name."""
    speakers = numbered(*(utterances for _, utterances in batches))
    shared = {"n_speakers": 1 + max(int(each.max()) for each in speakers), "raw": raw}
    count = ceil(len(batches) / BATCHES_PER_SUM)
    blocks = zip(spread(vectors, count), spread(speakers, count), strict=True)
    return total(
        [
            accumulate_speakers(vectors=v, speakers=s, mean=mean, lda=lda, **shared)
            for v, s in blocks
        ]
    )


def _width(vectors: Cost, lda: Cost | None) -> int:
    return lda.length(DIRECTIONS) if lda else vectors[VECTORS][1]


def _accumulating(vectors: Sequence[Cost], n_speakers: int, lda: Cost | None) -> Cost:
    width = _width(vectors[0], lda)
    sums = Cost({SUMS: (n_speakers + width, width)}, streams=True)
    return sums + Cost(working=2 * sums.nbytes + 8 * max(each.nbytes for each in vectors))


@stage("LDA, PLDA", stored=False, cost=_accumulating)
def accumulate_speakers(
    vectors: Sequence[Artefact],
    speakers: Sequence[Array],
    n_speakers: int,
    mean: Artefact | None,
    lda: Artefact | None,
    raw: bool,
) -> kernels.SpeakerSums:
    project = np.asarray if raw else Scoring(mean, lda, None).project
    parts = zip(arrays_of(vectors, VECTORS), speakers, strict=True)
    return reduce(add, (kernels.accumulate(project(v), s, n_speakers) for v, s in parts))


def _enrolling(
    vectors: Sequence[Cost], owners: Array, measures: bool, lda: Cost | None, plda: Cost | None
) -> Cost:
    forms = models_cost(FORMS, owners, _width(vectors[0], lda) + 2 * bool(plda))
    rest = models_cost(MEASURES, owners, 2) if measures else Cost()
    return forms + rest + Cost(working=12 * joined(vectors).nbytes)


@stage("enrol", cost=_enrolling)
def enrol_vectors(
    vectors: Sequence[Artefact],
    rows: Array | None,
    owners: Array,
    measures: bool,
    mean: Artefact | None,
    lda: Artefact | None,
    plda: Artefact | None,
) -> Values:
    """`rows` picks the models' utterances, if the vectors are not just those and in order."""
    scoring, counts = Scoring(mean, lda, plda), np.bincount(owners)
    chosen = slice(None) if rows is None else rows
    found: Values = {
        FORMS: scoring.enrol(sum_by_owner(scoring.tests(vectors)[chosen], owners), counts)
    }
    if measures:
        seconds, lengths = sum_by_owner(measures_of(vectors)[chosen], owners).T
        found[MEASURES] = np.column_stack([seconds, lengths / counts])
    return found


def _scoring(vectors: Sequence[Cost], models: Sequence[Cost], pairs: Pairs | None) -> Cost:
    tests = joined(vectors)
    at_once = min(tests.length(VECTORS), ROWS) if pairs else tests.length(VECTORS)
    own = scoring_cost(models, FORMS, at_once, pairs)
    products = 2 * own.length(SCORES) * tests[VECTORS][1]
    return own + Cost(working=9 * tests.nbytes + 40 * own.length(SCORES), seconds=products / FLOPS)


@stage("score", cost=_scoring)
def score_vectors(
    vectors: Sequence[Artefact],
    models: Sequence[Artefact],
    pairs: Pairs | None,
    mean: Artefact | None,
    lda: Artefact | None,
    plda: Artefact | None,
) -> Values:
    """Listed trials cost in proportion to their number, and not to models × tests."""
    scoring = Scoring(mean, lda, plda)
    tests = scoring.tests(vectors)
    if pairs is None:
        return score_blocks(lambda m, _: scoring.score(tests, m), models, FORMS, len(tests), None)
    scores, first = np.empty(len(pairs.tests)), 0
    for forms in arrays_of(models, FORMS):
        inside = np.flatnonzero((first <= pairs.models) & (pairs.models < first + len(forms)))
        starts = np.flatnonzero(np.diff(pairs.tests[inside], prepend=-1))  # of each test's trials
        for trials in filter(len, np.split(inside, starts[ROWS::ROWS])):
            some_tests, rows = np.unique(pairs.tests[trials], return_inverse=True)
            some_models, columns = np.unique(pairs.models[trials] - first, return_inverse=True)
            scores[trials] = scoring.score(tests[some_tests], forms[some_models])[rows, columns]
        first += len(forms)
    return pick(scores, None)
