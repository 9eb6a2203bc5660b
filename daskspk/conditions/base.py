"""What a degradation is, and a condition of the tests."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar, Literal, NamedTuple

from numpy.random import Generator

from daskspk.arrays import Array, Decibels, Seconds
from daskspk.audio.signal import Signal
from daskspk.corpus.clips import Clip
from daskspk.settings.component import Component

type Step = Callable[[Signal, Generator], Signal]


class Condition(NamedTuple):
    noise: str | None = None
    snr: Decibels = math.inf
    channel: str = "none"
    duration: Seconds = math.inf  # of speech in each test


CLEAN = Condition()


class Degradation(Component):
    """One step of a channel. Give a subclass a `name`, its settings as fields, and `__call__`.

    Attributes:
        acts_on: "speech", before the noise is added, as a room does; "mixture", after it; or "both"
            speech and noise apart, so that the SNR holds after a linear filter.
    """

    kind = "degradation"
    acts_on: ClassVar[Literal["speech", "both", "mixture"]] = "mixture"

    @abstractmethod
    def __call__(self, signal: Signal, random: Generator) -> Signal:
        """Degrade one utterance. `random` follows its id, so every system hears the same."""

    def reading(self, read: Callable[[Clip], Array]) -> Step:
        """The step as a task runs it. One that needs stored audio gets it through `read`."""
        return self
