"""Someone else who talks at the same time."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, ClassVar

from numpy.random import Generator
from pydantic import Field

from daskspk.audio.levels import speech_level
from daskspk.audio.mixing import Recording, draw_segment
from daskspk.audio.signal import Signal
from daskspk.conditions.bank import Banked, Supply
from daskspk.corpus.clips import Clip
from daskspk.errors import DaskspkError


class Talker(Banked):
    """One utterance of a speaker who is not evaluated, looped if it is too short.

    Attributes:
        ratio: The speaker's active level over the talker's, in dB.
    """

    name = "talker"
    records: ClassVar[Mapping[str, str]] = {
        "utterance": "which of the talkers' utterances",
        "offset": "the first sample of it that is used",
        "gain": "the factor on it",
    }

    ratio: Annotated[float, Field(ge=-40, le=60)] = 10.0

    def clips_from(self, supply: Supply) -> Sequence[Clip]:
        if not supply.talkers:
            raise DaskspkError(
                "a talker needs speakers who are not evaluated; lower protocol.speakers, or run "
                "`daskspk fetch mini-librispeech` and add it to corpus.background"
            )
        return supply.talkers

    def __call__(self, signal: Signal, random: Generator) -> Signal:
        number = int(random.integers(len(self.bank.clips)))
        clip = self.bank.clips[number]
        # A draw that is 10 dB below the talker's level is mostly a pause, and is passed over.
        speech = Recording(clip.id, 0, clip.samples, clip.rms, partial(self.bank.read, clip))
        other, _, offset = draw_segment([speech], len(signal.samples), random, gap=10)
        own, its = (speech_level(each, signal.rate, "active") for each in (signal.speech, other))
        gain = 10 ** ((own - its - self.ratio) / 20)
        return signal.plus(other, gain, utterance=number, offset=offset, gain=gain)
