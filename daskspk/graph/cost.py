"""What a task will cost, as its stage declares before anything runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

import numpy as np

from daskspk.errors import DaskspkError
from daskspk.store import Variable

type Shape = tuple[int, ...]

FLOPS = 1.2e11  # of one core of the machine on which all the stages' seconds were fitted


@dataclass(frozen=True)
class Cost:
    """What a task will write and need. Sizes that depend on the audio itself are upper bounds.

    Attributes:
        shapes: Of the arrays that it returns.
        working: The most bytes that it holds beside its inputs and those arrays.
        seconds: Of one core.
        streams: Whether it reads each list of inputs one item at a time.
        least: Bytes that it surely holds at once, in all. Without them, only a task whose bound is
            far above a worker's memory is refused.
    """

    shapes: Mapping[Variable, Shape] = field(default_factory=dict)
    working: float = 0
    seconds: float = 0
    streams: bool = False
    least: float = 0

    def __add__(self, other: Cost) -> Cost:
        return Cost(
            {**self.shapes, **other.shapes},
            self.working + other.working,
            self.seconds + other.seconds,
            self.streams or other.streams,
            self.least + other.least,
        )

    def __getitem__(self, name: Variable) -> Shape:
        if name not in self.shapes:
            raise DaskspkError(f"it needs the array {name}, and got {', '.join(self.shapes)}")
        return self.shapes[name]

    def length(self, name: Variable) -> int:
        return self[name][0]

    def bytes_of(self, name: Variable) -> int:
        return prod(self[name]) * np.dtype(name.dtype).itemsize

    @cached_property
    def nbytes(self) -> int:
        return sum(map(self.bytes_of, self.shapes))


def joined(parts: Sequence[Cost]) -> Cost:
    """The parts' arrays, end to end."""
    first = parts[0]
    return Cost({n: (sum(p.length(n) for p in parts), *first[n][1:]) for n in first.shapes})


def unknown() -> None:
    """The cost of a stage whose arguments do not tell its size."""
