"""The ROC of verification trials, and the figures that are read from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from daskspk.arrays import Array
from daskspk.metrics._counts import hull_corners


@dataclass(frozen=True)
class Roc:
    """Errors as the threshold rises to, then past, each distinct target score.

    These are all the curve's corners. Tied scores cross the threshold together, so the order
    of trials cannot matter. With rows of errors, as in a bootstrap, `eer` and `min_dcf` give
    a figure for each.

    Attributes:
        miss: The miss rate at each corner.
        false_alarm: The false alarm rate at each corner.
        thresholds: The threshold at each corner.
    """

    miss: Array
    false_alarm: Array
    thresholds: Array

    @classmethod
    def of(cls, scores: ArrayLike, is_target: ArrayLike) -> Roc:
        """The ROC of some trials, from their scores and whether each is a target trial."""
        targets, nontargets = split(scores, is_target)
        return cls.pooled(targets, [nontargets])

    @classmethod
    def pooled(cls, targets: Array, nontargets: Iterable[Array]) -> Roc:
        """From non-target scores that come in blocks, of which one is in memory at a time."""
        levels, counts = np.unique(targets, return_counts=True)
        rejected, total = np.zeros((len(levels), 2), np.int64), 0
        for block in map(np.sort, nontargets):
            rejected[:, 0] += np.searchsorted(block, levels, "left")
            rejected[:, 1] += np.searchsorted(block, levels, "right")
            total += len(block)
        missed = np.repeat(np.r_[0, counts.cumsum()], 2)
        false_alarm = (total - np.r_[0, rejected.ravel(), total]) / total
        return cls(missed / len(targets), false_alarm, np.r_[-np.inf, levels.repeat(2), np.inf])

    @cached_property
    def hull(self) -> Roc:
        """The convex hull: what the best rising map of the scores could reach."""
        kept = hull_corners(self.miss, self.false_alarm)
        return Roc(self.miss[kept], self.false_alarm[kept], self.thresholds[kept])

    def eer(self) -> Any:
        """Where the curve, with its corners joined by straight lines, has equal errors."""
        excess = self.miss - self.false_alarm
        ends = np.argmax(excess >= 0, axis=-1)[..., None] + np.arange(-1, 1)
        (short, over), (low, high) = (
            np.take_along_axis(a, ends, -1).T for a in (excess, self.miss)
        )
        return _plain(low + (high - low) * short / (short - over))

    def eer_threshold(self) -> float:
        """The target score nearest to where the errors are equal."""
        return float(self.thresholds[1 + np.abs(self.miss - self.false_alarm)[1:-1].argmin()])

    def miss_at(self, false_alarms: Array) -> Array:
        """The DET curve: the miss rate at each of these false alarm rates."""
        return np.asarray(np.interp(-false_alarms, -self.false_alarm, self.miss))

    def min_cllr(self) -> float:
        """The least Cllr, in bits. Each side of the hull has its slope as likelihood ratio."""
        shares = np.array([np.diff(self.hull.miss), -np.diff(self.hull.false_alarm)])
        shares = shares[:, shares.all(axis=0)]
        return float((shares * np.log2(shares.sum(axis=0) / shares)).sum() / 2)

    def min_dcf(self, p_target: float, c_miss: float, c_fa: float) -> Any:
        """The lowest detection cost, divided by that of the best constant decision."""
        if not (0 < p_target < 1 and c_miss > 0 and c_fa > 0):
            raise ValueError("p_target must lie between 0 and 1, and both costs above 0")
        miss, false_alarm = c_miss * p_target, c_fa * (1 - p_target)
        costs = miss * self.miss + false_alarm * self.false_alarm
        return _plain(costs.min(axis=-1) / min(miss, false_alarm))


def eer(scores: ArrayLike, is_target: ArrayLike) -> float:
    """The equal error rate, as a fraction, interpolated on the ROC with ties merged.

    Args:
        scores: A score for each trial. Any shape will do.
        is_target: Whether each is a target trial, in the same shape.

    Examples:
        >>> eer([0.1, 0.4, 0.35, 0.8], [False, False, True, True])
        0.5
    """
    return float(Roc.of(scores, is_target).eer())


def eer_rocch(scores: ArrayLike, is_target: ArrayLike) -> float:
    """The equal error rate on the ROC's convex hull. With few targets it is the lower one.

    Args:
        scores: A score for each trial. Any shape will do.
        is_target: Whether each is a target trial, in the same shape.

    Examples:
        >>> eer_rocch([0.1, 0.4, 0.35, 0.8], [False, False, True, True])
        0.25
    """
    return float(Roc.of(scores, is_target).hull.eer())


def min_cllr(scores: ArrayLike, is_target: ArrayLike) -> float:
    """Cllr, in bits, after the best rising map from scores to log-likelihood ratios.

    Args:
        scores: A score for each trial. Any shape will do.
        is_target: Whether each is a target trial, in the same shape.

    Examples:
        >>> min_cllr([0.1, 0.4, 0.35, 0.8], [False, False, True, True])
        0.5
    """
    return Roc.of(scores, is_target).min_cllr()


def min_dcf(
    scores: ArrayLike,
    is_target: ArrayLike,
    p_target: float = 0.01,
    c_miss: float = 10.0,
    c_fa: float = 1.0,
) -> float:
    """The normalised minimum detection cost. The defaults are those of NIST SRE 2008.

    Args:
        scores: A score for each trial. Any shape will do.
        is_target: Whether each is a target trial, in the same shape.
        p_target: The prior probability of a target trial.
        c_miss: The cost of a miss.
        c_fa: The cost of a false alarm.

    Examples:
        >>> min_dcf([0.1, 0.4, 0.35, 0.8], [False, False, True, True])
        0.5
    """
    return float(Roc.of(scores, is_target).min_dcf(p_target, c_miss, c_fa))


def split(scores: ArrayLike, is_target: ArrayLike) -> tuple[Array, Array]:
    """Check scores and labels, and return the target and the non-target scores."""
    scores, labels = np.asarray(scores), np.asarray(is_target)
    if scores.shape != labels.shape:
        raise ValueError(f"scores {scores.shape} and is_target {labels.shape} differ in shape")
    if labels.dtype != bool and not np.isin(labels, (0, 1)).all():
        raise ValueError("is_target must hold booleans, or 0 and 1")
    if np.isnan(scores).any():
        raise ValueError("scores hold NaN; remove those trials first")
    labels = labels.astype(bool, copy=False)
    if labels.all() or not labels.any():
        raise ValueError("error rates need both target and non-target trials")
    return scores[labels], scores[~labels]


def _plain(figures: Array) -> Any:
    return figures if figures.ndim else float(figures)
