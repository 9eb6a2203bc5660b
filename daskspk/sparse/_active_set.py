"""An exact active-set solver of the lasso, for one frame on a pool of atoms.

It keeps the inverse of the active atoms' Gram matrix. Unlike those of a Cholesky factor, its
updates have no chain of dependent steps, and so vectorise.
"""

from typing import NamedTuple

import numpy as np

from daskspk import simd
from daskspk.arrays import Array
from daskspk.jit import in_place
from daskspk.simd import LANES, above, least, load, store, total, zero

WIDE = LANES // 2  # lanes of float64
# An atom inside the span of the active ones gets this pivot. The step that follows is then
# long enough to push another atom out, which is the exchange that the optimum calls for.
SMALLEST_PIVOT = 1e-6
# Polishing on a few candidates, far below the worst violation, is undone by the next few.
GAIN = 0.1
# An atom this many worst violations short of the penalty is unlikely to enter.
REACH = 2.0
# An empty code's pool is a guess, so it is solved only to this share of the penalty.
FIRST_GAIN = 0.01
MAX_PASSES, MAX_STEPS = 50, 256


class Code(NamedTuple):
    """One frame, the atoms that it uses, their coefficients, and what they leave of it."""

    frame: Array
    support: Array
    values: Array
    residual: Array


class Workspace(NamedTuple):
    pool: Array  # atoms that may enter
    strengths: Array  # their correlations with the residual
    products: Array  # of one vector with the active atoms
    inverse: Array  # of the active atoms' Gram matrix, with zeros around it
    column: Array
    gradient: Array
    signs: Array

    @classmethod
    def of(cls, atoms: int, capacity: int) -> Workspace:
        pool, strengths = (simd.zeros(atoms + 2 * LANES, dtype=kind) for kind in "if")
        rows = simd.zeros(capacity + 3, capacity + 1, dtype=float)
        return cls(pool, strengths, simd.zeros(capacity + 4), rows[3:], *rows[:3])


@in_place
def correlate(atoms: Array, rows: Array, count: int, vector: Array, out: Array) -> None:
    """Four atoms at a time, to load the vector a quarter as often."""
    last = count - 1
    for i in range(0, count, 4):
        a, b = rows[i], rows[min(i + 1, last)]
        c, d = rows[min(i + 2, last)], rows[min(i + 3, last)]
        p = q = r = s = zero(atoms)
        for j in range(0, len(vector), LANES):
            part = load(vector, j)
            p, q = p + part * load(atoms, (a, j)), q + part * load(atoms, (b, j))
            r, s = r + part * load(atoms, (c, j)), s + part * load(atoms, (d, j))
        out[i], out[i + 1], out[i + 2], out[i + 3] = total(p), total(q), total(r), total(s)


@in_place
def subtract(frame: Array, atoms: Array, rows: Array, code: Array, size: int, out: Array) -> None:
    """What a code leaves of its frame."""
    last = len(frame) - LANES
    for j in range(0, len(frame), 4 * LANES):
        k, m, n = min(j + LANES, last), min(j + 2 * LANES, last), min(j + 3 * LANES, last)
        p, q, r, s = load(frame, j), load(frame, k), load(frame, m), load(frame, n)
        for i in range(size):
            a, weight = rows[i], np.float32(code[i])
            p, q = p - weight * load(atoms, (a, j)), q - weight * load(atoms, (a, k))
            r, s = r - weight * load(atoms, (a, m)), s - weight * load(atoms, (a, n))
        for place, part in ((j, p), (k, q), (m, r), (n, s)):
            store(out, place, part)


@in_place
def strongest_few(values: Array, count: int, groups: int) -> tuple[float, float]:
    """A magnitude that about 25 values for each group exceed, and the largest magnitude.

    It comes from the maxima of interleaved sets, which vectorises as a top-k does not.
    """
    low, high, mean = np.float32(3e38), np.float32(0), np.float32(0)
    for group in range(groups):
        maxima = zero(values)
        for j in range(group * LANES, count, groups * LANES):
            maxima = max(maxima, abs(load(values, j)))
        low, high = min(low, least(maxima)), max(high, -least(0 - maxima))
        mean += total(maxima)
    return np.float64(0.9999 * (0.7 * low + 0.3 * mean / (groups * LANES))), np.float64(high)


@in_place
def _add_outer(inverse: Array, size: int, column: Array, weight: float) -> None:
    for j in range(0, size, WIDE):
        part = load(column, j) * weight
        for i in range(size):
            store(inverse, (i, j), load(inverse, (i, j)) + part * column[i])


@in_place
def _times_inverse(inverse: Array, size: int, vector: Array, out: Array) -> None:
    for j in range(0, size + 1, WIDE):
        sums = zero(out)
        for i in range(size):
            sums += load(inverse, (i, j)) * vector[i]
        store(out, j, sums)


@in_place
def _enter(atoms: Array, support: Array, size: int, work: Workspace) -> None:
    """Border the inverse with the atom that follows the first `size` of the support."""
    inverse, products, column = work.inverse, work.products, work.column
    correlate(atoms, support, size + 1, atoms[support[size]], products)
    _times_inverse(inverse, size, products, column)
    pivot = np.float64(products[size])
    for i in range(size):
        pivot -= column[i] * products[i]
    column[size] = -1
    _add_outer(inverse, size + 1, column, 1 / max(pivot, SMALLEST_PIVOT * products[size]))


