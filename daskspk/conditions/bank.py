"""Degradations that draw on stored audio: rooms, microphones' responses and other talkers."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, InstanceOf

from daskspk.arrays import Array, Hertz
from daskspk.conditions.base import Degradation
from daskspk.corpus.clips import SAMPLES, Clip, Packs, describe
from daskspk.graph.node import Node
from daskspk.store.keys import Keyed

type Role = Literal["test", "train"]


@dataclass(frozen=True)
class Supply:
    """The audio that the tests' channels, or else training's, may draw on."""

    rate: Hertz
    seed: int
    role: Role
    rooms: Mapping[str, Sequence[Clip]]  # this role's share of each
    microphones: Mapping[str, Sequence[Clip]]
    talkers: Sequence[Clip]
    made: Callable[[Node], Sequence[Clip]]  # runs a node that writes samples, and notes "clips"


@dataclass(frozen=True)
class Bank(Keyed):
    clips: tuple[Clip, ...] = ()
    packs: Packs | None = field(default=None, compare=False)

    def read(self, clip: Clip, start: int = 0, stop: int | None = None) -> Array:
        assert self.packs is not None, "only a task can read audio"
        return self.packs.read(clip, start, stop)

    def draw(self, random: np.random.Generator) -> tuple[int, Array]:
        number = int(random.integers(len(self.clips)))
        return number, self.read(self.clips[number])


class Banked(Degradation):
    """It gets its clips once the audio is in the store, and the store itself in each task."""

    bank: InstanceOf[Bank] = Field(default=Bank(), exclude=True, repr=False)

    @abstractmethod
    def clips_from(self, supply: Supply) -> Sequence[Clip]:
        """Those that it draws from."""

    def supplied(self, supply: Supply) -> Self:
        return self.model_copy(update={"bank": Bank(tuple(self.clips_from(supply)))})

    def opened(self, packs: Packs) -> Self:
        return self.model_copy(update={"bank": replace(self.bank, packs=packs)})


class InMemory(Packs):
    """Audio with no store, for a single file or a check."""

    def __init__(self, rate: Hertz) -> None:
        self.rate, self._held = rate, dict[str, Array]()

    def read(self, clip: Clip, start: int = 0, stop: int | None = None) -> Array:
        return self._held[clip.digest][start:stop].copy()

    def add(self, name: str, waveform: Array, *, speech: bool = False) -> Clip:
        clip = Clip(name, pack="", **describe(waveform, 0, self.rate, speech=speech))
        self._held[clip.digest] = waveform
        return clip

    def supply(
        self, seed: int, recorded: Mapping[str, Sequence[Clip]], talkers: Sequence[Clip]
    ) -> Supply:
        return Supply(self.rate, seed, "test", recorded, recorded, talkers, self._made)

    def _made(self, node: Node) -> list[Clip]:
        made = node.stage.function(**node.params)
        return [self.add("", made[SAMPLES][c["start"] :][: c["samples"]]) for c in made["clips"]]
