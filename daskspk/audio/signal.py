"""A waveform on its way to a system."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import soxr
from numpy.typing import ArrayLike

from daskspk.arrays import Array, Hertz


@dataclass(frozen=True)
class Signal:
    """One utterance.

    Attributes:
        samples: Mono float32.
        rate: In Hz.
        clean: The same speech before anything degraded it, at the rate of the experiment.
        drawn: What the last degradation drew or reached, by the names in its `records`.
    """

    samples: Array
    rate: Hertz
    clean: Array
    drawn: Mapping[str, float] = field(default_factory=dict)
    before_adding: Array | None = None

    @property
    def speech(self) -> Array:
        """What a level is set against: the samples, less any noise or talker just added."""
        return self.samples if self.before_adding is None else self.before_adding

    @classmethod
    def of(cls, samples: ArrayLike, rate: Hertz) -> Self:
        """Speech that is its own clean reference."""
        waveform = np.asarray(samples, np.float32)
        return cls(waveform, rate, waveform)

    def with_samples(self, samples: ArrayLike, **drawn: float) -> Self:
        """The same utterance after some change, and what was drawn for that."""
        return type(self)(np.asarray(samples, np.float32), self.rate, self.clean, drawn)

    def plus(self, other: Array, gain: float, /, **drawn: float) -> Self:
        """With another sound added."""
        mixed = self.with_samples(self.samples + np.float32(gain) * other, **drawn)
        return replace(mixed, before_adding=self.speech)

    def resampled(self, rate: Hertz) -> Self:
        if rate == self.rate:
            return self
        return type(self)(soxr.resample(self.samples, self.rate, rate), rate, self.clean)
