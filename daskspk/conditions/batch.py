"""A batch of utterances as a system hears them: through a channel, and in noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from daskspk.arrays import Decibels, Hertz, Seconds
from daskspk.audio import levels, mixing
from daskspk.audio.signal import Signal
from daskspk.conditions.base import Degradation
from daskspk.conditions.noise import NoiseType
from daskspk.corpus.clips import Clip, Packs
from daskspk.graph.cost import Cost
from daskspk.graph.node import Values, stage
from daskspk.graph.utterance import UTTERANCE
from daskspk.plugins.checks import checked_waveform
from daskspk.seeding import generator
from daskspk.store import Store, Variable
from daskspk.store.keys import Keyed

# Other toolkits' scores outlive our releases, so they are tied to this and not to the source.
# Raise it whenever `render` gives other samples; a test of pinned samples says when.
MIXING_VERSION = 2
READING = 1.6e-4  # seconds of work, from the store to the spectrum, for each second at 8 kHz

NOISE_FILE = Variable("noise_file", "utterance", "int32", "which of its files; -1 if generated")
NOISE_OFFSET = Variable("noise_offset", "utterance", "int64", "the first sample of that file used")
NOISE_GAIN = Variable("noise_gain", "utterance", "float64", "the factor on the noise")
DRAWS = NOISE_FILE, NOISE_OFFSET, NOISE_GAIN


@dataclass(frozen=True)
class Mixing:
    noises: tuple[NoiseType, ...]  # one for each clip
    snrs: tuple[Decibels, ...]
    measure: levels.Measure

    def of_size(self, size: int) -> Mixing:
        """The first clip's noise and SNR, for that many clips."""
        return Mixing(self.noises[:1] * size, self.snrs[:1] * size, self.measure)


@dataclass(frozen=True)
class Batch(Keyed):
    """All that fixes some waveforms. They are made again in each task, and never stored."""

    clips: tuple[Clip, ...]
    rate: Hertz
    mixing: Mixing | None = None
    channel: tuple[Degradation, ...] = ()
    draws: tuple[int | str, ...] = ()  # with a clip's id, these seed its noise and its channel

    @property
    def components(self) -> tuple[Degradation, ...]:
        return self.channel

    @cached_property
    def seconds(self) -> Seconds:
        return sum(clip.samples for clip in self.clips) / self.rate

    @cached_property
    def longest(self) -> Seconds:
        return max(clip.samples for clip in self.clips) / self.rate

    def cost(self, work: float = 0) -> Cost:
        """Of reading it, with that much more work for each second at 8 kHz."""
        copies = 3 + 5 * bool(self.mixing) + 8 * bool(self.channel)
        seconds = self.seconds * (READING + work) * (1 + self.rate / 8000) / 2
        return Cost({}, copies * (4 * self.longest * self.rate + 2**19), seconds)


class Degraded(NamedTuple):
    signal: Signal
    file: int = -1
    offset: int = 0
    gain: float = 0.0


def render(store: Store, batch: Batch) -> Iterator[Degraded]:
    """Each clip of the batch, degraded, and what was drawn for its noise."""
    packs, rate = Packs(store), batch.rate
    steps = list(enumerate(batch.channel))
    # The chain runs in order. The noise enters before its first step that acts on the mixture.
    before = list(takewhile(lambda each: each[1].acts_on != "mixture", steps))
    on_noise, after = [each for each in before if each[1].acts_on == "both"], steps[len(before) :]

    def through(signal: Signal, name: str, chain: list[tuple[int, Degradation]]) -> Signal:
        for place, step in chain:
            random = generator(*batch.draws, name, *([place] if place else []))
            changed = step.reading(packs.read)(signal, random).samples
            signal = signal.with_samples(checked_waveform(step.name, changed, signal.samples, rate))
        return signal

    for i, clip in enumerate(batch.clips):
        UTTERANCE.set(clip.id)
        speech = through(Signal.of(packs.read(clip), rate), clip.id, before)
        if batch.mixing is None:
            yield Degraded(through(speech, clip.id, after))
            continue
        noise, snr, measure = batch.mixing.noises[i], batch.mixing.snrs[i], batch.mixing.measure
        # The SNR is not in the seed, so a curve over SNR varies nothing else.
        random = generator(*batch.draws, clip.id, noise.name)
        segment, file, offset = noise.draw(packs, clip.samples, rate, random)
        segment = through(Signal.of(segment, rate), clip.id, on_noise).samples
        level = {} if batch.channel else {"rms": clip.rms, "active": clip.active}
        mixed, gain = mixing.mix(speech.samples, segment, rate, snr, measure, level.get(measure))
        yield Degraded(through(speech.with_samples(mixed), clip.id, after), file, offset, gain)
    UTTERANCE.set("")


@stage("mix", cost=lambda batch: Cost(dict.fromkeys(DRAWS, (len(batch.clips),))) + batch.cost())
def noise_draws(store: Store, batch: Batch) -> Values:
    """The record of what `render` draws."""
    columns = zip(*(each[1:] for each in render(store, batch)), strict=True)
    return dict(zip(DRAWS, map(np.array, columns), strict=True))
