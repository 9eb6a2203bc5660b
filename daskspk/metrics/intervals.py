"""95% intervals from the bootstrap's draws: of a rate, and of differences between systems."""

from typing import NamedTuple

import numpy as np
from scipy import special

from daskspk.arrays import Array

ALPHA = 0.05
# An EER rests on non-target trials too, so can be surer than a share of its targets alone.
MAX_WORTH = 4


def interval(rate: float, draws: Array, speakers: int, targets: int) -> tuple[float, float]:
    """Jeffreys' interval, for as many independent trials as would give the draws' spread.

    Unlike the draws' percentiles it holds for few speakers, and has a width at zero errors.

    >>> interval(0.0, np.zeros(500), speakers=40, targets=100)[1] > 0.02
    True
    """
    rate, variance = min(max(rate, 0.0), 1.0), _variance(draws, speakers)
    worth = float(targets)
    if 0 < rate < 1 and variance > 0:
        worth = min(rate * (1 - rate) / float(variance), MAX_WORTH * targets)
    worth *= float(special.ndtri(ALPHA / 2) / _quantile(speakers - 1)) ** 2
    shape = rate * worth + 0.5, (1 - rate) * worth + 0.5
    low, high = special.betaincinv(*shape, [ALPHA / 2, 1 - ALPHA / 2])
    return min(float(low), rate), max(float(high), rate)


def over_seeds(
    values: Array, low: Array, high: Array, limits: tuple[float, float] = (0, 1)
) -> tuple[Array, Array]:
    """The interval of the mean of (..., seeds) rates, from each seed's own.

    Seeds may share their speakers, so their own margins are averaged and do not shrink. The
    margin of the spread between seeds is added in quadrature.
    """
    mean, seeds = values.mean(axis=-1), values.shape[-1]
    between = np.sqrt(_variance_of_mean(values)) * _quantile(max(seeds - 1, 1))
    below, above = (np.hypot(end.mean(axis=-1) - mean, between) for end in (low, high))
    return np.maximum(mean - below, limits[0]), np.minimum(mean + above, limits[1])


class Differences(NamedTuple):
    low: Array
    high: Array
    p_value: Array


def differences(values: Array, draws: Array, speakers: int, count: int = 0) -> Differences:
    """Bonferroni's intervals and p-values for the means of (pairs, seeds) differences.

    `draws` is (pairs, draws), of those means. All the intervals hold together 95% of the time; one
    leaves out zero just when p < 0.05. `count` is how many comparisons to correct for, if more
    than are given.
    """
    mean, seeds = values.mean(axis=-1), max(values.shape[-1] - 1, 1)
    within, between = _variance(draws, speakers) + 1e-24, _variance_of_mean(values)
    count = max(1, count, np.isfinite(mean).sum())
    # Welch's test is too sure when a few seeds happen to agree, so one with their spread widened
    # as in `over_seeds` must pass too.
    welch = (within + between) ** 2 / (within**2 / (speakers - 1) + between**2 / seeds)
    widened = within + between * (_quantile(seeds) / _quantile(speakers - 1)) ** 2
    errors = np.sqrt([within + between, widened])
    freedom = np.array([welch, np.full_like(welch, speakers - 1)])
    margin = (errors * _quantile(freedom, count)).max(axis=0)
    p_value = 2 * special.stdtr(freedom, -np.abs(mean) / errors).max(axis=0)
    return Differences(mean - margin, mean + margin, np.minimum(count * p_value, 1))


def _quantile(freedom: int | Array, count: int = 1) -> Array:
    """Of Student's t, for a two-sided 95% interval among `count`."""
    quantile: Array = -special.stdtrit(freedom, ALPHA / 2 / count)
    return quantile


def _variance_of_mean(values: Array) -> Array:
    variance: Array = values.var(axis=-1) / max(values.shape[-1] - 1, 1)
    return variance


def _variance(draws: Array, speakers: int) -> Array:
    """The weights' spread falls short of a sample's by this factor."""
    variance: Array = draws.var(axis=-1, dtype=float) * (speakers + 1) / (speakers - 1)
    return variance
