"""Telling an impulse response from the noise, speech and sweeps that lie beside them."""

import numpy as np

from daskspk.arrays import Array, Hertz

FRAMES_PER_SECOND = 50
ONSET = 3  # frames, within which the level peaks


def is_response(waveform: Array, rate: Hertz) -> bool:
    """Whether the level peaks at once and then falls. Silence before it and a noise floor are fine.

    >>> hiss = np.random.default_rng(0).normal(size=8000)
    >>> is_response(hiss * np.exp(-np.arange(8000) / 900), 8000), is_response(hiss, 8000)
    (True, False)
    """
    power = np.square(waveform - np.median(waveform), dtype=float)
    peak, near = int(power.argmax()), rate // 1000
    if 4 * power[max(0, peak - near) : peak + near].sum() >= power.sum():
        return True  # a direct sound that stands out, whatever echoes follow
    onset = int(np.argmax(power > power[peak] / 100))
    frames = np.add.reduceat(power, np.arange(onset, len(power), rate // FRAMES_PER_SECOND))
    frames = frames[: np.flatnonzero(frames > frames.max() / 100)[-1] + 1]
    early, late = (half.mean() for half in np.array_split(np.repeat(frames, 2), 2))
    # Speech comes back after it has fallen, and a room's sound does not.
    rebound = frames[ONSET:] > 20 * np.minimum.accumulate(frames[ONSET:])
    starts_high = frames[:ONSET].max() > frames.max() / 2
    dies_away = len(frames) <= 2 or (starts_high and early > 2 * late and not rebound.any())
    return bool(dies_away) and not _is_voiced(waveform[onset : onset + rate // 12], rate)


def _is_voiced(start: Array, rate: Hertz) -> bool:
    """A single word dies away too, but has a pitch. Differences keep a room's low modes out."""
    slope = np.diff(start, prepend=0)
    alike = np.correlate(slope, slope, "full")[len(slope) - 1 :]
    return bool(alike[rate // 400 : rate // 70].max(initial=0) > 0.4 * alike[0])
