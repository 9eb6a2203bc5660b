"""What an enhancer is."""

from abc import abstractmethod
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from daskspk.arrays import TINY, Array, Decibels
from daskspk.audio.signal import Signal
from daskspk.features.activity import quietest
from daskspk.features.spectra import Analysis
from daskspk.settings.component import Component

type Floor = Annotated[float, Field(ge=-100, le=0)]  # dB
type Block = Annotated[float, Field(ge=0.5)]  # seconds


class Enhancer(Component):
    """Takes noise out of a waveform. Give a subclass a `name`, settings as fields, and `__call__`.

    What it returns is stored, so it runs once for all the back ends that use it.
    """

    kind = "enhancer"
    spectral: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, signal: Signal) -> Signal:
        """Enhance one utterance, and keep its length and its rate."""


class SpectralEnhancer(Enhancer):
    """Works on magnitude spectra, which go straight on to the features. Write `enhance`.

    It runs again in each task that needs it, so it should be quick.

    Attributes:
        block: A long utterance is enhanced in equal blocks of about this many seconds.
    """

    spectral = True
    seconds_per_second: ClassVar[float] = 1e-4  # of work, at 8 kHz, for `daskspk plan`

    block: Block = 30.0

    @abstractmethod
    def enhance(self, magnitudes: Array, analysis: Analysis) -> Array:
        """Enhance one block of (frames, bins) magnitudes."""

    def in_blocks(self, magnitudes: Array, analysis: Analysis) -> Array:
        duration = len(magnitudes) * analysis.hop / analysis.rate
        blocks = np.array_split(magnitudes, max(1, round(duration / self.block)))
        return np.vstack([self.enhance(block, analysis) for block in blocks])

    def restore(self, waveform: Array, analysis: Analysis) -> tuple[Array, Array, Array]:
        """The enhanced waveform, which keeps the noisy phase; the magnitudes before and after."""
        # Mirrored, and not zeros, which would pass for the quietest frames.
        spectrum = analysis.transform(np.pad(waveform, (0, analysis.hop), mode="reflect"))
        before = np.abs(spectrum)
        after = self.in_blocks(before, analysis)
        enhanced = analysis.synthesise(spectrum * (after / (before + TINY)))
        return enhanced[: len(waveform)], before, after

    def __call__(self, signal: Signal) -> Signal:
        return signal.with_samples(self.restore(signal.samples, Analysis.of(signal.rate))[0])


def noise_power(power: Array, share: float) -> Array:
    """The mean (bins,) power of the quietest frames; never zero."""
    quiet = power[quietest(power.sum(axis=1), share)]
    noise: Array = quiet.mean(axis=0) + np.float32(1e-10 * power.mean() + TINY)
    return noise


def power_ratio(level: Decibels) -> float:
    return float(10 ** (level / 10))
