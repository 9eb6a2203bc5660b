"""The things that an experiment names: enhancers, degradations, back ends and metrics.

Each is one class of settings with a `name`. Built-in ones are found in their kind's package, and
users' ones in the experiment's `extensions` or through entry points.
"""

import pkgutil
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from daskspk.errors import DaskspkError, unknown
from daskspk.plugins.code import Code
from daskspk.plugins.extensions import Extension, External
from daskspk.plugins.loading import Loaded
from daskspk.settings.section import Section
from daskspk.sources import source_digest

ENTRY_POINTS = "daskspk.extensions"


class Component(Section):
    """Its fields are its settings."""

    name: ClassVar[str] = ""  # by which an experiment asks for it
    kind: ClassVar[str]  # the word for all such components, in messages
    extension: ClassVar[Extension | None] = None  # the user's module, if it is one of theirs

    @property
    def identity(self) -> list[Any]:
        """For keys: its code and its settings."""
        source = self.extension.identity if self.extension else source_digest(type(self).__module__)
        return [type(self).__name__, source, dict(self)]

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.extension:
            return External, (self.extension, type(self).__name__, dict(self))
        return super().__reduce_ex__(protocol)


class Components:
    """Those that one experiment can name."""

    def __init__(self, extensions: Sequence[str] = (), folder: Path = Path()) -> None:
        self._folder, self._modules = folder, dict[str, ModuleType]()
        self.codes: list[Code] = []
        for name in extensions:
            self._load(name)

    def of_kind[C: Component](self, kind: type[C]) -> dict[str, type[C]]:
        found: dict[str, type[C]] = {}
        for module in (*_package_of(kind), *self._modules.values()):
            for each in _declared(module, kind):
                if found.setdefault(each.name, each) is not each:
                    raise DaskspkError(
                        f'{module.__name__}: the {kind.kind} "{each.name}" exists; rename yours'
                    )
        return found

    def offers(self, kind: type[Component], name: str) -> bool:
        """An installed package's module is loaded only once one of its entry points is named."""
        if name not in self.of_kind(kind):
            for point in entry_points(group=ENTRY_POINTS, name=name):
                self._load(point.module)
        return name in self.of_kind(kind)

    def get[C: Component](self, kind: type[C], name: str) -> type[C]:
        if not self.offers(kind, name):
            raise DaskspkError(unknown(kind.kind, name, self.of_kind(kind)))
        if lacking := sorted((found := self.of_kind(kind)[name]).__abstractmethods__):
            raise DaskspkError(f'the {kind.kind} "{name}" needs a method {lacking[0]}')
        return found

    def build[C: Component](self, kind: type[C], table: str | dict[str, Any], where: str) -> C:
        """From a name, or from a table of settings with the name under `kind`."""
        settings = {"kind": table} if isinstance(table, str) else dict(table)
        try:
            found = self.get(kind, str(settings.pop("kind", "")))
        except DaskspkError as error:
            raise DaskspkError(f"{where}: {error}") from None
        return found.read(settings, where, self._folder)

    def _load(self, name: str) -> None:
        if name in self._modules:
            return
        try:
            code = Code.find(f"{name}:", {}, (), {}, self._folder)
        except ValueError as error:
            raise DaskspkError(f"extensions: {error}") from None
        self._modules[name] = Extension(code).module(Loaded(code))
        self.codes.append(code)


def _declared[C: Component](module: ModuleType, kind: type[C]) -> Iterator[type[C]]:
    for value in vars(module).values():
        if isinstance(value, type) and issubclass(value, kind) and vars(value).get("name"):
            yield value


@cache
def _package_of(kind: type[Component]) -> list[ModuleType]:
    package = import_module(kind.__module__.rpartition(".")[0])
    found = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return [import_module(module.name) for module in found]
