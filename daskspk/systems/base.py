"""What a back end is."""

from abc import abstractmethod
from collections.abc import Iterator
from math import floor, log2
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, InstanceOf

from daskspk.arrays import Hertz
from daskspk.enhance.base import Enhancer
from daskspk.enhance.function import FunctionEnhancer
from daskspk.settings.component import Component
from daskspk.settings.plugins import Plugin
from daskspk.settings.section import dotted
from daskspk.systems.audio import FrontEnd, Spectrum
from daskspk.systems.dataset import Dataset, Scorer
from daskspk.systems.score_norm import Norm, Normalised
from daskspk.systems.trained import Trained


class BackEnd(Component):
    """Any way to get the scores of trials: a recogniser, a fusion or imported scores."""

    kind = "back end"
    implied_by: ClassVar[str] = ""  # a table with this key has this back end, and needs no base

    def sized(self, data: Dataset) -> Self:
        """The same, with the settings that were left to follow the data set."""
        return self

    @abstractmethod
    def scorer(self, data: Dataset) -> Scorer:
        """Train it, once it is sized."""

    def conflicts(self) -> Iterator[str]:
        """What is wrong between settings that are each valid."""
        yield from ()

    def plugins(self) -> Iterator[Plugin]:
        """The user's functions that it calls."""
        yield from ()

    def settings(self) -> dict[str, Any]:
        """Those in use, by dotted key, as the results record them."""
        return {"back_end": self.name} | dotted(self.model_dump(mode="json"))

    def with_values(self, **sections: dict[str, Any]) -> Self:
        """With other values for keys of its sections."""
        update = {
            name: getattr(self, name).model_copy(update=own) for name, own in sections.items()
        }
        return self.model_copy(update=update)


class Recogniser(BackEnd):
    """A back end that listens. Give a subclass a `name`, its settings as fields, and `train`.

    Enhancers, score normalisation and fusion then work with it, with nothing more to write.
    """

    enhancer: InstanceOf[Enhancer] | None = Field(None, exclude=True)
    multi_condition: bool = False
    sample_rate: Annotated[int, Field(ge=8_000, le=48_000)] | None = None
    spectrum: Spectrum = Spectrum()
    norm: Norm = Norm()

    @abstractmethod
    def train(self, data: Dataset) -> Trained:
        """Describe its training on the background of `data`, as nodes. Nothing runs yet."""

    @property
    def front(self) -> FrontEnd:
        """What `Dataset.audio` needs."""
        return FrontEnd(known(self.sample_rate), self.spectrum, self.enhancer)

    def usual_rate(self, data: Dataset) -> Hertz:
        return data.rate.trained

    def sized(self, data: Dataset) -> Self:
        noisy = self.multi_condition and data.has_degraded_training
        rate = self.sample_rate or self.usual_rate(data)
        return self.model_copy(update={"sample_rate": rate, "multi_condition": noisy})

    def scorer(self, data: Dataset) -> Scorer:
        return Normalised.of(self.train(data), self.front, self.norm, data)

    def conflicts(self) -> Iterator[str]:
        if self.spectrum.hop > self.spectrum.window:
            yield "spectrum.hop cannot exceed spectrum.window"

    def plugins(self) -> Iterator[Plugin]:
        if isinstance(self.enhancer, FunctionEnhancer):
            yield self.enhancer.plugin

    def settings(self) -> dict[str, Any]:
        enhancer: dict[str, Any] = {"enhancer": "none"}
        if isinstance(self.enhancer, FunctionEnhancer):
            enhancer = {"enhancer": self.enhancer.plugin.model_dump(mode="json")}
        elif own := self.enhancer:
            enhancer = {"enhancer": own.name} | dotted(own.model_dump(mode="json"), f"{own.name}.")
        return super().settings() | enhancer


def known(size: int | None) -> int:
    """A setting that `sized` has filled in."""
    assert size is not None, "a back end is sized before it is trained"
    return size


def power_of_two(value: float, low: int, high: int) -> int:
    return int(min(max(2 ** floor(log2(value)), low), high))
