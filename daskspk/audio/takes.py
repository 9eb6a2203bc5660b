"""Which noise files are one take: copies of a recording, or its microphones."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from daskspk.arrays import Array

STEPS = 128
MAX_UNLIKE = 30  # of the steps. Unrelated files differ in 64, give or take 7
LEEWAY = 0.005  # of its length, by which the files of a take may differ
MICROPHONE = re.compile(
    r"(?<![a-z])(?:ch|chan|channel|mic|microphone|mc)[-_. ]?\d+|[-_. ](?:l|r|left|right)(?=\.)"
)


class File(NamedTuple):
    kind: str  # names are compared only within one type of noise
    name: str
    digest: str
    samples: int
    contour: str


def contour(waveform: Array) -> str:
    """A bit for whether the level rises at each step through a file, in hexadecimal."""
    if len(waveform) <= STEPS:
        return ""
    starts = np.linspace(0, len(waveform), STEPS + 2, dtype=int)
    power = np.add.reduceat(np.square(waveform), starts[:-1], dtype=float) / np.diff(starts)
    return np.packbits(np.diff(power) > 0).tobytes().hex()


def numbered(files: Sequence[File]) -> list[int]:
    """A number for each file, which the files of one take share.

    They are as long as each other, and either their levels rise and fall together or their names
    differ only in the microphone. A wrong match costs little: the two stay on one side.
    """
    if not files:  # SciPy's sets are slow to import
        return []
    order = sorted(range(len(files)), key=lambda i: files[i].samples)
    lengths = np.array([files[i].samples for i in order])
    bits = np.frombuffer(
        bytes.fromhex("".join(files[i].contour.ljust(STEPS // 4, "0") for i in order)), np.uint64
    ).reshape(-1, STEPS // 64)
    known = np.array([bool(files[i].contour) for i in order])
    sets = scipy.cluster.hierarchy.DisjointSet(range(len(files)))
    last: dict[object, int] = {}
    for place, i in enumerate(order):
        file = files[i]
        first = int(np.searchsorted(lengths, file.samples * (1 - LEEWAY)))
        unlike = np.bitwise_count(bits[first:place] ^ bits[place]).sum(axis=1)
        matches = [
            *first + np.flatnonzero((unlike <= MAX_UNLIKE) & known[first:place] & known[place])
        ]
        name, named = MICROPHONE.subn("", file.name.lower())
        for key in [file.digest] + [(file.kind, name)] * bool(named):
            matches += [last[key]] if last.get(key, -1) >= first else []
            last[key] = place
        for match in matches:
            sets.merge(i, order[match])
    return [sets[i] for i in range(len(files))]
