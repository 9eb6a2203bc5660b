"""The list of trials, with their labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daskspk.arrays import Array
from daskspk.corpus.protocol import Pairs, Trials, numbered
from daskspk.errors import DaskspkError
from daskspk.graph.cost import Cost, Shape
from daskspk.graph.node import Node, Values, stage
from daskspk.metrics.bootstrap import DRAWS, speaker_weights
from daskspk.store import Variable

TRIAL_TEST = Variable("trial_test", "trial", "int32", "each trial's test")
TRIAL_MODEL = Variable("trial_model", "trial", "int32", "each trial's model")
IS_TARGET = Variable("is_target", "trial", "bool", "whether the two share a speaker")
TEST_SPEAKER = Variable("test_speaker", "test", "int32", "each test's speaker")
MODEL_SPEAKER = Variable("model_speaker", "model", "int32", "each model's speaker")
SPEAKER_WEIGHTS = Variable("speaker_weights", "speaker draw", "float32", "the bootstrap's weights")
FUSION = Variable("fusion", "term", "float64", "weights of a regression, then its offset")


@dataclass(frozen=True)
class Labels:
    """The speakers of one fold's tests and models, numbered alike across folds."""

    tests: Array
    models: Array
    pairs: Pairs | None


def listed(folds: Sequence[Trials]) -> Node:
    sides = [side for each in folds for side in (each.tests, each.models)]
    numbers, names = numbered(*sides), sorted({item.speaker for side in sides for item in side})
    labels = zip(numbers[::2], numbers[1::2], (each.pairs for each in folds), strict=True)
    return trial_list(folds=[Labels(*fold) for fold in labels], speakers=names)


def _listing(folds: Sequence[Labels], speakers: Sequence[str]) -> Cost:
    trials = sum(len(f.pairs.tests) if f.pairs else len(f.tests) * len(f.models) for f in folds)
    shapes: dict[Variable, Shape] = {
        **dict.fromkeys((TRIAL_TEST, TRIAL_MODEL, IS_TARGET), (trials,)),
        TEST_SPEAKER: (sum(len(fold.tests) for fold in folds),),
        MODEL_SPEAKER: (sum(len(fold.models) for fold in folds),),
        SPEAKER_WEIGHTS: (len(speakers), DRAWS),
    }
    return Cost(shapes, 4 * Cost(shapes).nbytes)


@stage("figures", cost=_listing)
def trial_list(folds: Sequence[Labels], speakers: Sequence[str]) -> Values:
    """The folds' trials end to end, in the order of their scores."""
    tests, models, labels, first_test, first_model = [], [], [], 0, 0
    for fold in folds:
        pairs = fold.pairs or Pairs.full(len(fold.tests), len(fold.models))
        tests.append(pairs.tests + first_test)
        models.append(pairs.models + first_model)
        labels.append(pairs.is_target(fold.tests, fold.models))
        first_test, first_model = first_test + len(fold.tests), first_model + len(fold.models)
    test, test_speaker = np.concatenate(tests), np.concatenate([f.tests for f in folds])
    model, model_speaker = np.concatenate(models), np.concatenate([f.models for f in folds])
    is_target = np.concatenate(labels)
    if is_target.all() or not is_target.any():
        raise DaskspkError("the protocol must have both target and non-target trials")
    return {
        TRIAL_TEST: test,
        TRIAL_MODEL: model,
        IS_TARGET: is_target,
        TEST_SPEAKER: test_speaker,
        MODEL_SPEAKER: model_speaker,
        SPEAKER_WEIGHTS: speaker_weights(speakers),
        "speakers": speakers,
        "folds": [len(each) for each in tests],
        "n_speakers": len(speakers),
        "full": all(fold.pairs is None for fold in folds),
        "n_tests": len(test_speaker),
        "n_target": int(is_target.sum()),
        "n_nontarget": int((~is_target).sum()),
    }
