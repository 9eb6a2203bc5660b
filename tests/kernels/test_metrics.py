import tracemalloc

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_curve, top_k_accuracy_score

from daskspk.metrics import Roc, accuracy, eer, min_dcf


def trials(seed):
    """Small, and rich in ties."""
    random = np.random.default_rng(seed)
    labels = np.r_[True, False, random.random(random.integers(300)) < 0.3]
    return np.round(random.normal(labels * random.uniform(-1, 4), 1), random.integers(3)), labels


@pytest.mark.parametrize("seed", range(40))
def test_figures_agree_with_scikit_learn_s_roc(seed):
    scores, labels = trials(seed)
    false_alarm, hit, _ = roc_curve(labels, scores)
    assert eer(scores, labels) == pytest.approx(np.interp(0, false_alarm + hit - 1, false_alarm))
    assert min_dcf(scores, labels, 0.05, 2, 1) == pytest.approx(
        np.min(0.1 * (1 - hit) + 0.95 * false_alarm) / 0.1
    )
    blocks = np.array_split(scores[~labels], 3)
    assert Roc.pooled(scores[labels], blocks).eer() == eer(scores, labels)


def test_two_gaussians_have_the_closed_form_eer(random):
    labels = random.random(400_000) < 0.5
    assert eer(random.normal(2 * labels, 1), labels) == pytest.approx(norm.cdf(-1), abs=2e-3)


def test_four_million_tied_trials_are_at_chance_in_any_order_and_linear_memory():
    scores, labels = np.zeros(4_000_000, np.float32), np.arange(4_000_000) < 40_000
    tracemalloc.start()
    assert eer(scores, labels) == eer(scores, labels[::-1]) == 0.5
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * scores.nbytes


@pytest.mark.parametrize("top", [1, 5])
def test_accuracy(top, random):
    truth = random.integers(20, size=300)
    labels = truth[:, None] == np.arange(20)
    scores = random.normal(labels, 1)
    assert accuracy(scores, labels, top) == pytest.approx(
        top_k_accuracy_score(truth, scores, k=top)
    )
    assert accuracy(0 * scores, labels, top) == pytest.approx(top / 20)


@pytest.mark.parametrize(
    ("scores", "labels", "cause"),
    [
        ([1, 2], [1, 1], "both"),
        ([1, np.nan], [0, 1], "NaN"),
        ([1], [0, 1], "shape"),
        ([1, 2], [-1, 1], "booleans"),
    ],
)
def test_bad_trials_are_refused(scores, labels, cause):
    with pytest.raises(ValueError, match=cause):
        eer(scores, labels)
