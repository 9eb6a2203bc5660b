"""A change of speed."""

from typing import Annotated

import soxr
from numpy.random import Generator
from pydantic import Field

from daskspk.audio.signal import Signal
from daskspk.conditions.base import Degradation
from daskspk.settings.section import Positive


class Speed(Degradation):
    """Plays it `factor` times as fast, which moves the pitch and the formants too."""

    name = "speed"

    factor: Annotated[Positive, Field(ge=0.5, le=2)] = 1.1

    @property
    def stretch(self) -> float:
        return 1 / self.factor

    def __call__(self, signal: Signal, random: Generator) -> Signal:
        faster = soxr.resample(signal.samples, signal.rate * self.factor, signal.rate)
        return signal.with_samples(faster)
