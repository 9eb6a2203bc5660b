"""95% intervals from the bootstrap's draws: of a rate, and of differences between systems."""

from typing import NamedTuple

import numpy as np
from scipy import special

from daskspk.arrays import Array

ALPHA = 0.05
# An EER rests on non-target trials too, so can be surer than a share of its targets alone.
MOST_WORTH = 4


def interval(rate: float, draws: Array, speakers: int, targets: int) -> tuple[float, float]:
    """Jeffreys' interval, for as many independent trials as would give the draws' spread.

    Unlike the draws' percentiles it holds for few speakers, and has a width at zero errors.

    >>> interval(0.0, np.zeros(500), speakers=40, targets=100)[1] > 0.02
    True
    """
    rate, variance = min(max(rate, 0.0), 1.0), _variance(draws, speakers)
    worth = float(targets)
    if 0 < rate < 1 and variance > 0:
        worth = min(rate * (1 - rate) / float(variance), MOST_WORTH * targets)
    worth *= (special.ndtri(ALPHA / 2) / special.stdtrit(speakers - 1, ALPHA / 2)) ** 2
    shape = rate * worth + 0.5, (1 - rate) * worth + 0.5
    low, high = special.betaincinv(*shape, [ALPHA / 2, 1 - ALPHA / 2])
    return min(float(low), rate), max(float(high), rate)


class Differences(NamedTuple):
    low: Array
    high: Array
    p_value: Array


def differences(values: Array, draws: Array, speakers: int, count: int = 0) -> Differences:
    """Bonferroni's intervals and p-values for (pairs,) differences and (pairs, draws) of them.

    All the intervals hold together 95% of the time; one leaves out zero just when p < 0.05.
    `count` is how many comparisons to correct for, if more than are given.
    """
    error, count = np.sqrt(_variance(draws, speakers)), max(1, count, np.isfinite(values).sum())
    margin = -error * special.stdtrit(speakers - 1, ALPHA / 2 / count)
    p_value = 2 * special.stdtr(speakers - 1, -np.abs(values) / np.maximum(error, 1e-12))
    return Differences(values - margin, values + margin, np.minimum(count * p_value, 1))


def _variance(draws: Array, speakers: int) -> Array:
    """The weights' spread falls short of a sample's by this factor."""
    variance: Array = draws.var(axis=-1, dtype=float) * (speakers + 1) / (speakers - 1)
    return variance
