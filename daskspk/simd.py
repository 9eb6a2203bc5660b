# mypy: disable-error-code="empty-body"
"""Vectors of 64 bytes, for compiled loops that the compiler would not keep in registers.

A vector has 16 float32 or 8 float64 lanes. It takes `+ - * /`, `abs`, `min` and `max`, with another
vector or a number. LLVM splits it to fit any processor. The functions with no body exist only in
compiled loops, and `_lanes` has their code.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from daskspk.arrays import Array
from daskspk.jit import in_place

type Vector = Any

LANES = 16
ROWS = 6  # that `multiply` takes at once: their sums fill twelve of AVX2's sixteen registers
BAND = 3 * ROWS  # whose results stay in the fastest cache


def load(array: Array, index: Any) -> Vector:
    """The lanes from an index or a tuple of them, along the last axis, with no check of bounds."""


def store(array: Array, index: Any, vector: Vector) -> None:
    """The reverse of `load`."""


def zero(array: Array) -> Vector:
    """Zeros of the array's type."""


def total(vector: Vector) -> Any:
    """The sum of the lanes."""


def least(vector: Vector) -> Any:
    """The smallest lane."""


def above(vector: Vector, level: Any) -> Any:
    """An integer with a bit set for each lane that is above the level."""


def lowest_bit(bits: int) -> Any:
    """Its place."""


def whole(count: int) -> int:
    """Rounded up to whole vectors."""
    return -(-count // LANES) * LANES


def zeros(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    """An array whose rows are lengthened to whole vectors, each in one line of the cache."""
    (array := _aligned((*shape[:-1], whole(shape[-1])), dtype)).fill(0)
    return array


def _aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    flat = np.empty(prod(shape) + LANES, dtype)
    return flat[-flat.ctypes.data % 64 // flat.itemsize :][: prod(shape)].reshape(shape)


def padded(rows: Array) -> Array:
    """A float32 copy in such an array."""
    (copy := zeros(*rows.shape))[..., : rows.shape[-1]] = rows
    return copy


def stacked(parts: Sequence[Array]) -> Array:
    """Such arrays, end to end."""
    shape = sum(map(len, parts)), *parts[0].shape[1:]
    return np.concatenate(parts, out=_aligned(shape, parts[0].dtype))


def panels(rows: Array) -> Array:
    """The transpose of some rows, for `multiply_panels`: (panels, length, `LANES`)."""
    _transpose(rows, found := zeros(-(-len(rows) // LANES), rows.shape[1], LANES))
    return found


@in_place
def _transpose(rows: Array, out: Array) -> None:
    for i in range(len(rows)):
        row, panel, lane = rows[i], out[i // LANES], np.uint64(i % LANES)
        for k in range(len(row)):
            panel[k, lane] = row[k]


@in_place
def energy(row: Array) -> Any:
    """The sum of squares of whole vectors."""
    sums = zero(row)
    for j in range(0, len(row), LANES):
        sums += load(row, j) * load(row, j)
    return total(sums)


@in_place
def multiply(left: Array, right: Array, out: Array) -> None:
    """out = left @ right, where the rows of `right` and `out` are whole vectors.

    For a thin matrix, BLAS spends longer on laying out the other than on the product.
    """
    last = len(left) - 1
    for first in range(0, len(left), BAND):
        for start in range(0, right.shape[1], LANES):
            for i in range(first, min(first + BAND, len(left)), ROWS):
                j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
                n, o = min(i + 4, last), min(i + 5, last)
                p, q, r, u, v, w = left[i], left[j], left[k], left[m], left[n], left[o]
                a = b = c = d = e = f = zero(out)
                for t in range(len(right)):
                    part = load(right, (t, start))
                    a, b, c = a + part * p[t], b + part * q[t], c + part * r[t]
                    d, e, f = d + part * u[t], e + part * v[t], f + part * w[t]
                for row, sums in ((i, a), (j, b), (k, c), (m, d), (n, e), (o, f)):
                    store(out, (row, start), sums)


@in_place
def multiply_panels(left: Array, right: Array, out: Array) -> None:
    """The same for `panels`, which a wide matrix is quicker to read from."""
    for p in range(len(right)):
        multiply(left, right[p], out[:, p * LANES :])


@in_place
def inner(left: Array, right: Array, out: Array) -> None:
    """out = left @ right.T, where the rows of both are whole vectors."""
    for k in range(0, len(right), 2):
        m = min(k + 1, len(right) - 1)
        for i in range(0, len(left), 2):
            j = min(i + 1, len(left) - 1)
            a = b = c = d = zero(out)
            for t in range(0, left.shape[1], LANES):
                p, q = load(left, (i, t)), load(left, (j, t))
                r, s = load(right, (k, t)), load(right, (m, t))
                a, b, c, d = a + p * r, b + p * s, c + q * r, d + q * s
            out[i, k], out[i, m], out[j, k], out[j, m] = total(a), total(b), total(c), total(d)
