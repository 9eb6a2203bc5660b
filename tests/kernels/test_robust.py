import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import multivariate_normal

from daskspk.audio.levels import telephone_band
from daskspk.audio.voices import Voice
from daskspk.features.pitch import PITCHES, pitch_histogram
from daskspk.features.scene import Scene
from daskspk.features.spectra import Analysis
from daskspk.models import exemplars, vts

BANDS = 4
ALL = np.ones(2 * BANDS, bool)


def mixture(random, spread):
    roots = random.normal(0, spread / 3, (3, 2 * BANDS, 2 * BANDS)) + spread * np.eye(2 * BANDS)
    means = np.hstack([random.normal(0, 3, (3, BANDS)), random.normal(0, 0.1, (3, BANDS))])
    return vts.FullGmm(*map(np.float32, ([0.2, 0.3, 0.5], means, roots @ roots.mT)))


def draw(model, count, random):
    chosen = random.choice(3, count, p=[0.2, 0.3, 0.5])
    white = random.normal(size=(count, 2 * BANDS, 1))
    return np.float32(model.means[chosen] + (model.roots[chosen] @ white)[..., 0]), chosen


def noise_like(level, count, random):
    return np.float32(random.normal(0, 0.2, (count, 2 * BANDS)) + np.r_[level, [0] * BANDS])


def added(speech, noise):
    """Powers add, and the deltas follow by the chain rule."""
    static = np.logaddexp(speech[:, :BANDS], noise[:, :BANDS])
    deltas = sum(np.exp(x[:, :BANDS] - static) * x[:, BANDS:] for x in (speech, noise))
    return np.hstack([static, deltas])


def test_posteriors_are_scipy_s(random):
    model = mixture(random, 2.0)
    frames = draw(model, 600, random)[0]
    parts = zip(model.means, model.covariances, strict=True)
    densities = np.array([multivariate_normal(*part).logpdf(frames) for part in parts]).T
    truth = softmax((densities + np.log(model.weights)) / 3, axis=1)
    np.testing.assert_allclose(model.posteriors(frames, 3), truth, atol=1e-3)


def test_em_finds_planted_covariances(random):
    truth = mixture(random, 0.4)
    frames, model = (
        draw(truth, 30_000, random)[0],
        vts.FullGmm(truth.weights[::-1], truth.means + 0.2, np.float32([np.eye(2 * BANDS)] * 3)),
    )
    for _ in range(3):
        model = vts.estimate(
            vts.accumulate(model, frames[::2]) + vts.accumulate(model, frames[1::2])
        )
    np.testing.assert_allclose(model.weights, truth.weights, atol=0.01)
    np.testing.assert_allclose(model.covariances, truth.covariances, atol=0.025)


def test_the_series_agrees_with_really_adding_noise(random, monkeypatch):
    monkeypatch.setattr(vts, "PHASE", 0)
    monkeypatch.setattr(vts, "DELTA_PHASE", 0)
    model = mixture(random, 0.15)
    speech, chosen = draw(model, 60_000, random)
    noise = noise_like([-2, 0, 1, 3], len(speech), random)
    moved, heard = vts.in_noise(model, noise, ALL)[0], added(speech, noise)
    for c in range(3):
        np.testing.assert_allclose(moved.means[c], heard[chosen == c].mean(axis=0), atol=0.02)
        np.testing.assert_allclose(moved.covariances[c], np.cov(heard[chosen == c].T), atol=0.004)


@pytest.mark.parametrize("passed", [ALL, np.tile([False, True, True, True], 2)])
def test_a_planted_voice_is_found_through_noise_and_a_filter(passed, random):
    model, shifts = mixture(random, 0.4), np.float32(random.normal(0, 0.7, (20, 3, 2 * BANDS)))
    own = model.means + (model.roots @ shifts[7][..., None])[..., 0]
    speech = draw(vts.FullGmm(model.weights, own, model.covariances), 500, random)[0]
    noise = noise_like([-1, 0, -2, 1], 600, random)
    heard = np.where(passed, added(speech, noise[:500]), np.float32(-9))
    zeroth, first = vts.statistics(model, heard, noise[500:], passed, 1, 100)
    assert vts.score(zeroth[None], first[None], shifts).argmax() == 7


def test_noise_takes_information_away(random):
    model = mixture(random, 0.4)
    speech, kept = draw(model, 400, random)[0], []
    for level in (-30, 0, 30):
        noise = noise_like([level] * BANDS, 400, random)
        kept.append(vts.statistics(model, added(speech, noise), noise, ALL, 1, 1e9)[0].sum())
    assert kept[::2] == pytest.approx([400, 0], abs=0.1)
    assert 40 < kept[1] < 360


@pytest.mark.parametrize(("frames", "models"), [(1, 3), (700, 70)])
def test_closeness_is_that_of_a_plain_search(frames, models, random):
    shapes = (frames, 12), (models, 40, 12), (models, 12)
    spectra, examples, noise = (np.exp(random.normal(0, 3, s), dtype="f") for s in shapes)
    truth = [cdist(spectra**0.1, e**0.1, "cosine").min(axis=1) for e in examples + noise[:, None]]
    found = exemplars.closeness(spectra, examples, noise, 0.1)
    np.testing.assert_allclose(found, -np.log(truth).T, atol=1e-3)


def test_clustering_finds_planted_spectra(random):
    truth = np.exp(random.normal(0, 3, (5, 12)))
    spectra = np.float32(truth.repeat(200, axis=0) * np.exp(random.normal(0, 0.1, (1000, 12))))
    np.testing.assert_allclose(exemplars.cluster(spectra, 5, 0.1), truth, rtol=0.03)


@pytest.mark.parametrize(("pitch", "rate"), [(85, 8000), (130, 16000), (260, 44100)])
def test_a_planted_pitch_is_found_at_0_db_with_no_fundamental(pitch, rate, random):
    time = np.arange(2 * rate) / rate
    voice = sum(np.sin(2 * np.pi * k * pitch * time) / k for k in range(2, 14)) * (time % 0.5 < 0.3)
    histogram = pitch_histogram(voice + random.normal(0, voice.std(), len(time)), rate)
    assert histogram[abs(np.log(PITCHES / pitch)) < 0.08].sum() > 0.9


@pytest.mark.parametrize("rate", [8000, 16000])
def test_a_telephone_s_band_is_found_and_gain_is_not_heard(rate, random):
    speech, analysis = Voice.draw(random).speak(2, rate, random), Analysis.of(rate)
    speech += random.normal(0, 0.3 * speech.std(), len(speech))
    whole, louder, cut = (
        Scene.of(analysis.magnitudes(each), analysis, 32, 0.2)
        for each in (speech, 64 * speech, telephone_band(speech, rate))
    )
    np.testing.assert_allclose(whole.power, louder.power, rtol=1e-4)
    assert whole.passed.all()
    assert cut.passed[[0, 1, 8, 20, -1]].tolist() == [False, False, True, True, False]
    hum = 8 * speech.std() * np.sin(2 * np.pi * 100 * np.arange(len(speech)) / rate)
    humming = analysis.magnitudes(telephone_band(speech + hum, rate))
    assert (Scene.of(humming, analysis, 32, 0.2).passed == cut.passed).all()
