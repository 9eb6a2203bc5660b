"""What a plug-in can load, by name, and a digest of each such input as it is now.

A name is `KIND:WHAT`. The kinds are the keys of `_DIGESTS`.
"""

import hashlib
import importlib.metadata
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

type Inputs = dict[str, str]  # digests by name

ABSENT = ""
FOLDER = "<folder>"  # for the plug-in's folder, so that a copied project checks its own files
LARGEST_HASHED = 2**28  # bytes; a larger file goes by its size and time


def input_name(kind: str, what: str, folder: str) -> str:
    return f"{kind}:{_portable(what, folder)}"


def digest_of(name: str, folder: str) -> str:
    kind, _, what = name.partition(":")
    with suppress(OSError, ImportError, ValueError):
        return _DIGESTS[kind](what.replace(FOLDER, folder, 1), folder)
    return ABSENT


def changed(inputs: Mapping[str, str], folder: str) -> list[str]:
    """The names of the inputs that are no longer as they were."""
    return [name for name, digest in inputs.items() if digest_of(name, folder) != digest]


def file_digest(path: str) -> str:
    status = Path(path).stat()
    if status.st_size > LARGEST_HASHED:
        return f"{status.st_size} {status.st_mtime_ns}"
    return content_digest(Path(path))


def content_digest(file: Path) -> str:
    status = file.stat()
    return _hashed(file, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _hashed(file: Path, *_stamp: int) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:32]


def _listing(path: str, _: str) -> str:
    names = (file.name for file in Path(path).iterdir())
    return _text_digest(*sorted(name for name in names if not name.startswith((".", "__pycache"))))


def _location(module: str, folder: str) -> str:
    """Where an import would find a module: another environment may offer another one."""
    for finder in sys.meta_path:
        path = [folder, *sys.path] if finder is PathFinder else None
        if spec := finder.find_spec(module, path):
            return _portable(spec.origin or "", folder)
    return ABSENT


def _release(library: str, _: str) -> str:
    """RECORD has a hash of each installed file, so a new build shows even under the old version."""
    found = importlib.metadata.distribution(library)
    return _text_digest(found.version, found.read_text("RECORD") or "")


def _variable(name: str, _: str) -> str:
    """Only variables that name a file count. Others differ from worker to worker, or are secret."""
    value = os.environ.get(name, "")
    return _text_digest(value) if value and Path(value).exists() else ABSENT


def _portable(path: str, folder: str) -> str:
    return FOLDER + path.removeprefix(folder) if Path(path).is_relative_to(folder) else path


def _text_digest(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


_DIGESTS: dict[str, Callable[[str, str], str]] = {
    "file": lambda path, _: file_digest(path),
    "folder": _listing,
    "module": _location,
    "library": _release,
    "variable": _variable,
}
