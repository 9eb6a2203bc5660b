"""Loading the workers' libraries once, while the command is still loading its own.

Local workers are then forked from that process. Only a command can do this: a program has one fork
server, which daskspk must not take from a user's.
"""

import atexit
import os
import signal
import sys
from contextlib import suppress

from daskspk import interrupts

# What Dask, and `local.CONFIG`, would set before a worker's libraries load.
ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    "MALLOC_ARENA_MAX": "1",
    "PYTHONHASHSEED": "6640",
}
# Dask's settings for a local cluster, once the server runs.
CONFIG: dict[str, str] = {}
allowed = False  # the process is daskspk's own


def begin() -> None:
    """On other systems, some libraries do not survive a fork."""
    if not allowed or sys.platform != "linux" or (os.process_cpu_count() or 1) < 2:
        return
    from multiprocessing import forkserver  # `--help` should not wait for it

    added = {name: value for name, value in ENVIRONMENT.items() if name not in os.environ}
    os.environ.update(added)
    forkserver.set_forkserver_preload(["distributed", "daskspk.engine.dask.preload"])
    # Its socket may not fit in the temporary folder. The workers then start in the usual way.
    with suppress(OSError), interrupts.blocked():
        forkserver.ensure_running()
        atexit.register(_stop, forkserver._forkserver._forkserver_pid)  # type: ignore[attr-defined]
        CONFIG["distributed.worker.multiprocessing-method"] = "forkserver"
    for name in added:
        del os.environ[name]


def _stop(server: int) -> None:
    """If the command fails early, the server is still loading, and holds its output open."""
    with suppress(ProcessLookupError):
        os.kill(server, signal.SIGKILL)
