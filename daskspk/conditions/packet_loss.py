"""Packets that never arrive."""

from collections.abc import Mapping
from math import ceil
from typing import Annotated, ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from daskspk.arrays import Array
from daskspk.audio.signal import Signal
from daskspk.conditions.base import Degradation
from daskspk.settings.section import Positive, Share


class PacketLoss(Degradation):
    """Lost packets are silent. They come in bursts, as in Gilbert's model.

    Attributes:
        share: Of each utterance's packets, to the nearest one.
        burst: The mean number of packets that are lost in a row.
        packet: A packet's length in seconds.
    """

    name = "packet-loss"
    family = "packet loss"
    records: ClassVar[Mapping[str, str]] = {"share": "of the samples that were lost"}

    share: Annotated[Share, Field(le=0.9)] = 0.1
    burst: Annotated[Positive, Field(ge=1, le=100)] = 3.0
    packet: Annotated[Positive, Field(ge=0.0025, le=0.12)] = 0.02

    def __call__(self, signal: Signal, random: Generator) -> Signal:
        size, length = round(self.packet * signal.rate), len(signal.samples)
        lost = np.repeat(self._lost(ceil(length / size), random), size)[:length]
        return signal.with_samples(np.where(lost, 0, signal.samples), share=lost.mean())

    def _lost(self, packets: int, random: Generator) -> Array:
        """The count is fixed first, or a short test would often lose nothing, or far too much."""
        count = min(int(self.share * packets + random.random()), packets - 1)
        if not count:
            return np.zeros(packets, bool)
        gaps = packets - count + 1  # between the packets that arrive, and at both ends
        bursts = int(np.clip(count / self.burst + random.random(), 1, min(count, gaps)))
        starts = np.zeros(count, int)
        starts[1 + random.choice(count - 1, bursts - 1, replace=False)] = 1
        arrived_before = np.sort(random.choice(gaps, bursts, replace=False))[starts.cumsum()]
        return np.isin(np.arange(packets), arrived_before + np.arange(count))
