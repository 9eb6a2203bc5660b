"""The frame-by-frame recursions of the classical enhancers."""

import numpy as np

from daskspk.arrays import Array
from daskspk.jit import jit

TABLE_STEP = 1 / 64
_ONE = np.float32(1)


@jit
def decision_directed(ratios: Array, memory: float, floor: float, excess: Array) -> Array:
    """Clean power over noise power, from noisy power over noise power (Ephraim and Malah).

    With w the Wiener gain and v = w × ratio, the estimate is w × (v + excess(v)). `excess` is
    a table, all zeros for the Wiener filter itself.
    """
    clean, previous = np.empty_like(ratios), np.ones(ratios.shape[1], np.float32)
    old, new, least = np.float32(memory), np.float32(1 - memory), np.float32(floor)
    gains, places, last = np.empty_like(previous), np.empty_like(previous), len(excess) - 2
    for t in range(len(ratios)):
        ratio, found = ratios[t], clean[t]
        for k in range(len(ratio)):  # apart from the look-up, so that it vectorises
            prior = max(old * previous[k] + new * (max(ratio[k], _ONE) - _ONE), least)
            gains[k] = prior / (_ONE + prior)
            places[k] = min(gains[k] * ratio[k] / np.float32(TABLE_STEP), np.float32(last))
        for k in range(len(ratio)):
            i = np.uint32(places[k])
            added = excess[i] + (places[k] - np.float32(i)) * (excess[i + 1] - excess[i])
            previous[k] = found[k] = gains[k] * (gains[k] * ratio[k] + added)
    return clean


@jit
def track_minima(power: Array, start: Array, thresholds: Array, memory: float) -> Array:
    """The noise power of each frame, by MCRA-2 (Rangachari and Loizou, 2006)."""
    smoothing, gamma, beta, presence_memory = 0.7, 0.998, 0.8, 0.2
    noise = np.empty_like(power)
    smoothed, minimum, level = start.copy(), start.copy(), start.copy()
    presence = np.zeros_like(start)
    for t in range(len(power)):
        for k in range(power.shape[1]):
            now = smoothing * smoothed[k] + (1 - smoothing) * power[t, k]
            rising = gamma * minimum[k] + (1 - gamma) / (1 - beta) * (now - beta * smoothed[k])
            minimum[k] = rising if minimum[k] < now else now
            smoothed[k] = now
            speech = now > thresholds[k] * minimum[k]
            presence[k] = presence_memory * presence[k] + (1 - presence_memory) * speech
            weight = memory + (1 - memory) * presence[k]
            level[k] = weight * level[k] + (1 - weight) * power[t, k]
            noise[t, k] = level[k]
    return noise


@jit
def average_by_snr(power: Array, start: Array, slope: float, midpoint: float) -> Array:
    """The noise power of each frame: an average that stands still where the SNR is high."""
    noise, level, fastest = np.empty_like(power), start.copy(), 0.9
    for t in range(len(power)):
        for k in range(power.shape[1]):
            speech = 1 / (1 + np.exp(-slope * (min(power[t, k] / level[k], 30) - midpoint)))
            weight = fastest + (1 - fastest) * speech
            level[k] = max(weight * level[k] + (1 - weight) * power[t, k], 1e-6 * start[k])
            noise[t, k] = level[k]
    return noise
