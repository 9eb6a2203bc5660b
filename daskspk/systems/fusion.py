"""Calibration and fusion: logistic regression on the scores of development trials."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, InstanceOf

from daskspk.arrays import Array, row_energy
from daskspk.conditions.batch import Batch
from daskspk.corpus.protocol import Pairs
from daskspk.corpus.protocols.development import crosses_recordings
from daskspk.errors import DaskspkError
from daskspk.features.activity import quality_of
from daskspk.features.pitch import voiced_share
from daskspk.features.spectra import Analysis
from daskspk.graph.cost import Cost, joined
from daskspk.graph.node import Node, Values, stage
from daskspk.metrics.calibration import as_across_recordings
from daskspk.metrics.fusion import fusion_terms, train_weights
from daskspk.results.trials import FUSION, IS_TARGET, TEST_SPEAKER, TRIAL_TEST, listed
from daskspk.settings.plugins import Plugin
from daskspk.settings.section import Positive, Section, Several, Whole
from daskspk.store import SCORES, Artefact, Variable, arrays_of
from daskspk.systems.audio import Audio, levelled
from daskspk.systems.base import BackEnd
from daskspk.systems.dataset import Dataset, LabelledBatch, Scorer, TestSet
from daskspk.systems.pitch import pitch_cost
from daskspk.systems.trained import pick

QUALITY = Variable("quality", "utterance measure", "float32", "estimated SNR, length and voicing")


class Regression(Section):
    side_information: bool = True
    ridge: Positive = 100.0
    copies: Annotated[Whole, Field(le=20)] = 4
    leave_out: bool = False


CALIBRATION = Regression(side_information=False, copies=3)


class Fusion(BackEnd):
    name = "fusion"
    implied_by = "members"

    members: Several[str] = Field(min_length=1)
    fusion: Regression = Regression()
    # The systems that `members` names, by their names in the results.
    back_ends: dict[str, InstanceOf[BackEnd]] = Field(default_factory=dict, exclude=True)

    @property
    def is_calibrated(self) -> bool:
        return True

    def sized(self, data: Dataset) -> Self:
        sized = {name: member.sized(data) for name, member in self.back_ends.items()}
        if self.fusion.leave_out:
            sized = {name: own for name, own in sized.items() if _trains_on(own, data)} or sized
        members = self.members if len(sized) == len(self.back_ends) else tuple(sized)
        return self.model_copy(update={"back_ends": sized, "members": members})

    def plugins(self) -> Iterator[Plugin]:
        return chain.from_iterable(member.plugins() for member in self.back_ends.values())

    def settings(self) -> dict[str, Any]:
        members = {f"members.{name}": member.settings() for name, member in self.back_ends.items()}
        return super().settings() | members

    def scorer(self, data: Dataset) -> Scorer:
        members = list(self.back_ends.values())
        weights = train_regression(members, data, self.fusion)
        return Fused([m.scorer(data) for m in members], weights, self.fusion.side_information)


@dataclass(frozen=True)
class Fused:
    members: Sequence[Scorer]
    weights: Node
    side_information: bool

    def scores(self, data: Dataset, test_sets: Sequence[TestSet]) -> list[list[Node]]:
        def fused(part: LabelledBatch, pairs: Pairs | None, *scores: Node) -> Node:
            return self.combine(part.batch, scores, pairs)

        members = [member.scores(data, test_sets) for member in self.members]
        return [
            list(map(fused, tests.batches, data.pairs, *each, strict=True))
            for tests, *each in zip(test_sets, *members, strict=True)
        ]

    def combine(self, batch: Batch, scores: Sequence[Node], pairs: Pairs | None) -> Node:
        """The members' scores of one batch of tests, as log-likelihood ratios."""
        quality = _quality(batch) if self.side_information else None
        return fuse(scores=scores, quality=quality, pairs=pairs, model=self.weights)


def _trains_on(member: BackEnd, data: Dataset) -> bool:
    try:
        for each in (data, *data.development):
            member.scorer(each)
    except DaskspkError:
        return False
    return True


