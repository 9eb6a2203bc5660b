"""The compiled loops of stacks of symmetric matrices."""

import numpy as np

from daskspk.arrays import Array
from daskspk.jit import jit

PANEL = 48  # rows that are eliminated together: three of the widest vectors


@jit
def spread_rows(packed: Array, ridge: float, matrices: Array) -> None:
    """Fill the upper triangles, and add `ridge` to the diagonals."""
    size = matrices.shape[1]
    for m in range(len(packed)):
        start = 0
        for i in range(size):
            row, source = matrices[m, i, i:], packed[m, start:]
            for j in range(size - i):
                row[j] = source[j]
            row[0] += ridge
            start += size - i


@jit
def gather_rows(matrices: Array, vectors: Array, packed: Array) -> None:
    """Pack the upper triangle of each matrix plus its vector's outer product."""
    size = matrices.shape[1]
    for m in range(len(packed)):
        start = 0
        for i in range(size):
            row, vector, target = matrices[m, i, i:], vectors[m, i:], packed[m, start:]
            first = vector[0]
            for j in range(size - i):
                target[j] = row[j] + first * vector[j]
            start += size - i


@jit
def invert_roots(panels: Array, inverses: Array) -> bool:
    """The inverse of the lower Cholesky factor of each panel's first square, if all have one."""
    size = panels.shape[1]
    # Elimination takes [A | I] to [Lᵀ | L⁻¹]. Rows of a fixed length need no loop in machine code.
    work, pivot = np.empty((PANEL, 2 * PANEL), np.float32), np.empty(2 * PANEL, np.float32)
    for m in range(len(panels)):
        work[:size] = 0
        for i in range(size):
            work[i, PANEL + i] = 1
            for j in range(i, size):
                work[i, j] = panels[m, i, j]
        for k in range(size):
            if work[k, k] <= 0:
                return False
            scale = np.float32(1) / np.sqrt(work[k, k])
            for j in range(2 * PANEL):
                pivot[j] = work[k, j] * scale
            for j in range(size):
                inverses[m, k, j] = pivot[PANEL + j]
            for i in range(k + 1, size):
                share = pivot[i]
                for j in range(2 * PANEL):
                    work[i, j] -= share * pivot[j]
    return True
