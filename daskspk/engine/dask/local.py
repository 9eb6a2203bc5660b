"""Worker processes on this machine, which no other user of it can reach."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from distributed import LocalCluster, Security

from daskspk import interrupts
from daskspk.engine.dask import head_start

LOOPBACK = "127.0.0.1"
# Even with no dashboard, Dask serves HTTP, and by default on every interface.
PRIVATE = f"{LOOPBACK}:0"
CONFIG = {
    # These feed only the dashboard, and on one machine take their time from the workers.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    # With one heap, the threads that read, receive and compute use what one another have freed.
    "distributed.nanny.pre-spawn-environ.MALLOC_ARENA_MAX": 1,
    # With a task waiting behind each one, partial sums would pile up before they were added.
    "distributed.scheduler.worker-saturation": 1.0,
    # Dask gives a worker up for good if it is restarting just when this much has passed since an
    # earlier death.
    "distributed.deploy.lost-worker-timeout": "365 days",
}
# The HTTP ports have no TLS, and their pages show logs and stacks, and proxy other ports.
NO_PAGES: dict[str, list[str]] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
# The keys of this process's clusters, so that it can also reach them by address.
RUNNING: dict[str, Security] = {}


def arguments(workers: int | None, given: dict[str, Any]) -> dict[str, Any]:
    """`LocalCluster`'s arguments, over safe defaults."""
    protocol = given.get("protocol", "tls")
    return {
        "n_workers": workers or CPU_COUNT,
        "threads_per_worker": 1,
        "host": LOOPBACK,
        "protocol": protocol,
        # Dask makes a new key, and both sides of each connection must prove that they have it.
        "security": True if protocol.startswith("tls") else None,
        "dashboard_address": PRIVATE,
        "scheduler_kwargs": {"dashboard": False},
        "silence_logs": logging.CRITICAL,
        "preload": ["daskspk.engine.dask.preload"],
    } | given


def start(stack: ExitStack, settings: dict[str, Any]) -> Any:
    """A cluster that closes with the stack. One that is half started cannot be closed."""
    with interrupts.deferred(), interrupts.blocked():
        # Workers import from their scratch folder, and Dask's own is shared by all users.
        scratch = tempfile.TemporaryDirectory(
            prefix="daskspk-",
            dir=dask.config.get("temporary-directory", None),
            ignore_cleanup_errors=True,
        )
        config = CONFIG | head_start.CONFIG | {"temporary-directory": stack.enter_context(scratch)}
        wants_pages = settings["dashboard_address"] not in (PRIVATE, None)
        stack.enter_context(dask.config.set(config if wants_pages else config | NO_PAGES))
        stack.enter_context(_environment_restored())
        cluster = stack.enter_context(LocalCluster(**settings))
        RUNNING[cluster.scheduler_address] = cluster.security
        stack.callback(RUNNING.pop, cluster.scheduler_address)
    return cluster


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Dask sets the workers' variables in this process, whose later children would get them."""
    added = set(dask.config.get("distributed.nanny.pre-spawn-environ")) - set(os.environ)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
