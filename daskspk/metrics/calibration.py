"""Scores as log-likelihood ratios: what they cost as such, and a linear map to better ones."""

import numpy as np
from numpy.typing import ArrayLike

from daskspk.arrays import TINY, Array
from daskspk.metrics.detection import split

BLOCK = 2**15
# Another recording takes about this share of a target trial's lead over non-target ones (0.3 to
# 0.6 for our systems on LibriSpeech). The guess counts for as much as so many speakers.
USUAL_LOSS, GUESS_WORTH = 1 / 3, 2


def cllr(scores: ArrayLike, is_target: ArrayLike) -> float:
    """The cost in bits of natural-log likelihood ratios. Scores that say nothing cost one.

    Args:
        scores: A natural-log likelihood ratio for each trial. Any shape will do.
        is_target: Whether each is a target trial, in the same shape.

    Examples:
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
    """The normalised detection cost of log-likelihood ratios at Bayes' threshold.

    Args:
        scores: A natural-log likelihood ratio for each trial. Any shape will do.
        is_target: Whether each is a target trial, in the same shape.
        p_target: The prior probability of a target trial.
        c_miss: The cost of a miss.
        c_fa: The cost of a false alarm.
    """
    targets, nontargets = split(scores, is_target)
    miss, false_alarm = c_miss * p_target, c_fa * (1 - p_target)
    threshold = bayes_threshold(p_target, c_miss, c_fa)
    cost = miss * np.mean(targets < threshold) + false_alarm * np.mean(nontargets >= threshold)
    return float(cost / min(miss, false_alarm))


def bayes_threshold(p_target: float, c_miss: float, c_fa: float) -> float:
    """The log-likelihood ratio from which it costs less to accept than to reject."""
    return float(np.log(c_fa * (1 - p_target) / (c_miss * p_target)))


def train_calibration(terms: Array, is_target: Array, ridge: float | Array) -> Array:
    """Weights, then an offset, that take (trials, terms) to log-likelihood ratios.

    Logistic regression in which the two kinds of trial weigh the same. `ridge` is the precision
    of the prior on each standardised weight, where each target trial counts as one observation.
    """
    from sklearn.linear_model import LogisticRegression  # slow to import

    mean, spread = terms.mean(axis=0), (terms.std(axis=0) + 1e-9) * np.sqrt(ridge)
    balance = {True: 1.0, False: is_target.sum() / (~is_target).sum()}
    model = LogisticRegression(alpha=1.0, class_weight=balance, solver="newton-cholesky")
    weights = model.fit((terms - mean) / spread, is_target).coef_[0] / spread
    return np.r_[weights, model.intercept_[0] - weights @ mean]  # type: ignore[no-any-return]


def as_across_recordings(scores: Array, is_target: Array, easier: Array, speakers: Array) -> Array:
    """Lower the target scores that lie within one recording to what they would be across two.

    `scores` is (systems, conditions, trials). `easier` and `speakers` describe the target trials.
    Each system's loss is measured on those that do cross, as far as their few speakers allow.
    """
    if not easier.any():
        return scores
    leads = scores[..., is_target] - scores[..., ~is_target].mean(axis=-1, keepdims=True)
    within = np.maximum(leads[..., easier].mean(axis=-1), TINY)
    count, loss = len(np.unique(speakers[~easier])), np.zeros(len(scores))
    if count:
        loss = np.clip(1 - leads[..., ~easier].mean(axis=(1, 2)) / within.mean(axis=1), 0, 1)
    loss = (count * loss + GUESS_WORTH * USUAL_LOSS) / (count + GUESS_WORTH)
    lowered = scores.copy()
    lowered[..., np.flatnonzero(is_target)[easier]] -= (loss[:, None] * within)[..., None]
    return lowered


def _surprise(scores: Array) -> float:
    """The mean of log(1 + eˢ). NumPy's logaddexp does not vectorise."""
    total = 0.0
    for start in range(0, len(scores), BLOCK):
        block = scores[start : start + BLOCK].astype(float)
        total += np.maximum(block, 0).sum() + np.log1p(np.exp(-np.abs(block))).sum()
    return total / len(scores)
