"""Stages run on one thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before threadpoolctl looks)
from threadpoolctl import OpenBLASController, ThreadpoolController

_lock = threading.Lock()
_limits: list[Any] = []


@contextmanager
def one_thread() -> Iterator[None]:
    """Dask supplies the parallelism. The limit is the process's, so the last task out lifts it."""
    with _in_control():
        _limits.append(_controller().limit(limits=1))
    try:
        yield
    finally:
        with _in_control():
            _limits.pop().restore_original_limits()


@contextmanager
def _in_control() -> Iterator[None]:
    """threadpoolctl ignores every thread but the first to set a limit, while that one lives."""
    with _lock:
        OpenBLASController.clear_controlling_thread(force=True)
        try:
            yield
        finally:
            OpenBLASController.clear_controlling_thread()


@cache
def _controller() -> Any:
    return ThreadpoolController()
