"""A recorded room."""

from collections.abc import Callable
from functools import partial

from numpy.random import Generator

from daskspk.arrays import Array
from daskspk.audio.mixing import reverberate
from daskspk.audio.signal import Signal
from daskspk.conditions.base import Degradation, Step
from daskspk.corpus.clips import Clip


class RecordedRoom(Degradation):
    """One of some impulse responses. It goes by the name of their file or folder."""

    acts_on = "speech"

    responses: tuple[Clip, ...]

    def __call__(
        self, signal: Signal, random: Generator, read: Callable[[Clip], Array] | None = None
    ) -> Signal:
        assert read, "the responses are in the store"
        response = read(self.responses[random.integers(len(self.responses))])
        return signal.with_samples(reverberate(signal.samples, response))

    def reading(self, read: Callable[[Clip], Array]) -> Step:
        return partial(self, read=read)
