"""The compiled loops of Gaussian mixtures."""

import numpy as np

from daskspk.arrays import Array
from daskspk.elementary import exp, log
from daskspk.jit import in_place, jit
from daskspk.simd import LANES, load, store, zero

TOGETHER = 32  # frames whose distances stay in the cache while all the models are scored


@jit
def exponentiate(scores: Array, log_totals: Array, shares: Array) -> None:
    """Softmax of each row, but for a factor: the posteriors are `scores * shares[:, None]`."""
    for t in range(len(scores)):
        row, top, total = scores[t], scores[t, 0], np.float32(0)
        for c in range(len(row)):
            top = row[c] if row[c] > top else top
        for c in range(len(row)):
            row[c] = exp(row[c] - top)
            total += row[c]
        log_totals[t], shares[t] = top + np.log(total), 1 / total


@jit
def strongest(scores: Array, components: Array, values: Array) -> None:
    """The best few columns of each row, best first, and their scores."""
    last = components.shape[1] - 1
    for t in range(len(scores)):
        row, best, value = scores[t], components[t], values[t]
        # The last frame's best are probably good, and so set a bar that few others clear.
        bar = np.float32(3e38)
        for k in range(last + 1):
            bar = min(bar, row[components[t - 1, k] if t else k])
            value[k] = -3e38
        for c in range(len(row)):
            if row[c] >= bar and row[c] > value[last]:
                k = last
                while k and value[k - 1] < row[c]:
                    best[k], value[k] = best[k - 1], value[k - 1]
                    k -= 1
                best[k], value[k] = c, row[c]


@in_place
def _shifted_terms(distances: Array, components: Array, shifts: Array, terms: Array) -> None:
    """Each row of distances times its component's shifts, two rows at a time."""
    last = len(components) - 1
    for i in range(0, len(components), 2):
        j = min(i + 1, last)
        own, other, x, y = shifts[components[i]], shifts[components[j]], distances[i], distances[j]
        a = b = c = d = zero(terms)
        for k in range(0, len(x), 2):
            a, b = a + load(own, (k, 0)) * x[k], b + load(own, (k + 1, 0)) * x[k + 1]
            c, d = c + load(other, (k, 0)) * y[k], d + load(other, (k + 1, 0)) * y[k + 1]
        store(terms, (i, 0), a + b)
        store(terms, (j, 0), c + d)


@jit
def _add_ratios(terms: Array, relative: Array, peaks: Array, totals: Array) -> None:
    """The logarithm of each frame's sum over its components. It overwrites the terms."""
    top, flat = relative.shape[1], terms.reshape(terms.size)
    for t in range(len(relative)):
        peak = load(terms, (t * top, 0)) + relative[t, 0]
        for k in range(1, top):
            peak = max(peak, load(terms, (t * top + k, 0)) + relative[t, k])
        for k in range(top):
            store(terms, (t * top + k, 0), load(terms, (t * top + k, 0)) + relative[t, k] - peak)
        store(peaks, (t, 0), peak)
    for i in range(len(flat)):
        flat[i] = exp(flat[i])
    for t in range(len(relative)):
        sums = zero(terms)
        for k in range(top):
            sums += load(terms, (t * top + k, 0))
        store(terms, (t, 0), sums)
    for i in range(len(relative) * LANES):
        flat[i] = log(flat[i])
    for t in range(len(relative)):
        for m in range(LANES):
            totals[m] += peaks[t, m] + terms[t, m]


@jit
def shifted_ratios(
    frames: Array, means: Array, scales: Array, components: Array, values: Array, shifts: Array
) -> Array:
    """Sum over frames of each model's log-likelihood ratio against the background.

    `shifts` is (panels, components, terms, `LANES`), with a model in each lane. The terms are mean
    shifts in standard deviations, minus half their squared length, and a zero if that is odd.
    """
    width, top, totals = frames.shape[1], components.shape[1], np.zeros((len(shifts), LANES))
    distances = np.ones((TOGETHER * top, shifts.shape[2]), np.float32)
    terms = np.empty((TOGETHER * top, LANES), np.float32)
    relative, peaks = np.empty((TOGETHER, top), np.float32), np.empty_like(terms[:TOGETHER])
    for start in range(0, len(frames), TOGETHER):
        count = min(TOGETHER, len(frames) - start)
        for t in range(count):
            frame, own, background = frames[start + t], values[start + t], np.float32(0)
            for k in range(top):
                c, row = components[start + t, k], distances[t * top + k]
                mean, scale = means[c], scales[c]
                background += exp(own[k] - own[0])
                for d in range(width):
                    row[d] = (frame[d] - mean[d]) * scale[d]
            for k in range(top):
                relative[t, k] = own[k] - own[0] - log(background)
        chosen = components[start : start + count].ravel()
        for p in range(len(shifts)):
            _shifted_terms(distances, chosen, shifts[p], terms)
            _add_ratios(terms[: count * top], relative[:count], peaks, totals[p])
    return totals.ravel()
