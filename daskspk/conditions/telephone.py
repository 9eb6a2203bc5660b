"""A telephone line."""

from numpy.random import Generator

from daskspk.audio.levels import telephone_band
from daskspk.audio.signal import Signal
from daskspk.conditions.base import Degradation


class Telephone(Degradation):
    """The G.712 filter. It comes after the microphone, so it filters the noise too."""

    name = "telephone"
    family = "band"
    acts_on = "both"

    def __call__(self, signal: Signal, random: Generator) -> Signal:
        return signal.with_samples(telephone_band(signal.samples, signal.rate))
