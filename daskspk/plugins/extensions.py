"""A user's module of components, and how those reach a worker.

A task does not carry such a component's class. It carries the module's `Code` and the settings,
and the worker loads the module as it does any plug-in.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from types import ModuleType
from typing import Any

from daskspk.plugins.code import Code
from daskspk.plugins.loading import Loaded
from daskspk.sources import CODE


@dataclass(frozen=True)
class Extension:
    code: Code

    @property
    def identity(self) -> list[Any]:
        """For keys. It may call any part of this package."""
        return [self.code, CODE]

    def module(self, plugin: Loaded) -> ModuleType:
        """Import it, and mark its stages and components as its own."""
        module: ModuleType = plugin.attribute("")
        for value in vars(module).values():
            home = getattr(getattr(value, "function", value), "__module__", None) or "daskspk."
            if hasattr(value, "extension") and not home.startswith("daskspk."):
                value.extension = self
        return module


class External:
    """Stands for a user's component or function, which is loaded when it is first used."""

    def __init__(self, extension: Extension, name: str, settings: Mapping[str, Any] | None) -> None:
        self.extension, self._name, self._settings = extension, name, settings
        self._built: tuple[Loaded, Any] | None = None

    def __reduce__(self) -> tuple[Callable[..., External], tuple[Any, ...]]:
        return External, (self.extension, self._name, self._settings)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        plugin, target = self._target()
        return plugin.run(target, *arguments, **named)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        plugin, target = self._target()
        value = getattr(target, name)
        return partial(plugin.run, value) if callable(value) else value

    def _target(self) -> tuple[Loaded, Any]:
        plugin = Loaded.of(self.extension.code)
        if not self._built or self._built[0] is not plugin:
            found = attrgetter(self._name)(self.extension.module(plugin))
            if self._settings is not None:
                found = plugin.run(partial(found.model_construct, **self._settings))
            self._built = plugin, found
        return self._built


def code_of(values: Iterable[Any]) -> Code | None:
    """The first user's code among the values: stages, components, or what holds them."""
    for value in values:
        if isinstance(value, Code):
            return value
        if isinstance(value, Extension):
            return value.code
        if found := code_of(_held_by(value)):
            return found
    return None


def _held_by(value: Any) -> Iterable[Any]:
    if isinstance(value, External):
        return [value.extension]
    if type(value) is tuple:  # a long one holds clips or numbers
        return value[:100]
    return [each for name in ("extension", "components") if (each := getattr(value, name, None))]
