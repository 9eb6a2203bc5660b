"""Tuning malloc. It cannot be undone, so it is only for processes that daskspk starts."""

import ctypes
from contextlib import suppress


def keep() -> None:
    """Dask has glibc hand freed memory back at once. Faulting it in again took a third of a run."""
    mmap_threshold, trim_threshold = -3, -1
    with suppress(AttributeError, OSError, TypeError):  # another C library
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)
        ctypes.CDLL(None).mallopt(trim_threshold, 2**27)
