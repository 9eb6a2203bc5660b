"""The GPUs of this machine, found without importing PyTorch."""

import ctypes
import os
from contextlib import suppress

VISIBLE = "CUDA_VISIBLE_DEVICES"


def gpu_count() -> int:
    count = ctypes.c_int(0)
    with suppress(OSError):  # there is no driver
        driver = ctypes.CDLL("libcuda.so.1")
        if driver.cuInit(0) == 0:
            driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value


def gpu_names() -> list[str]:
    """For each GPU, the value of `VISIBLE` that shows a process that one alone."""
    count = gpu_count()
    return (
        os.environ[VISIBLE].split(",")[:count]
        if VISIBLE in os.environ
        else [*map(str, range(count))]
    )
