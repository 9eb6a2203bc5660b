"""How often the right speaker comes first."""

import numpy as np
from numpy.typing import ArrayLike

from daskspk.arrays import Array


def hits(scores: Array, is_target: Array, tests: Array, top: int = 1) -> Array:
    """For each test, the chance that its best target is among its `top` best trials.

    Trials are sorted by `tests`. Ties are broken at random, in expectation, so that a system
    with constant scores is at chance. A test without a target trial gets NaN.
    """
    starts = np.flatnonzero(np.diff(tests, prepend=-1))
    best = np.maximum.reduceat(np.where(is_target, scores, -np.inf), starts)
    bar = np.repeat(best, np.diff(starts, append=len(tests)))
    ahead = np.add.reduceat(scores > bar, starts)
    level = np.add.reduceat((scores == bar) & ~is_target, starts)
    chance = np.clip((top - ahead) / (level + 1), 0, 1)
    return np.where(np.logical_or.reduceat(is_target, starts), chance, np.nan)


def accuracy(scores: ArrayLike, is_target: ArrayLike, top: int = 1) -> float:
    """The share of tests whose speaker is among the `top` best. Ties share the credit.

    Args:
        scores: A (tests, models) matrix.
        is_target: Whether each is a target trial, in the same shape. A test with no target is
            left out.
        top: How many of the best models count.

    Examples:
        >>> accuracy([[2.0, 1.0], [1.0, 1.0]], [[True, False], [False, True]])
        0.75
    """
    scores, labels = np.asarray(scores), np.asarray(is_target, bool)
    if scores.ndim != 2 or scores.shape != labels.shape or not labels.any():
        raise ValueError("scores and is_target must both be (tests, models), with some targets")
    tests = np.repeat(np.arange(len(scores)), scores.shape[1])
    return float(np.nanmean(hits(scores.ravel(), labels.ravel(), tests, top)))
