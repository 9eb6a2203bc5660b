import numpy as np
import pytest
import scipy
from scipy.special import i0, i1

from daskspk.audio.decoding import Origin, decode
from daskspk.audio.voices import Voice
from daskspk.enhance import Enhancer, rpca
from daskspk.enhance._recursions import average_by_snr, track_minima
from daskspk.enhance.lrr import represent
from daskspk.enhance.nmf import factorise
from daskspk.enhance.pwf import MIDPOINT, SLOPE, critical_bands, masking_threshold
from daskspk.features.spectra import Analysis
from daskspk.settings.component import Components

ENHANCERS = Components().of_kind(Enhancer)
ANALYSIS = Analysis.of(8000)


def run(name, magnitudes):
    return ENHANCERS[name]().in_blocks(magnitudes, ANALYSIS)


@pytest.fixture
def noisy(random):
    speech = Voice.draw(random).speak(1.2, 8000, random)
    return ANALYSIS.magnitudes(speech + random.normal(0, 0.5 * speech.std(), len(speech)))


def nuclear(matrix):
    return np.linalg.svd(matrix.astype(float), compute_uv=False).sum()


def soft(values, level):
    return np.sign(values) * np.maximum(np.abs(values) - level, 0)


def shrunk(matrix, level):
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return left * soft(values, level) @ right


@pytest.mark.parametrize(("shape", "rank"), [((120, 80), 3), ((80, 200), 5), ((200, 200), 15)])
def test_rpca_recovers_planted_parts(shape, rank, random):
    low_rank = random.normal(size=(shape[0], rank)) @ random.normal(size=(rank, shape[1]))
    sparse = (random.random(shape) < 0.05) * random.normal(0, 10, shape)
    found = rpca(low_rank + sparse, 1 / np.sqrt(max(shape)))
    for part, truth in zip(found, (low_rank, sparse), strict=True):
        assert np.linalg.norm(part - truth) < 3e-3 * np.linalg.norm(truth)


@pytest.mark.parametrize("penalty", [0.018, 0.058])
def test_rpca_reaches_the_optimum_of_plain_admm(noisy, penalty):
    data = noisy[:, ::2].astype(float)
    low_rank, dual, level = 0 * data, 0 * data, 8 * data.mean()
    for _ in range(300):
        sparse = soft(data - low_rank + dual, penalty * level)
        low_rank = shrunk(data - sparse + dual, level)
        dual += data - low_rank - sparse
    ours, best = (
        nuclear(m) + penalty * np.abs(data - m).sum() for m in (rpca(data, penalty)[0], low_rank)
    )
    assert ours == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("shape", [(1, 30), (30, 1), (3, 257), (40, 40)])
def test_rpca_takes_degenerate_matrices(shape):
    for value in (0, 1e-20, 5):
        low_rank, sparse = rpca(np.full(shape, value), 0.9)
        np.testing.assert_allclose(low_rank, value, rtol=2e-3)
        np.testing.assert_allclose(low_rank + sparse, value, rtol=1e-6)


@pytest.mark.parametrize(("penalty", "bursts"), [(0.01, 0), (0.05, 0), (0.005, 1)])
def test_lrr_reaches_the_optimum_of_plain_admm(penalty, bursts, random):
    data = random.normal(size=(50, 2)) @ random.normal(size=(2, 20))
    data += random.laplace(0, 0.5, data.shape)
    if bursts:  # like clean speech, whose loud frames are far above the rest
        data = np.abs(data) * np.exp(random.normal(-2, 2, (50, 1)) + random.normal(0, 1, 20))
    codes, tie_dual, fit_dual = np.zeros((50, 50)), np.zeros((50, 50)), 0 * data
    inverse = np.linalg.inv(0.02 * data @ data.T + np.eye(50))
    for _ in range(1500):
        copy, error = (
            shrunk(codes + tie_dual, 1),
            soft(data - codes @ data + fit_dual, penalty / 0.02),
        )
        codes = (0.02 * (data - error + fit_dual) @ data.T + copy - tie_dual) @ inverse
        fit_dual += data - codes @ data - error
        tie_dual += codes - copy
    ours, best = (
        nuclear(predicted @ np.linalg.pinv(data)) + penalty * np.abs(data - predicted).sum()
        for predicted in (represent(data.astype(np.float32), penalty)[0], copy @ data)
    )
    assert ours == pytest.approx(best, rel=5e-3)


def test_subtraction_takes_off_the_noise_power():
    power = np.float32([[4, 1]] * 2 + [[13, 1]] * 8)
    params = ENHANCERS["ss"](quiet=0.2, over=1, floor=-20)
    result = params.enhance(np.sqrt(power), ANALYSIS) ** 2
    np.testing.assert_allclose(result[[0, -1]], [[0.04, 0.01], [9, 0.01]], rtol=1e-5)