@in_place
def _leave(support: Array, code: Array, size: int, gone: int, work: Workspace) -> None:
    """The last atom takes the place of the one that is gone."""
    inverse, column, last = work.inverse, work.column, size - 1
    for j in range(0, size, WIDE):
        store(column, j, load(inverse, (gone, j)))
    _add_outer(inverse, size, column, -1 / column[gone])
    for i in range(size):
        inverse[gone, i] = inverse[last, i]
        inverse[last, i] = 0
    for i in range(last):
        inverse[i, gone] = inverse[i, last]
        inverse[i, last] = 0
    support[gone], code[gone] = support[last], code[last]
    work.signs[gone], work.gradient[gone] = work.signs[last], work.gradient[last]


@in_place
def _advance(code: Array, size: int, work: Workspace) -> int:
    """A Newton step, cut short where a coefficient reaches zero. Returns which, or -1."""
    step, gradient, gone, length = work.column, work.gradient, -1, 1.0
    _times_inverse(work.inverse, size, gradient, step)
    for i in range(size):
        if (code[i] + length * step[i]) * work.signs[i] < 0:
            gone, length = i, -code[i] / step[i]
    for i in range(size):
        code[i] += length * step[i]
        gradient[i] *= 1 - length
    return gone


@in_place
def _strongest(strengths: Array, count: int) -> tuple[int, float]:
    """Its place and its magnitude. Fills the last vector with zeros."""
    store(strengths, count, zero(strengths))
    top = strongest_few(strengths, count, 1)[1]
    for j in range(0, count, LANES):
        bits = above(abs(load(strengths, j)), np.float32(0.9999999) * top)
        if bits:
            return j + simd.lowest_bit(bits), top
    return 0, top


@in_place
def _to_front(pool: Array, strengths: Array, count: int, level: float) -> int:
    """Move the atoms above a level to the front of the pool, and count them."""
    front = 0
    for j in range(0, count, LANES):
        bits = above(abs(load(strengths, j)), level) & (1 << min(count - j, LANES)) - 1
        while bits:
            i, bits = j + simd.lowest_bit(bits), bits & bits - 1
            pool[i], pool[front] = pool[front], pool[i]
            strengths[i], strengths[front] = strengths[front], strengths[i]
            front += 1
    return front


@in_place
def _violations(
    atoms: Array, penalty: float, count: int, code: Code, size: int, work: Workspace
) -> tuple[float, float]:
    """How far the active atoms are from optimal, and how far any is. Sets the gradient."""
    correlate(atoms, work.pool, count, code.residual, work.strengths)
    correlate(atoms, code.support, size, code.residual, work.products)
    drift = 0.0
    for i in range(size):
        work.signs[i] = 1.0 if code.values[i] > 0 else -1.0
        work.gradient[i] = work.products[i] - penalty * work.signs[i]
        drift = max(drift, abs(work.gradient[i]))
    return drift, max(drift, _strongest(work.strengths, count)[1] - penalty)


@in_place
def descend(
    atoms: Array,
    penalty: float,
    tolerance: float,
    count: int,
    code: Code,
    size: int,
    work: Workspace,
) -> tuple[int, float]:
    """Solve on the first `size` of the support and the first `count` of the pool.

    Returns the new size, and the worst violation at the start. If that is within the tolerance,
    nothing has changed.
    """
    (frame, support, values, residual), pool, strengths = code, work.pool, work.strengths
    enough, first = max(0.5 * tolerance, 0 if size else FIRST_GAIN * penalty), 0.0
    for passes in range(MAX_PASSES):
        drift, worst = _violations(atoms, penalty, count, code, size, work)
        if not passes:
            first, enough = worst, min(enough, 0.5 * worst)
            if worst <= tolerance:
                return size, first
            for i in range(size):
                _enter(atoms, support, i, work)
        if worst <= enough:
            break
        count = _to_front(pool, strengths, count, penalty - REACH * worst)
        store(strengths, count, zero(strengths))
        near = _to_front(pool, strengths, count, strongest_few(strengths, count, 1)[0])
        level = penalty + max(enough, GAIN * min(worst, penalty))
        for steps in range(MAX_STEPS):  # on the first `near` of the pool, which stay in the cache
            if steps or drift <= 0.5 * tolerance:
                best, strongest = _strongest(strengths, near)
                if strongest <= level or size == len(support):
                    break
                support[size], values[size] = pool[best], 0
                work.signs[size] = 1.0 if strengths[best] > 0 else -1.0
                work.gradient[size] = strengths[best] - penalty * work.signs[size]
                _enter(atoms, support, size, work)
                size, near, count = size + 1, near - 1, count - 1
                pool[best] = pool[near]
                pool[near] = pool[count]
            while True:
                gone = _advance(values, size, work)
                if gone < 0:
                    break
                pool[count] = pool[near]
                pool[near] = support[gone]
                _leave(support, values, size, gone, work)
                size, near, count = size - 1, near + 1, count + 1
            subtract(frame, atoms, support, values, size, residual)
            correlate(atoms, pool, near, residual, strengths)
    for i in range(size):
        for j in range(0, size, WIDE):
            store(work.inverse, (i, j), zero(work.inverse))
    return size, first
