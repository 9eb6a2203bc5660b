"""Calibration with quality measures: the durations of a trial's sides, and vectors' lengths."""

from collections.abc import Callable, Sequence

import numpy as np

from daskspk.arrays import Array
from daskspk.conditions.base import CLEAN, Condition
from daskspk.corpus.protocols.development import crosses_recordings
from daskspk.graph.cost import Cost, joined
from daskspk.graph.node import Node, Values, stage
from daskspk.metrics.calibration import as_across_recordings
from daskspk.metrics.fusion import SCALE_RIDGE, regress
from daskspk.results.trials import FUSION, IS_TARGET, TEST_SPEAKER, TRIAL_TEST, listed
from daskspk.store import Artefact, arrays_of
from daskspk.systems.dataset import Dataset, TestSet
from daskspk.systems.fusion import CALIBRATION
from daskspk.systems.vector_scores import TERMS, VectorScorer


def train_quality(scorer: Callable[[Dataset], VectorScorer], data: Dataset) -> Node:
    """From `TERMS` to log-likelihood ratios, learnt on the development trials."""
    crops = [Condition(duration=seconds) for seconds in data.experiment.protocol.test_seconds]

    def test_sets(fold: Dataset) -> list[TestSet]:
        noisy = fold.in_training_noise(CALIBRATION.copies, varied=False)
        return [*noisy, *(fold.test_set(crop) for crop in crops if crop != CLEAN)]

    folds = [scorer(fold).blocks(fold, test_sets(fold)) for fold in data.development]
    trials = [fold.protocol.trials for fold in data.development]
    crossing = crosses_recordings(data.protocol.trials)
    return estimate_quality(
        terms=[b.terms for each in zip(*folds, strict=True) for blocks in each for b in blocks],
        trials=listed(trials),
        easier=np.concatenate([each.within_recording & crossing for each in trials]),
    )


@stage("calibrate", cost=lambda terms: Cost({FUSION: (6,)}, 14 * joined(terms).nbytes))
def estimate_quality(terms: Sequence[Artefact], trials: Artefact, easier: Array) -> Values:
    """`terms` go by test set, then by fold. `easier` is as in `train_fusion`."""
    is_target, matrix = trials[IS_TARGET], np.concatenate([*arrays_of(terms, TERMS)], dtype=float)
    speakers, sets = (
        trials[TEST_SPEAKER][trials[TRIAL_TEST]][is_target],
        len(matrix) // len(is_target),
    )
    scores = matrix[:, 0].reshape(1, sets, -1)
    matrix[:, 0] = as_across_recordings(scores, is_target, easier, speakers).ravel()
    # A linear weight says nothing of durations and lengths beyond those that it was trained on.
    bounds = np.percentile(matrix[:, 1:], [2, 98], axis=0)
    matrix[:, 1:] = np.clip(matrix[:, 1:], *bounds)
    weights = regress(matrix, np.tile(is_target, sets), len(np.unique(speakers)), SCALE_RIDGE)
    return {FUSION: weights, "bounds": bounds.tolist()}
