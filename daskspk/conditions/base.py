"""What a degradation is, and a condition of the tests."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple

from numpy.random import Generator

from daskspk.arrays import Decibels, Seconds
from daskspk.audio.signal import Signal
from daskspk.settings.component import Component


class Condition(NamedTuple):
    noise: str | None = None
    snr: Decibels = math.inf
    channel: str = "none"
    duration: Seconds = math.inf  # of speech in each test


CLEAN = Condition()


class Degradation(Component):
    """One step of a channel. Give a subclass a `name`, its settings as fields, and `__call__`.

    Attributes:
        family: The word under which a scorecard groups it; by default its name.
        acts_on: Where the noise enters a chain that has no step `noise`. It enters after the last
            step that acts on "speech", as a room does, and before those that act on the "mixture".
            A linear filter that comes next may act on "both" apart, so that the SNR holds after it.
        records: The meaning of each number that it gives to `Signal.with_samples`, by name.
    """

    kind = "degradation"
    family: ClassVar[str] = ""
    acts_on: ClassVar[Literal["speech", "both", "mixture"]] = "mixture"
    records: ClassVar[Mapping[str, str]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.family = cls.family or cls.name

    @abstractmethod
    def __call__(self, signal: Signal, random: Generator) -> Signal:
        """Degrade one utterance. `random` follows its id, so every system hears the same."""

    @property
    def stretch(self) -> float:
        """The length of what it returns, over the length of what it gets."""
        return 1.0

    @property
    def seconds_per_second(self) -> float:
        """Of work, at 8 kHz, for `daskspk plan`."""
        return 2e-4

    @property
    def bytes_per_second(self) -> float:
        """That it holds while it works, beyond a few copies of the waveform."""
        return 0
