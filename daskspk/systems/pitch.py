"""Speakers as histograms of pitch, compared by their overlap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daskspk.arrays import Array, unit_rows
from daskspk.conditions.batch import READING
from daskspk.corpus.protocol import Pairs
from daskspk.features.pitch import PITCHES, pitch_histogram
from daskspk.graph.cost import Cost
from daskspk.graph.node import Node, Values, stage
from daskspk.store import Artefact
from daskspk.systems.audio import Audio, levelled
from daskspk.systems.base import Recogniser
from daskspk.systems.dataset import Dataset
from daskspk.systems.trained import (
    FORMS,
    VECTORS,
    Enrolment,
    Trained,
    models_cost,
    score_blocks,
    scoring_cost,
    sum_by_owner,
)

CEILING = 1.02  # above one, since even one speaker's utterances never quite coincide


class Pitch(Recogniser):
    name = "pitch"

    def train(self, data: Dataset) -> Trained:
        return TrainedPitch()


@dataclass(frozen=True)
class TrainedPitch(Trained):
    def enrol(self, enrolment: Enrolment) -> Node:
        return enrol_pitch(vectors=pitch_histograms(audio=enrolment.audio), owners=enrolment.owners)

    def score(self, audio: Audio, models: Sequence[Node], pairs: Pairs | None) -> Node:
        return score_pitch(vectors=pitch_histograms(audio=audio), models=models, pairs=pairs)


def pitch_cost(audio: Audio) -> Cost:
    """Of following the pitch, which takes a spectrum of its own."""
    own = Cost({}, 12 * audio.batch.longest * audio.rate, READING * audio.batch.seconds)
    return own + audio.cost(waveforms=True)


@stage(
    "features", cost=lambda audio: pitch_cost(audio) + Cost({VECTORS: (len(audio), len(PITCHES))})
)
def pitch_histograms(audio: Audio) -> Values:
    return {
        VECTORS: np.array([pitch_histogram(levelled(w), audio.rate) for w in audio.waveforms()])
    }


@stage("enrol", cost=lambda vectors, owners: models_cost(FORMS, owners, vectors[VECTORS][1]))
def enrol_pitch(vectors: Artefact, owners: Array) -> Values:
    return {FORMS: unit_rows(np.sqrt(sum_by_owner(vectors[VECTORS], owners)))}


@stage(
    "score",
    cost=lambda vectors, models, pairs: scoring_cost(models, FORMS, vectors.length(VECTORS), pairs),
)
def score_pitch(vectors: Artefact, models: Sequence[Artefact], pairs: Pairs | None) -> Values:
    """The logarithm makes Bhattacharyya's coefficient more nearly a likelihood ratio."""
    tests = np.sqrt(vectors[VECTORS])
    return score_blocks(
        lambda forms, _: -np.log(CEILING - tests @ forms.T), models, FORMS, len(tests), pairs
    )
