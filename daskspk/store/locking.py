"""One run at a time may change a results folder.

The lock is a file that is created only if it is not there. Unlike `flock`, that works on network
disks and on S3. Its holder keeps rewriting it, so that others can tell when the holder has died.
"""

import os
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from daskspk.store.store import StorageError, Store, reaching

BEAT = 2.0  # seconds
LAPSE = 60.0  # without a beat, after which the lock is free
POLL = 0.1


class Lock:
    def __init__(self, place: str, say: Callable[[str], None]) -> None:
        folder, _, name = place.rpartition("/")
        self._folder, self._name, self._say = Store(folder), f"{name}.lock", say
        self._owner = f"{socket.gethostname()} {os.getpid()} {uuid.uuid4().hex}".encode()
        self._over = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        try:
            self._acquire()
            self._heart.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        if self._heart.is_alive():
            self._heart.join()
        with suppress(StorageError):
            self.confirm()
            self._folder.remove(self._name)

    def confirm(self) -> None:
        """A process that was paused for long may have lost the lock. It then starts again."""
        if not (self._folder.get(self._name) or b"").startswith(self._owner):
            raise StorageError(f"another run took over {self._folder.path(self._name)}")

    def _acquire(self) -> None:
        seen, since, path = None, time.monotonic(), self._folder.path(self._name)
        while True:
            if (held := self._folder.get(self._name)) is None:
                with suppress(FileExistsError), reaching(FileExistsError):
                    self._folder.files.pipe_file(path, self._owner, mode="create")
                    return
            elif _has_died(held) or (held == seen and time.monotonic() - since > LAPSE):
                self._folder.remove(self._name)
            elif held != seen:
                if seen is None:
                    self._say(f"Waiting for another run to write its results; it holds {path}")
                seen, since = held, time.monotonic()
            time.sleep(POLL)

    def _beat(self) -> None:
        while not self._over.wait(BEAT):
            with suppress(StorageError):
                self.confirm()
                self._folder.put(self._name, self._owner + f" {time.time()}".encode())


def _has_died(held: bytes) -> bool:
    """Whether the holder was a process of this machine that is gone."""
    with suppress(ValueError, OverflowError, PermissionError):
        host, process, *_ = held.decode().split()
        try:
            if host == socket.gethostname():
                os.kill(int(process), 0)
        except ProcessLookupError:
            return True
    return False
