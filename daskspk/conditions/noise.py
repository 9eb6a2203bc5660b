"""Noise: drawing it, making it from speech, and sharing it out between training and tests."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np

from daskspk.arrays import Array, Hertz, Seconds
from daskspk.audio import mixing, takes
from daskspk.corpus.clips import SAMPLES, Clip, Packs, describe
from daskspk.errors import DaskspkError
from daskspk.graph.cost import Cost
from daskspk.graph.node import Values, stage
from daskspk.seeding import generator, shuffled
from daskspk.settings.experiment import Noise
from daskspk.store import Store
from daskspk.store.keys import Keyed

GENERATED: Seconds = 120
TALKERS = 6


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

    def draw(
        self, packs: Packs, samples: int, rate: Hertz, random: np.random.Generator
    ) -> tuple[Array, int, int]:
        """A segment, which file it is from (-1 if it is generated), and its first sample there."""
        if not self.stretches:
            return mixing.generated_noise(self.name, samples, rate, random), -1, 0
        recordings = [
            mixing.Recording(s.clip.id, s.start, s.stop, s.clip.rms, partial(packs.read, s.clip))
            for s in self.stretches
        ]
        return mixing.draw_segment(recordings, samples, random)


@stage(
    "make noise",
    cost=lambda rate: Cost({SAMPLES: (round(GENERATED * rate),)}, 32 * GENERATED * rate),
)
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
    return {SAMPLES: noise, "clip": describe(noise, 0, rate, speech=False)}


def share_out(
    noise: Noise, clips: Mapping[str, Sequence[Clip]]
) -> tuple[dict[str, NoiseType], dict[str, NoiseType]]:
    """The training noises and the test noises.

    Training takes the first half of a type, whether or not it is tested, so that no model
    depends on the list of test noises. Tests take all that training left, under any name.
    """
    train = {name: NoiseType(name.lower(), _first_half(clips[name])) for name in noise.train}
    heard = [(name, stretch) for name, kind in train.items() for stretch in kind.stretches]
    test = {}
    for name in noise.test:
        numbers = _takes([(n, s.clip) for n, s in heard] + [(name, clip) for clip in clips[name]])
        taken = defaultdict(list)
        for number, (_, stretch) in zip(numbers, heard, strict=False):
            taken[number].append(stretch)
        rest = [
            Stretch(clip, max((_after(s, clip) for s in taken[number]), default=0), clip.samples)
            for number, clip in zip(numbers[len(heard) :], clips[name], strict=True)
        ]
        test[name] = NoiseType(name.lower(), tuple(s for s in rest if s.start < s.stop))
        if rest and not test[name].stretches:
            raise DaskspkError(f'training uses all the files of the test noise "{name}"; add one')
    return train, test


def _first_half(clips: Sequence[Clip]) -> tuple[Stretch, ...]:
    """Half the takes; or of the only one, the first half from each of its microphones."""
    numbers = _takes([("", clip) for clip in clips])
    if len(order := list(dict.fromkeys(numbers))) == 1:
        distinct = {clip.digest: clip for clip in reversed(clips)}.values()
        return tuple(Stretch(clip, 0, clip.samples // 2) for clip in distinct)[::-1]
    first = set(order[: ceil(len(order) / 2)])
    return tuple(
        Stretch(c, 0, c.samples) for c, n in zip(clips, numbers, strict=True) if n in first
    )


def _after(heard: Stretch, clip: Clip) -> int:
    """Where tests may start in a file of the same take. Another microphone may lag a little."""
    lag = 0 if heard.clip.digest == clip.digest else ceil(takes.LEEWAY * clip.samples)
    return heard.stop + lag


def _takes(clips: Sequence[tuple[str, Clip]]) -> list[int]:
    return takes.numbered(
        [takes.File(name, c.id, c.digest, c.samples, c.contour) for name, c in clips]
    )
