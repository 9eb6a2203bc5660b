"""How much of a recording can be speech, for refusing one that has too little."""

import numpy as np
import scipy

from daskspk.arrays import TINY, Array, Hertz, Seconds
from daskspk.features.cepstra import mel_filters
from daskspk.features.spectra import Analysis

BANDS, LOWEST, HIGHEST = 8, 150, 3600  # Hz: what any channel passes
SMOOTHED = 7  # frames, over which a steady noise's flicker averages out
RISE = 5  # times a band's quiet level, which steady noise does not reach
DEPTH = 1e-3  # of the loudest band; what lies below it is the skirt of another sound
MUTED = 1e-9  # of the loudest frame: digital silence, which says nothing of the noise


def speech_time(waveform: Array, rate: Hertz) -> Seconds:
    """For how long some band stands clear of its own quiet level.

    Silence and steady sounds have none. A sound that comes and goes may pass for speech.

    >>> hiss = np.random.default_rng(0).normal(size=16_000)
    >>> speech_time(hiss, 8000), round(speech_time(hiss * np.repeat([1, 9], 8000), 8000))
    (0.0, 1)
    """
    analysis = Analysis.of(rate, fft=256)
    filters = mel_filters(rate, analysis.fft, BANDS, LOWEST, HIGHEST)
    # Differences take out an offset, even one that changes. The filters undo their tilt.
    tilt = np.sin(np.pi * np.maximum(analysis.frequencies, LOWEST) / rate) ** 2
    power = np.square(analysis.magnitudes(np.diff(waveform))) @ (filters / tilt).T
    energy = power.sum(axis=1)
    if not len(power := power[energy > MUTED * energy.max() + TINY]):
        return 0.0
    # A median, so that a click is not spread over its neighbours.
    smooth = scipy.ndimage.median_filter(power, (SMOOTHED, 1))
    least = np.maximum(RISE * np.quantile(smooth, 0.2, axis=0), DEPTH * smooth.max())
    return float((smooth > least).any(axis=1).sum() * analysis.hop / rate)
