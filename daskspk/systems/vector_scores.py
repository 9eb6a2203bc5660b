"""The scores of a back end for vectors, in time and memory that follow the number of trials.

Scores against the cohort are reduced to their moments in the task that makes them, and are never
stored: at VoxCeleb1-E's size they would fill 3.5 GB for the models, and as much in each condition.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np

from daskspk.arrays import Array
from daskspk.conditions.base import CLEAN
from daskspk.corpus.protocol import Pairs
from daskspk.graph.batching import stable_batches
from daskspk.graph.cost import FLOPS, Cost, Shape, joined
from daskspk.graph.node import Node, Values, stage
from daskspk.models import cohort as kernels
from daskspk.models.plda import SpeakerSums
from daskspk.results.trials import FUSION
from daskspk.store import SCORES, Artefact, Variable, arrays_of
from daskspk.systems.audio import Audio, FrontEnd
from daskspk.systems.dataset import Dataset, TestSet
from daskspk.systems.score_norm import COHORT, Norm, impostors, in_turns, normalise_scores
from daskspk.systems.trained import FORMS, VECTORS, gather, pick
from daskspk.systems.vector_stages import (
    MEASURES,
    ROWS,
    SUMS,
    Scoring,
    TrainedVectors,
    enrol_vectors,
    measures_of,
    score_vectors,
    speaker_sums,
)

# Each scoring task reads all the models, so it takes on tests in proportion to their number.
MODELS_PER_TEST = 16

TERMS = Variable("terms", "trial term", "float32", "the score, and measures of its two sides")


class Block(NamedTuple):
    """Some batches of tests that are scored together."""

    scores: Node
    vectors: Sequence[Node]
    models: Sequence[Node]
    pairs: Pairs | None
    trials: Sequence[int]  # of each batch, if there are several

    @property
    def terms(self) -> Node:
        return quality_terms(
            scores=self.scores, vectors=self.vectors, models=self.models, pairs=self.pairs
        )


@dataclass(frozen=True)
class VectorScorer:
    trained: TrainedVectors
    front: FrontEnd
    top: int | None = None  # how many of the cohort's scores count; None for all
    cohort_models: Sequence[Node] = ()  # for T-norm
    cohort_vectors: Sequence[Node] = ()  # for Z-norm
    cohort_speakers: Sequence[str] = ()  # of those vectors
    calibration: Node | None = None

    @classmethod
    def of(
        cls,
        trained: TrainedVectors,
        front: FrontEnd,
        norm: Norm,
        data: Dataset,
        *,
        means: bool = False,
    ) -> Self:
        """With `means`, each speaker in the cohort is the mean of all their vectors."""
        if norm.kind == "none":
            return cls(trained, front)
        others = impostors(data, norm.cohort)
        if means:
            speakers = [model.speaker for model in others]
            vectors = [_speaker_means(trained, front, data, set(speakers))]
            own = {"rows": None, "owners": np.arange(len(speakers)), "measures": False}
            models = [enrol_vectors(vectors=vectors, **own, **trained.parts)]
        else:
            speech = in_turns([model.utterances for model in others], norm.cohort)
            speakers = [u.speaker for u in speech]
            vectors = [trained.embed(data.audio(batch, front)) for batch, _ in data.batches(speech)]
            models = trained.enrol_all(data, front, others, CLEAN)
        by_model = (vectors, speakers) if norm.by_model else ((), ())
        return cls(trained, front, norm.counted, models if norm.by_test else (), *by_model)

    def scores(self, data: Dataset, test_sets: Sequence[TestSet]) -> list[list[Node]]:
        return [
            [node for block in blocks for node in self._by_batch(block)]
            for blocks in self.blocks(data, test_sets)
        ]

    def blocks(self, data: Dataset, test_sets: Sequence[TestSet]) -> Iterator[list[Block]]:
        """For each test set, its scores before any calibration."""
        trials, trained = data.protocol.trials, self.trained
        tests = [part.utterances for part in data.tests(CLEAN)]
        ends = list(accumulate(map(len, tests), initial=0))
        most = len(trials.models) / MODELS_PER_TEST if trials.pairs else 0
        runs = stable_batches(
            range(len(tests)), lambda i: tests[i][0].id, lambda i: len(tests[i]), most
        )
        enrolled = {}
        for condition in dict.fromkeys(each.enrolled_in for each in test_sets):
            models = trained.enrol_all(data, self.front, trials.models, condition)
            enrolled[condition] = models, self.by_model(models, [m.speaker for m in trials.models])
        for batches, condition in test_sets:
            blocks = []
            for run in runs:
                pairs = data.pairs_within(ends[run[0]], ends[run[-1] + 1])
                audio = [data.audio(batches[i].batch, self.front) for i in run]
                counts = [len(own.tests) for i in run if (own := data.pairs[i])]
                blocks.append(self._block(audio, *enrolled[condition], pairs, counts))
            yield blocks

    def score(
        self, audio: Audio, models: Sequence[Node], by_model: Node | None, pairs: Pairs | None
    ) -> Node:
        """Of one batch of tests."""
        return self._by_batch(self._block([audio], models, by_model, pairs, []))[0]

    def by_model(self, models: Sequence[Node], speakers: Sequence[str]) -> Node | None:
        """The `COHORT` of blocks of models, which are of those speakers; for Z-norm."""
        if not self.cohort_vectors:
            return None
        numbers = {name: number for number, name in enumerate(self.cohort_speakers)}
        shared = {
            "cohort": self.cohort_vectors,
            "impostors": np.array([numbers[name] for name in self.cohort_speakers], np.int32),
            "speakers": np.array([numbers.get(name, -1) for name in speakers], np.int32),
        }
        parts = [
            cohort_of_forms(models=models[: n + 1], top=self.top, **shared, **self.trained.parts)
            for n in range(len(models))
        ]
        return gather(parts=parts) if parts[1:] else parts[0]

    def _block(
        self,
        audio: Sequence[Audio],
        models: Sequence[Node],
        by_model: Node | None,
        pairs: Pairs | None,
        trials: Sequence[int],
    ) -> Block:
        vectors, parts, by_test = [*map(self.trained.embed, audio)], self.trained.parts, None
        node = score_vectors(vectors=vectors, models=models, pairs=pairs, **parts)
        if cohort := self.cohort_models:
            by_test = cohort_of_vectors(vectors=vectors, cohort=cohort, top=self.top, **parts)
        if by_model or by_test:
            sides = {"by_model": by_model, "by_test": by_test}
            node = normalise_scores(scores=node, pairs=pairs, n_tests=sum(map(len, audio)), **sides)
        return Block(node, vectors, models, pairs, trials)

    def _by_batch(self, block: Block) -> list[Node]:
        node = block.scores
        if self.calibration:
            node = calibrate_terms(terms=block.terms, model=self.calibration)
        if len(block.trials) < 2:
            return [node]
        spans = pairwise(accumulate(block.trials, initial=0))
        return [some_scores(scores=node, start=start, stop=stop) for start, stop in spans]


def _speaker_means(
    trained: TrainedVectors, front: FrontEnd, data: Dataset, speakers: set[str]
) -> Node:
    """In order of name. The batches are those of training, whose vectors may be there already."""
    batches = [b for b in data.training("cohort") if any(u.speaker in speakers for u in b[1])]
    names = sorted({u.speaker for _, utterances in batches for u in utterances})
    vectors = [trained.embed(data.audio(batch, front)) for batch, _ in batches]
    chosen = np.flatnonzero([name in speakers for name in names])
    return speaker_means(sums=speaker_sums(vectors, batches, raw=True), chosen=chosen)


@stage(
    "normalise",
    cost=lambda sums, chosen: Cost({VECTORS: (len(chosen), sums[SUMS][1])}, 2 * sums.nbytes),
)
def speaker_means(sums: SpeakerSums, chosen: Array) -> Values:
    return {VECTORS: sums.sums[chosen] / sums.counts[chosen, None]}


def _against_cohort(shape: Shape, cohort: int) -> Cost:
    items, width = shape
    working = 40 * min(items, ROWS) * cohort + 32 * width * (items + cohort)
    return Cost({COHORT: (items, 2)}, working, items * cohort * (2 * width / FLOPS + 4e-9))


@stage(
    "normalise",
    cost=lambda vectors, cohort: _against_cohort(
        joined(vectors)[VECTORS], sum(part.length(FORMS) for part in cohort)
    ),
)
def cohort_of_vectors(
    vectors: Sequence[Artefact],
    cohort: Sequence[Artefact],
    top: int | None,
    mean: Artefact | None,
    lda: Artefact | None,
    plda: Artefact | None,
) -> Values:
    """For T-norm. Barring a test's own speaker from the cohort would give its label away."""
    scoring, forms = Scoring(mean, lda, plda), np.concatenate([*arrays_of(cohort, FORMS)])
    tests = scoring.tests(vectors)
    scores = (scoring.score(tests[i : i + ROWS], forms) for i in range(0, len(tests), ROWS))
    return {COHORT: np.concatenate([kernels.moments(each, top) for each in scores])}


