"""Robust PCA by principal component pursuit."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import blas, lapack

from daskspk.arrays import TINY, Array, as_matrix
from daskspk.enhance._shrink import shrink_step
from daskspk.enhance.base import Block, SpectralEnhancer
from daskspk.features.spectra import Analysis
from daskspk.settings.section import Positive

# The usual 1.5 stops up to 0.7% short of the optimum on speech.
GROWTH = 1.3
TOLERANCE = 2e-4
MAX_ITERATIONS = 100
SPARE_DIRECTIONS = 8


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
    data = original / scale
    enough = TOLERANCE**2 * float(np.vdot(data, data))
    shrinker = SingularValueShrinker(data)
    threshold = shrinker.largest / 1.25
    low_rank, dual, target = np.zeros_like(data), np.zeros_like(data), np.empty_like(data)
    flat = (data.ravel(), low_rank.ravel(), target.ravel(), dual.ravel())
    for _ in range(MAX_ITERATIONS):
        if shrink_step(*flat, penalty * threshold, GROWTH) <= enough:
            break
        threshold /= GROWTH
        shrinker.shrink(target, threshold, out=low_rank)
    low_rank *= scale
    return low_rank, original - low_rank


class Rpca(SpectralEnhancer):
    """Noise repeats and so is low-rank; speech is sparse. Much of the sparse part is negative."""

    name = "rpca"
    seconds_per_second = 1.7e-3

    block: Block = 3.0
    penalty: Positive = 0.018
    negatives: Literal["magnitude", "zero"] = "magnitude"

    def enhance(self, magnitudes: Array, analysis: Analysis) -> Array:
        sparse = rpca(magnitudes, self.penalty)[1]
        enhanced: Array = np.abs(sparse) if self.negatives == "magnitude" else np.maximum(sparse, 0)
        return enhanced


class SingularValueShrinker:
    """Singular value thresholding for a matrix that changes little between calls.

    In place of an SVD, each call takes one step of subspace iteration from the last call's
    directions, a few more of them than the rank.
    """

    def __init__(self, matrix: Array) -> None:
        self._random = np.random.default_rng(0)
        self._directions = np.empty((0, matrix.shape[1]), np.float32)
        self._resize(min(SPARE_DIRECTIONS, *matrix.shape))
        self._step(matrix)
        self.largest = float(self._step(matrix)[1][0])

    def shrink(self, matrix: Array, threshold: float, out: Array) -> None:
        """Write `matrix`, with each singular value lowered by `threshold`, to `out`."""
        most = min(matrix.shape)
        while True:
            left, values = self._step(matrix)
            rank, width = int(np.count_nonzero(values > threshold)), len(values)
            if rank < width - SPARE_DIRECTIONS // 4 or width == most:
                break
            self._resize(min(most, 2 * width))
        weights = (1 - threshold / values[:rank, None]).astype(np.float32)
        # At rank one, matmul would leave BLAS and take ten times as long.
        np.dot((left[:rank] * weights).T, self._directions[:rank], out=out)
        self._resize(min(most, rank + SPARE_DIRECTIONS + rank // 8))

    def _step(self, matrix: Array) -> tuple[Array, Array]:
        """Left singular vectors and values; the directions become the right ones, unscaled."""
        # With neither side transposed, BLAS can skip packing the large one.
        left = _orthonormal((matrix @ np.ascontiguousarray(self._directions.T)).T)
        right = left @ matrix
        precise = right.astype(float)
        energy, rotation, _ = lapack.dsyevd(precise @ precise.T, overwrite_a=True)
        rotation = np.ascontiguousarray(rotation.T[::-1], np.float32)
        self._directions = rotation @ right
        return rotation @ left, np.sqrt(np.maximum(energy[::-1], 0))

    def _resize(self, width: int) -> None:
        self._directions, (held, size) = self._directions[:width], self._directions.shape
        if width > held:
            fresh = self._random.standard_normal((width - held, size), np.float32)
            self._directions = np.vstack([self._directions, fresh])


def _orthonormal(rows: Array) -> Array:
    """Cholesky QR. The ridge turns a row that depends on earlier ones into next to nothing."""
    precise = rows.astype(float, order="C")
    gram = precise @ precise.T
    gram.ravel()[:: len(gram) + 1] += 1e-11 * gram.diagonal() + TINY
    factor, _ = lapack.dpotrf(gram)
    basis: Array = blas.dtrsm(1.0, factor, precise.T, side=1, overwrite_b=True).T
    return basis.astype(np.float32)
