"""GMM-SVM: one machine for each speaker, against the background's utterances."""

from collections.abc import Sequence

import numpy as np

from daskspk.arrays import Array
from daskspk.corpus.protocol import Pairs
from daskspk.models import gmm, svm
from daskspk.stages.node import Values, stage
from daskspk.stages.vectors import score_linear
from daskspk.store import Artefact, ahead


@stage("enrol")
def svm_impostors(statistics: Sequence[Artefact], ubm: Artefact, relevance: float) -> Values:
    parts = ahead(lambda batch: _supervectors(batch, ubm, relevance), statistics, ubm.store)
    vectors = np.vstack([*parts])
    return {"vectors": vectors, "gram": vectors @ vectors.T}


@stage("enrol")
def train_machines(
    statistics: Artefact,
    owners: Array,
    ubm: Artefact,
    impostors: Artefact,
    barred: Array,
    relevance: float,
    cost: float,
) -> Values:
    """`barred` is (models, impostors): true where they are one speaker."""
    vectors, others = _supervectors(statistics, ubm, relevance), impostors["vectors"]
    cross, gram = vectors @ others.T, impostors["gram"]
    near, far = (
        np.zeros((len(barred), len(vectors)), np.float32),
        np.zeros(barred.shape, np.float32),
    )
    offsets = np.zeros(len(barred), np.float32)
    for model, allowed in enumerate(~barred):
        own = owners == model
        products = cross[np.ix_(own, allowed)], gram[np.ix_(allowed, allowed)]
        near[model, own], far[model, allowed], offsets[model] = svm.separate(
            vectors[own], *products, cost
        )
    return {"forms": np.column_stack([near @ vectors + far @ others, offsets])}


@stage("score")
def score_machines(
    statistics: Artefact,
    ubm: Artefact,
    models: Sequence[Artefact],
    pairs: Pairs | None,
    relevance: float,
) -> Values:
    tests = _supervectors(statistics, ubm, relevance)
    return score_linear(np.pad(tests, ((0, 0), (0, 1)), constant_values=1), models, pairs)


def _supervectors(statistics: Artefact, ubm: Artefact, relevance: float) -> Array:
    shifts = gmm.adapt(statistics["zeroth_order"], statistics["first_order"], relevance)
    return svm.supervectors(shifts, ubm["weights"])
