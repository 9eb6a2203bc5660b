"""Stacks of positive definite matrices: packing, Cholesky factors, solutions and inverses.

A packed matrix is the rows of its upper triangle, end to end: half the memory, and half the work
in a product. Nearly all the arithmetic here is in matrix products, which makes it twice as fast as
LAPACK's at these sizes, and releases the GIL.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isqrt

import numpy as np

from daskspk.arrays import Array
from daskspk.models._symmetric import PANEL, gather_rows, invert_roots, spread_rows

STACK_ENTRIES = 2**20  # stays in the processor's cache, and is worth NumPy's overhead


@dataclass(frozen=True)
class Factors:
    """The U of each UᵀU, but with the transposed inverse of each diagonal block in its place."""

    upper: Array  # (matrices, size, size)

    @classmethod
    def of(cls, packed: Array, ridge: float) -> Factors:
        """Of packed matrices, with `ridge` added to their diagonals."""
        upper = _unpacked(packed, ridge)
        for before, own, after in _panels(upper.shape[1]):
            panel = upper[:, before, own].mT @ upper[:, before, own.start :]
            np.subtract(upper[:, own, own.start :], panel, out=panel)
            if not invert_roots(panel, inverse := upper[:, own, own]):
                raise np.linalg.LinAlgError("a matrix is not positive definite")
            upper[:, own, after] = inverse @ panel[:, :, PANEL:]
        return cls(upper)

    def solve(self, rows: Array) -> Array:
        """(matrices, count, size) rows, each times its matrix's inverse."""
        upper, found, panels = self.upper, np.empty_like(rows), _panels(rows.shape[2])
        for before, own, _ in panels:
            left = rows[..., own] - found[..., before] @ upper[:, before, own]
            found[..., own] = left @ upper[:, own, own].mT
        for _, own, after in reversed(panels):
            left = found[..., own] - found[..., after] @ upper[:, own, after].mT
            found[..., own] = left @ upper[:, own, own]
        return found

    def into_inverses(self) -> Array:
        """The matrices' inverses, by Takahashi's recurrence. They overwrite the factors."""
        matrices = self.upper
        for _, own, after in reversed(_panels(matrices.shape[1])):
            root = matrices[:, own, own]
            gain = -root.mT @ matrices[:, own, after]
            matrices[:, own, after] = side = gain @ matrices[:, after, after]
            matrices[:, after, own] = side.mT
            matrices[:, own, own] = root.mT @ root + gain @ matrices[:, after, own]
        return matrices


def stacks(count: int, size: int) -> Iterator[slice]:
    """Runs of as many matrices as are best worked on together."""
    step = max(1, STACK_ENTRIES // size**2)
    return (slice(start, start + step) for start in range(0, count, step))


def packed_size(size: int) -> int:
    return size * (size + 1) // 2


def pack(matrices: Array, out: Array, outer: Array | None = None) -> None:
    """Pack matrices, each plus the outer product of its row of `outer`."""
    gather_rows(matrices, np.zeros_like(matrices[:, 0]) if outer is None else outer, out)


def root(packed: Array) -> Array:
    """The lower Cholesky factor of one packed matrix."""
    lower: Array = np.linalg.cholesky(_unpacked(np.array([packed], np.float32), 0)[0].T)
    return lower


def _unpacked(packed: Array, ridge: float) -> Array:
    """Upper triangles, with zeros below."""
    size = isqrt(2 * packed.shape[1])
    spread_rows(packed, float(ridge), matrices := np.zeros((len(packed), size, size), np.float32))
    return matrices


def _panels(size: int) -> list[tuple[slice, slice, slice]]:
    """For each panel: the rows before it, its own, and those after it."""
    return [(slice(i), slice(i, i + PANEL), slice(i + PANEL, None)) for i in range(0, size, PANEL)]
