"""Digests of this package's own source, as it was when this process loaded it."""

import hashlib
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parent
_IMPORT = re.compile(r"from (daskspk[\w.]*) import (\([^)]*|.*)|import (daskspk[\w.]*)")


def _module_name(file: Path) -> str:
    parts = file.relative_to(_ROOT).with_suffix("").parts
    return ".".join(("daskspk", *parts)).removesuffix(".__init__")


_SOURCES = {_module_name(file): file.read_text("utf-8") for file in _ROOT.rglob("*.py")}


def modules_behind(module: str) -> set[str]:
    """A module of this package, and those of the package that it imports, directly or not."""
    found, pending = set(), {module}
    while pending:
        found |= pending
        pending = set().union(*map(_imports, pending)) - found
    return found


@cache
def source_digest(module: str) -> str:
    """It changes with any code of this package that the module can run."""
    return _digest(modules_behind(module))


@cache
def _imports(module: str) -> set[str]:
    """Found by a pattern, since parsing would add a tenth of a second to every command."""
    found = set()
    for above, names, whole in _IMPORT.findall(_SOURCES[module]):
        found |= {whole or above, *(f"{above}.{name}" for name in re.findall(r"\w+", names))}
    return found & _SOURCES.keys()


def _digest(modules: Iterable[str]) -> str:
    return hashlib.sha256("".join(_SOURCES[name] for name in sorted(modules)).encode()).hexdigest()


CODE = _digest(_SOURCES)
