"""Enrolling speakers as examples of their spectra, and matching tests with them."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import scipy

from daskspk.arrays import Array
from daskspk.corpus.protocol import Pairs
from daskspk.models import exemplars
from daskspk.settings.params import Exemplar
from daskspk.stages.front_end import FrontEnd
from daskspk.stages.mixing import Batch
from daskspk.stages.node import Values, stage
from daskspk.stages.scoring import score_blocks
from daskspk.store import Artefact, Store

RISE = 0.05
SMOOTHED = 3  # frames, over which the noise's own flicker averages out
EVERY = 2
NOISE_BIAS = 1.2  # the quietest frames understate the noise


class Heard(NamedTuple):
    speech: Array  # (frames, bands)
    noise: Array  # (bands,)
    passed: Array


@stage("enrol")
def enrol_exemplars(
    store: Store,
    batch: Batch,
    front: FrontEnd,
    owners: Array,
    params: Exemplar,
    audio: Sequence[Artefact] = (),
) -> Values:
    heard, models = _heard(store, batch, front, params, audio), []
    for count in np.bincount(owners).tolist():
        speech, noise, _ = zip(*islice(heard, count), strict=True)
        examples = exemplars.cluster(np.vstack(speech), params.size, params.exponent)
        models.append(np.vstack([examples, np.mean(noise, axis=0)]))
    return {"exemplars": np.array(models)}


@stage("score")
def score_exemplars(
    store: Store,
    batch: Batch,
    front: FrontEnd,
    models: Sequence[Artefact],
    cohort: Sequence[Artefact],
    pairs: Pairs | None,
    params: Exemplar,
    audio: Sequence[Artefact] = (),
) -> Values:
    def closeness(test: Heard, some: Array) -> Array:
        speech, noise = test.speech[::EVERY], NOISE_BIAS * test.noise
        if not test.passed.all():
            speech, noise, some = (each[..., test.passed] for each in (speech, noise, some))
        # The examples hold the enrolment's noise, so only what the test has beyond it is added.
        extra = np.maximum(noise - some[:, -1], 0)
        return exemplars.closeness(speech, some[:, :-1], extra, params.exponent)

    tests = list(_heard(store, batch, front, params, audio))
    others = np.concatenate([block["exemplars"] for block in cohort])
    usual = [closeness(test, others) for test in tests]

    def score(some: Array, wanted: Array) -> Array:
        scores = np.zeros(wanted.shape)
        for i in np.flatnonzero(wanted.any(axis=1)):
            own = closeness(tests[i], some if wanted[i].all() else some[wanted[i]])
            scores[i, wanted[i]] = exemplars.score(own, usual[i])
        return scores

    return score_blocks(score, models, "exemplars", len(tests), pairs)


def _heard(
    store: Store, batch: Batch, front: FrontEnd, params: Exemplar, audio: Sequence[Artefact]
) -> Iterator[Heard]:
    for scene in front.scenes(store, batch, audio, params.bands, RISE):
        smooth = scipy.ndimage.correlate1d(scene.power, np.ones(SMOOTHED) / SMOOTHED, axis=0)
        yield Heard(smooth[scene.speech], scene.power[scene.quiet].mean(axis=0), scene.passed)
