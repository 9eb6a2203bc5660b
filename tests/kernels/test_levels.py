import numpy as np
import pytest
import scipy

from daskspk.audio import levels, mixing
from daskspk.audio.assorted import assorted_noise
from daskspk.audio.voices import Voice
from daskspk.errors import DaskspkError


def p56_as_printed(samples, rate):
    """Method B, sample by sample, with its fixed thresholds 6 dB apart."""
    decay, hangover, thresholds = (
        np.exp(-1 / (0.03 * rate)),
        round(0.2 * rate),
        2.0 ** np.arange(-15, 0),
    )
    active, waited, p, q = np.zeros(15), np.full(15, hangover), 0, 0
    for sample in samples:
        p = decay * p + (1 - decay) * abs(sample)
        q = decay * q + (1 - decay) * p
        waited = np.where(q >= thresholds, 0, waited + 1)
        active += waited <= hangover
    level = 10 * np.log10(np.sum(samples**2) / active[active > 0])
    return np.interp(15.9, (level - 20 * np.log10(thresholds[active > 0]))[::-1], level[::-1])


def test_the_active_level_follows_p56_and_ignores_pauses(random):
    speech = np.pad(Voice.draw(random).speak(2, 8000, random), (0, 4000)).astype(float)
    level = levels.active_level(speech, 8000)
    assert level == pytest.approx(p56_as_printed(speech, 8000), abs=0.05)
    assert level == pytest.approx(levels.active_level(np.pad(speech, 30_000), 8000), abs=0.01)
    assert level > levels.rms_level(speech) + 0.3


# FaNT's G.712, measured with tones: dB by Hz.
FANT = {150: -13.8, 200: -5.6, 250: -1.9, 300: -0.5, 500: -0.1, 1000: -0.4, 2000: -0.5, 3000: -0.1, 3400: -0.5}  # fmt: skip


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 44100])
def test_the_telephone_band_is_fant_s(rate):
    def gain(frequency):
        tone = np.sin(2 * np.pi * frequency * np.arange(rate) / rate)
        passed = levels.telephone_band(tone, rate)[rate // 2 :]
        return levels.rms_level(passed) - levels.rms_level(tone)

    np.testing.assert_allclose([gain(f) for f in FANT], list(FANT.values()), atol=0.6)
    assert gain(100) < -28
    assert gain(3950) < -14  # what G.712 asks at 4 kHz


def test_an_offset_is_neither_speech_nor_noise(random):
    speech = np.pad(Voice.draw(random).speak(2, 8000, random), 8000).astype(float)
    level = levels.speech_level(speech + 0.2, 8000, "active")
    assert level == pytest.approx(p56_as_printed(speech, 8000), abs=0.05)
    noise = random.normal(3, 0.1, 80_000)
    assert levels.noise_level(noise, 8000, "active") == pytest.approx(-20, abs=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_active_samples_are_counted_through_bursts(seed):
    random = np.random.default_rng(seed)
    envelope, thresholds = random.exponential(size=400) ** 3, np.geomspace(0.01, 100, 20)
    held = np.array([envelope[max(0, i - 7) : i + 1].max() for i in range(400)])
    expected = (held[:, None] >= thresholds).sum(axis=0)
    np.testing.assert_array_equal(levels._samples_above(envelope, thresholds, 7), expected)


@pytest.mark.parametrize(("colour", "slope"), [("white", 0), ("pink", -1), ("brown", -2)])
def test_colours_have_their_slopes(colour, slope, random):
    frequencies, power = scipy.signal.welch(
        mixing.coloured_noise(colour, 80_001, 8000, random), 8000
    )
    assert np.polyfit(np.log(frequencies[8:-1]), np.log(power[8:-1]), 1)[0] == pytest.approx(
        slope, abs=0.05
    )


def test_draws_avoid_gaps_and_never_give_silence(random):
    noise = np.r_[np.zeros(7000), np.ones(3000)]
    recording = mixing.Recording(
        "gappy", 0, 10_000, levels.rms_level(noise), lambda a, b: noise[a:b]
    )
    assert all(mixing.draw_segment([recording], 500, random)[0].any() for _ in range(50))
    with pytest.raises(DaskspkError, match="gappy"):
        mixing.draw_segment([recording._replace(stop=7000)], 500, random)


def test_a_room_keeps_length_and_timing(random):
    speech, response = random.normal(size=900), np.r_[np.zeros(50), 3, np.zeros(9), 4e-1]
    expected = (3 * speech + 0.4 * np.r_[np.zeros(10), speech[:-10]]) / np.hypot(3, 0.4)
    np.testing.assert_allclose(mixing.reverberate(speech, response), expected, atol=1e-9)


@pytest.mark.parametrize("snr", [0, 10, 30])
def test_the_estimated_snr_is_near_the_planted_one(random, snr):
    speech = Voice.draw(random).speak(4, 16000, random)
    noise = mixing.coloured_noise("white", len(speech), 16000, random)
    gain = mixing.noise_gain(noise, 16000, snr, "active", levels.active_level(speech, 16000))
    noisy = speech + gain * noise
    assert levels.estimated_snr(noisy, 16000, levels.active_level(noisy, 16000)) == pytest.approx(
        snr, abs=1.5
    )


@pytest.mark.parametrize("rate", [8000, 16000])
def test_assorted_has_tones_and_bursts_as_well_as_hiss(rate):
    peaks, swings = [], []
    for seed in range(60):
        noise = assorted_noise(2 * rate, rate, np.random.default_rng(seed))
        power = scipy.signal.welch(noise, nperseg=rate // 16)[1]
        peaks.append((power / scipy.ndimage.median_filter(power, 21))[10:].max())
        energy = np.square(noise).reshape(100, -1).mean(axis=1)
        swings.append(np.divide(*np.percentile(energy, [95, 20])))
    assert 0.2 < np.mean(np.array(peaks) > 30) < 0.9
    assert 0.1 < np.mean(np.array(swings) > 10) < 0.9
    for samples in (1, 2, 80):
        assert np.isfinite(assorted_noise(samples, rate, np.random.default_rng(samples))).all()
