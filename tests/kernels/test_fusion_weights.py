import numpy as np
import pytest

from daskspk.graph.threads import one_thread
from daskspk.metrics import cllr, eer, min_cllr
from daskspk.metrics.fusion import fusion_terms, train_weights

# A strong member, a fair one that errs as it does, a weak one, and a useless one.
LEADS = np.array([4.0, 2.5, 1.0, 0.0])
COVARIANCE = np.array([[1, 0.6, 0, 0], [0.6, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
SCALES, OFFSETS = np.array([1, 30, 0.01, 5]), np.array([0, 500, -3, 40])


def trials(speakers, random, each=50):
    """A speaker's target trials share a part of their error."""
    errors = random.multivariate_normal(0 * LEADS, COVARIANCE, 11 * speakers * each)
    shared = random.multivariate_normal(0 * LEADS, COVARIANCE, speakers).repeat(each, axis=0)
    errors[: len(shared)] = LEADS + 0.5 * shared + 0.75**0.5 * errors[: len(shared)]
    return errors * SCALES + OFFSETS, np.arange(len(errors)) < len(shared)


def fused(weights, scores, sides=None):
    return (
        fusion_terms(scores, scores[:, :0] if sides is None else sides) @ weights[:-1] + weights[-1]
    )


@pytest.fixture(autouse=True)
def _as_in_a_task():
    with one_thread():
        yield


@pytest.mark.parametrize(("speakers", "most"), [(8, 1.1), (800, 1.0)])
def test_a_fusion_keeps_up_with_its_best_member(speakers, most, random):
    """The rule counts the first two members' evidence twice, until there are speakers to say so."""
    tests, truth = trials(4000, random, each=2)
    ratios, losses = [], []
    for _ in range(9 if speakers == 8 else 1):
        scores, labels = trials(speakers, random)
        found = fused(train_weights(scores, scores[:, :0], labels, speakers, 100), tests)
        ratios.append(eer(found, truth) / eer(tests[:, 0], truth))
        losses.append(cllr(found, truth) - min_cllr(found, truth))
    assert np.median(ratios) < most
    assert max(losses) < 0.05


def test_many_speakers_give_the_true_likelihood_ratio(random):
    """Here the side information says by how much the members' scores have been shifted."""
    scores, labels = trials(1500, random)
    sides, best = random.normal(size=(len(scores), 1)), np.linalg.solve(COVARIANCE, LEADS)
    true = ((scores - OFFSETS) / SCALES - LEADS / 2) @ best
    scores += 0.5 * sides * SCALES
    found = fused(train_weights(scores, sides, labels, 1500, 1), scores, sides)
    assert np.std(found - true) < 0.05 * true.std()
    assert abs(np.mean(found - true)) < 0.3
