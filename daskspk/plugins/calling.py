"""Load a user's function once in each worker, and check what it returns."""

import importlib
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import cache, partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from daskspk.arrays import Array, Hertz, Seconds
from daskspk.errors import DaskspkError
from daskspk.plugins.code import Code, file_digest, installed_digest

MOST_DIMENSIONS = 4096
LENGTH_SLACK: Seconds = 0.1  # framing may cost an enhancer this much

_lock = threading.Lock()
_imported: dict[str, object] = {}  # what each module was imported from


def enhanced(code: Code, waveform: Array, rate: Hertz) -> Array:
    result = _called(code, waveform, rate)
    if abs(len(result) - len(waveform)) > LENGTH_SLACK * rate:
        raise DaskspkError(
            f"{code.call} returned {len(result):,} samples for {len(waveform):,}; "
            "an enhancer keeps the length and the rate"
        )
    return np.pad(result[: len(waveform)], (0, max(0, len(waveform) - len(result))))


def embedded(code: Code, waveform: Array, rate: Hertz) -> Array:
    result = _called(code, waveform, rate)
    if not 2 <= len(result) <= MOST_DIMENSIONS:
        raise DaskspkError(
            f"{code.call} returned {len(result):,} values; an embedder returns one vector of 2 to "
            f"{MOST_DIMENSIONS:,}"
        )
    return result


def _called(code: Code, waveform: Array, rate: Hertz) -> Array:
    try:
        with _lock:
            function = _load(code)
        result = np.asarray(function(waveform.copy(), rate))
    except DaskspkError:
        raise
    except (Exception, SystemExit) as error:
        raise DaskspkError(f"{code.call} raised {type(error).__name__}: {error}") from error
    if result.dtype.kind not in "fiu" or result.squeeze().ndim != 1:
        raise DaskspkError(
            f"{code.call} returned {result.dtype} of shape {result.shape}; "
            "it must return one row of real numbers"
        )
    if not (np.abs(result) < 1e18).all():
        raise DaskspkError(f"{code.call} returned NaN or infinity")
    if not result.any():
        raise DaskspkError(f"{code.call} returned nothing but zeros")
    return result.ravel().astype(np.float32)


@cache
def _load(code: Code) -> Callable[[Array, Hertz], Any]:
    """What runs must be what the key was made from, even in a worker that outlives an edit."""
    name, _, attribute = code.call.partition(":")
    for path, digest in code.files.items():
        if not Path(path).exists() or file_digest(path) != digest:
            raise DaskspkError(f"a worker has no {path}, or another one; put it on a shared disk")
    if code.sources:
        folder = _holding(code)
        sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    elif installed_digest(name) != code.installed:
        raise DaskspkError(f"a worker has another {name}; install the same version there")
    own = {path.split("/")[0].removesuffix(".py") for path in code.sources}
    if _imported.get(name) != (state := (code.sources, code.installed, code.files)):
        for loaded in [m for m in sys.modules if m == name or m.partition(".")[0] in own]:
            del sys.modules[loaded]
        _imported[name] = state
    importlib.invalidate_caches()
    # A cached .pyc cannot tell two edits within a second apart.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        target: Any = reduce(getattr, attribute.split("."), importlib.import_module(name))
    finally:
        sys.dont_write_bytecode = before
    function: Callable[[Array, Hertz], Any]
    function = target(**code.args) if isinstance(target, type) else partial(target, **code.args)
    return function


def _holding(code: Code) -> str:
    """The user's own folder if this worker sees it as it was, or else a copy of the sources."""
    files = {Path(code.folder, path): source for path, source in code.sources.items()}
    if all(file.is_file() and file.read_bytes() == source for file, source in files.items()):
        return code.folder
    folder = Path(_scratch().name, code.digest)
    for path, source in code.sources.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(source)
    return str(folder)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="daskspk-")
