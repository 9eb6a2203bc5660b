"""Score normalisation against a cohort of impostors."""

import numpy as np

from daskspk.arrays import Array


def moments(scores: Array, top: int | None) -> Array:
    """The mean and deviation of each row's scores, less NaNs: of the `top` highest, or of all.

    >>> moments(np.array([[np.nan, 1.0, 3.0]]), None)
    array([[2., 1.]])
    """
    if top and top < scores.shape[1]:
        scores = -np.partition(-scores, top - 1, axis=1)[:, :top]  # NaNs go last
    precise = scores.astype(float)
    mean, deviation = np.nanmean(precise, axis=1), np.nanstd(precise, axis=1)
    # Impostors who all tie, as at zero in sparse coding, give no scale.
    return np.column_stack([mean, np.where(deviation > 1e-9, deviation, 1)])


def standardise(scores: Array, moments: Array) -> Array:
    standard: Array = (scores - moments[:, 0]) / moments[:, 1]
    return standard
