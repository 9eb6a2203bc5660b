"""A user's function in a worker: loaded once, and again if anything that it loaded has changed."""

import importlib
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial, reduce
from pathlib import Path
from typing import Any

from daskspk.arrays import Array, Hertz
from daskspk.errors import DamagedError, DaskspkError
from daskspk.plugins.code import Code, installed_digest, tree_digest
from daskspk.plugins.files import FileLog
from daskspk.plugins.imports import ImportLog
from daskspk.plugins.inputs import FOLDER, Inputs, changed, digest_of, input_name
from daskspk.plugins.secrets import scrubbed

FOLLOWED_CALLS = 5  # the first few, in which a model is loaded

# Each plug-in has its own modules and its own log, so a process runs one at a time.
_lock = threading.RLock()
type Plugins = dict[tuple[str, str, str], Loaded]

_loaded: Plugins = {}
_used: ContextVar[Plugins] = ContextVar("used")  # by the task in hand
_ignored: set[str] = set()  # folders whose files are no plug-in's inputs


@contextmanager
def task_plugins(ignored: str) -> Iterator[Plugins]:
    """Collects the plug-ins that a task uses. `ignored` is its store."""
    _ignored.add(ignored)
    used: Plugins = {}
    with _used.set(used):
        yield used


class Loaded:
    """Calls the function, and keeps a list of all that it loads, with digests."""

    def __init__(self, code: Code) -> None:
        module, self.code = code.call.partition(":")[0], code
        for path, digest in code.files.items():
            if not Path(path).exists() or tree_digest(path) != digest:
                raise DaskspkError(
                    f"a worker has no {path}, or another one; put it on a shared disk"
                )
        if not code.sources and installed_digest(module) != code.installed:
            raise DaskspkError(f"a worker has another {module}; install the same version there")
        packages = {path.split("/")[0].removesuffix(".py") for path in code.sources}
        self._home = _holding(code) if code.sources else code.folder
        self._imports = ImportLog(module, packages, [self._home] if code.sources else [])
        self._files = FileLog(module.partition(".")[0], code.folder)
        self._function: Callable[[Array, Hertz], Any] | None = None
        self._inputs: Inputs = {}
        self._calls = 0

    @staticmethod
    def of(code: Code) -> Loaded:
        """What runs must be what the key stands for, even in a worker that outlives an edit."""
        key, used = (code.call, code.digest, code.folder), _used.get({})
        with _lock:
            if key not in used:
                found = _loaded.get(key)
                if not found or found.code != code or changed(found.inputs(), code.folder):
                    _loaded.pop(key, None)
                    _loaded[key] = Loaded(code)
                used[key] = _loaded[key]
            return used[key]

    def __call__(self, waveform: Array, rate: Hertz, *others: Any) -> Any:
        if not self._function:
            self._function = self.run(self._load)
        return self.run(self._function, waveform, rate, *others)

    def attribute(self, name: str) -> Any:
        """Of its module; or with no name, the module."""
        return self.run(self._attribute, name)

    def run(self, function: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
        """Call some of its code."""
        code = self.code
        with _lock:
            self._calls += 1
            try:
                following = self._calls <= FOLLOWED_CALLS
                with self._imports.recording(), self._files.recording(arguments=following):
                    return function(*arguments, **named)
            except DaskspkError, DamagedError:
                raise
            except (Exception, SystemExit) as error:
                cause = scrubbed(str(error), code.args, code.folder)
                name = code.call.removesuffix(":")
                raise DaskspkError(f"{name} raised {type(error).__name__}: {cause}") from None
            finally:
                self._note_inputs()

    def inputs(self) -> Inputs:
        """All that the calls so far have loaded, as it was then."""
        return {
            name: digest
            for name, digest in self._inputs.copy().items()
            if not self._files.is_output(name.partition(":")[2].replace(FOLDER, self.code.folder))
        }

    def _attribute(self, name: str) -> Any:
        importlib.invalidate_caches()
        module = importlib.import_module(self.code.call.partition(":")[0])
        return reduce(getattr, filter(None, name.split(".")), module)

    def _load(self) -> Callable[[Array, Hertz], Any]:
        target = self._attribute(self.code.call.partition(":")[2])
        self._files.name((args := self.code.args).values(), folders=True)
        function: Callable[[Array, Hertz], Any]
        function = target(**args) if isinstance(target, type) else partial(target, **args)
        return function

    def _note_inputs(self) -> None:
        folder = self.code.folder
        for kind, what in self._files.take():
            ignored = [*_ignored, *[self._home] * (self._home != folder)]  # a copy is in the key
            if (
                not any(map(Path(what).is_relative_to, ignored))
                and (name := input_name(kind, what, folder)) not in self._inputs
            ):
                self._inputs[name] = digest_of(name, folder)
        try:
            for name, digest in self._imports.take(folder):
                self._inputs.setdefault(name, digest)
        except DaskspkError:
            _loaded.pop((self.code.call, self.code.digest, folder), None)
            raise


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
