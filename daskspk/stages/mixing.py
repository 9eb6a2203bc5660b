"""A batch of utterances as a system hears them: through a channel, and in noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from daskspk.arrays import Array, Decibels, Hertz, Seconds
from daskspk.audio import levels, mixing
from daskspk.seeding import generator, shuffled
from daskspk.stages.node import UTTERANCE, Values, stage
from daskspk.stages.survey import Clip, Packs, describe
from daskspk.store import Store
from daskspk.store.keys import Keyed

GENERATED: Seconds = 120
TALKERS = 6
# Other toolkits' scores outlive our releases, so they are tied to this and not to the source.
# Raise it whenever `listen` gives other samples; a test of pinned samples says when.
MIXING_VERSION = 2


@dataclass(frozen=True)
class Stretch:
    """The part of a noise file that training, or testing, may draw from."""

    clip: Clip
    start: int
    stop: int


@dataclass(frozen=True)
class NoiseType(Keyed):
    name: str
    stretches: tuple[Stretch, ...] = ()  # none for a built-in colour


@dataclass(frozen=True)
class Channel(Keyed):
    name: str = "none"
    rooms: tuple[Clip, ...] = ()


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
    channel: Channel | None = None
    draws: tuple[int | str, ...] = ()  # with a clip's id, these seed its noise and its room


class Mixture(NamedTuple):
    waveform: Array
    file: int = -1
    offset: int = 0
    gain: float = 0.0


def listen(store: Store, batch: Batch) -> Iterator[Mixture]:
    """Each clip of the batch, mixed."""
    packs, channel, rate = Packs(store), batch.channel or Channel(), batch.rate
    for i, clip in enumerate(batch.clips):
        UTTERANCE.set(clip.id)
        speech = packs.read(clip)
        if channel.rooms:
            room = channel.rooms[generator(*batch.draws, clip.id).integers(len(channel.rooms))]
            speech = mixing.reverberate(speech, packs.read(room))
        speech = _line(speech, channel, rate)
        if batch.mixing is None:
            yield Mixture(speech)
            continue
        noise, snr, measure = batch.mixing.noises[i], batch.mixing.snrs[i], batch.mixing.measure
        # The SNR is not in the seed, so a curve over SNR varies nothing else.
        random = generator(*batch.draws, clip.id, noise.name)
        segment, file, offset = _draw(packs, noise, clip.samples, rate, random)
        segment = _line(segment, channel, rate)
        known = {} if batch.channel else {"rms": clip.rms, "active": clip.active}
        level = known[measure] if measure in known else levels.speech_level(speech, rate, measure)
        gain = mixing.noise_gain(level, segment, rate, snr, measure)
        yield Mixture(speech + np.float32(gain) * segment, file, offset, gain)
    UTTERANCE.set("")


@stage("mix")
def mixtures(store: Store, batch: Batch) -> Values:
    """The record of what `listen` draws."""
    files, offsets, gains = zip(*(mixture[1:] for mixture in listen(store, batch)), strict=True)
    return {
        "noise_file": np.array(files),
        "noise_offset": np.array(offsets),
        "noise_gain": np.array(gains),
    }


@stage("make noise")
def noise_from_speech(
    store: Store, kind: str, clips: Sequence[Clip], rate: Hertz, seed: int
) -> Values:
    """Babble of several talkers, or Gaussian noise with the same long-term spectrum."""
    packs, samples = Packs(store), round(GENERATED * rate)
    talkers = [
        (
            packs.read(c) / np.float32(10 ** (c.rms / 20))
            for c in shuffled(clips, seed, i, key=lambda c: c.id)
        )
        for i in range(TALKERS)
    ]
    noise = mixing.babble(talkers, samples)
    if kind == "speech-shaped":
        noise = mixing.shaped_like(noise, rate, generator(seed, kind))
    return {"samples": noise, "clip": describe(noise, 0, rate, speech=False)}


def _line(waveform: Array, channel: Channel, rate: Hertz) -> Array:
    """A telephone line comes after the microphone, so it filters the noise too."""
    if channel.name != "telephone":
        return waveform
    return levels.telephone_band(waveform, rate).astype(np.float32)


def _draw(
    packs: Packs,
    noise: NoiseType,
    samples: int,
    rate: Hertz,
    random: np.random.Generator,
) -> tuple[Array, int, int]:
    if not noise.stretches and noise.name == mixing.ASSORTED:
        return mixing.assorted_noise(samples, rate, random), -1, 0
    if not noise.stretches:
        return mixing.coloured_noise(noise.name, samples, rate, random), -1, 0
    recordings = [
        mixing.Recording(s.clip.id, s.start, s.stop, s.clip.rms, partial(packs.read, s.clip))
        for s in noise.stretches
    ]
    return mixing.draw_segment(recordings, samples, random)
