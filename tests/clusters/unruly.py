"""Embedders that go wrong after some calls in one process. Their workers have 1 GB each."""

import ctypes
import itertools
import os
import signal
import time
from pathlib import Path

import numpy as np

_calls, _held = itertools.count(), []


def sound(waveform, rate):
    return np.log(np.abs(np.fft.rfft(waveform, 2**14))[:-1].reshape(32, -1).mean(axis=1))


def _after(harm):
    def embedder(waveform, rate, after=0):
        if next(_calls) >= after:
            with Path(__file__).with_name("harms").open("a") as file:
                print(os.getpid(), len(waveform), file=file)
            harm()
        return sound(waveform, rate)

    return embedder


@_after
def crashes():
    ctypes.string_at(0)


@_after
def exits():
    os._exit(3)


@_after
def is_killed():
    """As by the kernel, when the machine has no memory left."""
    os.kill(os.getpid(), signal.SIGKILL)


@_after
def leaks():
    _held.append(np.ones(100_000_000, np.uint8))


@_after
def hoards():
    """It takes its process to 87% of the worker's memory, and keeps it there."""
    used = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    _held.append(np.ones(max(0, 870_000_000 - used), np.uint8))
    time.sleep(0.2)


@_after
def never_returns():
    ctypes.PyDLL(None).sleep(3600)  # it holds the GIL, too
