"""How an utterance's pitch is distributed. Harmonics outlast most of a voice in noise."""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from daskspk.arrays import TINY, Array, Hertz, row_energy, unit_rows
from daskspk.features.activity import quietest
from daskspk.features.spectra import Analysis

PITCHES = np.geomspace(65, 400, 128)
HUM: Hertz = 250
HIGHEST: Hertz = 1600
WINDOW, HOP = 0.05, 0.02
COMPRESSION = 0.35
BLUR = 2.0  # places among the pitches, of 1.4% each


class Voicing(NamedTuple):
    """Of each frame."""

    pitch: Array  # a place among `PITCHES`
    strength: Array  # of the harmonics, above the noise
    purity: Array  # their share of all that is above it
    energy: Array  # from `HUM` to `HIGHEST`

    @classmethod
    def of(cls, magnitudes: Array, analysis: Analysis) -> Voicing:
        combs = _combs(analysis)
        power = np.square(magnitudes[:, : combs.shape[1]])
        above_hum = analysis.frequencies[: combs.shape[1]] > HUM
        energy = power[:, above_hum].sum(axis=1)
        noise = power[quietest(energy, 0.25)].mean(axis=0) + TINY
        peaks = np.maximum(power - noise, 0) ** COMPRESSION * np.square(power / (power + noise))
        matches = (peaks @ combs.T).astype(float)
        strength = np.square(np.maximum(matches.max(axis=1), 0))
        return cls(matches.argmax(axis=1), strength, strength / (row_energy(peaks) + TINY), energy)


def pitch_histogram(waveform: Array, rate: Hertz) -> Array:
    """Each pitch's share of the frames, which count for as much as they are periodic."""
    analysis = _analysis(rate)
    found = Voicing.of(analysis.magnitudes(waveform), analysis)
    counts = np.bincount(found.pitch, found.strength * found.purity + TINY, len(PITCHES))
    histogram: Array = scipy.ndimage.gaussian_filter1d(counts / counts.sum(), BLUR)
    return histogram


def voiced_share(waveform: Array, rate: Hertz) -> float:
    """How much of the energy is a voice's. Unlike an SNR, it is not fooled by bursts of noise."""
    magnitudes = (analysis := _analysis(rate)).magnitudes(waveform)
    found = Voicing.of(magnitudes, analysis)
    whole = row_energy(magnitudes[:, analysis.frequencies > HUM]).sum()
    return float(found.energy @ found.purity / (whole + TINY))


def _analysis(rate: Hertz) -> Analysis:
    return Analysis.of(rate, WINDOW, HOP, 1 << (rate // 8 - 1).bit_length())


@cache
def _combs(analysis: Analysis) -> Array:
    """(pitches, bins): up at each harmonic, and down between, which tells a pitch from its half."""
    frequencies = analysis.frequencies[analysis.frequencies < HIGHEST]
    harmonic = frequencies / PITCHES[:, None]
    teeth = np.cos(2 * np.pi * harmonic) * np.select([harmonic > 0.75, harmonic > 0.25], [1, 0.5])
    teeth /= np.sqrt(np.maximum(frequencies, 30))
    teeth -= np.abs(teeth) * (teeth.sum(axis=1) / np.abs(teeth).sum(axis=1))[:, None]
    return unit_rows(teeth).astype(np.float32)
