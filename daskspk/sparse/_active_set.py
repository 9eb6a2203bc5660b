"""The lasso's compiled half: an exact active-set solver on a few candidate atoms.

A frame's Cholesky factor is packed by rows, so that it grows at its end as atoms enter. Its
diagonal is kept inverted, since each step of a solve would otherwise wait for a division.
"""

import numpy as np

from daskspk.arrays import Array
from daskspk.jit import jit

LANES = 64
# An atom inside the span of the active ones gets this pivot. The step that follows is then
# long enough to push another atom out, which is the exchange that the optimum calls for.
SMALLEST_PIVOT = 1e-6
# Polishing a round's candidates far below the worst violation is undone by the next round.
ROUND_GAIN = 0.04
# An atom this many worst violations short of the penalty is unlikely to enter in this round.
REACH = 1.5


@jit
def _correlate(atoms: Array, rows: Array, count: int, vector: Array, out: Array) -> None:
    """Four atoms at a time, to load the vector a quarter as often."""
    last = count - 1
    for i in range(0, count, 4):
        a, b = atoms[rows[i]], atoms[rows[min(i + 1, last)]]
        c, d = atoms[rows[min(i + 2, last)]], atoms[rows[min(i + 3, last)]]
        p = q = r = s = np.float32(0)
        for j in range(len(vector)):
            p += a[j] * vector[j]
            q += b[j] * vector[j]
            r += c[j] * vector[j]
            s += d[j] * vector[j]
        out[i], out[i + 1], out[i + 2], out[i + 3] = p, q, r, s


@jit
def _subtract(
    frame: Array, atoms: Array, rows: Array, values: Array, size: int, out: Array
) -> None:
    for j in range(len(out)):
        out[j] = frame[j]
    for i in range(0, size - 1, 2):
        a, b = atoms[rows[i]], atoms[rows[i + 1]]
        p, q = np.float32(values[i]), np.float32(values[i + 1])
        for j in range(len(out)):
            out[j] -= p * a[j] + q * b[j]
    if size % 2:
        a, p = atoms[rows[size - 1]], np.float32(values[size - 1])
        for j in range(len(out)):
            out[j] -= p * a[j]


