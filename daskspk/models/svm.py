"""Linear support vector machines on GMM mean supervectors (Campbell, Sturim and Reynolds)."""

import numpy as np

from daskspk.arrays import Array, unit_rows


def supervectors(shifts: Array, weights: Array) -> Array:
    """A row of length one per utterance, in the metric that bounds the KL divergence."""
    return unit_rows((shifts * np.sqrt(weights)[:, None]).reshape(len(shifts), -1))


def separate(own: Array, cross: Array, gram: Array, cost: float) -> tuple[Array, Array, float]:
    """LabelledBatch a speaker's vectors from impostors', given their products with each other.

    `cross` is (own, impostors) and `gram` is (impostors, impostors). Returns the weight of each
    of the speaker's vectors and of each impostor's in the hyperplane's normal, and its offset.
    """
    from sklearn.svm import SVC  # slow to import, and most runs never need it

    kernel = np.block([[own @ own.T, cross], [cross.T, gram]])
    machine = SVC(C=cost, kernel="precomputed").fit(kernel, np.arange(len(kernel)) < len(own))
    weights = np.zeros(len(kernel), np.float32)
    weights[machine.support_] = machine.dual_coef_[0]
    return weights[: len(own)], weights[len(own) :], float(machine.intercept_[0])
