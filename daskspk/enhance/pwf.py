"""A perceptual Wiener filter, after Lin, Holmes and Ambikairajah (2003).

This is a reconstruction from the method's outline: the paper's constants were not to hand.
"""

import numpy as np

from daskspk.arrays import TINY, Array
from daskspk.enhance._recursions import average_by_snr, decision_directed
from daskspk.enhance.base import Floor, SpectralEnhancer, noise_power
from daskspk.features.spectra import Analysis
from daskspk.settings.section import Share

SLOPE, MIDPOINT = 3.0, 1.5  # of the sigmoid that takes a band's SNR to a weight


class Pwf(SpectralEnhancer):
    """In each critical band, remove only the noise that the speech does not mask."""

    name = "pwf"

    quiet: Share = 0.2
    memory: Share = 0.9
    floor: Floor = -15.0

    def enhance(self, magnitudes: Array, analysis: Analysis) -> Array:
        bands = critical_bands(analysis.frequencies)
        power = np.square(magnitudes) @ bands.T
        noise = average_by_snr(power, noise_power(power, self.quiet), SLOPE, MIDPOINT)
        floor = 10 ** (self.floor / 10)
        speech = noise * decision_directed(power / noise, self.memory, floor, np.zeros(2))
        audible = np.maximum(noise - masking_threshold(speech), 0)
        gains = np.maximum(speech / (speech + audible + TINY), floor)
        enhanced: Array = magnitudes * (gains.astype(np.float32) @ bands)
        return enhanced


def critical_bands(frequencies: Array) -> Array:
    """(bands, bins) triangles about one Bark apart, which add up to one in every bin."""
    bark = 13 * np.arctan(0.00076 * frequencies) + 3.5 * np.arctan((frequencies / 7500) ** 2)
    centres = np.linspace(0, bark[-1], round(bark[-1]) + 1)
    return np.array([np.interp(bark, centres, row) for row in np.eye(len(centres))], np.float32)


def masking_threshold(speech: Array) -> Array:
    """The noise power that (frames, bands) speech hides, after Schroeder and Johnston."""
    bands = np.arange(speech.shape[1])
    gap = bands[None, :] - bands[:, None] + 0.474
    spreading = 10 ** ((15.81 + 7.5 * gap - 17.5 * np.sqrt(1 + gap**2)) / 10)
    # Low bands of speech are tonal and mask poorly; high ones are noise-like.
    tonality = np.linspace(1, 0, len(bands))
    offset = tonality * (14.5 + bands) + (1 - tonality) * 5.5
    threshold: Array = speech @ (spreading / spreading.sum(axis=0) * 10 ** (-offset / 10))
    return threshold
