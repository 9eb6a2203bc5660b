"""What a worker that serves only daskspk does as it starts."""

import gc
from typing import Any

gc.disable()  # the libraries' objects are many, and never garbage

import daskspk.engine.plan  # noqa: E402, F401
from daskspk.engine.dask import heap, tls  # noqa: E402

gc.freeze()
gc.enable()


def dask_setup(worker: Any) -> None:
    tls.keep_errors_apart()
    if worker.nanny:  # or it may be a thread of the user's own process
        heap.keep()
