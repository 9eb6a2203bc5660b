"""A worker keeps plug-ins' processes between tasks, so that each loads its model once."""

import atexit
import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass, field

import psutil

from daskspk.engine.dask.plugin_process import PluginProcess

IDLE = 120.0  # seconds for which a process is kept with nothing to do
GRACE = 2.0  # seconds that a process gets to end by itself


@dataclass
class _Entry:
    plugin: Hashable
    budget: float  # bytes, for the worker and all its plug-ins
    process: PluginProcess = field(default_factory=PluginProcess)
    busy: bool = True
    last_done: float = 0.0


class Pool:
    """Each process runs one plug-in, so its memory and its crashes are that plug-in's own."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._entries: dict[PluginProcess, _Entry] = {}
        self._tidying = threading.Thread(target=self._tidy, daemon=True)

    def take(self, plugin: Hashable, budget: float) -> PluginProcess | None:
        """None if the plug-in is busy on other threads, and another copy may not fit."""
        with self._lock:
            own = [entry for entry in self._entries.values() if entry.plugin == plugin]
            for entry in own:
                if not entry.busy and entry.process.is_alive:
                    entry.busy = True
                    return entry.process
            # Its size is known only once it has done a task.
            sizes = [entry.process.memory() for entry in own if entry.last_done]
            if own and not (sizes and self._memory() + max(sizes) < budget):
                return None
            if not self._tidying.is_alive():
                self._tidying.start()
                atexit.register(self._stop_idle)
            entry = _Entry(plugin, budget)
            self._entries[entry.process] = entry
            return entry.process

    def give_back(self, process: PluginProcess) -> None:
        with self._lock:
            entry = self._entries[process]
            if process.connection.closed:
                del self._entries[process]
            entry.busy, entry.last_done = False, time.monotonic()

    def _tidy(self) -> None:
        while True:
            time.sleep(0.2)
            with self._lock:
                for entry in sorted(self._idle(), key=lambda entry: entry.last_done):
                    stale = time.monotonic() - entry.last_done > IDLE or not entry.process.is_alive
                    # The only process stays, or it would be started again for every task.
                    if stale or (len(self._entries) > 1 and self._memory() > entry.budget):
                        self._entries.pop(entry.process).process.stop(GRACE)

    def _stop_idle(self) -> None:
        with self._lock:
            for entry in self._idle():
                self._entries.pop(entry.process).process.stop(GRACE)

    def _idle(self) -> list[_Entry]:
        return [entry for entry in self._entries.values() if not entry.busy]

    def _memory(self) -> int:
        return int(psutil.Process().memory_info().rss + sum(p.memory() for p in self._entries))