@stage(
    "normalise",
    cost=lambda models, cohort: _against_cohort(models[-1][FORMS], joined(cohort).length(VECTORS)),
)
def cohort_of_forms(
    models: Sequence[Artefact],
    cohort: Sequence[Artefact],
    speakers: Array,
    impostors: Array,
    top: int | None,
    mean: Artefact | None,
    lda: Artefact | None,
    plda: Artefact | None,
) -> Values:
    """For Z-norm, of the last block of models; the others only say where that one starts.

    `speakers` and `impostors` number all models and the cohort, so nobody is their own impostor.
    """
    scoring, forms = Scoring(mean, lda, plda), models[-1][FORMS]
    tests, moments = scoring.tests(cohort), []
    speakers = speakers[sum(block.length(FORMS) for block in models[:-1]) :][: len(forms)]
    for rows in (slice(i, i + ROWS) for i in range(0, len(forms), ROWS)):
        scores = np.ascontiguousarray(scoring.score(tests, forms[rows]).T)
        if speakers[rows].max() >= 0:
            scores[speakers[rows, None] == impostors] = np.nan
        moments.append(kernels.moments(scores, top))
    return {COHORT: np.concatenate(moments)}


@stage("score", cost=lambda start, stop: Cost({SCORES: (stop - start,)}))
def some_scores(scores: Artefact, start: int, stop: int) -> Values:
    return {SCORES: scores.rows(SCORES, start, stop)}


@stage(
    "calibrate",
    cost=lambda scores, vectors: Cost(
        {TERMS: (scores.length(SCORES), 5)}, 40 * scores.nbytes + joined(vectors).nbytes
    ),
)
def quality_terms(
    scores: Artefact, vectors: Sequence[Artefact], models: Sequence[Artefact], pairs: Pairs | None
) -> Values:
    """Each score, then the lesser and the greater of its sides' log durations and log lengths."""
    tests, enrolled = measures_of(vectors), np.concatenate([*arrays_of(models, MEASURES)])
    pairs = pairs or Pairs.full(len(tests), len(enrolled))
    sides = np.log(tests)[pairs.tests], np.log(enrolled)[pairs.models]
    return {TERMS: np.column_stack([scores[SCORES], np.minimum(*sides), np.maximum(*sides)])}


@stage("score", cost=lambda terms: Cost({SCORES: (terms.length(TERMS),)}, 5 * terms.nbytes))
def calibrate_terms(terms: Artefact, model: Artefact) -> Values:
    weights, bounded = model[FUSION], terms[TERMS]
    bounded[:, 1:] = np.clip(bounded[:, 1:], *np.array(model.notes["bounds"]))
    return pick(bounded @ weights[:-1] + weights[-1], None)
