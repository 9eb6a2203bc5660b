import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import Lasso

from daskspk.arrays import unit_rows
from daskspk.audio.voices import Voice
from daskspk.features.spectra import Analysis
from daskspk.sparse import ksvd, lasso, omp
from daskspk.sparse.ksvd import accumulate, estimate
from daskspk.sparse.lasso import Coder


def spectra(count, seed):
    """Nearly parallel, as real spectra are."""
    random = np.random.default_rng(seed)
    speech = np.concatenate(
        [Voice.draw(random).speak(1, 8000, random) for _ in range(count // 90 + 1)]
    )
    return unit_rows(random.permutation(Analysis.of(8000, 0.02).magnitudes(speech))[:count])


def assert_optimal(frames, atoms, penalty, codes):
    """The KKT conditions, in float64."""
    codes = codes.toarray().astype(float)
    correlations = (frames - codes @ atoms) @ atoms.T.astype(float)
    slack = (
        1e-3 * penalty
        + 1e-5 * np.linalg.norm(frames, axis=1).max() * np.linalg.norm(atoms, axis=1).max()
    )
    assert np.abs(correlations).max() <= penalty + slack
    np.testing.assert_allclose(
        correlations[codes != 0], penalty * np.sign(codes[codes != 0]), atol=slack
    )


@pytest.mark.parametrize("penalty", [0.3, 0.1, 0.01, 0.001])
def test_lasso_is_optimal_on_spectra(penalty):
    frames, atoms = spectra(150, 1), spectra(1500, 2)
    assert_optimal(frames, atoms, penalty, lasso(frames, atoms, penalty))


def test_lasso_is_optimal_on_frames_that_the_sketch_misses(random):
    frames, atoms = unit_rows(random.standard_normal((40, 257), np.float32)), spectra(1500, 2)
    coder = Coder.prepare(atoms, 0.05).extended(frames[:3])
    assert coder.full.heads.shape[1] < 160
    assert_optimal(frames, coder.atoms, 0.05, coder.code(frames))


@pytest.mark.parametrize("seed", range(30))
def test_lasso_is_optimal_on_any_shape_and_scale(seed):
    random = np.random.default_rng(seed)
    width, size = random.integers(1, 90), random.integers(1, 400)
    atoms = random.normal(random.choice([0, 2]), 1, (size, width)) * random.uniform(
        0.3, 3, (size, 1)
    )
    atoms[random.integers(size)] = atoms[0]
    atoms[-1] *= seed % 2
    frames = random.normal(size=(random.choice([3, 120]), width)) * 10.0 ** random.integers(-3, 4)
    frames[1] = 0
    penalty = 10 ** random.uniform(-3, 0) * np.abs(frames).max()
    assert_optimal(frames, atoms, penalty, lasso(frames, atoms, penalty))


def test_lasso_agrees_with_coordinate_descent(random):
    frames, atoms = random.normal(size=(5, 30)), unit_rows(random.normal(size=(60, 30)))
    peer = Lasso(0.4 / 30, fit_intercept=False, tol=1e-12, max_iter=10**5).fit(atoms.T, frames.T)
    np.testing.assert_allclose(lasso(frames, atoms, 0.4).toarray(), peer.coef_, atol=3e-3)


def planted(random, frames, size=48, width=32, n_nonzero=3):
    atoms, codes = unit_rows(random.normal(size=(size, width))), np.zeros((frames, size))
    for code in codes:
        code[random.choice(size, n_nonzero, replace=False)] = random.choice(
            [-1, 1], n_nonzero
        ) * random.uniform(1, 2, n_nonzero)
    return codes, atoms


def test_omp_finds_planted_codes_and_stops_there(random):
    codes, atoms = planted(random, 100, width=200)
    atoms *= random.uniform(0.5, 2, (48, 1))
    found = omp(codes @ atoms, atoms, 6)
    np.testing.assert_allclose(found.toarray(), codes, atol=1e-4)
    assert found.nnz == 300


def test_omp_agrees_with_a_search_by_least_squares(random):
    frames, atoms = random.normal(size=(8, 12)), random.normal(1, 1, (25, 12))
    for frame, code in zip(frames, omp(frames, atoms, 4).toarray(), strict=True):
        chosen = []
        for _ in range(4):
            others = set(range(25)) - set(chosen)
            errors = {k: np.linalg.lstsq(atoms[[*chosen, k]].T, frame)[1][0] for k in others}
            chosen.append(min(errors, key=errors.get))
        np.testing.assert_allclose(
            code[chosen], np.linalg.lstsq(atoms[chosen].T, frame)[0], atol=1e-4
        )


def test_ksvd_recovers_a_planted_dictionary(random):
    codes, atoms = planted(random, 2000)
    frames = codes @ atoms + random.normal(0, 0.01, (2000, 32))
    learnt = ksvd(frames, frames[:48], 3, 40)
    assert np.mean(np.abs(learnt @ atoms.T).max(axis=0) > 0.99) >= 0.85
    np.testing.assert_allclose(np.linalg.norm(learnt, axis=1), 1, atol=1e-5)


def test_ksvd_spread_over_frames_is_as_good_as_in_one_piece():
    frames = spectra(9000, 3)
    atoms = frames[:32]
    for _ in range(10):
        first, second, third = (accumulate(part, atoms, 2) for part in np.split(frames, 3))
        atoms = estimate(first + second + third, atoms)
    spread, whole, start = (
        np.linalg.norm(frames - omp(frames, a, 2) @ a)
        for a in (atoms, ksvd(frames, frames[:32], 2, 10), frames[:32])
    )
    assert spread < 1.02 * whole < 0.9 * start


@pytest.mark.parametrize(
    "call",
    [lambda f, a: lasso(f, a, 0.1), lambda f, a: omp(f, a, 2), lambda f, a: ksvd(f, a, 2, 1)],
)
def test_input_is_checked_and_left_alone(call, random):
    frames, atoms = random.random((6, 4), np.float32), random.random((5, 4), np.float32)
    frames.flags.writeable = atoms.flags.writeable = False
    assert call(frames, atoms).shape in ((6, 5), (5, 4))
    assert call(frames[:0], atoms).shape in ((0, 5), (5, 4))
    with pytest.raises(ValueError, match="transpose"):
        call(frames, atoms.T)
    with pytest.raises(ValueError, match="NaN"):
        call(frames * np.nan, atoms)


@pytest.mark.slow
def test_a_first_run_rounds_as_later_ones_do(tmp_path):
    script = """
import numpy as np, daskspk.sparse
frames, atoms = (np.random.default_rng(n).random((n, 190)) / 8 for n in (300, 900))
print(daskspk.sparse.lasso(frames, atoms, 0.01).data.tobytes().hex())
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = {subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in "ab"}
    assert len(runs) == 1
