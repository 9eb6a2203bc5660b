"""Which files a plug-in reads.

Python's audit events show what Python code opens. Compiled code, such as onnxruntime's, raises
none, so the paths that the user's code hands to a library count as read too.
"""

import ctypes
import os
import shutil
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from glob import escape
from importlib.util import source_from_cache
from itertools import islice
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

TOOL = 4  # an id of sys.monitoring that no debugger, profiler or coverage tool has reserved
MAX_IN_FOLDER = 2000
MAX_ITEMS = 100  # of a list or dict that are searched for paths
NOT_FILES = ("/proc/", "/sys/", "/dev/", "/run/")
_PACKAGE = str(Path(__file__).parents[1])
_STANDARD = str(Path(os.__file__).parent)

_active: FileLog | None = None


def is_library(file: str) -> bool:
    """Whether a source file was installed, and is not one that the user works on."""
    installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return installed or file.startswith((_STANDARD + os.sep, _PACKAGE + os.sep, "<"))


class FileLog:
    def __init__(self, package: str, folder: str) -> None:
        self._package, self._folder = package, folder
        self._other_threads = {thread.ident for thread in threading.enumerate()}
        self._caller: int | None = None
        self._found: set[tuple[str, str]] = set()  # kinds of input, and their paths or names
        self._read: set[str] = set()
        self._written = Counter[str]()
        self._named: set[tuple[str, bool]] = set()
        self._callees: set[CodeType] = set()
        self._folders: set[str] = set()

    @contextmanager
    def recording(self, *, arguments: bool) -> Iterator[None]:
        """Following `arguments` slows the user's code, so it is for the first calls alone."""
        global _active
        _install()
        mapped = _mapped_files() if arguments else set()
        outer, _active, self._caller = _active, self, threading.get_ident()
        if arguments:
            sys.monitoring.set_events(TOOL, sys.monitoring.events.CALL)
        try:
            yield
        finally:
            _active = outer
            if arguments:
                sys.monitoring.set_events(TOOL, 0)
                while self._callees:
                    sys.monitoring.set_local_events(TOOL, self._callees.pop(), 0)
                self.name(file for file in _mapped_files() - mapped if not is_library(file))

    def name(self, values: Iterable[Any], *, folders: bool = False) -> None:
        """Count as read each file, and perhaps folder, that one of the values names."""
        for text in _texts(values):
            if (text, folders) in self._named:
                continue
            self._named.add((text, folders))
            if text.isupper() and text.isidentifier():
                self._found.add(("variable", text))
            if os.path.isfile(text):  # noqa: PTH113  (it takes any text)
                self._found.add(("file", text))
                self._folders.add(text)
            elif folders and os.path.isdir(text):  # noqa: PTH112
                self._folders.add(text)

    def take(self) -> Iterator[tuple[str, str]]:
        """The inputs that were found since the last time."""
        while self._folders:
            self._found.update(self._contents(Path(self._folders.pop())))
        while self._found:
            kind, what = self._found.pop()
            if kind == "absent":
                kind = "file"
            elif kind != "variable" and not Path(what).exists():
                continue  # a temporary one
            if not (what.startswith(NOT_FILES) or "__pycache__" in what or self.is_output(what)):
                yield kind, what

    def is_output(self, path: str) -> bool:
        """A download is written once and then read. Logs and scratch files are no inputs."""
        if not (writes := self._written[whole := os.path.abspath(path)]):  # noqa: PTH100
            return False
        scratch = Path(whole).parent == Path(tempfile.gettempdir())
        return scratch or writes > 1 or whole not in self._read

    def _contents(self, path: Path) -> Iterator[tuple[str, str]]:
        if path.is_file():  # as model.onnx has model.onnx.data
            yield from (("file", str(f)) for f in path.parent.glob(f"{escape(path.name)}[._]*"))
            return
        shared = (self._folder, str(Path.cwd()), str(Path.home()), tempfile.gettempdir(), *sys.path)
        if any(Path(other).resolve().is_relative_to(path.resolve()) for other in shared):
            return
        files = islice(path.rglob("*", recurse_symlinks=True), MAX_IN_FOLDER)
        yield from (("file", str(file)) for file in files if file.is_file())
        if not any(Path(file).is_relative_to(path.absolute()) for file in self._written):
            yield "folder", str(path)

    def _is_mine(self) -> bool:
        """Whether the running thread is the plug-in's, or one that it started."""
        thread = threading.get_ident()
        return thread == self._caller or thread not in self._other_threads

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        paths = list(_texts(arguments[:1]))
        if event == "open" and paths:
            self._on_open(paths[0], arguments[2])
        elif event in ("os.listdir", "os.scandir"):
            # Imports list every folder on sys.path.
            if "importlib" not in sys._getframe(2).f_globals.get("__name__", ""):
                self._found.update(("folder", path) for path in paths)
        elif event in ("subprocess.Popen", "os.system"):
            words = [word for text in _texts(arguments[:2]) for word in (text, *text.split())]
            self.name([*words, shutil.which(words[0])], folders=True)
        else:
            self.name(paths)

    def _on_open(self, path: str, flags: int) -> None:
        with suppress(ValueError):
            path = source_from_cache(path) if path.endswith(".pyc") else path
        whole = os.path.abspath(path)  # noqa: PTH100
        if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            self._written[whole] += 1
        elif not os.path.isdir(path):  # noqa: PTH112
            self._read.add(whole)
            self._found.add(("file" if os.path.exists(path) else "absent", path))  # noqa: PTH110

    def _on_call(self, caller: FrameType, function: Any, first: Any) -> None:
        target = getattr(function, "__init__", None) if isinstance(function, type) else function
        code = getattr(target, "__code__", None) or getattr(type(target).__call__, "__code__", None)
        home = str(getattr(function, "__module__", None) or type(first).__module__)
        if isinstance(function, ctypes._CFuncPtr):  # type: ignore[attr-defined]
            home = ""
        constants = caller.f_code.co_consts
        self.name(text for text in constants if isinstance(text, str) and text.isupper())
        if home.partition(".")[0] in sys.stdlib_module_names:
            return
        if not isinstance(code, CodeType):
            # Only the first argument is shown, so all that the caller holds stands in for the rest.
            self.name([first], folders=True)
            shared = [caller.f_globals.get(name) for name in caller.f_code.co_names]
            self.name([*constants, *caller.f_locals.values(), *shared])
        elif is_library(code.co_filename) and code not in self._callees:
            self._callees.add(code)
            sys.monitoring.set_local_events(TOOL, code, sys.monitoring.events.PY_START)

    def _is_users(self, frame: FrameType | None) -> bool:
        if frame is None:
            return False
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        return not _is_library_source(frame.f_code.co_filename) or package == self._package


