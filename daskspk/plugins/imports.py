"""Which modules a plug-in imports.

The user's own modules are private: they are in `sys.modules` only while their plug-in runs. So
each plug-in imports them anew, and all that they read is seen. Libraries are imported once in a
process, so what each one loaded is remembered for the plug-ins that import it later.
"""

import builtins
import importlib
import importlib.metadata
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from types import ModuleType
from typing import Any

from daskspk.errors import DaskspkError
from daskspk.plugins.files import is_library
from daskspk.plugins.inputs import Inputs, changed, digest_of

_imported_by: dict[str, set[str]] = defaultdict(set)  # by library
_loaded_by: dict[str, Inputs] = defaultdict(dict)  # by library


class ImportLog:
    def __init__(self, module: str, packages: Collection[str], path: list[str]) -> None:
        """`packages` are known to be the user's, and `path` goes before `sys.path`."""
        self._module, self._packages, self._path = module, packages, [*path, *sys.path]
        self._private: dict[str, ModuleType] = {}
        self._others: set[str] = set()  # the rest of `sys.modules`, at the last call
        self._imported: set[str] = set()
        self._counts = 0, 0  # of those packages and of all modules, when inputs were last taken
        self._taken: dict[str, int] = {}  # how many inputs each package had by then

    @contextmanager
    def recording(self) -> Iterator[None]:
        unseen = sys.modules.copy().keys() - self._others
        hidden = {name: sys.modules.pop(name) for name in unseen if self._is_own(name)}
        before = sys.path[:], builtins.__import__, sys.dont_write_bytecode
        known = self._others = set(sys.modules)
        sys.modules.update(self._private)
        # A cached .pyc cannot tell two edits within a second apart.
        sys.path[:], sys.dont_write_bytecode = self._path, True

        def noting(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            if not level:
                self._imported.add(_package(name))
                _imported_by[_package((globals or {}).get("__name__") or "")].add(_package(name))
            return before[1](name, globals, locals, fromlist, level)

        builtins.__import__ = noting
        try:
            yield
        finally:
            self._path = sys.path[:]
            sys.path[:], builtins.__import__, sys.dont_write_bytecode = before
            self._sort({name: sys.modules[name] for name in sys.modules.copy().keys() - known})
            sys.modules.update(hidden)

    def take(self, folder: str) -> Iterator[tuple[str, str]]:
        """The names and digests of the inputs that were found since the last time."""
        if self._counts == (counts := (len(self._imported), len(sys.modules))):
            return
        self._counts = counts
        pending, seen = set(self._imported), {"daskspk", "__main__", *sys.stdlib_module_names}
        while pending := pending - seen:
            seen.add(package := pending.pop())
            loaded = _loaded_by[package] if package in sys.modules else {}
            pending |= _imported_by[package] if package in sys.modules else set()
            if self._taken.get(package) == len(loaded):
                continue
            self._taken[package] = len(loaded)
            if changed(loaded, folder):
                raise DaskspkError(f"{package} has changed since a worker loaded it; restart them")
            libraries = [f"library:{name}" for name in _libraries().get(package, [])]
            yield from ((n, digest_of(n, folder)) for n in (f"module:{package}", *libraries))
            yield from loaded.items()

    def _is_own(self, name: str) -> bool:
        return name == self._module or _package(name) in self._packages

    def _sort(self, new: Mapping[str, ModuleType]) -> None:
        """Take the private modules out of `sys.modules`, and note the files of the others."""
        files = {name: _file_of(module) for name, module in new.items()}
        # Compiled modules cannot be imported twice.
        shared = {
            _package(n) for n, file in files.items() if file.endswith(tuple(EXTENSION_SUFFIXES))
        }
        shared |= {_package(name) for name, file in files.items() if file and is_library(file)}
        users = {_package(name) for name, file in files.items() if file} - shared
        self._imported.update(map(_package, new))
        for name, file in files.items():
            if self._is_own(name) or _package(name) in users or name in self._private:
                self._private[name] = sys.modules.pop(name)
            elif file:
                _loaded_by[_package(name)][f"file:{file}"] = digest_of(f"file:{file}", "")


def _package(module: str) -> str:
    return module.partition(".")[0]


def _file_of(module: ModuleType) -> str:
    """Not through `getattr`, which would wake a lazy module."""
    names = object.__getattribute__(module, "__dict__") if isinstance(module, ModuleType) else {}
    return str(names.get("__file__") or "")


@cache
def _libraries() -> Mapping[str, list[str]]:
    return importlib.metadata.packages_distributions()
