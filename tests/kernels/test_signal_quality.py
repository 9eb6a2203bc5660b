"""Measures of signal quality against their reference packages and closed forms."""

import numpy as np
import pesq
import pystoi
import pytest
import soundfile
import soxr

from daskspk.audio.voices import Voice
from daskspk.metrics.pesq import Pesq
from daskspk.metrics.signal import SiSdr
from daskspk.metrics.stoi import Estoi, Stoi


def pairs(clean, random):
    for snr in (-5, 5, 20):
        noise = random.standard_normal(len(clean), np.float32) * clean.std() * 10 ** (-snr / 20)
        yield 0.3 * (clean + noise)
    yield np.clip(clean, -clean.std(), clean.std())
    yield np.convolve(clean, random.normal(size=900) * 0.995 ** np.arange(900))[: len(clean)].astype("f")  # fmt: skip


def worst_gap(clean, rate, random):
    return max(
        abs(ours(heard, clean, rate) - pystoi.stoi(clean, heard, rate, extended))
        for heard in pairs(clean, random)
        for ours, extended in ((Stoi(), False), (Estoi(), True))
    )


def test_stoi_is_pystois_where_neither_resamples(random):
    assert worst_gap(Voice.draw(random).speak(2, 10_000, random), 10_000, random) < 1e-6


@pytest.mark.speech
@pytest.mark.parametrize("rate", [8000, 16_000, 44_100, 19_980])
def test_stoi_agrees_with_pystoi_on_speech(rate, root, random):
    clean = soundfile.read(min(root.glob("data/an4/fash/*")), dtype="float32")
    assert worst_gap(soxr.resample(*clean, rate), rate, random) < (1e-3 if rate == 19_980 else 1e-5)


@pytest.mark.parametrize("metric", [Stoi(), Estoi(), Pesq()])
def test_too_little_speech_has_no_figure(metric, random):
    short = random.standard_normal(800, np.float32)
    assert np.isnan(metric(short, short, 8000))
    assert np.isnan(metric(*[np.zeros(16_000, np.float32)] * 2, 8000))


def test_si_sdr_is_the_planted_ratio_at_any_gain_and_offset():
    clean, other = (np.sin(2 * np.pi * f * np.arange(8000) / 8000, dtype="f") for f in (100, 700))
    assert SiSdr()(-3 * (clean + 0.1 * other) + 0.5, clean, 8000) == pytest.approx(20, abs=1e-3)
    assert SiSdr()(clean, clean, 8000) == np.inf


@pytest.mark.parametrize(("rate", "mode"), [(8000, "nb"), (16_000, "wb")])
def test_pesq_is_the_packages(rate, mode, random):
    clean = Voice.draw(random).speak(2, rate, random)
    heard = clean + 0.01 * random.standard_normal(len(clean), np.float32)
    assert Pesq()(heard, clean, rate) == pesq.pesq(rate, clean, heard, mode)
