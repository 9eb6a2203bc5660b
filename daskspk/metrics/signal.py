"""What a measure of signal quality is, and SI-SDR."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from daskspk.arrays import Array, Hertz
from daskspk.settings.component import Component


class SignalMetric(Component):
    """A figure of one utterance against its clean speech. Give a subclass a `name` and `__call__`.

    The first line of its docstring describes it in the cube.

    Attributes:
        title: Its heading in tables; by default its name.
        unit: Such as "dB".
        higher_is_better: Which way enhancers are ranked.
        seconds_per_second: Of work, for `daskspk plan`.
    """

    kind = "signal metric"
    title: ClassVar[str] = ""
    unit: ClassVar[str] = ""
    higher_is_better: ClassVar[bool] = True
    seconds_per_second: ClassVar[float] = 1e-3

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.title = vars(cls).get("title", cls.name)

    @property
    def meaning(self) -> str:
        return (self.__doc__ or self.title).partition("\n")[0].rstrip(".")

    @abstractmethod
    def __call__(self, processed: Array, clean: Array, rate: Hertz) -> float:
        """Of two aligned float32 waveforms of one length; or NaN, where it is undefined."""


class SiSdr(SignalMetric):
    """Scale-invariant signal-to-distortion ratio."""

    name = "si_sdr"
    title = "SI-SDR"
    unit = "dB"
    seconds_per_second = 1e-4

    def __call__(self, processed: Array, clean: Array, rate: Hertz) -> float:
        heard, speech = (each - each.mean(dtype=float) for each in (processed, clean))
        with np.errstate(all="ignore"):  # untouched speech has an infinite one
            target = speech * (heard @ speech / (speech @ speech))
            return float(10 * np.log10(target @ target / np.square(heard - target).sum()))
