"""What systems learn from and are tested on: a protocol's utterances, in batches."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from daskspk.arrays import Array, Decibels, Seconds
from daskspk.corpus.manifest import Utterance
from daskspk.corpus.protocol import Model, Protocol
from daskspk.errors import DaskspkError
from daskspk.seeding import shuffled
from daskspk.settings import Experiment
from daskspk.settings.experiment import Trained
from daskspk.stages.batching import batched
from daskspk.stages.mixing import Batch, Channel, Mixing, NoiseType
from daskspk.stages.survey import Clip

LONGEST_BATCH: Seconds = 600
MOST_IN_BATCH = 300


class Condition(NamedTuple):
    noise: str | None = None
    snr: Decibels = math.inf
    channel: str = "none"


CLEAN = Condition()


class Part(NamedTuple):
    """A batch, and its labels. Only the batch goes into the keys of features."""

    batch: Batch
    utterances: tuple[Utterance, ...]


class Group(NamedTuple):
    """A few models to enrol. `owners` gives each utterance's place among them."""

    batch: Batch
    owners: Array
    models: tuple[Model, ...]


@dataclass(frozen=True)
class Material:
    experiment: Experiment
    seed: int
    protocol: Protocol
    clips: Mapping[str, Clip]
    train_noises: Mapping[str, NoiseType]
    test_noises: Mapping[str, NoiseType]
    channels: Mapping[str, Channel]
    # Systems share their batches, so that each is built and hashed once.
    _clean: dict[int, list[Part]] = field(default_factory=dict)
    _noisy: dict[int, list[Part]] = field(default_factory=dict)
    _tests: dict[Condition, list[Part]] = field(default_factory=dict)

    def seconds(self, utterances: Sequence[Utterance]) -> Seconds:
        return sum(self.clips[u.id].samples for u in utterances) / self.experiment.sample_rate

    def background(self, stage: Trained) -> list[Utterance]:
        """The utterances that may train a stage."""
        trains = [None, *(source.trains for source in self.experiment.corpus.background)]
        allowed = {
            corpus for corpus, stages in enumerate(trains) if stages is None or stage in stages
        }
        utterances = [u for u in self.protocol.background if u.corpus in allowed]
        if not utterances:
            raise DaskspkError(
                f"there are no background speakers to train the {stage}: lower protocol.speakers, "
                "or run `daskspk fetch mini-librispeech` and add it to corpus.background"
            )
        return utterances

    def training(self, stage: Trained, *, noisy: bool) -> list[Part]:
        """The clean background and, if asked for, its noisy copies."""
        parts = []
        ordered = sorted(self.background(stage), key=lambda u: u.corpus)
        for corpus, utterances in groupby(ordered, key=lambda u: u.corpus):
            if corpus not in self._clean:
                self._clean[corpus] = self.parts(list(utterances))
            if noisy and corpus not in self._noisy:
                self._noisy[corpus] = [
                    c for part in self._clean[corpus] for c in self._copies(part)
                ]
            parts += self._clean[corpus] + (self._noisy[corpus] if noisy else [])
        return parts

    def noisy_training(self) -> list[Batch]:
        """The noisy copies that systems have asked for so far."""
        return [part.batch for parts in self._noisy.values() for part in parts]

    def tests(self, condition: Condition) -> list[Part]:
        if CLEAN not in self._tests:
            self._tests[CLEAN] = self.parts(self.protocol.trials.tests)
        if condition not in self._tests:
            clean = self._tests[CLEAN]
            self._tests[condition] = [Part(self._batch(u, condition), u) for _, u in clean]
        return self._tests[condition]

    def parts(self, utterances: Sequence[Utterance]) -> list[Part]:
        runs = batched(utterances, lambda u: u.id, lambda u: self._cost([u]), LONGEST_BATCH)
        return [Part(self._batch(run, CLEAN), run) for run in runs]

    def groups(self, models: Sequence[Model], condition: Condition, *, alone: bool) -> list[Group]:
        """Models in batches; or, with `alone`, a batch for each."""
        most = 0 if alone else LONGEST_BATCH
        return [
            Group(
                self._batch([u for model in run for u in model.utterances], condition),
                np.repeat(np.arange(len(run)), [len(model.utterances) for model in run]),
                run,
            )
            for run in batched(models, lambda m: m.id, lambda m: self._cost(m.utterances), most)
        ]

    def _cost(self, utterances: Sequence[Utterance]) -> Seconds:
        return max(self.seconds(utterances), len(utterances) * LONGEST_BATCH / MOST_IN_BATCH)

    def _batch(self, utterances: Sequence[Utterance], condition: Condition) -> Batch:
        clips, size = tuple(self.clips[u.id] for u in utterances), len(utterances)
        channel = None if condition.channel.lower() == "none" else self.channels[condition.channel]
        mixing = None
        if condition.noise:
            noises = (self.test_noises[condition.noise],) * size
            mixing = Mixing(noises, (condition.snr,) * size, self.experiment.noise.measure)
        draws = (self.seed, "test") if mixing or channel else ()
        return Batch(clips, self.experiment.sample_rate, mixing, channel, draws)

    def _copies(self, part: Part) -> list[Part]:
        """Each utterance takes the pairs of noise and SNR in an order of its own."""
        noise, clips = self.experiment.noise, part.batch.clips
        choices = list(product(noise.train, noise.train_snr))
        orders = [shuffled(choices, self.seed, "copies", clip.id) for clip in clips]
        copies = []
        for copy in range(noise.train_copies or len(choices)):
            names, snrs = zip(*(order[copy] for order in orders), strict=True)
            mixing = Mixing(tuple(self.train_noises[name] for name in names), snrs, noise.measure)
            batch = Batch(clips, part.batch.rate, mixing, None, (self.seed, "train", copy))
            copies.append(Part(batch, part.utterances))
        return copies
