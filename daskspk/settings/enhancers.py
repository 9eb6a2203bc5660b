"""The parameters of each enhancer."""

from typing import Annotated, Literal

from pydantic import Field

from daskspk.settings.section import Count, Positive, Section, Share

type Floor = Annotated[float, Field(ge=-100, le=0)]
type Block = Annotated[float, Field(ge=0.5)]


class Enhancer(Section):
    block: Block = 30.0


class Rpca(Enhancer):
    block: Block = 3.0
    penalty: Positive = 0.018
    negatives: Literal["magnitude", "zero"] = "magnitude"


class Lrr(Enhancer):
    block: Block = 3.0
    penalty: Positive = 0.25
    speech: Literal["error", "prediction"] = "error"


class Nmf(Enhancer):
    block: Block = 3.0
    quiet: Share = 0.2
    noise_bases: Annotated[Count, Field(le=256)] = 2
    speech_bases: Annotated[Count, Field(le=256)] = 16
    sparsity: Annotated[float, Field(ge=0)] = 0.05
    iterations: Annotated[Count, Field(le=1000)] = 30
    floor: Floor = -20.0


class Subtraction(Enhancer):
    quiet: Share = 0.2
    over: Annotated[float, Field(ge=1)] = 2.0
    floor: Floor = -15.0


class Wiener(Enhancer):
    quiet: Share = 0.2
    memory: Share = 0.98
    floor: Floor = -5.0


class Mmse(Wiener):
    floor: Floor = -25.0


class Pwf(Wiener):
    memory: Share = 0.9
    floor: Floor = -15.0


class Nne(Pwf):
    noise_memory: Share = 0.85
