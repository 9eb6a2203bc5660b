"""An overloaded input."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from daskspk.audio.signal import Signal
from daskspk.conditions.base import Degradation
from daskspk.settings.section import Share


class Clipping(Degradation):
    """The loudest `share` of the samples are cut to one level. Digital silence does not count."""

    name = "clipping"
    records: ClassVar[Mapping[str, str]] = {"level": "at which it clips, in dB from the peak"}

    share: Annotated[Share, Field(lt=1)] = 0.1

    def __call__(self, signal: Signal, random: Generator) -> Signal:
        sizes = np.abs(signal.samples[signal.samples != 0])
        limit = np.quantile(sizes, 1 - self.share)
        level = 20 * np.log10(limit / sizes.max())
        return signal.with_samples(np.clip(signal.samples, -limit, limit), level=level)
