"""Back ends for one vector an utterance: LDA, then PLDA or the cosine."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from daskspk.arrays import Array, unit_rows
from daskspk.corpus.protocol import Pairs
from daskspk.models import plda as kernels
from daskspk.stages.node import Values, stage
from daskspk.stages.scoring import score_blocks, sum_by_owner
from daskspk.store import Artefact, arrays_of


@stage("LDA, PLDA", stored=False)
def accumulate_speakers(
    vectors: Sequence[Artefact], speakers: Sequence[Array], n_speakers: int, lda: Artefact | None
) -> kernels.SpeakerSums:
    parts = zip(arrays_of(vectors, "vectors"), speakers, strict=True)
    return reduce(add, (kernels.accumulate(_project(v, lda), s, n_speakers) for v, s in parts))


@stage("LDA, PLDA")
def estimate_lda(sums: kernels.SpeakerSums, dimensions: int, smoothing: float) -> Values:
    return dict(vars(kernels.train_lda(sums, dimensions, smoothing)))


@stage("LDA, PLDA")
def estimate_plda(sums: kernels.SpeakerSums, iterations: int, smoothing: float) -> Values:
    return dict(vars(kernels.train_plda(sums, iterations, smoothing)))


@stage("enrol")
def enrol_vectors(
    vectors: Artefact, owners: Array, lda: Artefact | None, plda: Artefact | None
) -> Values:
    sums, counts = sum_by_owner(_project(vectors["vectors"], lda), owners), np.bincount(owners)
    return {"forms": _load(plda).enrol(sums / counts[:, None], counts) if plda else unit_rows(sums)}


@stage("score")
def score_vectors(
    vectors: Artefact,
    models: Sequence[Artefact],
    pairs: Pairs | None,
    lda: Artefact | None,
    plda: Artefact | None,
) -> Values:
    tests = _project(vectors["vectors"], lda)
    if not plda:
        return score_linear(tests, models, pairs)
    model = _load(plda)
    return score_blocks(
        lambda some, _: model.score(tests, some), models, "forms", len(tests), pairs
    )


def score_linear(tests: Array, models: Sequence[Artefact], pairs: Pairs | None) -> Values:
    return score_blocks(lambda forms, _: tests @ forms.T, models, "forms", len(tests), pairs)


def _project(vectors: Array, lda: Artefact | None) -> Array:
    units = unit_rows(vectors)
    return kernels.Lda(lda["centre"], lda["directions"]).project(units) if lda else units


def _load(plda: Artefact) -> kernels.Plda:
    return kernels.Plda(plda["centre"], plda["directions"], plda["between"])
