import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.svm import SVC

from daskspk.models import cohort, gmm, svm


@pytest.fixture
def frames(random):
    centres = random.normal(0, 1.5, (8, 6))
    return (centres[random.integers(8, size=5000)] + random.normal(size=(5000, 6))).astype(
        np.float32
    )


@pytest.fixture
def ubm(frames, random):
    return gmm.grow(frames, 12, random)


def densities(model, frames, means=None):
    means = model.means if means is None else means
    return np.log(model.weights) + norm.logpdf(
        frames[:, None], means, np.sqrt(model.variances)
    ).sum(axis=2)


def test_an_em_step_over_blocks_agrees_with_scikit_learn(frames, ubm):
    weights = ubm.weights.astype(float)
    peer = GaussianMixture(
        12, covariance_type="diag", max_iter=1, reg_covar=0, weights_init=weights / weights.sum(),
        means_init=ubm.means, precisions_init=1 / ubm.variances.astype(float),
    )  # fmt: skip
    with pytest.warns(ConvergenceWarning):
        peer.fit(frames.astype(float))
    sums = gmm.accumulate(ubm, frames[:1234]) + gmm.accumulate(ubm, frames[1234:])
    ours = gmm.estimate(sums, ubm)
    assert sums.log_likelihood / 5000 == pytest.approx(peer.lower_bound_, rel=1e-5)
    np.testing.assert_allclose(ours.weights, peer.weights_, rtol=1e-4)
    np.testing.assert_allclose(ours.means, peer.means_, atol=1e-4)
    np.testing.assert_allclose(ours.variances, peer.covariances_, rtol=1e-4)


def test_likelihood_never_falls_even_with_a_constant_dimension(frames, random):
    frames[:, 0] = 0
    model, history = gmm.grow(frames, 5, random), []
    for _ in range(8):
        sums = gmm.accumulate(model, frames)
        model = gmm.estimate(sums, model)
        history.append(sums.log_likelihood)
    assert (np.diff(history) > 0).all()


def test_map_and_scoring_follow_the_formulas(frames, ubm):
    enrolment, test = frames[:300] + 0.5, frames[300:1500] + 0.5
    posteriors = np.exp(
        densities(ubm, enrolment) - logsumexp(densities(ubm, enrolment), axis=1, keepdims=True)
    )
    means = (posteriors.T @ enrolment + 16 * ubm.means) / (posteriors.sum(axis=0)[:, None] + 16)
    shifts = gmm.adapt(*gmm.baum_welch(ubm, enrolment), relevance=16)
    np.testing.assert_allclose(ubm.means + shifts / ubm.scales, means, atol=1e-4)

    truth = np.mean(
        logsumexp(densities(ubm, test, means), axis=1) - logsumexp(densities(ubm, test), axis=1)
    )
    packed = gmm.pack(np.stack([shifts, 0 * shifts]))
    for top, tolerance in ((12, 1e-5), (5, 5e-3)):
        best = gmm.top_components(ubm, test, top)
        np.testing.assert_allclose(best[1], -np.sort(-densities(ubm, test))[:, :top], rtol=1e-4)
        np.testing.assert_allclose(gmm.score(ubm, packed, test, best), [truth, 0], atol=tolerance)


def test_the_svm_is_a_linear_one(random):
    own, others = random.normal(1, 1, (5, 20)), random.normal(0, 1, (60, 20))
    near, far, offset = svm.separate(own, own @ others.T, others @ others.T, 1.0)
    peer = SVC(kernel="linear").fit(np.vstack([own, others]), [1] * 5 + [0] * 60)
    np.testing.assert_allclose(
        np.r_[near @ own + far @ others, offset], np.r_[peer.coef_[0], peer.intercept_], atol=1e-4
    )


def test_an_adaptive_cohort_is_the_highest_scores():
    np.testing.assert_allclose(cohort.moments(np.array([[0, 5, np.nan, 9, 1.0]]), 2), [[7, 2]])
