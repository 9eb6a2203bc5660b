"""The compiled loops of Gaussian mixtures."""

import numpy as np

from daskspk.arrays import Array
from daskspk.elementary import exp
from daskspk.jit import jit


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


@jit
def shifted_ratios(
    frames: Array, means: Array, scales: Array, components: Array, values: Array, shifts: Array
) -> Array:
    """Sum over frames of each model's log-likelihood ratio against the background.

    `shifts` is (components, dimensions + 1, models): mean shifts in standard deviations, then
    minus half their squared length.
    """
    width, n_models, top = frames.shape[1], shifts.shape[2], components.shape[1]
    totals, terms = np.zeros(n_models), np.empty((top, n_models), np.float32)
    peaks, sums = np.empty(n_models, np.float32), np.empty(n_models, np.float32)
    for t in range(len(frames)):
        background = np.float32(0)
        peaks[:], sums[:] = -3e38, 0
        for k in range(top):
            c, term, relative = components[t, k], terms[k], values[t, k] - values[t, 0]
            background += exp(relative)
            for m in range(n_models):
                term[m] = relative + shifts[c, width, m]
            for d in range(width):
                distance, shift = (frames[t, d] - means[c, d]) * scales[c, d], shifts[c, d]
                for m in range(n_models):
                    term[m] += distance * shift[m]
            for m in range(n_models):
                peaks[m] = max(peaks[m], term[m])
        for k in range(top):
            for m in range(n_models):
                sums[m] += exp(terms[k, m] - peaks[m])
        for m in range(n_models):
            totals[m] += peaks[m] + np.log(sums[m] / background)
    return totals
