"""The stages of `compensation = "vts"`: a clean model, and statistics in each utterance's noise."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np
import scipy

from daskspk.arrays import Array, Decibels
from daskspk.corpus.protocol import Pairs
from daskspk.features.cepstra import cosine_basis, with_deltas
from daskspk.features.scene import Scene
from daskspk.models import vts
from daskspk.settings.params import Vts
from daskspk.stages.front_end import FrontEnd
from daskspk.stages.mixing import Batch
from daskspk.stages.node import Values, stage
from daskspk.stages.scoring import score_blocks
from daskspk.stages.ubm import load_gmm
from daskspk.store import Artefact, Store, arrays_of

EVERY = 3  # neighbouring frames teach a model little more than one does
RISE = 0.2


@stage("features")
def band_features(
    store: Store,
    batch: Batch,
    front: FrontEnd,
    bands: int,
    floor: Decibels,
    audio: Sequence[Artefact] = (),
) -> Values:
    """Speech frames to train on, as cepstra, so that a diagonal mixture can make the start."""
    scenes, basis = front.scenes(store, batch, audio, bands, RISE), _basis(bands)
    kept = [_logs(scene, floor)[scene.speech[::EVERY]] @ basis.T for scene in scenes]
    return {"frames": np.vstack(kept), "lengths": np.array([len(each) for each in kept])}


@stage("UBM")
def widen_ubm(ubm: Artefact) -> Values:
    model = load_gmm(ubm)
    return _values(vts.FullGmm.rotated(model, _basis(model.means.shape[1] // 2)))


@stage("UBM", stored=False)
def accumulate_covariances(features: Sequence[Artefact], ubm: Artefact) -> vts.FullSums:
    model = _load(ubm)
    basis = _basis(model.means.shape[1] // 2)
    return reduce(add, (vts.accumulate(model, f @ basis) for f in arrays_of(features, "frames")))


@stage("UBM")
def estimate_covariances(sums: vts.FullSums) -> Values:
    return _values(vts.estimate(sums))


@stage("statistics")
def compensated_statistics(
    store: Store,
    batch: Batch,
    front: FrontEnd,
    ubm: Artefact,
    params: Vts,
    audio: Sequence[Artefact] = (),
) -> Values:
    model, orders = _load(ubm), []
    for scene in front.scenes(store, batch, audio, params.bands, RISE):
        # The clean model already holds the floor, so the noise must not hold it again.
        speech, noise = _logs(scene, params.floor), _logs(scene, params.floor + 10)
        heard = speech[scene.speech], noise[scene.quiet], np.tile(scene.passed, 2)
        orders.append(vts.statistics(model, *heard, params.temperature, params.most_frames))
    zeroth, first = zip(*orders, strict=True)
    return {"zeroth_order": np.array(zeroth), "first_order": np.array(first)}


@stage("score")
def score_compensated(
    statistics: Artefact, models: Sequence[Artefact], pairs: Pairs | None
) -> Values:
    zeroth, first = statistics["zeroth_order"], statistics["first_order"]
    return score_blocks(
        lambda shifts, _: vts.score(zeroth, first, shifts), models, "shifts", len(zeroth), pairs
    )


def _logs(scene: Scene, floor: Decibels) -> Array:
    return with_deltas(np.log(scene.power + np.float32(10 ** (-floor / 10))), 1)


def _basis(bands: int) -> Array:
    basis: Array = scipy.linalg.block_diag(*[cosine_basis(bands, bands)] * 2)
    return basis


def _load(ubm: Artefact) -> vts.FullGmm:
    return vts.FullGmm(ubm["weights"], ubm["means"], ubm["covariances"])


def _values(model: vts.FullGmm) -> Values:
    return {"weights": model.weights, "means": model.means, "covariances": model.covariances}
