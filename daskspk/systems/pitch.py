"""Speakers as histograms of pitch, compared by their overlap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daskspk.arrays import Array, unit_rows
from daskspk.corpus.protocol import Pairs
from daskspk.features.pitch import pitch_histogram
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
    score_blocks,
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


@stage("features")
def pitch_histograms(audio: Audio) -> Values:
    return {
        VECTORS: np.array([pitch_histogram(levelled(w), audio.rate) for w in audio.waveforms()])
    }


@stage("enrol")
def enrol_pitch(vectors: Artefact, owners: Array) -> Values:
    return {FORMS: unit_rows(np.sqrt(sum_by_owner(vectors[VECTORS], owners)))}


@stage("score")
def score_pitch(vectors: Artefact, models: Sequence[Artefact], pairs: Pairs | None) -> Values:
    """The logarithm makes Bhattacharyya's coefficient more nearly a likelihood ratio."""
    tests = np.sqrt(vectors[VECTORS])
    return score_blocks(
        lambda forms, _: -np.log(CEILING - tests @ forms.T), models, FORMS, len(tests), pairs
    )
