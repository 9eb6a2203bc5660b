"""Enrolling speakers as examples of their spectra, and matching tests with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, NamedTuple

import numpy as np
import scipy
from pydantic import Field

from daskspk.arrays import Array
from daskspk.conditions.base import CLEAN
from daskspk.corpus.protocol import Pairs
from daskspk.graph.cost import FLOPS, Cost, joined
from daskspk.graph.node import Node, Values, stage
from daskspk.models import exemplars
from daskspk.settings.section import Count, Section
from daskspk.store import SCORES, Artefact, Variable
from daskspk.systems.audio import SPEECH, Audio
from daskspk.systems.base import Recogniser
from daskspk.systems.dataset import Dataset
from daskspk.systems.score_norm import impostors
from daskspk.systems.trained import Enrolment, Trained, models_cost, score_blocks, scoring_cost

RISE = 0.05
SMOOTHED = 3  # frames, over which the noise's own flicker averages out
EVERY = 2
NOISE_BIAS = 1.2  # the quietest frames understate the noise


EXEMPLARS = Variable("exemplars", "model example band", "float32", "speech spectra, then its noise")


class Exemplar(Section):
    size: Annotated[Count, Field(le=8192)] = 128
    bands: Annotated[Count, Field(ge=8, le=128)] = 48
    exponent: Annotated[float, Field(ge=0.02, le=1)] = 0.1
    cohort: Annotated[Count, Field(ge=3, le=1000)] = 60


class Exemplars(Recogniser):
    name = "exemplar"

    exemplar: Exemplar = Exemplar()

    def train(self, data: Dataset) -> Trained:
        alone, others = TrainedExemplars(self.exemplar, ()), impostors(data, self.exemplar.cohort)
        return TrainedExemplars(self.exemplar, alone.enrol_all(data, self.front, others, CLEAN))


@dataclass(frozen=True)
class TrainedExemplars(Trained):
    params: Exemplar
    cohort: Sequence[Node]

    @property
    def model_bytes(self) -> int:
        return 4 * self.params.size * self.params.bands

    def enrol(self, enrolment: Enrolment) -> Node:
        return enrol_exemplars(audio=enrolment.audio, owners=enrolment.owners, params=self.params)

    def score(self, audio: Audio, models: Sequence[Node], pairs: Pairs | None) -> Node:
        return score_exemplars(
            audio=audio, models=models, cohort=self.cohort, pairs=pairs, params=self.params
        )


class Spectra(NamedTuple):
    speech: Array  # (frames, bands)
    noise: Array  # (bands,)
    passed: Array


def _enrolling(audio: Audio, owners: Array, params: Exemplar) -> Cost:
    frames = min(audio.frames, int(np.bincount(owners).max()) * audio.longest)  # of one model
    clustering = Cost(working=frames * (8 * params.size + 16 * params.bands))
    return models_cost(EXEMPLARS, owners, params.size + 1, params.bands) + clustering + audio.cost()


@stage("enrol", cost=_enrolling)
def enrol_exemplars(audio: Audio, owners: Array, params: Exemplar) -> Values:
    each, models = _spectra(audio, params), []
    for count in np.bincount(owners).tolist():
        speech, noise, _ = zip(*islice(each, count), strict=True)
        examples = exemplars.cluster(np.vstack(speech), params.size, params.exponent)
        models.append(np.vstack([examples, np.mean(noise, axis=0)]))
    return {EXEMPLARS: np.array(models)}


def _scoring(
    audio: Audio, models: Sequence[Cost], cohort: Sequence[Cost], pairs: Pairs | None
) -> Cost:
    cost = scoring_cost(models, EXEMPLARS, len(audio), pairs, 2) + audio.cost()
    others, size, bands = joined(cohort)[EXEMPLARS]
    most = max(others, *(block.length(EXEMPLARS) for block in models))
    held = audio.frames * (bands + others / EVERY) + 2 * others * size * bands
    matching = 4 * min(most, exemplars.MAX_MODELS) * size * bands + 2 * audio.longest * most
    entries = (cost.length(SCORES) / len(audio) + others) * size * bands
    seconds = entries * (len(audio) * 3e-9 + 1.5 * SPEECH * audio.frames / FLOPS)
    return cost + Cost({}, 4 * (held + matching + 2 * exemplars.BLOCK_PRODUCTS), seconds)


@stage("score", cost=_scoring)
def score_exemplars(
    audio: Audio,
    models: Sequence[Artefact],
    cohort: Sequence[Artefact],
    pairs: Pairs | None,
    params: Exemplar,
) -> Values:
    def closeness(test: Spectra, some: Array) -> Array:
        speech, noise = test.speech[::EVERY], NOISE_BIAS * test.noise
        if not test.passed.all():
            speech, noise, some = (each[..., test.passed] for each in (speech, noise, some))
        # The examples hold the enrolment's noise, so only what the test has beyond it is added.
        extra = np.maximum(noise - some[:, -1], 0)
        return exemplars.closeness(speech, some[:, :-1], extra, params.exponent)

    tests = list(_spectra(audio, params))
    others = np.concatenate([block[EXEMPLARS] for block in cohort])
    usual = [closeness(test, others) for test in tests]

    def score(some: Array, wanted: Array) -> Array:
        scores = np.zeros(wanted.shape)
        for i in np.flatnonzero(wanted.any(axis=1)):
            own = closeness(tests[i], some if wanted[i].all() else some[wanted[i]])
            scores[i, wanted[i]] = exemplars.score(own, usual[i])
        return scores

    return score_blocks(score, models, EXEMPLARS, len(tests), pairs)


def _spectra(audio: Audio, params: Exemplar) -> Iterator[Spectra]:
    for scene in audio.scenes(params.bands, RISE):
        smooth = scipy.ndimage.correlate1d(scene.power, np.ones(SMOOTHED) / SMOOTHED, axis=0)
        yield Spectra(smooth[scene.speech], scene.power[scene.quiet].mean(axis=0), scene.passed)
