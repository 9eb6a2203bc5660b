"""Where scores meet labels: the list of trials, and the figures of each cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daskspk.arrays import Array
from daskspk.corpus.protocol import Pairs
from daskspk.errors import DaskspkError
from daskspk.metrics import Roc
from daskspk.metrics.identification import hits
from daskspk.settings.experiment import Metrics
from daskspk.stages.node import Values, stage
from daskspk.store import Artefact


@dataclass(frozen=True)
class Labels:
    """The speakers of one fold's tests and models, numbered alike across folds."""

    tests: Array
    models: Array
    pairs: Pairs | None


@stage("figures", version=1)
def trial_list(folds: Sequence[Labels]) -> Values:
    """The folds' trials end to end, in the order of their scores."""
    tests, models, first_test, first_model = [], [], 0, 0
    for fold in folds:
        pairs = fold.pairs or Pairs.full(len(fold.tests), len(fold.models))
        tests.append(pairs.tests + first_test)
        models.append(pairs.models + first_model)
        first_test, first_model = first_test + len(fold.tests), first_model + len(fold.models)
    test, test_speaker = np.concatenate(tests), np.concatenate([f.tests for f in folds])
    model, model_speaker = np.concatenate(models), np.concatenate([f.models for f in folds])
    is_target = test_speaker[test] == model_speaker[model]
    if is_target.all() or not is_target.any():
        raise DaskspkError("the protocol must have both target and non-target trials")
    return {
        "trial_test": test,
        "trial_model": model,
        "is_target": is_target,
        "test_speaker": test_speaker,
        "model_speaker": model_speaker,
        "full": all(fold.pairs is None for fold in folds),
        "n_tests": len(test_speaker),
        "n_target": int(is_target.sum()),
        "n_nontarget": int((~is_target).sum()),
    }


@stage("figures", version=1)
def cell(scores: Sequence[Artefact], trials: Artefact, metrics: Metrics) -> Values:
    """One system's scores and figures in one condition."""
    joined, is_target = np.concatenate([part["scores"] for part in scores]), trials["is_target"]
    roc = Roc.of(joined, is_target)
    figures = {"eer": roc.eer(), "min_dcf": roc.min_dcf(**metrics.model_dump())}
    if trials.notes["full"]:
        figures["accuracy"] = float(np.nanmean(hits(joined, is_target, trials["trial_test"])))
    return {"scores": joined} | figures


@stage("figures", version=1)
def pool(cells: Sequence[Artefact], trials: Artefact, metrics: Metrics) -> Values:
    """Figures of several cells' trials under one threshold."""
    is_target = trials["is_target"]
    targets = np.concatenate([each["scores"][is_target] for each in cells])
    roc = Roc.pooled(targets, (each["scores"][~is_target] for each in cells))
    return {"eer_pooled": roc.eer(), "min_dcf_pooled": roc.min_dcf(**metrics.model_dump())}
