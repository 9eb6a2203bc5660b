"""Mixtures as the systems hear them, taken from a real store."""

import numpy as np
import pytest
import soundfile

from daskspk.audio import levels
from daskspk.conditions.base import CLEAN, Condition
from daskspk.conditions.batch import MIXING_VERSION, render
from daskspk.engine.dask.cluster import Workers
from daskspk.engine.preparation import Request, prepare
from daskspk.engine.progress import Progress
from daskspk.settings import load
from daskspk.store import Store
from daskspk.store.results import open_results


@pytest.fixture
def data(client):
    def call(experiment):
        store = Store.open("store")
        workers = Workers(store, Progress(), client)
        prepared = prepare(Request.of(load(experiment)), store, workers, Progress())
        assert not prepared.problems
        return prepared.plan.repeats[0].folds[0]

    return call


def heard(parts):
    return [
        each.signal.samples for part in parts for each in render(Store.open("store"), part.batch)
    ]


@pytest.mark.parametrize("measure", ["active", "p56", "rms"])
@pytest.mark.parametrize("channel", ["none", "telephone"])
def test_the_snr_is_exact_at_any_gain(
    measure, channel, experiment, data, own_voices, write_audio, random
):
    for path in list(own_voices.glob("*/*.flac")):
        write_audio(
            path.with_suffix(".wav"),
            soundfile.read(path)[0] * 10 ** random.uniform(-3, 0),
            subtype="FLOAT",
        )
        path.unlink()
    for name, gain in (("loud", 0.3), ("faint", 3e-4)):
        write_audio(f"noise/{name}.wav", random.normal(0, gain, 40_000), subtype="FLOAT")
    experiment["corpus"]["path"], experiment["channel"] = str(own_voices), {"test": channel}
    experiment["noise"] = {
        "path": "noise",
        "test": ["loud", "faint", "brown"],
        "snr": [-5, 5, 20],
        "measure": measure,
    }
    found = data(experiment)
    clean = heard(found.tests(Condition(channel=channel)))
    for noise, snr in zip(experiment["noise"]["test"], (-5, 5, 20), strict=True):
        for speech, noisy in zip(
            clean, heard(found.tests(Condition(noise, snr, channel))), strict=True
        ):
            measured = levels.speech_level(speech, 8000, measure) - levels.noise_level(
                noisy - speech, 8000, measure
            )
            assert measured == pytest.approx(snr, abs=0.01)


def test_mixing_is_as_its_version_says(experiment, data, write_audio, random):
    """Imported scores rest on these samples. If they must change, raise MIXING_VERSION."""
    write_audio("noise/hiss.wav", random.normal(0, 0.1, 30_000))
    write_audio("rooms/hall.wav", random.normal(0, 0.1, 500) * np.exp(-np.arange(500) / 100))
    experiment["channel"], found = {"path": "rooms", "test": ["none", "telephone", "hall"]}, []
    for measure, channel, names in (
        ("active", "none", ["white", "pink", "assorted", "hiss"]),
        ("p56", "telephone", ["brown"]),
        ("rms", "hall", ["hiss"]),
    ):
        experiment["noise"] = {"path": "noise", "test": names, "snr": 5, "measure": measure}
        tests = data(experiment).tests
        for waveform in (heard(tests(Condition(name, 5, channel)))[0] for name in names):
            found.append(waveform @ np.random.default_rng(0).normal(size=len(waveform)))
    assert MIXING_VERSION == 2
    np.testing.assert_allclose(
        found, [-0.3023, -1.7258, 1.6043, -7.6282, 8.4436, -10.2502], atol=1e-3
    )


def test_a_short_noise_at_another_rate_covers_the_speech(experiment, data, write_audio, random):
    write_audio("noise/short.wav", random.normal(0, 0.1, 6615), 22050)
    experiment["noise"] = {"path": "noise", "test": ["short"], "snr": [0]}
    found = data(experiment)
    for clean, noisy in zip(
        heard(found.tests(CLEAN)), heard(found.tests(Condition("short", 0))), strict=True
    ):
        noise = noisy - clean
        assert (
            noise[: len(noise) // 400 * 400].reshape(-1, 400).std(axis=1).min() > 0.7 * noise.std()
        )


@pytest.mark.parametrize("files", [1, 2])
def test_training_and_tests_never_share_noise(files, experiment, data, write_audio, random):
    """The noise is positive in its first half, and negative in its second."""
    noise = random.uniform(0.1, 0.5, 8000) * np.repeat([1, -1], 4000)
    for i, part in enumerate(np.split(noise, files)):
        write_audio(f"noise/hum/{i}.wav", part)
    experiment["noise"] = {
        "path": "noise", "types": {"alias": "noise/hum/*.wav"}, "test": ["hum", "alias"], "snr": [0],
        "train": ["hum"], "train_snr": [0],
    }  # fmt: skip
    found = data(experiment)
    clean, both = found.training("ubm", noisy=False), found.training("ubm", noisy=True)
    for speech, noisy in zip(heard(clean), heard(both[len(clean) :]), strict=True):
        assert (noisy > speech).all()
    for name in ("hum", "alias"):
        for speech, noisy in zip(
            heard(found.tests(CLEAN)), heard(found.tests(Condition(name, 0))), strict=True
        ):
            assert (noisy < speech).all()


def test_the_record_rebuilds_each_mixture(experiment, data, evaluate, voices, write_audio, random):
    for name in "ab":
        write_audio(f"noise/hiss/{name}.wav", random.normal(0, 0.1, 30_000))
    experiment["noise"] = {"path": "noise", "test": ["hiss"], "snr": [3]}
    evaluate(experiment, out="out")
    record = open_results("out", "scores").isel(condition=1).load()
    assert set(record.noise_file.values) == {"a.wav", "b.wav"}
    for i, mixture in enumerate(heard(data(experiment).tests(Condition("hiss", 3)))):
        speech = soundfile.read(voices / f"{record.test_id.values[i]}.flac")[0]
        noise = soundfile.read(
            f"noise/hiss/{record.noise_file.values[i]}", len(speech), int(record.noise_offset[i])
        )[0]
        np.testing.assert_allclose(mixture, speech + float(record.noise_gain[i]) * noise, atol=1e-6)


def test_babble_and_speech_shaped_noise_come_from_the_background(experiment, data):
    experiment |= {
        "task": "verification",
        "noise": {"test": ["babble", "speech-shaped"], "snr": [0]},
    }
    found, spectra, peaks = data(experiment), [], []
    clean = np.concatenate(list(heard(found.tests(CLEAN))))
    for name in experiment["noise"]["test"]:
        noise = np.concatenate(list(heard(found.tests(Condition(name, 0))))) - clean
        frames = np.abs(np.fft.rfft(noise[:100_000].reshape(-1, 100) * np.hanning(100))) ** 2
        spectra.append(10 * np.log10(frames.mean(axis=0)))
        peaks.append(np.std(np.log(frames[:, 20:40].sum(axis=1))))
    assert np.abs(spectra[0] - spectra[1])[2:-2].max() < 4 < np.ptp(spectra[0]) / 3
    assert peaks[0] > peaks[1]


def test_noisy_enrolment_changes_only_the_noisy_cells(experiment, evaluate):
    experiment["noise"]["snr"] = [-5]
    clean = evaluate(experiment).cllr.squeeze()
    experiment["noise"]["applies_to"] = "both"
    matched = evaluate(experiment).cllr.squeeze()
    assert matched[1] == clean[1]
    assert matched[0] != clean[0]
