"""How loud speech and noise are, in the three ways that define an SNR."""

from functools import cache
from math import log10
from typing import Literal

import numpy as np
import scipy

from daskspk.arrays import TINY, Array, Decibels, Hertz
from daskspk.jit import jit

type Measure = Literal["active", "p56", "rms"]

SMOOTHING, HANGOVER, MARGIN = 0.03, 0.2, 15.9  # ITU-T P.56, method B: seconds, seconds, dB
# The standard's thresholds are 6 dB apart and fixed. Ours are 1 dB apart and hang from the
# envelope's peak, so that a change of gain moves the level by exactly as much.
THRESHOLDS = np.arange(-100.0, 0)
# Speech holds about 10 dB less above the telephone band than in its upper part. Audio that was
# upsampled from 8 kHz holds 50 to 70 dB less.
TELEPHONE_TOP, ABOVE_TELEPHONE, WIDEBAND_DROP = (2000, 3400), (4500, 7000), 42  # Hz, Hz, dB


def rms_level(waveform: Array) -> Decibels:
    """The mean power, relative to full scale.

    >>> round(rms_level(np.full(100, 0.1)), 6)
    -20.0
    """
    return 10 * log10(_energy(waveform.ravel()) / waveform.size + TINY**2)


@jit
def _energy(samples: Array) -> float:
    """In double precision, with no copy."""
    total = 0.0
    for i in range(len(samples)):
        total += np.float64(samples[i]) ** 2
    return total


def active_level(waveform: Array, rate: Hertz) -> Decibels:
    """The power of speech over the time in which it is active (ITU-T P.56, method B)."""
    envelope = _envelope(waveform, np.exp(-1 / (SMOOTHING * rate)))
    if not (peak := envelope.max()):
        return rms_level(waveform)
    active = _samples_above(envelope, peak * 10 ** (THRESHOLDS / 20), round(HANGOVER * rate))
    levels = rms_level(waveform) + 10 * np.log10(len(waveform) / active[::-1])
    excess = levels - (20 * np.log10(peak) + THRESHOLDS[::-1])
    short = np.flatnonzero(excess < MARGIN)
    around = slice(short[-1], short[-1] + 2) if len(short) else slice(1)
    return float(np.interp(MARGIN, excess[around], levels[around]))


@jit
def _envelope(waveform: Array, decay: float) -> Array:
    envelope, once, twice = np.empty(len(waveform)), 0.0, 0.0
    for i in range(len(waveform)):
        once = decay * once + (1 - decay) * abs(waveform[i])
        envelope[i] = twice = decay * twice + (1 - decay) * once
    return envelope


@jit
def _samples_above(envelope: Array, thresholds: Array, hangover: int) -> Array:
    """For each of the rising thresholds: the samples above it, or within `hangover` of one."""
    counts, ends = np.zeros(len(thresholds), np.int64), np.zeros(len(thresholds), np.int64)
    passed = 0
    for i in range(len(envelope)):
        while passed < len(thresholds) and envelope[i] >= thresholds[passed]:
            counts[passed] -= max(i, ends[passed])  # the last hangover is counted already
            passed += 1
        while passed and envelope[i] < thresholds[passed - 1]:
            passed -= 1
            ends[passed] = min(i + hangover, len(envelope))
            counts[passed] += ends[passed]
    counts[:passed] += len(envelope)
    return counts


def telephone_band(waveform: Array, rate: Hertz) -> Array:
    """Filter as ITU-T G.712 does in FaNT, which passes 300 to 3,400 Hz."""
    filtered: Array = scipy.signal.sosfilt(_telephone_filter(rate), waveform)
    return filtered


@cache
def _telephone_filter(rate: Hertz) -> Array:
    """Elliptic filters, fitted to FaNT's response: order, ripple, rejection and edge."""
    # An edge close to half the rate is steep by itself.
    upper = (3, 0.025, 25.9, 3328) if rate == 8000 else (6, 0.1, 50, 3400)
    edges = (2, 0.44, 14.5, 311, "highpass"), (*upper, "lowpass")
    return np.vstack([scipy.signal.ellip(*edge, fs=rate, output="sos") for edge in edges])


def speech_level(waveform: Array, rate: Hertz, measure: Measure) -> Decibels:
    """The S of an SNR."""
    measured = _measured(waveform, rate, measure)
    return rms_level(measured) if measure == "rms" else active_level(measured, rate)


def noise_level(waveform: Array, rate: Hertz, measure: Measure) -> Decibels:
    """The N of an SNR."""
    return rms_level(_measured(waveform, rate, measure))


def _measured(waveform: Array, rate: Hertz, measure: Measure) -> Array:
    if measure == "active":  # an offset is no sound, and would make every pause count as speech
        centred: Array = waveform - waveform.mean()
        return centred
    return telephone_band(waveform, rate) if measure == "p56" else waveform


def is_wideband(waveform: Array, rate: Hertz) -> bool:
    """Whether audio at 16 kHz or more holds anything above the telephone band."""
    frequencies, power = scipy.signal.welch(waveform, rate, nperseg=min(rate // 32, len(waveform)))
    within, above = (
        np.interp(np.linspace(*band), frequencies, power).mean()
        for band in (TELEPHONE_TOP, ABOVE_TELEPHONE)
    )
    return bool(above > within * 10 ** (-WIDEBAND_DROP / 10))


def estimated_snr(waveform: Array, rate: Hertz, active: Decibels) -> Decibels:
    """Of speech at that active level, if its quietest tenth holds only noise. At most 60 dB."""
    size = min(rate // 20, len(waveform))
    frames = waveform[: len(waveform) // size * size].reshape(-1, size)
    powers = np.sort(np.var(frames, axis=1))
    noise = float(powers[: len(powers) // 10 + 1].mean()) + TINY**2
    return float(10 * np.log10(np.clip(10 ** (active / 10) / noise - 1, 0.01, 1e6)))


def silent_share(waveform: Array, rate: Hertz) -> float:
    """The share of 20 ms frames that lie more than 70 dB below the loudest."""
    frames = np.add.reduceat(np.square(waveform), np.arange(0, len(waveform), rate // 50))
    return float(np.mean(frames <= 1e-7 * frames.max()))
