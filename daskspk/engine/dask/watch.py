"""While a graph runs: tell what holds it up, and stop if the cluster cannot go on."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from daskspk.engine.progress import REPEAT, Progress
from daskspk.errors import DaskspkError

if TYPE_CHECKING:
    from distributed import Client

PATIENCE = 60.0  # seconds for which a cluster may be unable to run anything
PAUSED = "workers have paused for lack of memory, and nothing is running"
GONE = "no worker is running"


class Watch:
    """Dask tells a client neither that its workers have paused, nor that none is left.

    A cluster that `may_grow` is waited for without end, since new workers may be in a queue.
    """

    def __init__(self, client: Client, progress: Progress, *, may_grow: bool) -> None:
        self.topic = f"daskspk-{uuid.uuid4().hex}"  # where workers tell of slow plug-ins
        self._client, self._progress, self._may_grow = client, progress, may_grow
        self._over, self._gave_up = threading.Event(), ""

    @contextmanager
    def over(self, futures: list[Any]) -> Iterator[None]:
        """Giving up cancels the futures, which wakes whatever waits for them."""
        self._client.subscribe_topic(self.topic, lambda event: self._progress.waiting(*event[1]))
        threading.Thread(target=self._poll, args=[futures], daemon=True).start()
        try:
            yield
        except DaskspkError:
            if not self._gave_up:
                raise
            raise DaskspkError(
                f"{self._gave_up}. Give each worker more memory, as by starting fewer, and run "
                "the same command to go on; finished work is kept."
            ) from None
        finally:
            self._over.set()
            if self._client.status == "running":
                self._client.unsubscribe_topic(self.topic)

    def _poll(self, futures: list[Any]) -> None:
        left, since = futures, time.monotonic()
        # If the scheduler is lost, the thread that waits for the futures says so.
        with suppress(Exception):
            while not self._over.wait(REPEAT):
                before, left = len(left), [future for future in left if not future.done()]
                if len(left) < before or not (stall := self._stall()):
                    since = time.monotonic()
                    continue
                seconds = time.monotonic() - since
                self._progress.waiting("workers", f"For {seconds:,.0f} s, {stall}.")
                if seconds > PATIENCE and not (stall == GONE and self._may_grow):
                    self._gave_up = stall
                    self._client.cancel(futures)
                    return

    def _stall(self) -> str:
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        if not workers:
            return GONE
        busy = any(worker["metrics"]["task_counts"].get("executing") for worker in workers)
        return PAUSED if not busy and any(w["status"] == "paused" for w in workers) else ""
