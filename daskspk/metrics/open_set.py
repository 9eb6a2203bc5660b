"""Open-set identification, exactly averaged over all galleries of a size.

A test may be from nobody in the gallery. It raises a false alarm if any model then scores over the
threshold. If its speaker is there, it is missed unless that model ranks first and scores over it.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np
from scipy.special import gammaln

from daskspk.arrays import Array

LEVELS = 400  # thresholds, in the draws


def open_set_misses(
    scores: Array, is_target: Array, weights: Array, sizes: Sequence[int], rates: Array
) -> Iterator[Array]:
    """For each size of gallery, the (rates, 1 + draws) miss rates at those false alarm rates.

    `scores` is (tests, models), with at most one target for a test. `weights` is (tests, draws).
    """
    mated = is_target.any(axis=1)
    own = np.where(is_target, scores, -np.inf).max(axis=1)
    others = -np.sort(np.where(is_target, np.inf, -scores), axis=1)  # each test's, highest first
    counts, below = scores.shape[1] - mated, ((others < own[:, None]).sum(axis=1) - 1)[mated]
    rising, rows, width = -others, mated.astype(int), scores.shape[1]
    order = np.argsort(rising, axis=None)[: counts.sum()]
    ranked, ranks = others.ravel()[order], np.arange(width + 1)
    steps = order % width + width * rows[order // width]  # each score's place in `clear`'s steps
    weights = np.column_stack([np.ones(len(weights)), weights])
    for size in sizes:
        # By the number of models over a threshold: the chance that the gallery has none of them.
        clear = np.array(
            [_share(scores.shape[1] - m - ranks, scores.shape[1] - m, size) for m in (0, 1)]
        )
        alarms = (np.diff(clear) / -len(scores)).take(steps).cumsum()
        wanted = np.r_[rates, np.geomspace(rates.min() / 30, 1, LEVELS)]
        levels = ranked[
            np.minimum(np.searchsorted(alarms, wanted + 1e-12, "right"), len(ranked) - 1)
        ]
        over = np.array([*map(np.ndarray.searchsorted, rising, repeat(-levels), strict=False)])
        false_alarms = (1 - clear[rows[:, None], over]).T @ weights / weights.sum(axis=0)
        found = _share(below, counts[mated], size - 1)[:, None] * (own[mated, None] > levels)
        misses = 1 - found.T @ weights[mated] / weights[mated].sum(axis=0)
        grid = slice(len(rates), None)
        drawn = [
            np.interp(rates, x[grid], y[grid])
            for x, y in zip(false_alarms.T, misses.T, strict=True)
        ]
        yield np.column_stack([misses[: len(rates), 0], *drawn[1:]])


def _share(some: Array, all: Array | int, size: int) -> Array:
    """Of the galleries of that size from `all` models, the share that lie within `some` of them.

    >>> _share(np.array([1, 2, 3]), 3, 2).round(3)
    array([0.   , 0.333, 1.   ])
    """
    fits = np.maximum(some, size)
    logs = gammaln(fits + 1) - gammaln(fits - size + 1) - gammaln(all + 1) + gammaln(all - size + 1)
    return np.where(some >= size, np.exp(logs), 0)
