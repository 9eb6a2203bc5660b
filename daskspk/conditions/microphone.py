"""A microphone's frequency response."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import ClassVar, Self

import numpy as np
import scipy
from numpy.random import Generator
from pydantic import model_validator

from daskspk.arrays import Array, Hertz
from daskspk.audio.mixing import filtered, reverberate
from daskspk.audio.signal import Signal
from daskspk.conditions.bank import Banked, Supply
from daskspk.corpus.clips import Clip
from daskspk.errors import unknown

# Gains in dB at some frequencies. They sketch each kind of device; none is a measurement.
RESPONSES = {
    "headset": {50: -14, 150: 3, 400: 1, 1000: 0, 3500: 5, 6000: 2, 10_000: -12},
    "laptop": {50: -30, 200: -12, 500: -2, 1000: 0, 2200: 6, 3200: -5, 5000: 5, 8000: -10},
    "lavalier": {50: -6, 200: 1, 750: 5, 1000: 0, 3000: -7, 6000: -4, 10_000: -8},
    "phone": {50: -26, 150: -9, 300: -2, 1000: 0, 3000: 3, 5000: 6, 7500: -4, 10_000: -18},
    "pocket": {50: -3, 300: 4, 1000: 0, 2000: -9, 4000: -20, 8000: -32},
    "intercom": {50: -45, 300: -16, 600: -4, 1000: 0, 1800: 8, 2800: 3, 4000: -14, 7000: -36},
}


class Microphone(Banked):
    """Each utterance is picked up by one microphone.

    Attributes:
        type: One of `RESPONSES`; or "any", which draws one for each utterance.
        recorded: In its place, the name of some impulse responses in `channel.path`.
    """

    name = "microphone"
    records: ClassVar[Mapping[str, str]] = {"response": "which of the types, or of the files"}

    type: str = "any"
    recorded: str | None = None

    @model_validator(mode="after")
    def _known(self) -> Self:
        if self.type not in (types := ["any", *RESPONSES]):
            raise ValueError(unknown("type", self.type, types))
        if self.recorded and self.type != "any":
            raise ValueError("give either type or recorded")
        return self

    def clips_from(self, supply: Supply) -> Sequence[Clip]:
        return supply.microphones[self.recorded] if self.recorded else ()

    def __call__(self, signal: Signal, random: Generator) -> Signal:
        if self.recorded:
            number, response = self.bank.draw(random)
            return signal.with_samples(reverberate(signal.samples, response), response=number)
        types = list(RESPONSES)
        number = int(random.integers(len(types))) if self.type == "any" else types.index(self.type)
        heard = filtered(signal.samples, _taps(types[number], signal.rate))
        return signal.with_samples(heard, response=number)


@cache
def _taps(name: str, rate: Hertz) -> Array:
    """The gains are joined by lines, over the logarithm of frequency."""
    known, frequencies = RESPONSES[name], np.linspace(0, rate / 2, 2049)
    gains = np.interp(np.log(frequencies + 1e-3), np.log([*known]), [*known.values()])
    taps: Array = scipy.signal.firwin2(rate // 16 | 1, frequencies, 10 ** (gains / 20), fs=rate)
    return taps
