"""An utterance taken apart for the systems that model its noise: level, noise and pass band."""

from dataclasses import dataclass

import numpy as np

from daskspk.arrays import TINY, Array, Decibels
from daskspk.features.activity import quietest, speech_frames
from daskspk.features.cepstra import mel_filters
from daskspk.features.spectra import Analysis

LOWEST, HIGHEST = 60, 0.4625  # Hz, and a share of the rate: the edges hold only filter slopes
TELEPHONE = 290, 3400  # Hz
# Neither speech nor noise falls as steeply beyond an edge of that band; only a filter does.
LOW_CLIFF: Decibels = 29
GENTLE_CLIFF: Decibels = 3  # will do where the upper edge shows too: G.712's lower one is shallow
# Above it: from where to look, and how deep. Wideband audio leaves room for a gentler filter.
NARROW_CLIFF, WIDE_CLIFF = (3730, 16), (4500, 21)  # Hz, dB
QUIET, LOUD = 0.25, 0.3  # shares of the frames
LEAST_SPEECH = 0.2  # of the loud frames' energy


@dataclass(frozen=True)
class Scene:
    power: Array  # (frames, bands); the mean band of loud speech, less the noise, is one
    speech: Array  # the frames that stand clear of the noise
    quiet: Array  # the frames that hold little but noise
    passed: Array  # (bands,): those that no filter on the way has cut

    @classmethod
    def of(cls, magnitudes: Array, analysis: Analysis, bands: int, rise: float) -> Scene:
        """From (frames, bins). Levels are taken in the band that every channel passes."""
        filters = mel_filters(analysis.rate, analysis.fft, bands, LOWEST, HIGHEST * analysis.rate)
        centres = filters @ analysis.frequencies / np.maximum(filters.sum(axis=1), TINY)
        spectra, (low, high) = np.square(magnitudes), TELEPHONE
        power = spectra @ filters.T
        energy = power[:, (low < centres) & (centres < high)].mean(axis=1)
        around = np.convolve(np.pad(energy, 2, mode="edge"), np.ones(5), "valid")
        quiet = quietest(around, QUIET)
        loud = energy[quietest(-energy, LOUD)].mean()
        level = max(loud - energy[quiet].mean(), LEAST_SPEECH * loud, TINY)
        cut_below, cut_above = _cliffs(spectra.mean(axis=0), analysis.frequencies)
        return cls(
            power / np.float32(level),
            np.flatnonzero(speech_frames(energy, 30, rise)),
            quiet,
            ~(cut_below & (centres < low) | cut_above & (centres > high)),
        )


def _cliffs(spectrum: Array, frequencies: Array) -> tuple[bool, bool]:
    def level(start: float, stop: float) -> Decibels:
        near = np.interp(np.linspace(start, stop, 20), frequencies, spectrum)
        return float(10 * np.log10(near.mean() + TINY))

    start, depth = WIDE_CLIFF if frequencies[-1] > 5000 else NARROW_CLIFF
    starts = np.arange(start, max(0.94 * frequencies[-1] - 130, start + 1), 130)
    beyond = max(level(f, f + 130) for f in starts)
    above = level(3100, 3400) - beyond > depth
    return level(300, 700) - level(60, 140) > (GENTLE_CLIFF if above else LOW_CLIFF), above
