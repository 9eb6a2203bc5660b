"""What a worker that serves only daskspk does as it starts."""

import gc
from typing import Any

gc.disable()  # the libraries' objects are many, and never garbage

import numpy as np  # noqa: E402

import daskspk.engine.plan  # noqa: E402, F401
from daskspk.audio.levels import rms_level  # noqa: E402
from daskspk.engine.dask import heap, task, tls  # noqa: E402, F401

rms_level(np.ones(1, np.float32))  # numba sets itself up for the first loop that it runs

gc.freeze()
gc.enable()


def dask_setup(worker: Any) -> None:
    tls.keep_errors_apart()
    if worker.nanny:  # or it may be a thread of the user's own process
        heap.keep()
