"""What a trained recogniser offers, and what all of them share in enrolling and scoring."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from daskspk.arrays import Array
from daskspk.conditions.base import Condition
from daskspk.corpus.protocol import Model, Pairs
from daskspk.graph.batching import stable_batches
from daskspk.graph.cost import Cost, joined
from daskspk.graph.node import Node, Values, stage
from daskspk.store import SCORES, Artefact, Variable, arrays_of
from daskspk.systems.audio import Audio, FrontEnd
from daskspk.systems.dataset import Dataset

BLOCK_BYTES = 2**26  # of models, which a scoring task holds at once

VECTORS = Variable("vectors", "utterance factor", "float32", "i-vectors, embeddings or histograms")
FORMS = Variable("forms", "model term", "float32", "the coefficients of models' scores")


class Enrolment(NamedTuple):
    """A few models to enrol.

    Attributes:
        audio: Their utterances, model by model.
        owners: Each utterance's place among the models.
        speakers: Each model's speaker.
    """

    audio: Audio
    owners: Array
    speakers: tuple[str, ...]


class Trained(ABC):
    """A frozen dataclass of settings and nodes. It holds no corpus, so it can score any audio."""

    enrols_alone: ClassVar[bool] = False  # whether each model needs a task of its own

    @property
    def model_bytes(self) -> int:
        """The size of one model; or zero, if all must be scored together."""
        return 4096

    @abstractmethod
    def enrol(self, enrolment: Enrolment) -> Node:
        """A node whose arrays have a row for each model."""

    @abstractmethod
    def score(self, audio: Audio, models: Sequence[Node], pairs: Pairs | None) -> Node:
        """A node of `SCORES` for the trials `pairs`, or with None for every test and model.

        `models` are blocks of the rows that `enrol` made. `score_blocks` goes through them.
        """

    def enrol_all(
        self, data: Dataset, front: FrontEnd, models: Sequence[Model], condition: Condition
    ) -> list[Node]:
        """Any number of models, in blocks."""
        batches = data.enrolments(models, condition, alone=self.enrols_alone)
        size = BLOCK_BYTES / self.model_bytes if self.model_bytes else float("inf")
        return [
            gather(
                parts=[
                    self.enrol(
                        Enrolment(data.audio(batch, front), owners, tuple(m.speaker for m in own))
                    )
                    for batch, owners, own in block
                ]
            )
            for block in stable_batches(
                batches, lambda b: b.models[0].id, lambda b: len(b.models), size
            )
        ]


@stage("enrol", cost=joined)
def gather(parts: Sequence[Artefact]) -> Values:
    """Join small artefacts, so that each scoring task opens few."""
    return {name: np.concatenate([*arrays_of(parts, name)]) for name in parts[0].names}


def models_cost(name: Variable, owners: Array, *shape: int) -> Cost:
    """Of an array with a row of that shape for each model, and one copy of it."""
    shapes = {name: (int(owners[-1]) + 1, *shape)}
    return Cost(shapes, Cost(shapes).nbytes)


def sum_by_owner(rows: Array, owners: Array) -> Array:
    """Add up each model's utterances, which stand together and in order."""
    sums: Array = np.add.reduceat(rows, np.flatnonzero(np.diff(owners, prepend=-1)))
    return sums


def score_blocks(
    score: Callable[[Array, Array], Array],
    blocks: Sequence[Artefact],
    name: Variable,
    n_tests: int,
    pairs: Pairs | None,
) -> Values:
    """Score a batch's trials, one block of models at a time.

    `score` gets the models that any trial names and a (tests, models) mask of the trials.
    """
    if pairs is None:
        parts = [score(m, np.ones((n_tests, len(m)), bool)) for m in (b[name] for b in blocks)]
        return pick(np.hstack(parts), None)
    scores, first = np.empty(len(pairs.tests)), 0
    for block in blocks:
        inside = (first <= pairs.models) & (pairs.models < first + block.length(name))
        if inside.any():
            used, columns = np.unique(pairs.models[inside] - first, return_inverse=True)
            wanted = np.zeros((n_tests, len(used)), bool)
            wanted[pairs.tests[inside], columns] = True
            scores[inside] = score(block[name][used], wanted)[pairs.tests[inside], columns]
        first += block.length(name)
    return pick(scores, None)


def scoring_cost(
    blocks: Sequence[Cost], name: Variable, n_tests: int, pairs: Pairs | None, copies: int = 1
) -> Cost:
    """Of `score_blocks`, with a function that makes that many copies of a block."""
    lengths = [block.length(name) for block in blocks]
    trials = len(pairs.tests) if pairs else n_tests * sum(lengths)
    working = copies * max(block.nbytes for block in blocks) + 20 * n_tests * max(lengths)
    return Cost({SCORES: (trials,)}, working + 40 * trials, streams=True)


def pick(matrix: Array, pairs: Pairs | None) -> Values:
    """The trials' scores, from a (tests, models) matrix."""
    scores = matrix.ravel() if pairs is None else matrix[pairs.tests, pairs.models]
    if not np.isfinite(scores).all():
        raise ValueError("some scores are not finite")
    return {SCORES: scores}


def score_linear(tests: Array, models: Sequence[Artefact], pairs: Pairs | None) -> Values:
    """Each test's vector times each model's `FORMS`."""
    return score_blocks(lambda forms, _: tests @ forms.T, models, FORMS, len(tests), pairs)
