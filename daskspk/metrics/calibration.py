"""Scores as log-likelihood ratios: what they cost as such, and a linear map to better ones."""

import numpy as np
from numpy.typing import ArrayLike

from daskspk.arrays import Array
from daskspk.metrics.detection import split

BLOCK = 2**15


def cllr(scores: ArrayLike, is_target: ArrayLike) -> float:
    """The cost in bits of natural-log likelihood ratios. Scores that say nothing cost one.

    >>> cllr([0.0, 0.0], [True, False])
    1.0
    """
    targets, nontargets = split(scores, is_target)
    return float((_surprise(-targets) + _surprise(nontargets)) / np.log(4))


def actual_dcf(
    scores: ArrayLike,
    is_target: ArrayLike,
    p_target: float = 0.01,
    c_miss: float = 10.0,
    c_fa: float = 1.0,
) -> float:
    """The normalised detection cost of log-likelihood ratios at Bayes' threshold."""
    targets, nontargets = split(scores, is_target)
    miss, false_alarm = c_miss * p_target, c_fa * (1 - p_target)
    threshold = np.log(false_alarm / miss)
    cost = miss * np.mean(targets < threshold) + false_alarm * np.mean(nontargets >= threshold)
    return float(cost / min(miss, false_alarm))


def train_calibration(terms: Array, is_target: Array, ridge: float) -> Array:
    """Weights, then an offset, that take (trials, terms) to log-likelihood ratios.

    Logistic regression in which the two kinds of trial weigh the same. `ridge` is the precision
    of the prior on each standardised weight, where each target trial counts as one observation.
    """
    from sklearn.linear_model import LogisticRegression  # slow to import

    mean, spread = terms.mean(axis=0), terms.std(axis=0) + 1e-9
    balance = {True: 1.0, False: is_target.sum() / (~is_target).sum()}
    model = LogisticRegression(alpha=ridge, class_weight=balance, solver="newton-cholesky")
    weights = model.fit((terms - mean) / spread, is_target).coef_[0] / spread
    return np.r_[weights, model.intercept_[0] - weights @ mean]  # type: ignore[no-any-return]


def _surprise(scores: Array) -> float:
    """The mean of log(1 + eˢ). NumPy's logaddexp does not vectorise."""
    total = 0.0
    for start in range(0, len(scores), BLOCK):
        block = scores[start : start + BLOCK].astype(float)
        total += np.maximum(block, 0).sum() + np.log1p(np.exp(-np.abs(block))).sum()
    return total / len(scores)
