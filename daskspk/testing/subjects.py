"""Finding what a check is to test, and reporting how it fails."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from daskspk.arrays import Array
from daskspk.errors import DaskspkError
from daskspk.plugins.loading import Loaded
from daskspk.settings.component import Component, Components
from daskspk.settings.plugins import named_plugin

type Subject = str | Component | Callable[..., Any]
type Settings = Mapping[str, Any] | None

ROUNDING = 1e-4  # of the largest value; threads and GPUs may add numbers in any order


class ContractError(DaskspkError, AssertionError):
    """A plug-in or a component does not do what daskspk relies on."""


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ContractError(fault)


@contextmanager
def case(name: str) -> Iterator[None]:
    """Say which input a failure came from. The cause keeps its traceback."""
    try:
        yield
    except Exception as error:
        cause = error if isinstance(error, DaskspkError) else f"it raised {error!r}"
        raise ContractError(f"on {name}, {cause}") from error


def same(first: Array, second: Array) -> bool:
    slack = ROUNDING * np.abs(first).max()
    return first.shape == second.shape and np.allclose(first, second, rtol=0, atol=slack)


def built(subject: Subject, kind: type[Component] | None, settings: Settings) -> Any:
    """A component of that kind, or else a function, with its settings applied."""
    found: Any = subject
    given = dict(settings or {})
    if isinstance(subject, str):
        components = Components()
        if kind and ":" not in subject and components.offers(kind, subject):
            found = components.get(kind, subject)
        else:
            word, known = (kind.kind, components.of_kind(kind)) if kind else ("embedder", {})
            found = _imported(subject, word, list(known))
    declared = found if isinstance(found, type) else type(found)
    if not issubclass(declared, Component):
        with case("loading"):
            return found(**given) if found is declared else partial(found, **given)
    require(
        kind and issubclass(declared, kind), f"{declared.__name__} is another kind of component"
    )
    require(vars(declared).get("name"), f"{declared.__name__} needs a `name` of its own")
    lacking = sorted(declared.__abstractmethods__)
    require(not lacking, f"{declared.__name__} needs a method {' and '.join(lacking)}")
    own = {} if found is declared else dict(found)
    return declared.read(own | given, f"the settings of {declared.name} are not valid")


def _imported(name: str, kind: str, built_in: list[str]) -> Any:
    """As a worker imports it."""
    try:
        code = named_plugin({"call": name}, kind, built_in, {"folder": Path.cwd()}).code
    except ValueError as error:
        raise DaskspkError(f"cannot load {name}: {error}") from None
    with case("loading"):
        return Loaded(code).attribute(code.call.partition(":")[2])