def train_regression(members: Sequence[BackEnd], data: Dataset, params: Regression) -> Node:
    """From scores to log-likelihood ratios, learnt on the development trials."""
    varied = params is not CALIBRATION
    folds = [
        (fold, fold.in_training_noise(params.copies, varied=varied)) for fold in data.development
    ]

    def joined(each_fold: Iterable[Sequence[Sequence[Node]]]) -> list[Node]:
        """By test set, then by fold."""
        return [node for nodes in zip(*each_fold, strict=True) for node in chain(*nodes)]

    scores = (joined(m.scorer(fold).scores(fold, sets) for fold, sets in folds) for m in members)
    quality = ([[_quality(p.batch) for p in tests.batches] for tests in sets] for _, sets in folds)
    trials = [fold.protocol.trials for fold in data.development]
    crossing = crosses_recordings(data.protocol.trials)
    return train_fusion(
        scores=list(chain(*scores)),
        members=len(members),
        quality=joined(quality) if params.side_information else [],
        trials=listed(trials),
        easier=np.concatenate([each.within_recording & crossing for each in trials]),
        ridge=params.ridge,
    )


def _quality(batch: Batch) -> Node:
    return measure_quality(audio=Audio(batch, batch.rate))


@stage("features", cost=lambda audio: pitch_cost(audio) + Cost({QUALITY: (len(audio), 3)}))
def measure_quality(audio: Audio) -> Values:
    """Each utterance's estimated SNR, length of speech and voicing, from its own samples alone."""
    analysis, rows = Analysis.of(audio.rate, fft=256), []
    band = (analysis.frequencies > 200) & (analysis.frequencies < 3600)
    for waveform in map(levelled, audio.waveforms()):
        energy = row_energy(analysis.magnitudes(waveform)[:, band])
        rows.append([*quality_of(energy), np.log(voiced_share(waveform, audio.rate) + 0.01)])
    return {QUALITY: np.array(rows)}


def _training(scores: Sequence[Cost], members: int, quality: Sequence[Cost]) -> Cost:
    terms = (members + 1) * (quality[0][QUALITY][1] + 1 if quality else 1)
    return Cost({FUSION: (terms,)}, joined(scores).length(SCORES) / members * (48 * terms + 160))


@stage("calibrate", cost=_training)
def train_fusion(
    scores: Sequence[Artefact],
    members: int,
    quality: Sequence[Artefact],
    trials: Artefact,
    easier: Array,
    ridge: float,
) -> Values:
    """`scores` go by member, then by test set; `quality`, if any, by test set.

    `easier` marks the target trials that lie within one recording, where the real ones do not.
    """
    is_target, tests = trials[IS_TARGET], trials[TRIAL_TEST]
    speakers = trials[TEST_SPEAKER][tests][is_target]
    each = np.concatenate([*arrays_of(scores, SCORES)]).reshape(members, -1, len(tests))
    matrix = as_across_recordings(each, is_target, easier, speakers).reshape(members, -1).T
    sets, sides = each.shape[1], np.empty((len(matrix), 0))
    if quality:
        each = np.concatenate([part[QUALITY] for part in quality])
        sides = each.reshape(sets, -1, each.shape[1])[:, tests].reshape(len(matrix), -1)
    # Beyond what it was trained on, a linear weight could turn a member's scores upside down.
    bounds = np.percentile(sides, [2, 98], axis=0) if quality else np.empty((2, 0))
    labels, count = np.tile(is_target, sets), len(np.unique(speakers))
    fusion = train_weights(matrix, _within(sides, bounds), labels, count, ridge)
    return {FUSION: fusion, "bounds": bounds.tolist()}


@stage(
    "score",
    cost=lambda scores, model: Cost(
        {SCORES: scores[0][SCORES]}, 3 * scores[0].length(SCORES) * model.bytes_of(FUSION)
    ),
)
def fuse(
    scores: Sequence[Artefact], quality: Artefact | None, pairs: Pairs | None, model: Artefact
) -> Values:
    matrix = np.column_stack([*arrays_of(scores, SCORES)])
    sides = np.empty((len(matrix), 0))
    if quality:
        each = quality[QUALITY]
        sides = each[pairs.tests] if pairs else np.repeat(each, len(matrix) // len(each), axis=0)
    weights = model[FUSION]
    terms = fusion_terms(matrix, _within(sides, np.array(model.notes["bounds"])))
    return pick(terms @ weights[:-1] + weights[-1], None)


def _within(sides: Array, bounds: Array) -> Array:
    centred: Array = np.clip(sides, *bounds) - bounds.mean(axis=0)
    return centred
