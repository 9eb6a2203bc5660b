"""The weights of a fusion: a logistic regression that shrinks towards a simple rule.

The rule weighs each member's standardised scores by how well they part targets from the rest. It
needs few speakers, and gives a share to members that only other recordings would show to be useful.
"""

import numpy as np

from daskspk.arrays import Array
from daskspk.metrics.calibration import train_calibration

MAX_OBSERVATIONS = 50  # that one speaker's target trials count for, however many there are
# The penalties on the rule's scale, and on how side information moves that and the offset.
SCALE_RIDGE, SIDE_RIDGE = 1.5, 10.0


def fusion_terms(scores: Array, sides: Array) -> Array:
    """From (trials, members) and (trials, measures). Sides shift the offset and every weight."""
    products = (scores[:, :, None] * sides[:, None]).reshape(len(scores), -1)
    return np.hstack([scores, sides, products], dtype=float)


def train_weights(
    scores: Array, sides: Array, is_target: Array, n_speakers: int, ridge: float
) -> Array:
    """Those of `fusion_terms`, then an offset. `ridge` holds each member's to the rule."""
    members, measures, mean = scores.shape[1], sides.shape[1], scores.mean(axis=0, dtype=float)
    centred, rule = scores - mean, _rule(scores[is_target], scores[~is_target])
    # The rule's sum is fused as one more member. A single member needs no weight beside it.
    parts = np.vstack([rule, np.eye(members)[: members * (members > 1)]])
    free = np.full(len(parts) - 1, ridge)
    ridges = np.r_[SCALE_RIDGE, free, [SIDE_RIDGE] * 2 * measures, free.repeat(measures)]
    found = regress(fusion_terms(centred @ parts.T, sides), is_target, n_speakers, ridges)
    own, shifts, slopes = np.split(found[:-1], [len(parts), len(parts) + measures])
    own, slopes = own @ parts, parts.T @ slopes.reshape(len(parts), measures)
    return np.concatenate([own, shifts - mean @ slopes, slopes.ravel(), [found[-1] - mean @ own]])


def regress(terms: Array, is_target: Array, n_speakers: int, ridge: float | Array) -> Array:
    """Weights, then an offset, from target trials of that many speakers."""
    repeats = int(is_target.sum()) / n_speakers / MAX_OBSERVATIONS
    return train_calibration(terms, is_target, ridge * max(repeats, 1))


def _rule(targets: Array, others: Array) -> Array:
    lead = targets.mean(axis=0, dtype=float) - others.mean(axis=0, dtype=float)
    spread = others.std(axis=0, dtype=float)
    both = spread * np.hypot(spread, targets.std(axis=0, dtype=float))
    weights: Array = np.divide(lead, both, out=np.sign(lead), where=both > 0)
    return weights
