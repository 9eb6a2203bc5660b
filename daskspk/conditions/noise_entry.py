"""The place in a chain where the noise is added."""

from numpy.random import Generator

from daskspk.audio.signal import Signal
from daskspk.conditions.base import Degradation


class NoiseEntry(Degradation):
    """It does nothing itself. The condition's noise enters here, and its SNR holds here."""

    name = "noise"

    def __call__(self, signal: Signal, random: Generator) -> Signal:
        return signal
