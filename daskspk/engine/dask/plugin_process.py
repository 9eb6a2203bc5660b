"""A process that runs one plug-in's tasks for a worker: both ends of their connection."""

import gc
import os
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

import psutil

from daskspk.engine.dask import heap, task
from daskspk.graph.utterance import UTTERANCE

# `multiprocessing` refuses to start a child of a worker, which is a daemon.
_PROGRAM = f"""\
import gc, sys
gc.disable()
sys.path[:] = sys.argv[3:]
from {__name__} import serve
serve(int(sys.argv[1]), int(sys.argv[2]))
"""


class PluginProcess:
    """Send it `task.run`'s arguments. It sends each utterance's id, and then the task's result."""

    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        watched, self._held_open = Pipe(duplex=False)
        with theirs, watched:
            ends = theirs.fileno(), watched.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _PROGRAM, *map(str, [*ends, *sys.path])],
                stdin=subprocess.DEVNULL,
                pass_fds=ends,
                start_new_session=True,  # so that what the plug-in starts can be killed with it
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def memory(self) -> int:
        with suppress(psutil.Error):
            return int(psutil.Process(self._process.pid).memory_info().rss)
        return 0

    def stop(self, grace: float = 0) -> int:
        """Kill it unless it ends within `grace` seconds. Returns its exit status."""
        self.connection.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(grace)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._held_open.close()
        return self._process.wait()


def serve(connected: int, watched: int) -> None:
    _end_with_the_worker(watched)
    with suppress(OSError):  # if the machine runs out of memory, Linux should kill this process
        Path("/proc/self/oom_score_adj").write_text("1000")
    heap.keep()
    gc.freeze()  # the libraries' objects are many, and never garbage
    gc.enable()
    os.set_inheritable(connected, False)
    with Connection(connected) as connection, suppress(EOFError, ConnectionError):
        UTTERANCE.on_change = connection.send
        while True:
            connection.send(task.run(*connection.recv()))


def _end_with_the_worker(pipe: int) -> None:
    """Once the worker's end closes, Linux sends SIGIO, which kills even code that holds the GIL."""
    import fcntl

    fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
