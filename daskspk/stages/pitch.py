"""Speakers as histograms of pitch, compared by their overlap."""

from collections.abc import Sequence

import numpy as np

from daskspk.arrays import Array, unit_rows
from daskspk.corpus.protocol import Pairs
from daskspk.features.pitch import pitch_histogram
from daskspk.stages.front_end import FrontEnd, levelled
from daskspk.stages.mixing import Batch
from daskspk.stages.node import Values, stage
from daskspk.stages.scoring import score_blocks, sum_by_owner
from daskspk.store import Artefact, Store

CEILING = 1.02  # above one, since even one speaker's utterances never quite coincide


@stage("features")
def pitch_histograms(
    store: Store, batch: Batch, front: FrontEnd, audio: Sequence[Artefact] = ()
) -> Values:
    heard, rate = map(levelled, front.waveforms(store, batch, audio)), front.rate(batch)
    return {"vectors": np.array([pitch_histogram(waveform, rate) for waveform in heard])}


@stage("enrol")
def enrol_pitch(vectors: Artefact, owners: Array) -> Values:
    return {"forms": unit_rows(np.sqrt(sum_by_owner(vectors["vectors"], owners)))}


@stage("score")
def score_pitch(vectors: Artefact, models: Sequence[Artefact], pairs: Pairs | None) -> Values:
    """The logarithm makes Bhattacharyya's coefficient more nearly a likelihood ratio."""
    tests = np.sqrt(vectors["vectors"])
    return score_blocks(
        lambda forms, _: -np.log(CEILING - tests @ forms.T), models, "forms", len(tests), pairs
    )
