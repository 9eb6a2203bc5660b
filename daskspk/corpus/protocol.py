"""A protocol gives each utterance one role: background, development, enrol or test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from daskspk.arrays import Array
from daskspk.corpus.manifest import Utterance


@dataclass(frozen=True)
class Model:
    """What one speaker is enrolled from."""

    id: str
    utterances: tuple[Utterance, ...]

    @property
    def speaker(self) -> str:
        return self.utterances[0].speaker


@dataclass(frozen=True)
class Pairs:
    """Trials, as places among some tests and some models; sorted by test, then by model."""

    tests: Array
    models: Array

    @classmethod
    def full(cls, n_tests: int, n_models: int) -> Pairs:
        tests, models = np.arange(n_tests, dtype=np.int32), np.arange(n_models, dtype=np.int32)
        return cls(np.repeat(tests, n_models), np.tile(models, n_tests))

    def within(self, start: int, stop: int) -> Pairs:
        """The trials of a run of tests, which are numbered from its start."""
        rows = slice(*np.searchsorted(self.tests, np.array([start, stop], self.tests.dtype)))
        return Pairs(self.tests[rows] - start, self.models[rows])

    def only(self, keep: Array) -> Pairs:
        return type(self)(*(getattr(self, each.name)[keep] for each in fields(self)))

    def is_target(self, tests: Array, models: Array) -> Array:
        """For each trial, given the speakers of the tests and the models as numbers."""
        same: Array = tests[self.tests] == models[self.models]
        return same


@dataclass(frozen=True)
class LabelledPairs(Pairs):
    """Trials with labels of their own, since a test may hold several speakers."""

    labels: Array

    def is_target(self, tests: Array, models: Array) -> Array:
        return self.labels


@dataclass(frozen=True)
class Trials:
    """Models and tests, each in order of id. With no `pairs`, every test meets every model."""

    models: tuple[Model, ...]
    tests: tuple[Utterance, ...]
    pairs: Pairs | None = None
    by_labels: bool = False  # the speakers follow from a list's labels, and not from the corpus

    def __len__(self) -> int:
        return len(self.pairs.tests) if self.pairs else len(self.models) * len(self.tests)

    @cached_property
    def within_recording(self) -> Array:
        """For each target trial, whether its test may come from a recording that enrolled it."""
        shared = (
            any(u.recording == test.recording for u in m.utterances) for m, test in self.targets()
        )
        return np.fromiter(shared, bool)

    def utterances(self) -> list[Utterance]:
        """Those of both sides, each once."""
        enrolled = (u for model in self.models for u in model.utterances)
        return list({u.id: u for u in (*self.tests, *enrolled)}.values())

    def targets(self) -> Iterator[tuple[Model, Utterance]]:
        """The trials whose two sides are one speaker."""
        pairs = self.pairs or Pairs.full(len(self.tests), len(self.models))
        same = pairs.is_target(*numbered(self.tests, self.models))
        for model, test in zip(
            pairs.models[same].tolist(), pairs.tests[same].tolist(), strict=True
        ):
            yield self.models[model], self.tests[test]


@dataclass(frozen=True)
class Protocol:
    background: tuple[Utterance, ...]
    development: tuple[Utterance, ...]
    trials: Trials


def numbered(*sides: Sequence[Utterance | Model]) -> list[Array]:
    """Number the speakers of several lists alike."""
    names = sorted({item.speaker for side in sides for item in side})
    numbers = {name: number for number, name in enumerate(names)}
    return [np.array([numbers[item.speaker] for item in side], np.int32) for side in sides]
