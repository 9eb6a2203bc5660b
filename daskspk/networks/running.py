"""Running a loaded network on audio of any length, in bounded memory."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, pairwise
from math import ceil

import numpy as np

from daskspk.arrays import Array, Hertz, Seconds
from daskspk.errors import DaskspkError
from daskspk.networks.library import Forward
from daskspk.seeding import generator

# Of audio in one pass. A processor gains nothing from more than fits in its cache.
CPU_BATCH: Seconds = 4
GPU_BATCH: Seconds = 60
ENOUGH: Seconds = 1  # for any network
OVERLAP: Seconds = 0.5  # over which an enhancer's windows fade into one another


def windows(waveform: Array, longest: int) -> list[Array]:
    """The fewest pieces of one length that cover it. They may share a sample.

    >>> windows(np.arange(5), 4)
    [array([0, 1, 2]), array([2, 3, 4])]
    """
    count = ceil(len(waveform) / longest)
    size = ceil(len(waveform) / count)
    starts = np.linspace(0, len(waveform) - size, count).round().astype(int)
    return [waveform[start : start + size] for start in starts]


@dataclass
class Runner:
    forward: Forward
    rate: Hertz
    window: Seconds
    on_gpu: bool

    def embed(self, waveforms: Sequence[Array]) -> Array:
        """The mean over each waveform's windows.

        Only windows of one length share a batch. Padding would change what most networks return,
        even under a mask: they normalise over time, or mirror the signal at its ends.
        """
        alike: dict[int, list[tuple[int, Array]]] = defaultdict(list)
        for owner, waveform in enumerate(waveforms):
            for piece in windows(self._lengthened(waveform), round(self.window * self.rate)):
                alike[len(piece)].append((owner, piece))
        vectors: list[list[Array]] = [[] for _ in waveforms]
        most = round((GPU_BATCH if self.on_gpu else CPU_BATCH) * self.rate)
        # The longest go first, so that the rest fit in the memory that they free.
        for length in sorted(alike, reverse=True):
            for batch in batched(alike[length], max(1, most // length), strict=False):
                owners, pieces = zip(*batch, strict=True)
                for owner, vector in zip(owners, self.forward(np.stack(pieces)), strict=True):
                    vectors[owner].append(vector)
        return np.array([np.mean(own, axis=0) for own in vectors], np.float32)

    def enhance(self, waveform: Array) -> Array:
        given, overlap = self._lengthened(waveform), round(OVERLAP * self.rate)
        count = ceil(len(given) / (self.window * self.rate))
        enhanced = np.zeros(len(given), np.float32)
        for start, stop in pairwise(np.linspace(0, len(given), count + 1, dtype=int)):
            first = max(start - overlap, 0)
            piece = self.forward(given[None, first:stop].copy())[0]
            if abs(len(piece) - (stop - first)) > 0.1 * self.rate:
                raise DaskspkError(
                    f"it returned {len(piece):,} values for {stop - first:,} samples, so is no "
                    "enhancer of waveforms"
                )
            piece = piece[: stop - first]
            span = enhanced[first : first + len(piece)]
            span += (piece - span) * np.minimum(
                np.arange(1, len(piece) + 1) / (start - first + 1), 1
            )
        return enhanced[: len(waveform)]

    @cached_property
    def dimension(self) -> int:
        return int(self.forward(self._noise).shape[1])

    @cached_property
    def shortest(self) -> int:
        """Found by trial, in steps of 10 ms, since no library states it."""
        lengths = range(self.rate // 100, self._noise.size, self.rate // 100)
        return lengths.start + lengths.step * bisect_left(lengths, True, key=self._takes)

    def _takes(self, length: int) -> bool:
        try:
            return bool(np.isfinite(self.forward(self._noise[:, :length])).all())
        except Exception:  # each library has errors of its own
            return False

    def _lengthened(self, waveform: Array) -> Array:
        if len(waveform) >= ENOUGH * self.rate or len(waveform) >= self.shortest:
            return waveform
        return np.resize(waveform, self.shortest)

    @cached_property
    def _noise(self) -> Array:
        size = 1, round(ENOUGH * self.rate)
        return generator(0, "probe").normal(0, 0.1, size).astype(np.float32)
