"""The stages of `compensation = "vts"`: a clean model, and statistics in each utterance's noise."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Annotated

import numpy as np
import scipy
from pydantic import Field

from daskspk.arrays import Array, Decibels
from daskspk.features.cepstra import cosine_basis, with_deltas
from daskspk.features.scene import Scene
from daskspk.graph.cost import FLOPS, Cost
from daskspk.graph.node import Node, Values, stage, total
from daskspk.models import vts
from daskspk.settings.section import Count, Positive, Section
from daskspk.store import Artefact, Variable, arrays_of
from daskspk.systems.audio import SPEECH, Audio
from daskspk.systems.frames import FRAMES, end_to_end, features_cost
from daskspk.systems.mixture import (
    FIRST_ORDER,
    MEANS,
    WEIGHTS,
    ZEROTH_ORDER,
    load_gmm,
    statistics_cost,
)

EVERY = 3  # neighbouring frames teach a model little more than one does
RISE = 0.2
FULL_ITERATIONS = 2

COVARIANCES = Variable("covariances", "component feature other", "float32", "full covariances")
PRODUCTS = Variable("products", "component term other", "float64", "partial sums of an E-step")


class Vts(Section):
    bands: Annotated[Count, Field(ge=8, le=64)] = 32
    floor: Annotated[Positive, Field(le=60)] = 15.0
    temperature: Annotated[float, Field(ge=1)] = 3.0
    most_frames: Positive = 10.0


def widened(diagonal: Node, blocks: Sequence[Sequence[Node]]) -> Node:
    """The same mixture with full covariances."""
    model = widen_ubm(ubm=diagonal)
    for _ in range(FULL_ITERATIONS):
        sums = [accumulate_covariances(features=block, ubm=model) for block in blocks]
        model = estimate_covariances(sums=total(sums))
    return model


def _model_cost(components: int, width: int) -> Cost:
    means = (components, width)
    shapes = {WEIGHTS: (components,), MEANS: means, COVARIANCES: (*means, width)}
    return Cost(shapes, 32 * components * width**2)


def _posteriors_cost(ubm: Cost, frames: float, at_once: int) -> Cost:
    components, width, _ = ubm[COVARIANCES]
    working = 9 * ubm.nbytes + 8 * vts.BLOCK * components * width
    seconds = SPEECH * frames * components * width * (2 * width + 50) / FLOPS
    return Cost({}, working + at_once * (12 * components + 24 * width), seconds, streams=True)


@stage("features", cost=lambda audio, bands: features_cost(audio, 2 * bands, 1 / EVERY))
def band_features(audio: Audio, bands: int, floor: Decibels) -> Values:
    """Speech frames to train on, as cepstra, so that a diagonal mixture can make the start."""
    scenes, basis = audio.scenes(bands, RISE), _basis(bands)
    kept = [_logs(scene, floor)[scene.speech[::EVERY]] @ basis.T for scene in scenes]
    return end_to_end(kept)


@stage("UBM", cost=lambda ubm: _model_cost(*ubm[MEANS]))
def widen_ubm(ubm: Artefact) -> Values:
    model = load_gmm(ubm)
    return _values(vts.FullGmm.rotated(model, _basis(model.means.shape[1] // 2)))


def _accumulating(features: Sequence[Cost], ubm: Cost) -> Cost:
    (components, width), frames = ubm[MEANS], [each.length(FRAMES) for each in features]
    sums = Cost({PRODUCTS: (components, width + 1, width + 1)})
    return sums + _posteriors_cost(ubm, 1.5 * sum(frames), max(frames))


@stage("UBM", stored=False, cost=_accumulating)
def accumulate_covariances(features: Sequence[Artefact], ubm: Artefact) -> vts.FullSums:
    model = _load(ubm)
    basis = _basis(model.means.shape[1] // 2)
    return reduce(add, (vts.accumulate(model, f @ basis) for f in arrays_of(features, FRAMES)))


@stage("UBM", cost=lambda sums: _model_cost(sums.length(PRODUCTS), sums[PRODUCTS][1] - 1))
def estimate_covariances(sums: vts.FullSums) -> Values:
    return _values(vts.estimate(sums))


def _compensating(audio: Audio, ubm: Cost) -> Cost:
    moving = Cost(seconds=4e-9 * len(audio) * ubm.nbytes) + statistics_cost(len(audio), ubm)
    return moving + _posteriors_cost(ubm, audio.frames, audio.longest) + audio.cost()


@stage("statistics", cost=_compensating)
def compensated_statistics(audio: Audio, ubm: Artefact, params: Vts) -> Values:
    model, orders = _load(ubm), []
    for scene in audio.scenes(params.bands, RISE):
        # The clean model already holds the floor, so the noise must not hold it again.
        speech, noise = _logs(scene, params.floor), _logs(scene, params.floor + 10)
        heard = speech[scene.speech], noise[scene.quiet], np.tile(scene.passed, 2)
        orders.append(vts.statistics(model, *heard, params.temperature, params.most_frames))
    zeroth, first = zip(*orders, strict=True)
    return {ZEROTH_ORDER: np.array(zeroth), FIRST_ORDER: np.array(first)}


def _logs(scene: Scene, floor: Decibels) -> Array:
    return with_deltas(np.log(scene.power + np.float32(10 ** (-floor / 10))), 1)


def _basis(bands: int) -> Array:
    basis: Array = scipy.linalg.block_diag(*[cosine_basis(bands, bands)] * 2)
    return basis


def _load(ubm: Artefact) -> vts.FullGmm:
    return vts.FullGmm(ubm[WEIGHTS], ubm[MEANS], ubm[COVARIANCES])


def _values(model: vts.FullGmm) -> Values:
    return {WEIGHTS: model.weights, MEANS: model.means, COVARIANCES: model.covariances}
