"""The one abstraction: a node is a stage, its parameters and the nodes that it reads."""

import inspect
from abc import ABC, abstractmethod
from annotationlib import Format
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, reduce
from operator import add
from typing import Any, Self

from daskspk.errors import DaskspkError
from daskspk.graph.cost import Cost
from daskspk.graph.loaded import recording_inputs
from daskspk.plugins.code import Code
from daskspk.plugins.extensions import Extension, External, code_of
from daskspk.sources import source_digest
from daskspk.store import Artefact, Store, Variable, fingerprint

type Values = dict[Variable | str, Any]  # arrays by their declarations, and notes by name
type Function = Callable[..., Any]
type CostFunction = Callable[..., Cost | None]

_STAGES: dict[str, Stage] = {}


class Source(ABC):
    """An argument of a stage that reads the store itself, and perhaps the work of other nodes."""

    @abstractmethod
    def nodes(self) -> Sequence[Node]:
        """Those whose work it reads."""

    @abstractmethod
    def opened(self, store: Store | None, artefacts: Sequence[Artefact]) -> Self:
        """The same with the artefacts of its nodes; or with no store, as a task carries it."""


@dataclass(eq=False)
class Stage:
    """A function that tasks run. Calling the stage only describes such a task, as a node.

    A stored stage returns values for the store, and its dependants get an `Artefact`. Any other
    returns partial sums, which go to its dependants through Dask.
    """

    function: Function
    name: str
    label: str
    stored: bool
    parameters: frozenset[str]
    required: frozenset[str]
    extension: Extension | None = None  # the user's module, if it is one of theirs
    cost: CostFunction | None = None

    def __call__(self, **arguments: Any) -> Node:
        if not self.required <= arguments.keys() <= self.parameters - {"store"}:
            wanted = ", ".join(sorted(self.parameters - {"store"}))
            raise TypeError(f"the stage {self.name} takes {wanted}; not {', '.join(arguments)}")
        params, inputs = {}, {}
        for name, value in arguments.items():
            if isinstance(value, Source):
                params[name], inputs[f"{name}."] = value.opened(None, ()), value.nodes()
            elif _holds_nodes(value):
                inputs[name] = value
            else:
                params[name] = value
        return Node(self, params, inputs)

    def __reduce__(self) -> tuple[Function, tuple[Any, ...]]:
        if not self.extension:
            return _find, (self.function.__module__, self.name)
        function = External(self.extension, f"{self.name}.function", None)
        return Stage, (function, *list(vars(self).values())[1:-1])  # tasks do not need the cost

    def run(self, store: Store, arguments: Mapping[str, Any]) -> Any:
        """As a task, with a record in the store of what users' code has loaded."""
        with recording_inputs(store):
            return self.apply(store, arguments)

    def apply(self, store: Store, arguments: Mapping[str, Any]) -> Any:
        given = {
            name: value.opened(store, arguments[f"{name}."]) if isinstance(value, Source) else value
            for name, value in {**arguments, "store": store}.items()
            if name in self.parameters
        }
        return self.function(**given)

    @property
    def source(self) -> Any:
        """Keys hold this, so no result outlives the code that made it."""
        return (
            self.extension.identity if self.extension else source_digest(self.function.__module__)
        )


@cache
def _arguments_of(function: Function) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def stage(
    label: str, *, stored: bool = True, cost: CostFunction | None = None
) -> Callable[[Function], Stage]:
    """Make a function a stage.

    Args:
        label: Groups the stage's tasks in the progress, in `plan` and in the results' `cost`.
        stored: Whether it returns arrays for the store, or partial sums for other tasks.
        cost: Takes any of the function's arguments by name, with each node's `Cost` in place of
            the node, and returns the task's own. Without it, no task is refused as too large.
    """

    def register(function: Function) -> Stage:
        name, parameters = function.__name__, _arguments_of(function)
        if name in _STAGES:
            raise ValueError(
                f"there is a stage {name} already, in {_STAGES[name].function.__module__}"
            )
        if cost and (extra := _arguments_of(cost).keys() - parameters.keys()):
            raise TypeError(f"the stage {name} has no {', '.join(sorted(extra))} to give its cost")
        required = frozenset(k for k, p in parameters.items() if p.default is p.empty) - {"store"}
        made = Stage(function, name, label, stored, frozenset(parameters), required, cost=cost)
        if function.__module__.startswith("daskspk."):
            _STAGES[name] = made
        return made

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

    @cached_property
    def code(self) -> Code | None:
        """The user's code that its task runs, if any: an embedder's before its audio's."""
        params = sorted(self.params.values(), key=lambda value: isinstance(value, Source))
        return code_of([self.stage, *params])

    @property
    def resources(self) -> Mapping[str, float]:
        """What a worker must offer to run its task: only users' code asks for anything."""
        return self.code.resources if self.code else {}

    def cost(self, known: Mapping[str, Cost]) -> Cost | None:
        """From its parents' costs, by key. It has none if any of them has none."""
        if not self.stage.cost or any(parent.key not in known for parent in self.parents()):
            return None
        given = dict(self.params)
        for name, own in self.inputs.items():
            given[name] = known[own.key] if isinstance(own, Node) else [known[n.key] for n in own]
        wanted = _arguments_of(self.stage.cost).keys() & given.keys()
        try:
            return self.stage.cost(**{name: given[name] for name in wanted})
        except DaskspkError as error:
            raise DaskspkError(f"the stage {self.stage.name} has a wrong input: {error}") from None

    def input_keys(self) -> dict[str, str | list[str]]:
        return {
            name: value.key if isinstance(value, Node) else [node.key for node in value]
            for name, value in self.inputs.items()
        }

    def parents(self) -> Iterator[Node]:
        for value in self.inputs.values():
            yield from [value] if isinstance(value, Node) else value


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


@stage(
    "add sums",
    stored=False,
    cost=lambda parts: Cost(parts[0].shapes, parts[0].nbytes * (len(parts) > 2)),
)
def add_sums(parts: Sequence[Any]) -> Any:
    return reduce(add, parts)


def total(
    parts: Sequence[Node], fan_in: int = 4, adder: Stage = add_sums, *, in_turn: bool = False
) -> Node:
    """Add partial sums in a tree whose shape, and so whose rounding, the data fix.

    With `in_turn`, each is added as it comes, so that only one for each level waits in memory.
    """

    def added(some: Sequence[Node]) -> Node:
        return reduce(lambda a, b: adder(parts=[a, b]), some) if in_turn else adder(parts=some)

    while len(parts) > 1:
        parts = [added(parts[i : i + fan_in]) for i in range(0, len(parts), fan_in)]
    return parts[0]


def _holds_nodes(value: Any) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else value
    return isinstance(first, Node)


def _find(module: str, name: str) -> Stage:
    __import__(module)
    return _STAGES[name]
