"""The one abstraction: a node is a stage, its parameters and the nodes that it reads."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import add
from typing import Any

from daskspk.sources import source_digest
from daskspk.store import Store, fingerprint

type Values = dict[str, Any]
type Function = Callable[..., Any]

STAGES: dict[str, Stage] = {}
# The utterance that a task is working on, for the message if it fails.
UTTERANCE: ContextVar[str] = ContextVar("utterance", default="")


@dataclass(frozen=True)
class Stage:
    """A function that tasks run. Calling the stage only describes such a task, as a node.

    A stored stage returns values for the store, and its dependants get an `Artefact`. Any other
    returns partial sums, which go to its dependants through Dask.
    """

    function: Function
    label: str
    stored: bool

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def source(self) -> str:
        """Keys hold this, so no result outlives the code that made it."""
        return source_digest(self.function.__module__)

    def __call__(self, **arguments: Any) -> Node:
        inputs = {name: value for name, value in arguments.items() if _holds_nodes(value)}
        params = {name: value for name, value in arguments.items() if name not in inputs}
        return Node(self, params, inputs)

    def __reduce__(self) -> tuple[Function, tuple[str, str]]:
        return _find, (self.function.__module__, self.name)

    def run(self, store: Store, arguments: Mapping[str, Any]) -> Any:
        return self.function(**arguments, **({"store": store} if self._takes_store else {}))

    @cached_property
    def _takes_store(self) -> bool:
        return "store" in inspect.signature(self.function).parameters


def stage(label: str, *, stored: bool = True) -> Callable[[Function], Stage]:
    """Make a function a stage. `label` groups its tasks in the progress and in `plan`."""

    def register(function: Function) -> Stage:
        STAGES[function.__name__] = Stage(function, label, stored)
        return STAGES[function.__name__]

    return register


@dataclass(frozen=True, eq=False)
class Node:
    stage: Stage
    params: Mapping[str, Any]
    inputs: Mapping[str, Node | Sequence[Node]]
    key: str = field(init=False)

    def __post_init__(self) -> None:
        recipe = [self.stage.name, self.stage.source, self.params, self.input_keys()]
        object.__setattr__(self, "key", fingerprint(recipe))

    @property
    def resources(self) -> Mapping[str, float]:
        return resources_of(self.params)

    def input_keys(self) -> dict[str, str | list[str]]:
        return {
            name: value.key if isinstance(value, Node) else [node.key for node in value]
            for name, value in self.inputs.items()
        }

    def parents(self) -> Iterator[Node]:
        for value in self.inputs.values():
            yield from [value] if isinstance(value, Node) else value


def resources_of(params: Mapping[str, Any]) -> Mapping[str, float]:
    """What a worker must offer to run a task: only users' code asks for anything."""
    return params["code"].resources if "code" in params else {}


def walk(targets: Iterable[Node], finished: Callable[[Node], bool] = lambda _: False) -> list[Node]:
    """The nodes that the targets need, once each, parents first. It stops at finished ones."""
    seen: set[str] = set()
    order: list[Node] = []
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(targets))]
    while stack:
        node, parents = stack[-1]
        parent = next((p for p in parents if p.key not in seen), None)
        if parent is None:
            stack.pop()
            order += [node] if node else []
        else:
            seen.add(parent.key)
            if not finished(parent):
                stack.append((parent, parent.parents()))
    return order


@stage("add sums", stored=False)
def add_sums(parts: Sequence[Any]) -> Any:
    return reduce(add, parts)


def total(parts: Sequence[Node], fan_in: int = 4) -> Node:
    """Add partial sums in a tree whose shape, and so whose rounding, the data fix."""
    while len(parts) > 1:
        parts = [add_sums(parts=parts[i : i + fan_in]) for i in range(0, len(parts), fan_in)]
    return parts[0]


def _holds_nodes(value: Any) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else value
    return isinstance(first, Node)


def _find(module: str, name: str) -> Stage:
    __import__(module)
    return STAGES[name]
