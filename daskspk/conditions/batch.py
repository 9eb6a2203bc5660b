"""A batch of utterances as a system hears them: through a channel, and in noise."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from daskspk.arrays import Array, Decibels, Hertz, Seconds
from daskspk.audio import levels, mixing
from daskspk.audio.signal import Signal
from daskspk.conditions.bank import Banked
from daskspk.conditions.base import Degradation
from daskspk.conditions.crop import crop
from daskspk.conditions.noise import NoiseType
from daskspk.conditions.noise_entry import NoiseEntry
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
MIXING_VERSION = 3
READING = 1.6e-4  # seconds of work, from the store to the spectrum, for each second at 8 kHz

NOISE_FILE = Variable("noise_file", "utterance", "int32", "which of its files; -1 if generated")
NOISE_OFFSET = Variable("noise_offset", "utterance", "int64", "the first sample of that file used")
NOISE_GAIN = Variable("noise_gain", "utterance", "float64", "the factor on the noise")
DRAWS = NOISE_FILE, NOISE_OFFSET, NOISE_GAIN
CROP = (
    Variable("crop_start", "utterance", "float64", "where the crop starts, in seconds"),
    Variable("crop_end", "utterance", "float64", "where it ends"),
    Variable("crop_speech", "utterance", "float64", "the seconds of speech that it holds"),
)

type Steps = Sequence[tuple[int, Degradation]]  # each with its place, which seeds its draws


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
    """All that fixes some waveforms."""

    clips: tuple[Clip, ...]
    rate: Hertz
    mixing: Mixing | None = None
    channel: tuple[Degradation, ...] = ()
    draws: tuple[int | str, ...] = ()  # with a clip's id, these seed its crop, noise and channel
    duration: Seconds = math.inf  # of speech in each clip

    @property
    def components(self) -> tuple[Degradation, ...]:
        return self.channel

    @cached_property
    def stretch(self) -> float:
        return math.prod(step.stretch for step in self.channel)

    @cached_property
    def seconds(self) -> Seconds:
        """At most: a crop's length follows from the audio."""
        return sum(math.ceil(clip.samples * self.stretch) for clip in self.clips) / self.rate

    @cached_property
    def longest(self) -> Seconds:
        return math.ceil(max(clip.samples for clip in self.clips) * self.stretch) / self.rate

    @property
    def records(self) -> list[Variable]:
        """What its crop and then each step draws or reaches. A second room is `room_2`."""
        found, seen = [*CROP] if self.duration < math.inf else [], Counter[str]()
        for step in self.channel:
            seen[step.name] += 1
            name = step.name + f"_{seen[step.name]}" * (seen[step.name] > 1)
            found += [
                Variable(f"{name}_{key}".replace("-", "_"), "utterance", "float64", meaning)
                for key, meaning in step.records.items()
            ]
        return found

    @property
    def work(self) -> float:
        """Its channel's, in seconds for each second at 8 kHz."""
        return sum(step.seconds_per_second for step in self.channel)

    def cost(self, work: float) -> Cost:
        """Of reading it, with that much work for each second at 8 kHz."""
        copies = 3 + 5 * bool(self.mixing) + 8 * bool(self.channel)
        seconds = self.seconds * (READING + work) * (1 + self.rate / 8000) / 2
        longest = self.longest / min(self.stretch, 1)
        own = longest * max((step.bytes_per_second for step in self.channel), default=0)
        return Cost({}, copies * (4 * longest * self.rate + 2**19) + own, seconds)


class Degraded(NamedTuple):
    signal: Signal
    noise: tuple[int, int, float]  # as in `DRAWS`
    records: list[float]  # as in `Batch.records`


def render(store: Store, batch: Batch) -> Iterator[Degraded]:
    """Each clip of the batch, degraded, and what was drawn for it."""
    return render_from(Packs(store), batch)


def render_from(packs: Packs, batch: Batch) -> Iterator[Degraded]:
    rate = batch.rate
    chain = [step.opened(packs) if isinstance(step, Banked) else step for step in batch.channel]
    before, on_noise, after = _around_noise(chain)
    for i, clip in enumerate(batch.clips):
        UTTERANCE.set(clip.id)
        seed, whole = (*batch.draws, clip.id), packs.read(clip)
        clean, records = _cropped(whole, rate, batch.duration, seed)
        signal, drawn = _through(Signal.of(clean, rate), before, seed, records), (-1, 0, 0.0)
        if batch.mixing:
            noise, snr, measure = batch.mixing.noises[i], batch.mixing.snrs[i], batch.mixing.measure
            # The SNR is not in the seed, so a curve over SNR varies nothing else.
            random = generator(*seed, noise.name)
            segment, file, offset = noise.draw(packs, len(signal.samples), rate, random)
            segment = _through(Signal.of(segment, rate), on_noise, seed, []).samples
            known = (
                {"rms": clip.rms, "active": clip.active} if clean is whole and not before else {}
            )
            level = known.get(measure) or levels.speech_level(signal.speech, rate, measure)
            gain = mixing.noise_gain(segment, rate, snr, measure, level)
            signal, drawn = signal.plus(segment, gain), (file, offset, gain)
        yield Degraded(_through(signal, after, seed, records), drawn, records)
    UTTERANCE.set("")


def _around_noise(chain: Sequence[Degradation]) -> tuple[Steps, Steps, Steps]:
    """The steps before the noise enters, those of them that filter it too, and those after."""
    steps = list(enumerate(step for step in chain if not isinstance(step, NoiseEntry)))
    for entry, step in enumerate(chain):
        if isinstance(step, NoiseEntry):
            return steps[:entry], [], steps[entry:]
    rooms = max((place + 1 for place, step in steps if step.acts_on == "speech"), default=0)
    filters = list(takewhile(lambda each: each[1].acts_on == "both", steps[rooms:]))
    return steps[:rooms] + filters, filters, steps[rooms + len(filters) :]


def _cropped(
    whole: Array, rate: Hertz, duration: Seconds, seed: Sequence[int | str]
) -> tuple[Array, list[float]]:
    if duration == math.inf:
        return whole, []
    start, stop, speech = crop(whole, rate, duration, generator(*seed, "crop").random())
    return whole[start:stop], [start / rate, stop / rate, speech]


def _through(
    signal: Signal, steps: Steps, seed: Sequence[int | str], records: list[float]
) -> Signal:
    """It adds what the steps draw to `records`."""
    for place, step in steps:
        result = step(signal, generator(*seed, *([place] if place else [])))
        like = np.empty(round(len(signal.samples) * step.stretch), bool)
        samples = checked_waveform(step.name, result.samples, like, signal.rate)
        records += [result.drawn.get(key, math.nan) for key in step.records]
        signal = replace(signal, samples=samples, before_adding=result.before_adding)
    return signal


def _recording(batch: Batch) -> Cost:
    return Cost(dict.fromkeys([*DRAWS, *batch.records], (len(batch.clips),))) + batch.cost(
        batch.work
    )


@stage("mix", cost=_recording)
def noise_draws(store: Store, batch: Batch) -> Values:
    """The record of what `render` draws: `DRAWS`, and the batch's `records`."""
    columns = zip(*((*each.noise, *each.records) for each in render(store, batch)), strict=True)
    return dict(zip([*DRAWS, *batch.records], map(np.array, columns), strict=True))
