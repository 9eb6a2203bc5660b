"""A limited band."""

from functools import cache
from typing import Annotated, Any, Self

import scipy
from numpy.random import Generator
from pydantic import Field, model_validator

from daskspk.arrays import Array, Hertz
from daskspk.audio.mixing import filtered
from daskspk.audio.signal import Signal
from daskspk.conditions.base import Degradation
from daskspk.settings.section import Positive

REJECTION, TRANSITION = 70, 100  # dB; Hz, with the edge in its middle


class Band(Degradation):
    """Keeps `low` to `high` Hz. Given one, the other side is open; given neither, 300–3,400."""

    name = "band"

    low: Annotated[float, Field(ge=0, le=3500)] = 0
    high: Annotated[Positive, Field(ge=200)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _usual(cls, settings: Any) -> Any:
        return settings or {"low": 300, "high": 3400}

    @model_validator(mode="after")
    def _wide_enough(self) -> Self:
        if self.high and self.high < self.low + TRANSITION:
            raise ValueError(f"high must be at least {TRANSITION} Hz above low")
        return self

    def __call__(self, signal: Signal, random: Generator) -> Signal:
        high = self.high if self.high and self.high < signal.rate / 2 else None
        if not (self.low or high):
            return signal
        return signal.with_samples(filtered(signal.samples, _taps(self.low, high, signal.rate)))


@cache
def _taps(low: float, high: float | None, rate: Hertz) -> Array:
    length, shape = scipy.signal.kaiserord(REJECTION, TRANSITION / (rate / 2))
    edges = [edge for edge in (low, high) if edge]
    taps: Array = scipy.signal.firwin(
        length | 1, edges, window=("kaiser", shape), pass_zero=not low, fs=rate
    )
    return taps
