"""Run a plug-in's task outside the worker's process, so that nothing it does harms other tasks."""

import os
import signal
import sys
import time
from contextlib import suppress
from typing import Any

from dask.utils import format_bytes
from distributed import Reschedule, Worker, get_worker
from distributed.system import MEMORY_LIMIT
from distributed.worker import WORKER_ANY_RUNNING

from daskspk.engine.dask import task
from daskspk.engine.dask.plugin_pool import GRACE, Pool
from daskspk.engine.dask.plugin_process import PluginProcess
from daskspk.engine.dask.task import Failure, Job, Sums
from daskspk.engine.progress import REPEAT
from daskspk.store import fingerprint

MEMORY_SHARE = 0.8  # of a worker's limit; it is where Dask would pause the worker itself
SLOW = 5.0  # seconds on one utterance, after which a plug-in is named
POLL = 0.05

_pool = Pool()


def run(topic: str, job: Job, *results: Any) -> Sums | Failure | None:
    """As `task.run`. A slow plug-in is named in the scheduler's events, under `topic`."""
    if any(isinstance(result, Failure) for result in results):
        return task.run(job, *results)
    worker = get_worker()
    budget = MEMORY_SHARE * (worker.memory_manager.memory_limit or MEMORY_LIMIT)
    # A process that was started with another path or environment would not see the worker's.
    plugin = fingerprint(job.plugin), *sys.path, *os.environ.items()
    try:
        while not (process := _pool.take(plugin, budget)):
            _stop_if_unwanted(worker)
            time.sleep(POLL)
    except OSError as error:
        cause = f"cannot start a process for {job.caller}: {error}"
        return Failure(job.stage.label, cause, "crash")
    try:
        return _supervise(process, worker, topic, budget, job, results)
    except BaseException:
        process.stop()
        raise
    finally:
        _pool.give_back(process)


def _supervise(
    process: PluginProcess,
    worker: Worker,
    topic: str,
    budget: float,
    job: Job,
    results: tuple[Any, ...],
) -> Sums | Failure | None:
    call, utterance = job.caller, ""
    began = time.monotonic()
    next_notice = began + SLOW
    with suppress(EOFError, OSError):
        process.connection.send((job, *results))
        while (ready := process.connection.poll(POLL)) or process.is_alive:
            now = time.monotonic()
            if ready:
                message: str | Sums | Failure | None = process.connection.recv()
                if not isinstance(message, str):
                    return message
                utterance, began, next_notice = message, now, now + SLOW
            _stop_if_unwanted(worker)
            if (used := process.memory()) > budget:
                process.stop()
                cause = (
                    f"{call} took {format_bytes(used)} of memory, and a worker can spare "
                    f"{format_bytes(int(budget))}; mend it, or give each worker more"
                )
                return Failure(job.at(utterance), cause, "crash")
            if now > next_notice:
                next_notice = now + REPEAT
                text = f"{call} has spent {now - began:,.0f} s on {utterance or 'a batch'}."
                worker.log_event(topic, [call, text])
    return Failure(job.at(utterance), f"{call} {_ending(process.stop(GRACE))}", "crash")


def _stop_if_unwanted(worker: Worker) -> None:
    """Dask cannot stop a task that has begun, so one that never returns would keep the worker."""
    state = worker.state.tasks.get(worker.get_current_task())
    if state is None or state.state == "cancelled" or worker.status not in WORKER_ANY_RUNNING:
        raise Reschedule


def _ending(status: int) -> str:
    if status >= 0:
        return f"ended its process with status {status}"
    if status == -signal.SIGKILL:
        return "was killed, most likely for lack of memory"
    return f"crashed ({signal.strsignal(-status)})"