@jit
def _forward(factor: Array, first: int, size: int, vector: Array) -> None:
    for i in range(first, size):
        row = factor[i * (i + 1) // 2 :]
        total = vector[i]
        for j in range(i):
            total -= row[j] * vector[j]
        vector[i] = total * row[i]


@jit
def _backward(factor: Array, size: int, vector: Array) -> None:
    for i in range(size - 1, -1, -1):
        row = factor[i * (i + 1) // 2 :]
        value = vector[i] * row[i]
        vector[i] = value
        for j in range(i):
            vector[j] -= row[j] * value


@jit
def _grow(factor: Array, size: int, products: Array) -> None:
    row = factor[size * (size + 1) // 2 :]
    for j in range(size):
        row[j] = products[j]
    _forward(factor, 0, size, row)
    pivot = np.float64(products[size])
    for j in range(size):
        pivot -= row[j] * row[j]
    row[size] = 1 / np.sqrt(max(pivot, SMALLEST_PIVOT * products[size]))


@jit
def _shrink(factor: Array, size: int, gone: int, rotations: Array) -> None:
    """Delete a row, and rotate the ones below it back into a triangle."""
    for i in range(gone, size - 1):
        source, target = factor[(i + 1) * (i + 2) // 2 :], factor[i * (i + 1) // 2 :]
        for j in range(gone):
            target[j] = source[j]
        carry = source[gone]
        for j in range(gone, i):
            cosine, sine = rotations[j, 0], rotations[j, 1]
            target[j] = cosine * carry + sine * source[j + 1]
            carry = cosine * source[j + 1] - sine * carry
        diagonal = 1 / source[i + 1]
        target[i] = 1 / np.sqrt(carry * carry + diagonal * diagonal)
        rotations[i, 0], rotations[i, 1] = carry * target[i], diagonal * target[i]


@jit
def _nominate(correlations: Array, candidates: Array) -> None:
    """The strongest atom of each of `LANES` interleaved sets: a top-k that vectorises.

    Magnitudes sort like their bits, so an atom's place can ride in the lowest of them.
    """
    bits, last, low = correlations.view(np.int32), len(correlations) // LANES - 1, 1
    while low < last:
        low = 2 * low + 1
    high = np.int32(0x7FFFFFFF - low)
    for lane in range(LANES):
        candidates[lane] = 0
    for p in range(0, last + 1, 4):
        q, r, s = min(p + 1, last), min(p + 2, last), min(p + 3, last)
        a, b, c, d = bits[p * LANES :], bits[q * LANES :], bits[r * LANES :], bits[s * LANES :]
        for lane in range(LANES):
            left = max(np.int32(a[lane] & high | p), np.int32(b[lane] & high | q))
            right = max(np.int32(c[lane] & high | r), np.int32(d[lane] & high | s))
            candidates[lane] = max(candidates[lane], left, right)
    for lane in range(LANES):
        candidates[lane] = (candidates[lane] & low) * LANES + lane


@jit
def factorise(atoms: Array, supports: Array, sizes: Array, factors: Array) -> None:
    """Build the factors of codes that were found some other way."""
    products = np.empty(supports.shape[1] + 4, np.float32)
    for frame in range(len(sizes)):
        support = supports[frame]
        for i in range(sizes[frame]):
            _correlate(atoms, support, i + 1, atoms[support[i]], products)
            _grow(factors[frame], i, products)


@jit
def subtract(frames: Array, atoms: Array, supports: Array, codes: Array, sizes: Array) -> Array:
    """What the codes leave of the frames."""
    residuals = np.empty_like(frames)
    for i in range(len(frames)):
        _subtract(frames[i], atoms, supports[i], codes[i], sizes[i], residuals[i])
    return residuals


@jit
def sharpen(
    correlations: Array, residuals: Array, unseen: Array, atoms: Array, tails: Array, level: float
) -> None:
    """Make exact each sketched correlation that, by Cauchy-Schwarz, might reach `level`."""
    doubtful, exact = np.empty(len(atoms) + 1, np.int32), np.empty(len(atoms) + 4, np.float32)
    flags = np.zeros(len(atoms) // 8 * 8 + 8, np.uint8)
    words, limit = flags.view(np.uint64), np.float32(level)
    for row in range(len(correlations)):
        correlation, slack, count = correlations[row], unseen[row], 0
        for j in range(len(atoms)):
            flags[j] = abs(correlation[j]) + slack * tails[j] > limit
        for word in range(len(words)):
            if words[word]:
                for j in range(8 * word, 8 * word + 8):
                    doubtful[count] = j
                    count += flags[j]
        _correlate(atoms, doubtful, count, residuals[row], exact)
        for i in range(count):
            correlation[doubtful[i]] = exact[i]


@jit
def refine(
    frames: Array,
    atoms: Array,
    penalty: float,
    tolerances: Array,
    near: float,
    pending: Array,
    correlations: Array,
    residuals: Array,
    supports: Array,
    codes: Array,
    sizes: Array,
    factors: Array,
) -> int:
    """Run one round on the pending frames, whose residuals gave `correlations`, padded to lanes.

    Returns how many need another; `pending` and `residuals` then start with those. A frame whose
    worst violation was below `near` is trusted to be solved by this round.
    """
    capacity = supports.shape[1]
    room = LANES + capacity + 4
    candidates, strengths = np.empty(room, np.int32), np.empty(room, np.float32)
    products = np.empty(room, np.float32)
    gradient, step, signs = np.empty(capacity), np.empty(capacity), np.empty(capacity)
    rotations = np.empty((capacity, 2))
    unfinished = 0
    for row in range(len(correlations)):
        frame = pending[row]
        support, code, factor = supports[frame], codes[frame], factors[frame]
        size, correlation, worst = sizes[frame], correlations[row], 0.0
        for i in range(size):
            signs[i] = 1.0 if code[i] > 0 else -1.0
            gradient[i] = correlation[support[i]] - penalty * signs[i]
            worst = max(worst, abs(gradient[i]))
            correlation[support[i]] = 0
        drifted = worst > 0.5 * tolerances[frame]
        _nominate(correlation, candidates)
        for lane in range(LANES):
            strengths[lane] = abs(correlation[candidates[lane]])
            worst = max(worst, strengths[lane] - penalty)
        if worst <= tolerances[frame]:
            continue
        count, weakest = 0, max(penalty - REACH * worst, 0.0)
        for lane in range(LANES):
            atom, wanted = candidates[lane], strengths[lane] > weakest
            candidates[count], strengths[count] = atom, correlation[atom]
            count += wanted
        residual = residuals[unfinished]
        pending[unfinished] = frame
        if worst > near:
            unfinished += 1
        enough = penalty + max(0.5 * tolerances[frame], ROUND_GAIN * worst)

        for _ in range(4 * LANES):
            first = 0  # the gradient is zero before this entry
            if not drifted:
                best, strongest = -1, enough
                for i in range(count):
                    if abs(strengths[i]) > strongest:
                        best, strongest = i, abs(strengths[i])
                if best < 0 or size == capacity:
                    break
                for i in range(size):
                    gradient[i] = 0
                support[size], code[size] = candidates[best], 0
                signs[size] = 1.0 if strengths[best] > 0 else -1.0
                gradient[size] = strengths[best] - penalty * signs[size]
                count -= 1
                candidates[best] = candidates[count]
                _correlate(atoms, support, size + 1, atoms[support[size]], products)
                _grow(factor, size, products)
                first = size
                size += 1
            drifted = False

            while size:  # Newton steps, each cut short where a coefficient reaches zero
                for i in range(size):
                    step[i] = gradient[i]
                _forward(factor, first, size, step)
                _backward(factor, size, step)
                gone, length = -1, 1.0
                for i in range(size):
                    if (code[i] + length * step[i]) * signs[i] < 0:
                        gone, length = i, -code[i] / step[i]
                for i in range(size):
                    code[i] += length * step[i]
                    gradient[i] *= 1 - length
                if gone < 0:
                    break
                candidates[count] = support[gone]
                count += 1
                _shrink(factor, size, gone, rotations)
                size -= 1
                first = max(first - 1, 0)
                for i in range(gone, size):
                    support[i], code[i] = support[i + 1], code[i + 1]
                    signs[i], gradient[i] = signs[i + 1], gradient[i + 1]

            _subtract(frames[frame], atoms, support, code, size, residual)
            _correlate(atoms, candidates, count, residual, strengths)
        _subtract(frames[frame], atoms, support, code, size, residual)
        sizes[frame] = size
    return unfinished
