"""How an utterance's pitch is distributed. Harmonics outlast most of a voice in noise."""

from functools import cache

import numpy as np
import scipy

from daskspk.arrays import TINY, Array, Hertz, row_energy, unit_rows
from daskspk.features.activity import quietest
from daskspk.features.spectra import Analysis

PITCHES = np.geomspace(65, 400, 128)
HIGHEST: Hertz = 1600
WINDOW, HOP = 0.05, 0.02
COMPRESSION = 0.35
BLUR = 2.0  # places among the pitches, of 1.4% each


def pitch_histogram(waveform: Array, rate: Hertz) -> Array:
    """Each pitch's share of the frames, which count for as much as they are periodic."""
    analysis = Analysis.of(rate, WINDOW, HOP, 1 << (rate // 8 - 1).bit_length())
    combs = _combs(analysis)
    power = np.square(analysis.magnitudes(waveform)[:, : combs.shape[1]])
    above_hum = analysis.frequencies[: combs.shape[1]] > 250
    noise = power[quietest(power[:, above_hum].sum(axis=1), 0.25)].mean(axis=0) + TINY
    peaks = np.maximum(power - noise, 0) ** COMPRESSION * np.square(power / (power + noise))
    matches = (peaks @ combs.T).astype(float)
    weights = np.maximum(matches.max(axis=1), 0) ** 4 / (row_energy(peaks) + TINY) + TINY
    counts = np.bincount(matches.argmax(axis=1), weights, len(PITCHES))
    histogram: Array = scipy.ndimage.gaussian_filter1d(counts / counts.sum(), BLUR)
    return histogram


@cache
def _combs(analysis: Analysis) -> Array:
    """(pitches, bins): up at each harmonic, and down between, which tells a pitch from its half."""
    frequencies = analysis.frequencies[analysis.frequencies < HIGHEST]
    harmonic = frequencies / PITCHES[:, None]
    teeth = np.cos(2 * np.pi * harmonic) * np.select([harmonic > 0.75, harmonic > 0.25], [1, 0.5])
    teeth /= np.sqrt(np.maximum(frequencies, 30))
    teeth -= np.abs(teeth) * (teeth.sum(axis=1) / np.abs(teeth).sum(axis=1))[:, None]
    return unit_rows(teeth).astype(np.float32)
