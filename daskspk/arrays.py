"""Array and unit names, and the check made at the edge of each public function."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[Any]
type Seconds = float
type Decibels = float
type Hertz = int

TINY = 1e-20


def as_matrix(values: ArrayLike, name: str) -> Array:
    """Return a finite, contiguous float32 matrix, or say what is wrong."""
    if np.iscomplexobj(values):
        raise ValueError(f"{name} must be real; take np.abs of a complex spectrum first")
    matrix = np.ascontiguousarray(values, dtype=np.float32)
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise ValueError(f"{name} must be a matrix with one item per row, not {matrix.shape}")
    if not np.isfinite(matrix).all():
        raise ValueError(f"{name} holds NaN or infinity; remove those rows first")
    return matrix


def row_energy(rows: Array) -> Array:
    """The sum of squares of each row."""
    energy: Array = np.einsum("ij,ij->i", rows, rows)
    return energy


def unit_rows(rows: Array) -> Array:
    """Scale each row to length one; a row of zeros stays zero."""
    lengths = np.sqrt(row_energy(rows))
    scaled: Array = rows / np.where(lengths > 0, lengths, 1)[:, None]
    return scaled
