"""Calibration and fusion: logistic regression on the scores of development trials."""

from collections.abc import Sequence

import numpy as np

from daskspk.arrays import Array, row_energy
from daskspk.corpus.protocol import Pairs
from daskspk.features.activity import quality_of
from daskspk.features.pitch import voiced_share
from daskspk.features.spectra import Analysis
from daskspk.metrics.calibration import as_across_recordings, train_calibration
from daskspk.stages.front_end import levelled
from daskspk.stages.mixing import Batch, listen
from daskspk.stages.node import Values, stage
from daskspk.stages.scoring import pick
from daskspk.store import Artefact, Store, arrays_of

MOST_OBSERVATIONS = 50  # that one speaker's target trials count for, however many there are


@stage("features")
def measure_quality(store: Store, batch: Batch) -> Values:
    """Each utterance's estimated SNR, length of speech and voicing, from its own samples alone."""
    analysis, rows = Analysis.of(batch.rate, fft=256), []
    band = (analysis.frequencies > 200) & (analysis.frequencies < 3600)
    for waveform in (levelled(mixture.waveform) for mixture in listen(store, batch)):
        energy = row_energy(analysis.magnitudes(waveform)[:, band])
        rows.append([*quality_of(energy), np.log(voiced_share(waveform, batch.rate) + 0.01)])
    return {"quality": np.array(rows)}


@stage("calibrate")
def train_fusion(
    scores: Sequence[Artefact],
    members: int,
    quality: Sequence[Artefact],
    trials: Artefact,
    easier: Array,
    ridge: float,
) -> Values:
    """`scores` go by member, then by hearing of the trials; `quality`, if any, by hearing.

    `easier` marks the target trials that lie within one recording, where the real ones do not.
    """
    is_target, tests = trials["is_target"], trials["trial_test"]
    speakers = trials["test_speaker"][tests][is_target]
    each = np.concatenate([*arrays_of(scores, "scores")]).reshape(members, -1, len(tests))
    matrix = as_across_recordings(each, is_target, easier, speakers).reshape(members, -1).T
    hearings, sides = each.shape[1], np.empty((len(matrix), 0))
    if quality:
        each = np.concatenate([part["quality"] for part in quality])
        sides = each.reshape(hearings, -1, each.shape[1])[:, tests].reshape(len(matrix), -1)
    # Beyond what it was trained on, a linear weight could turn a member's scores upside down.
    bounds = np.percentile(sides, [2, 98], axis=0) if quality else np.empty((2, 0))
    terms = _terms(matrix, sides, bounds)
    repeats = hearings * len(speakers) / len(np.unique(speakers)) / MOST_OBSERVATIONS
    fusion = train_calibration(terms, np.tile(is_target, hearings), ridge * max(repeats, 1))
    return {"fusion": fusion, "bounds": bounds.tolist()}


@stage("score")
def fuse(
    scores: Sequence[Artefact], quality: Artefact | None, pairs: Pairs | None, model: Artefact
) -> Values:
    matrix = np.column_stack([*arrays_of(scores, "scores")])
    sides = np.empty((len(matrix), 0))
    if quality:
        each = quality["quality"]
        sides = each[pairs.tests] if pairs else np.repeat(each, len(matrix) // len(each), axis=0)
    weights = model["fusion"]
    terms = _terms(matrix, sides, np.array(model.notes["bounds"]))
    return pick(terms @ weights[:-1] + weights[-1], None)


def _terms(scores: Array, sides: Array, bounds: Array) -> Array:
    """Side information shifts the offset and every member's weight."""
    sides = np.clip(sides, *bounds) - bounds.mean(axis=0)
    products = (scores[:, :, None] * sides[:, None]).reshape(len(scores), -1)
    return np.hstack([scores, sides, products], dtype=float)
