"""What systems learn from and are tested on: a protocol's utterances, in batches."""

import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, groupby, pairwise, product
from math import inf
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from daskspk.arrays import Array, Seconds
from daskspk.audio.mixing import ASSORTED
from daskspk.conditions.base import CLEAN, Condition, Degradation
from daskspk.conditions.batch import MIXING_VERSION, Batch, Mixing
from daskspk.conditions.channels import Chain
from daskspk.conditions.noise import NoiseType
from daskspk.conditions.noise_entry import NoiseEntry
from daskspk.corpus.clips import Clip
from daskspk.corpus.manifest import Utterance
from daskspk.corpus.protocol import Model, Pairs, Protocol
from daskspk.corpus.protocols.development import development_protocols
from daskspk.errors import DaskspkError
from daskspk.graph.batching import stable_batches
from daskspk.graph.node import Node
from daskspk.plugins.extensions import code_of
from daskspk.seeding import shuffled
from daskspk.settings import Experiment
from daskspk.settings.experiment import Trained
from daskspk.store import fingerprint
from daskspk.systems.audio import Audio, FrontEnd
from daskspk.systems.rates import Rates

LONGEST_BATCH: Seconds = 600
MAX_IN_BATCH = 300
# Audio through a channel that takes this many seconds for each second is made once and stored,
# unless the corpus is so long that a grid of copies would fill a disk.
SLOW_CHANNEL = 2e-3
MAX_STORED: Seconds = 10 * 3600
OWN_NOISE = {"train": (ASSORTED,), "train_snr": (0.0, 5.0, 10.0, 20.0)}

_corpus = attrgetter("corpus")


class LabelledBatch(NamedTuple):
    """A batch, and its labels. Only the batch goes into the keys of features."""

    batch: Batch
    utterances: tuple[Utterance, ...]


class TestSet(NamedTuple):
    """All the tests, degraded one way, and the condition in which the models are enrolled."""

    batches: list[LabelledBatch]
    enrolled_in: Condition = CLEAN


class EnrolmentBatch(NamedTuple):
    """A few models to enrol. `owners` gives each utterance's place among them."""

    batch: Batch
    owners: Array
    models: tuple[Model, ...]


class Scorer(typing.Protocol):
    """A trained system."""

    def scores(self, data: Dataset, test_sets: Sequence[TestSet]) -> list[list[Node]]:
        """For each test set, the scores of each of its batches."""


