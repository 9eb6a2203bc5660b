"""The leading singular vectors of a matrix, by subspace iteration."""

import numpy as np
from scipy.linalg import blas, lapack

from daskspk.arrays import TINY, Array

SPARE_DIRECTIONS = 8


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
        left, values, right = self.above(matrix, threshold)
        weights = (1 - threshold / values[:, None]).astype(np.float32)
        # At rank one, matmul would leave BLAS and take ten times as long.
        np.dot((left * weights).T, right, out=out)

    def above(self, matrix: Array, threshold: float) -> tuple[Array, Array, Array]:
        """The left singular vectors, as rows; their values; and `left @ matrix`."""
        most = min(matrix.shape)
        while True:
            left, values = self._step(matrix)
            rank, width = int(np.count_nonzero(values > threshold)), len(values)
            if rank < width - SPARE_DIRECTIONS // 4 or width == most:
                break
            self._resize(min(most, 2 * width))
        self._resize(min(most, rank + SPARE_DIRECTIONS + rank // 8))
        return left[:rank], values[:rank], self._directions[:rank]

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
