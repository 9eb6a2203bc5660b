import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from daskspk.models import plda
from daskspk.models import total_variability as tv


def statistics(random, loadings, count):
    zeroth = random.gamma(2, 8, (count, len(loadings)))
    shifts = np.einsum("cdr,ur->ucd", loadings, random.normal(size=(count, loadings.shape[2])))
    first = zeroth[..., None] * shifts + np.sqrt(zeroth)[..., None] * random.normal(
        size=shifts.shape
    )
    return zeroth.astype(np.float32), first.astype(np.float32)


@pytest.mark.parametrize("rank", [1, 6, 7, 50])
def test_an_em_step_agrees_with_the_formulas_in_float64(rank, random):
    loadings = random.normal(0, 0.3, (8, 5, rank))
    zeroth, first = statistics(random, loadings, 700)
    covariances = np.linalg.inv(
        np.eye(rank) + np.einsum("uc,cdr,cds->urs", zeroth, loadings, loadings)
    )
    means = np.einsum("urs,cds,ucd->ur", covariances, loadings, first)
    moments = covariances + means[:, :, None] * means[:, None]
    expected = np.einsum("ucd,ur->cdr", first, means) @ np.linalg.inv(
        np.einsum("uc,urs->crs", zeroth, moments)
    )
    expected = expected @ np.linalg.cholesky(moments.mean(axis=0))

    model = tv.TotalVariability(loadings.astype(np.float32))
    np.testing.assert_allclose(tv.extract(model, zeroth, first), means, atol=1e-4)
    sums = tv.accumulate(model, [(zeroth[:99], first[:99])]) + tv.accumulate(
        model, [(zeroth[99:], first[99:])]
    )
    parts = [tv.estimate(sums.part(slice(0, 3))), tv.estimate(sums.part(slice(3, 8)))]
    np.testing.assert_allclose(np.concatenate(parts), expected, atol=1e-4)


def test_training_finds_a_planted_space_beside_an_unvisited_component(random):
    loadings = random.normal(0, 0.3, (9, 5, 3))
    zeroth, first = statistics(random, loadings, 2000)
    zeroth[:, -1] = first[:, -1] = loadings[-1] = 0
    model = tv.TotalVariability.start(loadings.shape, random)
    for _ in range(8):
        model = tv.TotalVariability(tv.estimate(tv.accumulate(model, [(zeroth, first)])))
    assert subspace_angles(model.loadings.reshape(-1, 3), loadings.reshape(-1, 3)).max() < 0.05
    np.testing.assert_allclose(np.cov(tv.extract(model, zeroth, first).T), np.eye(3), atol=0.08)


@pytest.fixture
def population(random):
    between, within = (m @ m.T + 0.5 * np.eye(4) for m in random.normal(size=(2, 4, 4)))
    speakers = np.repeat(np.arange(4000), random.integers(1, 5, 4000))
    voices = random.multivariate_normal(np.ones(4), between, 4000)
    return (
        voices[speakers] + random.multivariate_normal(np.zeros(4), within, len(speakers)),
        speakers,
        between,
        within,
    )


def test_plda_finds_planted_covariances_and_scores_their_likelihood_ratio(population):
    vectors, speakers, between, within = population
    sums = plda.accumulate(vectors[:999], speakers[:999], 4000) + plda.accumulate(
        vectors[999:], speakers[999:], 4000
    )
    model = plda.train_plda(sums, 30, smoothing=0)
    back = np.linalg.inv(model.directions)
    learnt = back * model.between @ back.T, back @ back.T
    for found, truth in zip(learnt, (between, within), strict=True):
        assert np.linalg.norm(found - truth) < 0.06 * np.linalg.norm(truth)

    def together(rows):
        count = len(rows)
        covariance = np.kron(np.ones((count, count)), learnt[0]) + np.kron(np.eye(count), learnt[1])
        return multivariate_normal(np.tile(model.centre, count), covariance).logpdf(rows.ravel())

    enrolments, test = [vectors[:3], vectors[4:5], vectors[10:13], vectors[20:22]], vectors[3:4]
    means = np.array([rows.mean(axis=0) for rows in enrolments])
    scores = model.score(test, model.enrol(means, np.array(list(map(len, enrolments)))))
    truth = [
        together(np.vstack([rows, test])) - together(rows) - together(test) for rows in enrolments
    ]
    assert scores[0] == pytest.approx(truth)


def test_lda_agrees_with_scikit_learn(random):
    speakers = np.repeat(np.arange(12), 30)
    vectors = (
        random.normal(size=(12, 6))[speakers] + random.normal(size=(360, 6))
    ) @ random.normal(size=(6, 6))
    ours = plda.train_lda(plda.accumulate(vectors, speakers, 12), 3, smoothing=0)
    peer = LinearDiscriminantAnalysis(solver="eigen").fit(vectors, speakers)
    assert subspace_angles(ours.directions.T, peer.scalings_[:, :3]).max() < 5e-3


@pytest.mark.parametrize("speakers", [[0, 1, 2, 3, 4, 5], [0, 0, 0, 1, 1, 1]])
def test_too_little_training_data_still_gives_finite_scores(speakers, random):
    vectors, speakers = random.normal(size=(6, 30)), np.array(speakers)
    vectors[:, 0] = 1
    lda = plda.train_lda(plda.accumulate(vectors, speakers, 6), 20, 0)
    model = plda.train_plda(plda.accumulate(lda.project(vectors), speakers, 6), 10, 0)
    tests = lda.project(random.normal(size=(4, 30)))
    assert np.isfinite(model.score(tests, model.enrol(tests, np.ones(4)))).all()