@dataclass(frozen=True)
class Dataset:
    """The speech of one seed and fold: what trains, what enrols and what is tested."""

    experiment: Experiment
    rate: Rates
    seed: int
    protocol: Protocol
    clips: Mapping[str, Clip]
    train_noises: Mapping[str, NoiseType]
    test_noises: Mapping[str, NoiseType]
    channels: Mapping[str, Chain]
    train_channels: Mapping[str, Chain] = field(default_factory=dict)
    # Systems share their batches, so that each is built and hashed once.
    _clean: dict[int, list[LabelledBatch]] = field(default_factory=dict, init=False)
    _noisy: dict[int, list[LabelledBatch]] = field(default_factory=dict, init=False)
    _tests: dict[Condition, list[LabelledBatch]] = field(default_factory=dict, init=False)
    _pairs: dict[tuple[int, int], Pairs] = field(default_factory=dict, init=False)

    @property
    def has_degraded_training(self) -> bool:
        """Whether multi-condition training has anything more to hear."""
        return bool(self.experiment.noise.train or any(self.train_channels.values()))

    def seconds(self, utterances: Sequence[Utterance]) -> Seconds:
        return sum(self.clips[u.id].samples for u in utterances) / self.rate.audio

    def background(self, stage: Trained | None = None) -> list[Utterance]:
        """The utterances that may train a stage."""
        trains = [None, *(source.trains for source in self.experiment.corpus.background)]
        allowed = {
            corpus for corpus, stages in enumerate(trains) if stages is None or stage in stages
        }
        utterances = [u for u in self.protocol.background if u.corpus in allowed]
        if not utterances:
            raise DaskspkError(
                f"there are no background speakers to train the {stage or 'system'}: lower "
                "protocol.speakers, or run `daskspk fetch mini-librispeech` and add it to "
                "corpus.background"
            )
        return utterances

    def training(self, stage: Trained | None = None, *, noisy: bool = False) -> list[LabelledBatch]:
        """The clean background and, if asked for, its copies in noise and through channels."""
        parts, copies = [], self.experiment.noise.train_copies
        for corpus, utterances in groupby(_by_corpus(self.background(stage)), _corpus):
            if corpus not in self._clean:
                self._clean[corpus] = self.batches(list(utterances))
            if noisy and corpus not in self._noisy:
                self._noisy[corpus] = [
                    copy
                    for part in self._clean[corpus]
                    for copy in (*self._copies(part, copies), *self._channel_copies(part))
                ]
            parts += self._clean[corpus] + (self._noisy[corpus] if noisy else [])
        return parts

    def noisy_training(self) -> list[Batch]:
        """The noisy copies that systems have asked for so far."""
        return [part.batch for parts in self._noisy.values() for part in parts]

    def tests(self, condition: Condition) -> list[LabelledBatch]:
        if CLEAN not in self._tests:
            self._tests[CLEAN] = self.batches(self.protocol.trials.tests)
        if condition not in self._tests:
            clean = self._tests[CLEAN]
            self._tests[condition] = [LabelledBatch(self._batch(u, condition), u) for _, u in clean]
        return self._tests[condition]

    def test_set(self, condition: Condition) -> TestSet:
        return TestSet(self.tests(condition), self.enrolled_in(condition))

    def enrolled_in(self, condition: Condition) -> Condition:
        """Enrolment is never cropped."""
        noisy = self.experiment.noise.applies_to == "both"
        enrolled = Condition(condition.noise, condition.snr) if noisy else CLEAN
        if self.experiment.channel.applies_to == "both":
            return enrolled._replace(channel=condition.channel)
        return enrolled

    def in_training_noise(self, copies: int, *, varied: bool) -> list[TestSet]:
        """The tests clean, and a few times in the training noises or else the built-in `assorted`.

        `varied` adds that one in any case: a few recordings may hold no bursts, or nothing else.
        Last come the tests through each of the training channels.
        """
        noise = self.experiment.noise.model_copy(update=OWN_NOISE)
        experiment = self.experiment.model_copy(update={"noise": noise})
        own = replace(self, experiment=experiment, train_noises={ASSORTED: NoiseType(ASSORTED)})
        if not self.experiment.noise.train:
            sets = own._noisy_tests(copies if varied or self.experiment.noise.test else 0)
        else:
            sets = self._noisy_tests(copies) + own._noisy_tests(copies // 2 if varied else 0)[1:]
        for name in (name for name, chain in self.train_channels.items() if chain):
            parts = [self._channel_copy(part, name) for part in self.tests(CLEAN)]
            sets.append(TestSet(parts, self.enrolled_in(Condition(channel=name))))
        return sets

    def _noisy_tests(self, copies: int) -> list[TestSet]:
        noise = self.experiment.noise
        if noise.applies_to == "test":
            each = [[part, *self._copies(part, copies)] for part in self.tests(CLEAN)]
            return [TestSet(list(parts)) for parts in zip(*each, strict=True)]
        # Enrolment shares the tests' noise, so each copy has one noise and SNR, taken in turns.
        names, snrs = shuffled(noise.train, self.seed, "copies"), sorted(noise.train_snr)
        turns = [Condition(names[i % len(names)], snrs[i % len(snrs)]) for i in range(copies)]
        return [self.test_set(condition) for condition in dict.fromkeys([CLEAN, *turns])]

    @cached_property
    def pairs(self) -> list[Pairs | None]:
        """The trials of each batch of tests, in any condition; None where all meet all."""
        ends = accumulate((len(part.utterances) for part in self.tests(CLEAN)), initial=0)
        return [self.pairs_within(start, stop) for start, stop in pairwise(ends)]

    def pairs_within(self, start: int, stop: int) -> Pairs | None:
        """Those of a run of tests. All systems and conditions share one copy, as the graph does."""
        if (start, stop) not in self._pairs and (pairs := self.protocol.trials.pairs):
            self._pairs[start, stop] = pairs.within(start, stop)
        return self._pairs.get((start, stop))

    @cached_property
    def development(self) -> list[Dataset]:
        """For each fold, the same with development trials, which hear only what training does."""
        protocols = development_protocols(self.protocol, self.experiment, self.seed)
        noises = {ASSORTED: NoiseType(ASSORTED), **self.train_noises}
        heard = replace(self, test_noises=noises, channels=self.train_channels)
        return [replace(heard, protocol=each) for each in protocols]

    def audio(self, batch: Batch, front: FrontEnd) -> Audio:
        """A batch as a system with that front end takes it in."""
        stored = batch.work >= SLOW_CHANNEL and self._is_small
        return front.audio(batch, lambda: self._stored_in(batch), stored=stored)

    @cached_property
    def _is_small(self) -> bool:
        return sum(clip.samples for clip in self.clips.values()) <= MAX_STORED * self.rate.audio

    def _stored_in(self, batch: Batch) -> list[Batch]:
        # Back ends batch the same speech in different ways, so stored audio has batches of its own.
        batches, mixing = [batch], batch.mixing
        if "train" not in batch.draws:
            own = {
                id(clips): clips for clips in (self._batch_of[c.id] for c in batch.clips)
            }.values()
            batches = [
                replace(batch, clips=c, mixing=mixing and mixing.of_size(len(c))) for c in own
            ]
        return batches

    @cached_property
    def _batch_of(self) -> dict[str, tuple[Clip, ...]]:
        """One batch for each utterance. Tests share theirs with nothing that trains."""
        trials = self.protocol.trials
        roles = [
            *(list(own) for _, own in groupby(_by_corpus(self.protocol.background), _corpus)),
            [u for model in trials.models for u in model.utterances],
            trials.tests,
        ]
        found: dict[str, tuple[Clip, ...]] = {}
        for role in roles:
            for batch, _ in self.batches(
                list({u.id: u for u in role if u.id not in found}.values())
            ):
                found |= {clip.id: batch.clips for clip in batch.clips}
        return found

    def batches(
        self, utterances: Sequence[Utterance], condition: Condition = CLEAN
    ) -> list[LabelledBatch]:
        runs = stable_batches(utterances, lambda u: u.id, lambda u: self._cost([u]), LONGEST_BATCH)
        return [LabelledBatch(self._batch(run, condition), run) for run in runs]

    def enrolments(
        self, models: Sequence[Model], condition: Condition, *, alone: bool
    ) -> list[EnrolmentBatch]:
        """Models in batches; or, with `alone`, a batch for each."""
        most = 0 if alone else LONGEST_BATCH
        return [
            EnrolmentBatch(
                self._batch([u for model in run for u in model.utterances], condition),
                np.repeat(np.arange(len(run)), [len(model.utterances) for model in run]),
                run,
            )
            for run in stable_batches(
                models, lambda m: m.id, lambda m: self._cost(m.utterances), most
            )
        ]

    def _cost(self, utterances: Sequence[Utterance]) -> Seconds:
        return max(self.seconds(utterances), len(utterances) * LONGEST_BATCH / MAX_IN_BATCH)

    def _batch(self, utterances: Sequence[Utterance], condition: Condition) -> Batch:
        clips, size = tuple(self.clips[u.id] for u in utterances), len(utterances)
        channel = self.channels.get(condition.channel, ())
        mixing = None
        if condition.noise:
            noises = (self.test_noises[condition.noise],) * size
            mixing = Mixing(noises, (condition.snr,) * size, self.experiment.noise.measure)
        draws = (self.seed, "test") if mixing or channel or condition.duration < inf else ()
        return Batch(clips, self.rate.audio, mixing, channel, draws, condition.duration)

    def _copies(self, part: LabelledBatch, most: int | None) -> list[LabelledBatch]:
        """Each utterance takes the pairs of noise and SNR in an order of its own."""
        noise, clips = self.experiment.noise, part.batch.clips
        choices = list(product(noise.train, noise.train_snr))
        orders = [shuffled(choices, self.seed, "copies", clip.id) for clip in clips]
        copies = []
        for copy in range(len(choices))[:most]:
            names, snrs = zip(*(order[copy] for order in orders), strict=True)
            mixing = Mixing(tuple(self.train_noises[name] for name in names), snrs, noise.measure)
            batch = Batch(clips, part.batch.rate, mixing, (), (self.seed, "train", copy))
            copies.append(LabelledBatch(batch, part.utterances))
        return copies

    def _channel_copies(self, part: LabelledBatch) -> list[LabelledBatch]:
        return [self._channel_copy(part, n) for n, chain in self.train_channels.items() if chain]

    def _channel_copy(self, part: LabelledBatch, name: str) -> LabelledBatch:
        """It has a training noise only if its chain has a step `noise`."""
        chain, mixing = self.train_channels[name], None
        if any(isinstance(step, NoiseEntry) for step in chain):
            mixing = next((copy.batch.mixing for copy in self._copies(part, 1)), None)
        batch = replace(part.batch, mixing=mixing, channel=chain, draws=(self.seed, "train", name))
        return LabelledBatch(batch, part.utterances)


def audio_digest(folds: Sequence[Dataset], condition: Condition) -> str:
    """Of all that fixes the samples of a condition's tests and enrolment, however it is batched."""
    described: list[Any] = []
    for fold in folds:
        trials = fold.protocol.trials
        sides = trials.tests, [u for model in trials.models for u in model.utterances]
        for utterances, own in zip(sides, (condition, fold.enrolled_in(condition)), strict=True):
            described.append([(u.id, fold.clips[u.id].digest) for u in utterances])
            if own.noise:
                noise, measure = fold.test_noises[own.noise], fold.experiment.noise.measure
                files = [(s.clip.digest, s.start, s.stop) for s in noise.stretches]
                described.append([MIXING_VERSION, fold.seed, noise.name, files, own.snr, measure])
            for step in fold.channels.get(own.channel, ()):
                described.append([MIXING_VERSION, fold.seed, *description_of(step)])
            if own.duration < inf:
                described.append([MIXING_VERSION, fold.seed, own.duration])
    return fingerprint([folds[0].rate.audio, described])


def description_of(step: Degradation) -> list[Any]:
    """Its name, user's code, settings and clips. A plug-in's revision is the store's own."""
    code, settings = code_of([step]), {key: value for key, value in step if key != "plugin"}
    return [step.name, code and (code.call, code.digest), settings]


def _by_corpus(utterances: Sequence[Utterance]) -> list[Utterance]:
    return sorted(utterances, key=_corpus)
