"""The rate follows the corpus, the SNR covers its whole band, and the results name both."""

import csv
from pathlib import Path

import numpy as np
import pytest
import scipy
import soundfile
import soxr

import daskspk
from daskspk import report
from daskspk.audio import levels
from daskspk.corpus.synthetic import write_voices

# Its vector says at which rate it was called, and whether there was anything above 4 kHz.
SPY = """
import numpy as np

def spy(waveform, rate, log):
    power = np.abs(np.fft.rfft(waveform * np.hanning(len(waveform)))) ** 2
    above = power[np.fft.rfftfreq(len(waveform), 1 / rate) > 4500].sum() > 1e-7 * power.sum()
    print(rate, above, file=open(log + ".log", "a"))
    return np.log(power[:2000].reshape(20, -1).sum(axis=1))
"""


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bands")
    for seed, (name, rate) in enumerate([("wide", 16000), ("narrow", 8000), ("studio", 48000)]):
        write_voices(folder / name, 4, 3, 1.0, rate, seed)
    for file in folder.glob("narrow/*/*.flac"):
        (copy := folder / "upsampled" / file.relative_to(folder / "narrow")).parent.mkdir(
            parents=True, exist_ok=True
        )
        soundfile.write(copy, soxr.resample(soundfile.read(file)[0], 8000, 16000), 16000)
    return folder


@pytest.mark.parametrize(
    ("corpus", "given", "asked", "used", "heard", "note"),
    [
        ("wide", None, 16000, 16000, "16000 True", ""),
        ("wide", None, None, 16000, "16000 True", ""),
        ("studio", None, None, 16000, "16000 True", ""),
        ("studio", None, 24000, 24000, "24000 True", ""),
        ("narrow", None, None, 8000, "8000 False", ""),
        ("upsampled", None, None, 8000, "8000 False", ""),
        ("narrow", None, 16000, 8000, "16000 False", "above 4 kHz: the corpus holds no more"),
        ("wide", 8000, 16000, 8000, "16000 False", "above 4 kHz: the experiment's sample_rate is 8000"),
    ],
)  # fmt: skip
def test_a_system_hears_its_band_or_the_results_say_why_not(
    corpus, given, asked, used, heard, note, corpora, evaluate, cli, tmp_path
):
    Path("spy.py").write_text(SPY)
    system = {"embedder": {"call": "spy:spy", "args": {"log": str(tmp_path / "calls")}}}
    experiment = {
        "task": "identification",
        "systems": ["mine"],
        "corpus": {"path": str(corpora / corpus)},
        "system": {"mine": system | ({"sample_rate": asked} if asked else {})},
    }
    cube = evaluate(experiment | ({"sample_rate": given} if given else {}), out="out")
    assert set(Path("calls.log").read_text().splitlines()) == {heard}
    assert cube.sample_rate == cube.heard_rate == used
    shown = " ".join(cli("show", "out").split())
    assert note in shown
    assert ("hears nothing above" in shown) == bool(note)


def test_a_narrow_background_keeps_the_systems_that_it_trains_to_its_band(corpora, evaluate):
    experiment = {
        "task": "verification",
        "systems": ["gmm-ubm"],
        "corpus": {
            "path": str(corpora / "wide"),
            "background": {"path": str(corpora / "upsampled"), "prefix": "b"},
        },
    }
    cube = evaluate(experiment)
    assert (cube.sample_rate, cube.heard_rate.item()) == (16000, 8000)


def test_the_default_snr_counts_rumble(corpora, evaluate, write_audio, client, random):
    lowpass = scipy.signal.butter(4, 80, fs=16000, output="sos")
    write_audio("noise/car.wav", scipy.signal.sosfilt(lowpass, random.normal(size=80_000)), 16000)
    experiment = {
        "task": "identification",
        "systems": ["pitch"],
        "corpus": {"path": str(corpora / "wide")},
        "noise": {"path": "noise", "test": "car", "snr": 5},
    }
    evaluate(experiment, out="out")
    daskspk.export("out", "audio", "audio", client=client)
    for file in Path("audio/clean/wav").iterdir():
        speech, rate = soundfile.read(file)
        noise = soundfile.read(f"audio/car_5dB/wav/{file.name}")[0] - speech
        assert levels.active_level(speech, rate) - 20 * np.log10(noise.std()) == pytest.approx(
            5, abs=0.05
        )
    assert "sample_rate 16000\nsnr_measure active\n" in Path("audio/car_5dB/about").read_text()


@pytest.mark.rendered
def test_every_table_plot_and_export_names_the_measure_and_the_rate(experiment, evaluate, cli):
    experiment["noise"]["measure"], words = "rms", "8 kHz, SNR by RMS"
    cube = evaluate(experiment, systems=["pitch", "exemplar"], out="out")
    assert words in cli("show", "out")
    assert words in cli("compare", "out")
    for name in ("t.md", "t.tex", "t.csv"):
        cli("export", "out", name)
    assert all(words in Path(name).read_text() for name in ("t.md", "t.tex"))
    row = next(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert (row["snr_measure"], row["sample_rate"]) == ("rms", "8000")
    cli("export", "out", "kaldi", "--format", "kaldi")
    assert Path("kaldi/white_10dB/about").read_text() == "sample_rate 8000\nsnr_measure rms\n"
    page = Path("out/report.html").read_text()
    assert page.count(words) >= page.count("<table") + 4
    for plot in (report.plot_snr, report.plot_det, report.plot_heat_map):
        assert plot(cube).get_supxlabel() == words


@pytest.mark.speech
@pytest.mark.slow
def test_the_baseline_survives_a_telephone(root, evaluate):
    experiment = {
        "task": "identification",
        "systems": ["gmm-ubm", "plain"],
        "sample_rate": 8000,
        "corpus": {"path": str(root / "data/an4")},
        "max_speakers": 40,
        "protocol": {"test": 3},
        "channel": {"test": "telephone"},
        "system": {"plain": {"base": "gmm-ubm", "mfcc": {"normalise": "none"}}},
    }
    default, plain = evaluate(experiment).accuracy.values.ravel()
    assert default > plain + 0.05
