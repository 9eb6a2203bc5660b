"""The list of trials, with their labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daskspk.arrays import Array
from daskspk.corpus.protocol import Pairs
from daskspk.errors import DaskspkError
from daskspk.metrics.bootstrap import speaker_weights
from daskspk.stages.node import Values, stage


@dataclass(frozen=True)
class Labels:
    """The speakers of one fold's tests and models, numbered alike across folds."""

    tests: Array
    models: Array
    pairs: Pairs | None


@stage("figures")
def trial_list(folds: Sequence[Labels], speakers: Sequence[str]) -> Values:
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
        "speaker_weights": speaker_weights(speakers),
        "speakers": speakers,
        "folds": [len(each) for each in tests],
        "n_speakers": len(speakers),
        "full": all(fold.pairs is None for fold in folds),
        "n_tests": len(test_speaker),
        "n_target": int(is_target.sum()),
        "n_nontarget": int((~is_target).sum()),
    }
