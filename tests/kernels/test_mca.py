import numpy as np
import pytest
from sklearn.linear_model import Lasso

from daskspk.arrays import unit_rows
from daskspk.models import mca
from daskspk.sparse.lasso import Coder


def test_each_pruning_rule_keeps_what_it_says():
    background = np.eye(4, dtype=np.float32)[:2]
    atoms = unit_rows(np.float32([[1, 0, 0, 0.1], [1, 1, 1, 0], [0.1, 0.1, 0, 1], [1, 0.9, 0, 0]]))
    frames = atoms[[3, 3, 3, 1]]

    def kept(rule):
        return (mca.prune(atoms, background, frames, 2, rule, 1) @ atoms.T).argmax(axis=1).tolist()

    assert kept("usage") == [3, 1]
    assert kept("coherence") == [2, 1]
    assert kept("printed") == [0]  # nearly a background atom, and one too few


def test_the_noise_dictionary_finds_what_speech_atoms_cannot_explain(random):
    atoms = np.eye(20, dtype=np.float32)
    noise = unit_rows(np.float32([[0] * 10 + [1] * 10]))
    frames = unit_rows(atoms[random.integers(10, size=80)] + noise)
    learnt = mca.learn_noise(Coder.prepare(atoms[:10], 0.02), frames, frames[:0], 1, 10, 0)
    assert abs(learnt @ noise.T).item() > 0.99


def test_atoms_in_noise_equal_the_noisy_frames(random):
    speakers, noise = (
        random.gamma(0.5, 1, (3, 2, 16)).astype(np.float32),
        random.uniform(1, 2, 16).astype(np.float32),
    )
    joint = mca.JointDictionary.of(speakers**0.15, speakers[0, :0], penalty=0.05, exponent=0.3)
    # Speech and noise have half the energy each, and the utterance is scaled to an energy of one.
    heard, quiet = ((speakers[1] + noise) / 2) ** 0.15, (noise / 2) ** 0.15
    coder = joint.coder.with_atoms(mca.Noise.of(quiet, 0.5, 0.3).added_to(joint.powers))
    np.testing.assert_allclose(coder.atoms[2:4], unit_rows(heard), atol=1e-5)
    np.testing.assert_allclose(joint.shares(coder, heard), [0, 1, 0], atol=0.02)


def test_a_claim_is_the_lasso_over_that_speaker_and_the_background(random):
    speakers = random.gamma(0.5, 1, (4, 6, 16)).astype(np.float32)
    speakers[2, 3:] = 0  # padding
    background = unit_rows(random.gamma(0.5, 1, (70, 16)).astype(np.float32))
    frames = unit_rows(np.float32(random.random((600, 6)) ** 4) @ speakers[1])
    wanted = np.array([True, True, True, False])
    shares = mca.Claims.of(speakers, 0.3).shares(
        Coder.prepare(background, 0.05), frames, None, wanted
    )
    for share, own in zip(shares, speakers[wanted], strict=True):
        peer = Lasso(0.05 / 16, fit_intercept=False, tol=1e-9, max_iter=100_000)
        codes = np.abs(
            peer.fit(np.vstack([unit_rows(own), background]).T.astype(float), frames.T).coef_
        )
        assert share == pytest.approx(codes[:, :6].sum() / codes.sum(), abs=2e-3)
    assert shares.argmax() == 1


def test_atoms_take_the_level_of_their_frames():
    frames = np.float32([[2, 0], [8, 0], [0, 3]])
    np.testing.assert_allclose(
        mca.at_speech_level(np.float32([[-1, 0], [0, 1]]), frames, 1), [[4, 0], [0, 3]], rtol=1e-4
    )
