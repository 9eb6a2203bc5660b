"""What a run tells others while it lives: OUT/status.json, and its claim on the store."""

import json
import socket
import threading
import time
import uuid
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import xarray as xr

from daskspk import interrupts
from daskspk.engine.cube import assemble
from daskspk.engine.cube_layout import CubeLayout
from daskspk.engine.progress import REPEAT, Progress
from daskspk.errors import DaskspkError
from daskspk.paths import Place, filesystem
from daskspk.store import StorageError, Store, results
from daskspk.store.store import put, reaching

HEARTBEAT = 2.0  # seconds
SILENCE = 120.0  # after which a run that has not ended is taken for lost
STATUS, PARTIAL = "status.json", "partial.json"


@dataclass(frozen=True)
class Status:
    state: str  # submitted, running, finished, failed, interrupted or lost
    message: str
    stages: dict[str, list[int]]  # tasks done, and in all
    store: str
    host: str
    started: float
    updated: float
    waiting: list[str] = field(default_factory=list)  # what holds a live run up


class Journal(Progress):
    """Hands progress on, and writes it down."""

    def __init__(self, store: Store, out: Place | None, shown: Progress) -> None:
        super().__init__()
        self.state, self.message = "finished", ""  # as it will end, unless something is raised
        self._store, self._out, self._shown = store, out, shown
        self._id, self._started, self._totals = uuid.uuid4().hex, time.time(), Counter[str]()
        self._waits: dict[str, tuple[float, str]] = {}  # by subject: when it was last told, and how
        self._over = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.push(self._end)
            stack.enter_context(interrupts.noticed())
            self._write("running")
            self._heart.start()
            self._exits = stack.pop_all()
        return self

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        self._exits.__exit__(kind, error, trace)

    @interrupts.deferred()
    def _end(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        self._over.set()
        if self._heart.is_alive():
            self._heart.join()
        if error:
            self.state = "failed" if isinstance(error, Exception) else "interrupted"
            self.message = str(error) if isinstance(error, DaskspkError) else repr(error)
            if isinstance(error, KeyboardInterrupt):
                self.message = "it was interrupted; run the same command to go on"
        with suppress(StorageError):
            self._write(self.state)
        # A submitted run's claim lapses by itself, once the cluster has made its own.
        for name in () if self.state == "submitted" else (self._id, f"{self._id}-keys"):
            with suppress(StorageError):
                self._store.remove(f"live/{name}")

    def expect(self, stage: str, tasks: int) -> None:
        interrupts.check()
        self._totals[stage] = self.computed[stage] + tasks
        self._shown.expect(stage, tasks)

    def advance(self, stage: str) -> None:
        interrupts.check()
        super().advance(stage)
        self._shown.advance(stage)

    def say(self, text: str) -> None:
        self._shown.say(text)

    def waiting(self, subject: str, text: str) -> None:
        self._waits[subject] = time.time(), text
        self._shown.waiting(subject, text)

    def claim(self, keys: list[str]) -> None:
        """Until a run has said which keys it needs, cleaning leaves the whole store alone."""
        self._store.put(f"live/{self._id}-keys", "\n".join(keys).encode())

    def layout(self, layout: CubeLayout | None) -> None:
        """Let `show` assemble the cube so far; or, with None, no longer."""
        if self._out is not None:
            place = results.beside(self._out, PARTIAL)
            if layout:
                put(place, _marked({"store": self._store.url, "layout": vars(layout)}))
            else:
                with suppress(FileNotFoundError), reaching(FileNotFoundError):
                    filesystem(place).rm_file(place)

    def _beat(self) -> None:
        while not self._over.wait(HEARTBEAT):
            self._write("running")

    def _write(self, state: str) -> None:
        stages = {name: [self.computed[name], n] for name, n in self._totals.copy().items()}
        host, now = socket.gethostname(), time.time()
        waits = self._waits.copy().values() if state == "running" else ()
        waiting = [text for heard, text in waits if now - heard < 3 * REPEAT]
        told = Status(
            state, self.message, stages, self._store.url, host, self._started, now, waiting
        )
        with suppress(StorageError):
            if self._out is not None:
                put(results.beside(self._out, STATUS), _marked(asdict(told)))
        with suppress(StorageError):
            self._store.put(f"live/{self._id}", str(now).encode())


def status(out: Place) -> Status:
    """Say how the last run into a results folder is getting on.

    Args:
        out: The folder or URL that the run was given as `out`.

    Returns:
        Its `state` (submitted, running, finished, failed, interrupted or lost), a `message`, and
        under `stages` the tasks that are done and their total.
    """
    if (found := _read(out, STATUS)) is None:
        raise DaskspkError(f"no run has reported to {out}; give the --out folder of a run")
    if found["state"] == "running" and time.time() - found["updated"] > SILENCE:
        found |= {"state": "lost", "message": "it has gone silent; run the same command to go on"}
    return Status(**found)


def open_cube(out: Place) -> xr.Dataset:
    """Open the cube in a results folder, and check it for damage.

    Args:
        out: The folder or URL that a run was given as `out`.

    Returns:
        The cube, in memory. While a run there is unfinished, it has the cells so far, NaN for the
        rest, and the attribute `partial`.
    """
    found = None if str(out).rstrip("/").endswith(results.NAME) else _read(out, PARTIAL)
    # A run of another release, or one whose store has moved, has no cells to show.
    if not (found and "layout" in found and filesystem(found["store"]).exists(found["store"])):
        return results.open_results(out)
    cube = assemble(CubeLayout(**found["layout"]), Store.open(found["store"], create=False), {})
    return cube.assign_attrs(partial=1)


def _marked(values: dict[str, Any]) -> bytes:
    return json.dumps({"daskspk": 1} | values).encode()


def _read(out: Place, name: str) -> dict[str, Any] | None:
    place = results.beside(out, name)
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        with reaching(FileNotFoundError, NotADirectoryError):
            content = filesystem(place).cat_file(place)
        found: dict[str, Any] = json.loads(content)
        del found["daskspk"]
        return found
    return None
