"""Stages run on one thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before threadpoolctl looks)
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits: list[Any] = []


@contextmanager
def one_thread() -> Iterator[None]:
    """Dask supplies the parallelism. The limit is the process's, so the last task out lifts it."""
    with _lock:
        _limits.append(_controller().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()


@cache
def _controller() -> Any:
    return ThreadpoolController()
