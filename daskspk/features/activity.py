"""Which frames hold speech, judged by their energy alone."""

import numpy as np

from daskspk.arrays import TINY, Array, Decibels

FEWEST_FRAMES = 5


def speech_frames(energy: Array, depth: Decibels, rise: float) -> Array:
    """A mask of the frames within `depth` of the peak that also stand clear of the noise.

    They must be `rise` of the way, in dB, from the noise floor to the peak. Both are
    percentiles, so that neither a click nor a drop-out sets them.

    >>> speech_frames(np.array([1.0] * 5 + [100.0] * 5), depth=30, rise=0.2).astype(int)
    array([0, 0, 0, 0, 0, 1, 1, 1, 1, 1])
    """
    levels = 10 * np.log10(energy + TINY)
    ranked = np.sort(levels)
    floor, peak = ranked[len(ranked) // 10], ranked[-1 - len(ranked) // 100]
    threshold = max(peak - depth, floor + rise * (peak - floor) if rise else -np.inf)
    mask: Array = levels >= min(threshold, ranked[-min(FEWEST_FRAMES, len(ranked))])
    return mask


def quietest(energy: Array, share: float) -> Array:
    """The indices of the quietest frames. An utterance need not start with silence."""
    return np.argsort(energy, kind="stable")[: max(1, round(share * len(energy)))]


def quality_of(energy: Array) -> tuple[Decibels, float]:
    """An estimate of the SNR, and the logarithm of how many frames hold speech."""
    noise = float(energy[quietest(energy, 0.3)].mean()) + TINY
    snr = 10 * np.log10(max(float(energy.mean()) / noise - 1, 0.1))
    return min(snr, 30.0), float(np.log(speech_frames(energy, 30, 0.3).sum()))
