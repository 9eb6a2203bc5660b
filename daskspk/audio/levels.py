"""How loud speech and noise are, in the two ways that define an SNR."""

from functools import cache
from typing import Literal

import numpy as np
import scipy

from daskspk.arrays import TINY, Array, Decibels, Hertz

type Measure = Literal["p56", "rms"]

SMOOTHING, HANGOVER, MARGIN = 0.03, 0.2, 15.9  # ITU-T P.56, method B: seconds, seconds, dB


def rms_level(waveform: Array) -> Decibels:
    """The mean power, relative to full scale.

    >>> round(rms_level(np.full(100, 0.1)), 6)
    -20.0
    """
    return float(10 * np.log10(np.square(waveform, dtype=float).mean() + TINY**2))


def active_level(waveform: Array, rate: Hertz) -> Decibels:
    """The power of speech over the time in which it is active (ITU-T P.56, method B)."""
    decay = np.exp(-1 / (SMOOTHING * rate))
    envelope = scipy.signal.lfilter([(1 - decay) ** 2], [1, -2 * decay, decay**2], np.abs(waveform))
    if not envelope.any():
        return rms_level(waveform)
    reach = round(HANGOVER * rate) // 2
    held = scipy.ndimage.maximum_filter1d(envelope, 2 * reach + 1, mode="constant", origin=reach)
    # The standard's thresholds are 6 dB apart and fixed. Ours are 1 dB apart and hang from the
    # peak, so that a change of gain moves the level by exactly as much.
    peak, depths = envelope.max(), np.arange(1, 101)
    below = -20 * np.log10(np.maximum(held / peak, 1e-6))
    active = np.bincount(below.astype(int), minlength=len(depths))[: len(depths)].cumsum()
    levels = rms_level(waveform) + 10 * np.log10(len(waveform) / active)
    excess = levels - (20 * np.log10(peak) - depths)
    short = np.flatnonzero(excess < MARGIN)
    around = slice(short[-1], short[-1] + 2) if len(short) else slice(1)
    return float(np.interp(MARGIN, excess[around], levels[around]))


def telephone_band(waveform: Array, rate: Hertz) -> Array:
    """Keep 300 to 3,400 Hz, the pass band of ITU-T G.712."""
    filtered: Array = scipy.signal.sosfilt(_telephone_filter(rate), waveform)
    return filtered


@cache
def _telephone_filter(rate: Hertz) -> Array:
    order = 4 if rate == 8000 else 6  # an edge close to half the rate is steep by itself
    sections: Array = scipy.signal.ellip(order, 0.1, 50, (300, 3400), "band", fs=rate, output="sos")
    return sections


def speech_level(waveform: Array, rate: Hertz, measure: Measure) -> Decibels:
    """The S of an SNR."""
    if measure == "rms":
        return rms_level(waveform)
    return active_level(telephone_band(waveform, rate), rate)


def noise_level(waveform: Array, rate: Hertz, measure: Measure) -> Decibels:
    """The N of an SNR."""
    return rms_level(waveform if measure == "rms" else telephone_band(waveform, rate))


def silent_share(waveform: Array, rate: Hertz) -> float:
    """The share of 20 ms frames that lie more than 70 dB below the loudest."""
    frames = np.add.reduceat(np.square(waveform), np.arange(0, len(waveform), rate // 50))
    return float(np.mean(frames <= 1e-7 * frames.max()))
