"""The scores of any recogniser's trials, normalised against a cohort of background speakers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from daskspk.arrays import Array
from daskspk.conditions.base import CLEAN, Condition
from daskspk.corpus.manifest import Utterance, by_speaker
from daskspk.corpus.protocol import Model, Pairs, numbered
from daskspk.errors import DaskspkError
from daskspk.graph.cost import Cost, joined
from daskspk.graph.node import Node, Values, stage
from daskspk.models import cohort
from daskspk.seeding import shuffled
from daskspk.settings.section import Count, Section
from daskspk.store import SCORES, Artefact, Variable, arrays_of
from daskspk.systems.audio import Audio, FrontEnd
from daskspk.systems.dataset import Dataset, TestSet
from daskspk.systems.trained import Trained, pick

COHORT = Variable("cohort", "item moment", "float64", "mean and deviation of impostor scores")


class Norm(Section):
    kind: Literal["none", "z", "t", "at", "s", "as"] = "none"
    cohort: Annotated[Count, Field(ge=3, le=20_000)] = 200
    top: Annotated[Count, Field(ge=2)] = 40

    @property
    def by_test(self) -> bool:
        return self.kind in ("t", "at", "s", "as")

    @property
    def by_model(self) -> bool:
        return self.kind in ("z", "s", "as")

    @property
    def counted(self) -> int | None:
        """How many of the cohort's scores count; None for all."""
        return self.top if self.kind in ("at", "as") else None


@dataclass(frozen=True)
class Normalised:
    trained: Trained
    front: FrontEnd
    top: int | None  # how many of the cohort's scores count; None for all
    cohort_models: Sequence[Node]  # for T-norm
    cohort_speech: Sequence[Utterance]  # for Z-norm

    @classmethod
    def of(cls, trained: Trained, front: FrontEnd, norm: Norm, data: Dataset) -> Self:
        others = impostors(data, norm.cohort) if norm.kind != "none" else []
        return cls(
            trained,
            front,
            norm.counted,
            trained.enrol_all(data, front, others, CLEAN) if norm.by_test else [],
            in_turns([model.utterances for model in others], norm.cohort) if norm.by_model else [],
        )

    def scores(self, data: Dataset, test_sets: Sequence[TestSet]) -> list[list[Node]]:
        enrolled = {
            c: self._enrol(data, c) for c in dict.fromkeys(s.enrolled_in for s in test_sets)
        }
        found: list[list[Node]] = []
        for batches, condition in test_sets:
            models, by_model = enrolled[condition]
            found.append([])
            for (batch, _), pairs in zip(batches, data.pairs, strict=True):
                found[-1].append(self.score(data.audio(batch, self.front), models, by_model, pairs))
        return found

    def score(
        self, audio: Audio, models: Sequence[Node], by_model: Node | None, pairs: Pairs | None
    ) -> Node:
        """Of one batch of tests. `by_model` is the models' `COHORT`, for Z-norm."""
        node, by_test = self.trained.score(audio, models, pairs), None
        if self.cohort_models:
            raw = self.trained.score(audio, self.cohort_models, None)
            by_test = cohort_of_tests(scores=raw, n_tests=len(audio), top=self.top)
        if not (by_model or by_test):
            return node
        return normalise_scores(
            scores=node, pairs=pairs, n_tests=len(audio), by_model=by_model, by_test=by_test
        )

    def _enrol(self, data: Dataset, condition: Condition) -> tuple[list[Node], Node | None]:
        own, speech = data.protocol.trials.models, self.cohort_speech
        models = self.trained.enrol_all(data, self.front, own, condition)
        if not speech:
            return models, None
        audio = (data.audio(batch, self.front) for batch, _ in data.batches(speech))
        raw, (rows, columns) = (
            [self.trained.score(a, models, None) for a in audio],
            numbered(speech, own),
        )
        return models, cohort_of_models(scores=raw, tests=rows, models=columns, top=self.top)


def in_turns(speakers: Sequence[Sequence[Utterance]], most: int) -> list[Utterance]:
    """At most `most` utterances, taken from each speaker in turn; in order of id."""
    turns = [u for u in chain.from_iterable(zip_longest(*speakers)) if u]
    return sorted(turns[:most], key=lambda u: u.id)


def impostors(data: Dataset, most: int) -> list[Model]:
    """Background speakers, enrolled from as many utterances as the real models usually are."""
    speakers, seed = by_speaker(data.background("cohort")), data.seed
    if len(speakers) < 3:
        raise DaskspkError("score normalisation needs three or more background speakers")
    sizes = sorted(len(model.utterances) for model in data.protocol.trials.models)
    own = {s: shuffled(speakers[s], seed, "cohort", key=lambda u: u.id) for s in speakers}
    chosen = sorted(shuffled(speakers, seed, "cohort")[:most])
    return [Model(name, tuple(own[name][: sizes[len(sizes) // 2]])) for name in chosen]


@stage(
    "normalise",
    cost=lambda scores, models: Cost(
        {COHORT: (len(models), 2)}, 10 * joined(scores).bytes_of(SCORES)
    ),
)
def cohort_of_models(
    scores: Sequence[Artefact], tests: Array, models: Array, top: int | None
) -> Values:
    """For Z-norm. `tests` and `models` number the speakers, so nobody is their own impostor."""
    matrix = np.concatenate([*arrays_of(scores, SCORES)]).reshape(len(tests), len(models))
    return {COHORT: cohort.moments(np.where(tests[:, None] == models, np.nan, matrix).T, top)}


@stage(
    "normalise",
    cost=lambda scores, n_tests: Cost({COHORT: (n_tests, 2)}, 8 * scores.bytes_of(SCORES)),
)
def cohort_of_tests(scores: Artefact, n_tests: int, top: int | None) -> Values:
    """For T-norm. Barring a test's own speaker from the cohort would give its label away."""
    return {COHORT: cohort.moments(scores[SCORES].reshape(n_tests, -1), top)}


@stage("normalise", cost=lambda scores: Cost({SCORES: scores[SCORES]}, 14 * scores.nbytes))
def normalise_scores(
    scores: Artefact,
    pairs: Pairs | None,
    n_tests: int,
    by_model: Artefact | None,
    by_test: Artefact | None,
) -> Values:
    raw = scores[SCORES]
    pairs = pairs or Pairs.full(n_tests, len(raw) // n_tests)
    sides = [(by_model, pairs.models), (by_test, pairs.tests)]
    standard = [cohort.standardise(raw, side[COHORT][rows]) for side, rows in sides if side]
    return pick(np.mean(standard, axis=0), None)
