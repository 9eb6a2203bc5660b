"""Robust PCA by principal component pursuit."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from daskspk import simd
from daskspk.arrays import Array, as_matrix
from daskspk.enhance._shrink import shrink_step
from daskspk.enhance.base import Block, SpectralEnhancer
from daskspk.enhance.subspace import SingularValueShrinker
from daskspk.features.spectra import Analysis
from daskspk.settings.section import Positive

# The usual 1.5 stops up to 0.7% short of the optimum on speech.
GROWTH = 1.3
START = 0.5
# It stops once the entries that should be zero, and are not yet, are this share of the objective,
TOLERANCE = 8e-4
SETTLED = 1e-2  # and the two parts miss the input by no more than this share of it
MAX_ITERATIONS = 100


def rpca(spectrogram: ArrayLike, penalty: float) -> tuple[Array, Array]:
    """Split a matrix in two, minimising ‖low_rank‖_* + penalty ‖sparse‖₁, by inexact ALM.

    The input and both parts are (frames, bins), and the parts add up to the input.

    >>> steady = np.ones((20, 20))
    >>> steady[3, 4] += 9
    >>> low_rank, sparse = rpca(steady, penalty=0.25)
    >>> round(float(low_rank[3, 4]), 1), round(float(sparse[3, 4]), 1)
    (1.0, 9.0)
    """
    original = as_matrix(spectrogram, "spectrogram")
    if not 0 < penalty < np.inf:
        raise ValueError(f"penalty must be above zero, not {penalty}")
    scale = np.abs(original).max(initial=0)
    if scale == 0:
        return np.zeros_like(original), np.zeros_like(original)
    data, columns = simd.padded(original / scale), original.shape[1]
    shrinker = SingularValueShrinker(data, columns)
    threshold, nuclear = START * shrinker.largest, 0.0
    low_rank, dual, target = (simd.zeros(*data.shape) for _ in range(3))
    flat = (data.ravel(), low_rank.ravel(), target.ravel(), dual.ravel())
    enough = SETTLED**2 * float(np.vdot(data, data))
    for _ in range(MAX_ITERATIONS):
        violation, norm, unexplained = shrink_step(*flat, penalty * threshold, GROWTH)
        if violation <= enough and unexplained <= TOLERANCE * (nuclear / penalty + norm):
            break
        threshold /= GROWTH
        nuclear = shrinker.shrink(target, threshold, out=low_rank)
    found = low_rank[:, :columns] * scale
    return found, original - found


class Rpca(SpectralEnhancer):
    """Noise repeats and so is low-rank; speech is sparse. Much of the sparse part is negative."""

    name = "rpca"
    seconds_per_second = 8e-4

    block: Block = 3.0
    penalty: Positive = 0.018
    negatives: Literal["magnitude", "zero"] = "magnitude"

    def enhance(self, magnitudes: Array, analysis: Analysis) -> Array:
        sparse = rpca(magnitudes, self.penalty)[1]
        enhanced: Array = np.abs(sparse) if self.negatives == "magnitude" else np.maximum(sparse, 0)
        return enhanced
