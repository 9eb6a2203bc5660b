"""The leading singular vectors of a matrix, by subspace iteration.

The matrices' rows are whole vectors, as `simd.padded` gives them.
"""

import numpy as np

from daskspk import simd
from daskspk.arrays import TINY, Array
from daskspk.jit import in_place, jit

SPARE_DIRECTIONS = 6


class SingularValueShrinker:
    """Singular value thresholding for a matrix that changes little between calls.

    In place of an SVD, each call takes one step of orthogonal iteration from the last call's
    directions, a few more of them than the rank. The directions that such a step leaves mixed have
    nearly the same singular value, so they shrink alike, and need not be told apart.
    """

    def __init__(self, matrix: Array, columns: int) -> None:
        """The first `columns` are not padding."""
        self._random, self._most = np.random.default_rng(0), min(len(matrix), columns)
        self._directions = simd.zeros(self._most, columns)
        self._columns, self._width = columns, 0
        self._resize(SPARE_DIRECTIONS)
        self._step(matrix)
        self.largest = float(self._step(matrix)[1].max())

    def shrink(self, matrix: Array, threshold: float, out: Array) -> float:
        """Write `matrix`, each singular value lowered by `threshold`, to `out`. Gives their sum."""
        left, values = self._reaching(matrix, threshold)
        rank, nuclear = _shrunk(left, values, self._directions, threshold, out)
        self._resize(rank + SPARE_DIRECTIONS + rank // 8)
        return nuclear

    def above(self, matrix: Array, threshold: float) -> tuple[Array, Array]:
        """The singular values above a threshold, and each times its right singular vector."""
        self._reaching(matrix, threshold)
        self._step(matrix)
        right = self._directions[: self._width].astype(float)
        energy, rotation = np.linalg.eigh(right @ right.T)
        kept = energy > threshold**2
        return np.sqrt(energy[kept])[::-1], simd.padded((rotation.T[kept] @ right)[::-1])

    def _reaching(self, matrix: Array, threshold: float) -> tuple[Array, Array]:
        """Steps with more and more directions, until some fall below the threshold."""
        while True:
            left, values = self._step(matrix)
            if np.count_nonzero(values <= threshold) >= 2 or self._width == self._most:
                return left, values
            self._resize(self._width + max(SPARE_DIRECTIONS, self._width // 2))

    def _step(self, matrix: Array) -> tuple[Array, Array]:
        """Left singular vectors and values; the directions become the right ones, unscaled."""
        return _iterate(matrix, self._directions[: self._width])

    def _resize(self, width: int) -> None:
        held, self._width = self._width, min(width, self._most)
        if self._width > held:
            shape = self._width - held, self._columns
            self._directions[held : self._width, : shape[1]] = self._random.standard_normal(shape)


@jit
def _iterate(matrix: Array, directions: Array) -> tuple[Array, Array]:
    left = np.empty((len(directions), len(matrix)), np.float32)
    simd.inner(directions, matrix, left)
    left = _orthonormal(left)
    simd.multiply(left, matrix, directions)
    values = np.empty(len(directions), np.float32)
    for k in range(len(directions)):
        values[k] = np.sqrt(simd.energy(directions[k]))
    return left, values


@jit
def _orthonormal(rows: Array) -> Array:
    """Cholesky QR. The ridge turns a row that depends on earlier ones into next to nothing."""
    precise, size = rows.astype(np.float64), len(rows)
    gram = np.dot(precise, precise.T)
    for k in range(size):
        gram[k, k] += 1e-11 * gram[k, k] + TINY
    _invert_root(gram, np.empty(size))
    basis: Array = np.dot(gram, precise).astype(np.float32)
    return basis


@in_place
def _invert_root(gram: Array, pivot: Array) -> None:
    """Elimination that leaves the inverse of the lower Cholesky factor."""
    for k in range(len(gram)):
        scale, gram[k, k] = gram[k, k] ** -0.5, 1
        for j in range(len(gram)):
            pivot[j] = gram[k, j] * scale
            gram[k, j] = pivot[j] * (j <= k)
        for i in range(k + 1, len(gram)):
            row, share = gram[i], pivot[i]
            row[k] = 0
            for j in range(len(row)):
                row[j] -= share * pivot[j]


@jit
def _shrunk(
    left: Array, values: Array, directions: Array, threshold: float, out: Array
) -> tuple[int, float]:
    """Returns the rank and the nuclear norm, and sorts the directions by their values."""
    before, weighted = directions[: len(values)].copy(), np.empty(left.shape[::-1], np.float32)
    rank, nuclear = 0, 0.0
    for k in range(len(values)):
        place = 0
        for i in range(len(values)):
            place += values[i] > values[k] or (values[i] == values[k] and i < k)
        for j in range(before.shape[1]):
            directions[place, j] = before[k, j]
        if values[k] > threshold:
            rank, nuclear = rank + 1, nuclear + values[k] - threshold
            for t in range(len(weighted)):
                weighted[t, place] = left[k, t] * np.float32(1 - threshold / values[k])
    simd.multiply(weighted, directions[:rank], out)
    return rank, nuclear