@pytest.mark.parametrize("name", ["wiener", "mmse"])
def test_gains_follow_the_printed_formulas(name, random):
    magnitudes = (random.rayleigh(1, (50, 6)) * random.choice([1, 4], (50, 1))).astype(np.float32)
    params = ENHANCERS[name](quiet=0.2, memory=0.98, floor=-25)
    noise = (magnitudes[np.argsort((magnitudes**2).sum(axis=1))[:10]] ** 2).mean(axis=0)
    previous, expected = noise, []
    for frame in magnitudes.astype(float):
        posterior = frame**2 / noise
        prior = np.maximum(0.98 * previous / noise + 0.02 * np.maximum(posterior - 1, 0), 10**-2.5)
        gain = prior / (1 + prior)
        if name == "mmse":
            v = gain * posterior
            gain = (
                np.sqrt(np.pi * v)
                / 2
                / posterior
                * np.exp(-v / 2)
                * ((1 + v) * i0(v / 2) + v * i1(v / 2))
            )
        expected.append(gain * frame)
        previous = expected[-1] ** 2
    np.testing.assert_allclose(params.enhance(magnitudes, ANALYSIS), expected, rtol=1e-3)


def test_mcra_follows_a_rise_in_noise_but_not_a_burst_of_speech(random):
    level = np.r_[np.ones(300), np.full(700, 10.0)][:, None]
    power = (level * random.exponential(1, (1000, 64))).astype(np.float32)
    power[100:120] *= 100
    noise = track_minima(power, np.ones(64, np.float32), np.full(64, 5.0), 0.85)
    smooth, least, estimate, present = np.ones(64), np.ones(64), np.ones(64), np.zeros(64)
    for frame, found in zip(
        power.astype(float), noise, strict=True
    ):  # as Rangachari and Loizou print it
        before, smooth = smooth, 0.7 * smooth + 0.3 * frame
        least = np.where(
            least < smooth, 0.998 * least + 0.002 / 0.2 * (smooth - 0.8 * before), smooth
        )
        present = 0.2 * present + 0.8 * (smooth > 5 * least)
        memory = 0.85 + 0.15 * present
        estimate = memory * estimate + (1 - memory) * frame
        np.testing.assert_allclose(found, estimate, rtol=1e-3)
    steady, burst, risen = noise[50:100].mean(), noise[119].mean(), noise[-100:].mean()
    np.testing.assert_allclose([steady, risen], [1, 10], rtol=0.25)
    assert burst < 6  # the first frame or two of speech 20 dB up get in, before it is detected


def test_the_perceptual_filter_tracks_noise_and_knows_masking(random):
    power = random.gamma(10, 0.1, (400, 18)).astype(np.float32)
    power[200:260] *= 100
    noise = average_by_snr(power, np.full(18, 2, np.float32), SLOPE, MIDPOINT)
    np.testing.assert_allclose(noise[[199, 259]].mean(axis=1), 1, atol=0.15)
    np.testing.assert_allclose(critical_bands(ANALYSIS.frequencies).sum(axis=0), 1, rtol=1e-6)
    # Masking spreads upwards at about 10 dB a Bark, and downwards at about 25.
    spread = (
        10 * np.log10(masking_threshold(np.eye(18)[[8]]) / masking_threshold(np.ones((1, 18))))[0]
    )
    assert spread[12] - spread[13] == pytest.approx(10, abs=1)
    assert spread[5] - spread[4] == pytest.approx(25, abs=2)


def test_nmf_never_raises_the_divergence_and_finds_a_planted_basis(random):
    bases, weights = random.dirichlet(np.full(30, 0.3), 2), random.gamma(0.3, 10, (200, 2))
    data, fixed = (weights @ bases + 1e-6).astype(np.float32), bases[:1].astype(np.float32)
    fits = [factorise(data, fixed, 1, 0, n) for n in (1, 2, 3, 5, 20, 400)]
    assert (np.diff([scipy.special.kl_div(data, w @ b).sum() for w, b in fits]) < 0).all()
    np.testing.assert_allclose(fits[-1][1], bases, atol=0.01)


@pytest.mark.parametrize("name", ENHANCERS)
def test_enhancers_do_something_and_ignore_gain(name, noisy):
    result = run(name, noisy)
    assert np.linalg.norm(result - noisy) > 0.1 * np.linalg.norm(noisy) < np.linalg.norm(result)
    for gain in np.float32([1e-3, 300]):
        assert np.linalg.norm(run(name, gain * noisy) / gain - result) < 2e-3 * np.linalg.norm(
            result
        )


@pytest.mark.parametrize("name", ENHANCERS)
def test_enhancers_take_digital_silence_and_a_few_frames(name, noisy):
    noisy[:60] = 0
    for magnitudes in (noisy, noisy[:20], noisy[-1:], noisy[-4:]):
        result = run(name, magnitudes)
        assert result.shape == magnitudes.shape
        assert np.isfinite(result).all()


@pytest.mark.speech
@pytest.mark.parametrize("name", ENHANCERS)
def test_enhancers_raise_the_snr_of_real_speech(name, root, random):
    gains = []
    for path in sorted(root.glob("data/an4/*/cen5*"))[1:12:2]:
        speech = decode(Origin(str(path)), 8000)[0]
        spectrum = ANALYSIS.transform(speech + random.normal(0, speech.std(), len(speech)))
        result = ANALYSIS.synthesise(spectrum * run(name, np.abs(spectrum)) / np.abs(spectrum))
        likeness = np.corrcoef(result, speech[: len(result)])[0, 1] ** 2
        gains.append(10 * np.log10(likeness / (1 - likeness)))
    assert np.mean(gains) > 1.5
