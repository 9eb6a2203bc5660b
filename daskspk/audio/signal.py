"""A waveform on its way to a system."""

from dataclasses import dataclass, replace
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
    """

    samples: Array
    rate: Hertz
    clean: Array

    @classmethod
    def of(cls, samples: ArrayLike, rate: Hertz) -> Self:
        """Speech that is its own clean reference."""
        waveform = np.asarray(samples, np.float32)
        return cls(waveform, rate, waveform)

    def with_samples(self, samples: ArrayLike) -> Self:
        """The same utterance after some change."""
        return replace(self, samples=np.asarray(samples, np.float32))

    def resampled(self, rate: Hertz) -> Self:
        if rate == self.rate:
            return self
        return replace(self, samples=soxr.resample(self.samples, self.rate, rate), rate=rate)