_is_library_source = cache(is_library)
_EVENTS = {"open", "os.listdir", "os.scandir", "subprocess.Popen", "os.system"}
_EVENTS |= {"ctypes.dlopen", "sqlite3.connect", "shutil.copyfile"}


@cache
def _install() -> None:
    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if (log := _active) and event in _EVENTS and log._is_mine():
            log._on_audit(event, arguments)

    def call(code: CodeType, _: int, function: Any, first: Any) -> Any:
        if (log := _active) and not log._is_users(frame := sys._getframe(1)):
            return sys.monitoring.DISABLE
        if log and log._is_mine():
            with suppress(Exception):  # looking at a stranger's objects must not fail the call
                log._on_call(frame, function, first)
        return None

    def start(code: CodeType, _: int) -> None:
        if (log := _active) and log._is_users((frame := sys._getframe(1)).f_back):
            log.name(frame.f_locals.values(), folders=True)

    sys.addaudithook(audit)
    sys.monitoring.use_tool_id(TOOL, "daskspk")
    sys.monitoring.register_callback(TOOL, sys.monitoring.events.CALL, call)
    sys.monitoring.register_callback(TOOL, sys.monitoring.events.PY_START, start)


def _texts(values: Iterable[Any], depth: int = 3) -> Iterator[str]:
    for value in values:
        if isinstance(value, str | bytes | os.PathLike):
            if 0 < len(text := os.fspath(value)) < 1000:
                yield os.fsdecode(text)
        elif depth and type(value) in (list, tuple, dict):
            items = value.values() if type(value) is dict else value
            yield from _texts(islice(items, MAX_ITEMS), depth - 1)


def _mapped_files() -> set[str]:
    """Weights and libraries that compiled code has mapped into memory. Only Linux tells."""
    with suppress(OSError):
        lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
        return {line[line.index("/") :] for line in lines if "/" in line}
    return set()
