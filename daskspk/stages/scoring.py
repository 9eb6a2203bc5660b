"""What all back ends share: blocks of models, lists of trials and score normalisation."""

from collections.abc import Callable, Sequence

import numpy as np

from daskspk.arrays import Array
from daskspk.corpus.protocol import Pairs
from daskspk.models import cohort
from daskspk.stages.node import Values, stage
from daskspk.store import Artefact, arrays_of


def sum_by_owner(rows: Array, owners: Array) -> Array:
    """Add up each model's utterances, which stand together and in order."""
    sums: Array = np.add.reduceat(rows, np.flatnonzero(np.diff(owners, prepend=-1)))
    return sums


@stage("enrol")
def gather(parts: Sequence[Artefact]) -> Values:
    """Join small artefacts, so that each scoring task opens few."""
    return {name: np.concatenate([*arrays_of(parts, name)]) for name in parts[0].names}


def score_blocks(
    score: Callable[[Array, Array], Array],
    blocks: Sequence[Artefact],
    name: str,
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


def pick(matrix: Array, pairs: Pairs | None) -> Values:
    """The trials' scores, from a (tests, models) matrix."""
    scores = matrix.ravel() if pairs is None else matrix[pairs.tests, pairs.models]
    if not np.isfinite(scores).all():
        raise ValueError("some scores are not finite")
    return {"scores": scores}


@stage("normalise")
def cohort_of_models(
    scores: Sequence[Artefact], tests: Array, models: Array, top: int | None
) -> Values:
    """For Z-norm. `tests` and `models` number the speakers, so nobody is their own impostor."""
    matrix = np.concatenate([*arrays_of(scores, "scores")]).reshape(len(tests), len(models))
    return {"cohort": cohort.moments(np.where(tests[:, None] == models, np.nan, matrix).T, top)}


@stage("normalise")
def cohort_of_tests(scores: Artefact, n_tests: int, top: int | None) -> Values:
    """For T-norm. Barring a test's own speaker from the cohort would give its label away."""
    return {"cohort": cohort.moments(scores["scores"].reshape(n_tests, -1), top)}


@stage("normalise")
def normalise_scores(
    scores: Artefact,
    pairs: Pairs | None,
    n_tests: int,
    by_model: Artefact | None,
    by_test: Artefact | None,
) -> Values:
    raw = scores["scores"]
    pairs = pairs or Pairs.full(n_tests, len(raw) // n_tests)
    sides = [(by_model, pairs.models), (by_test, pairs.tests)]
    standard = [cohort.standardise(raw, side["cohort"][rows]) for side, rows in sides if side]
    return pick(np.mean(standard, axis=0), None)
