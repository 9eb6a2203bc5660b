"""Mixtures as the systems hear them, taken from a real store."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from daskspk.audio import levels
from daskspk.conditions.base import CLEAN, Condition
from daskspk.conditions.batch import MIXING_VERSION, noise_draws, render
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
        assert not prepared.problems, prepared.problems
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
    assert MIXING_VERSION == 3
    np.testing.assert_allclose(
        found, [-0.3023, -1.7258, -2.2451, -7.6282, 8.4436, -10.2502], atol=1e-3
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


SMALL_ROOM = {"kind": "room", "rt60": 0.2, "rooms": 2}


def snrs(clean, noisy):
    return [
        levels.speech_level(speech, 8000, "active")
        - levels.noise_level(mixed - speech, 8000, "active")
        for speech, mixed in zip(clean, noisy, strict=True)
    ]


def record_of(parts):
    return noise_draws.function(Store.open("store"), parts[0].batch)


def test_the_snr_holds_where_the_noise_enters(experiment, data):
    low = {"kind": "band", "high": 1000}
    steps = {
        "room": [SMALL_ROOM], "low": [low], "after": [low, "noise"], "before": ["noise", low],
        "played": [low, SMALL_ROOM], "talk": [{"kind": "talker", "ratio": 3}],
        "talk-first": [{"kind": "talker", "ratio": 3}, "noise"],
    }  # fmt: skip
    experiment |= {"task": "verification", "channel": {"steps": steps}}
    tests = data(experiment).tests
    clean, noisy = ({c: heard(tests(Condition(noise, 10, c))) for c in ["none", *steps]} for noise in (None, "white"))  # fmt: skip
    for channel in ("room", "after", "played"):
        np.testing.assert_allclose(snrs(clean[channel], noisy[channel]), 10, atol=0.01)
    assert min(snrs(clean["before"], noisy["before"])) > 12
    np.testing.assert_array_equal(noisy["low"][0], noisy["before"][0])
    # The noise and the talker are each set against the speaker alone, in either order.
    np.testing.assert_allclose(noisy["talk"][0], noisy["talk-first"][0], atol=1e-6)
    for speech, both in zip(clean["none"], clean["talk"], strict=True):
        ratio = np.subtract(*(levels.speech_level(w, 8000, "active") for w in (speech, both - speech)))  # fmt: skip
        assert ratio == pytest.approx(3, abs=0.01)


def test_a_crop_is_the_same_in_every_noise_and_channel(experiment, data):
    experiment["protocol"]["test_seconds"] = [0.3, 0.6]
    experiment["noise"]["applies_to"] = "both"
    experiment["channel"] = {"test": ["none", "g711"], "applies_to": "both"}
    found = data(experiment)
    short, long, other = (
        record_of(found.tests(Condition(*each)))
        for each in ((None, 0, "none", 0.3), (None, 0, "none", 0.6), ("white", 10, "g711", 0.3))
    )
    np.testing.assert_allclose(short["crop_speech"], 0.3)
    assert (long["crop_start"] <= short["crop_start"]).all()
    assert (long["crop_end"] >= short["crop_end"]).all()
    assert len(set(short["crop_start"])) > 3
    np.testing.assert_array_equal(short["crop_start"], other["crop_start"])
    clean, noisy = (heard(found.tests(Condition(n, 10, "none", 0.3))) for n in (None, "white"))
    np.testing.assert_allclose(snrs(clean, noisy), 10, atol=0.01)
    start, stop = (round(8000 * short[name][0]) for name in ("crop_start", "crop_end"))
    np.testing.assert_array_equal(clean[0], heard(found.tests(CLEAN))[0][start:stop])
    assert found.enrolled_in(Condition("white", 10, "g711", 0.3)) == Condition("white", 10, "g711")


def test_training_hears_other_rooms_and_talkers_than_the_tests(experiment, data, write_audio, random):  # fmt: skip
    for i in range(3):
        write_audio(f"rooms/room/{i}.wav", random.normal(0, 0.1, 4000) * 10 ** (-3 * np.arange(4000) / 2400))  # fmt: skip
    names = ["room", "simulated", "talker"]
    steps = {"simulated": [SMALL_ROOM, "noise"], "alias": [{"kind": "room", "recorded": "ROOM"}]}
    experiment |= {"task": "verification", "noise": {"train": "pink", "train_snr": 5}}
    experiment["channel"] = {"path": "rooms", "test": [*names, "alias"], "train": names, "steps": steps}  # fmt: skip
    found = data(experiment)
    trained, tested = (
        {clip for chain in chains.values() for clip in chain[0].bank.clips}
        for chains in (found.train_channels, found.channels)
    )
    assert not {c.digest for c in trained} & {c.digest for c in tested}
    evaluated = {model.speaker for model in found.protocol.trials.models}
    talkers = [{c.id.split("/")[0] for c in own["talker"][0].bank.clips} for own in (found.train_channels, found.channels)]  # fmt: skip
    assert all(talkers)
    assert not talkers[0] & talkers[1]
    assert not (talkers[0] | talkers[1]) & evaluated
    np.testing.assert_allclose(record_of(found.tests(Condition(channel="room")))["room_rt60"], 0.3, rtol=0.1)  # fmt: skip
    copies = [part.batch for part in found.training(noisy=True)]
    assert [(len(b.channel), bool(b.mixing)) for b in copies] == [(0, False), (0, True), (1, False), (2, True), (1, False)]  # fmt: skip
    development = found.development[0].in_training_noise(0, varied=False)
    assert [tests.batches[0].batch.channel for tests in development] == [(), *found.train_channels.values()]  # fmt: skip
    for i in (1, 2):
        Path(f"rooms/room/{i}.wav").unlink()
    with pytest.raises(AssertionError, match="uses all the responses"):
        data(experiment)


def test_a_recorded_microphone_filters_the_mixture(experiment, data, write_audio):
    write_audio("rooms/mine.wav", [0, 0, 0.8, -0.6], subtype="FLOAT")
    experiment["channel"] = {"path": "rooms", "steps": {"m": {"kind": "microphone", "recorded": "mine"}}}  # fmt: skip
    tests = data(experiment).tests
    plain, through = (heard(tests(Condition("white", 10, name)))[0] for name in ("none", "m"))
    np.testing.assert_allclose(through, np.convolve(plain, [0.8, -0.6])[:-1], atol=1e-6)


@pytest.mark.slow
def test_a_chain_is_the_same_on_any_workers_and_a_new_one_computes_only_its_own(experiment, evaluate, two_workers):  # fmt: skip
    Path("mine.py").write_text(
        "import numpy as np\n"
        "def degrade(waveform, rate, random, depth, gains):\n"
        "    return waveform + depth * np.loadtxt(gains + '/gain.txt') * random.normal(size=len(waveform))"
    )
    Path("gain.txt").write_text("0.01")
    call = [SMALL_ROOM, "speed", "talker", "noise", "microphone", "clipping", "gsm", "packet-loss"]
    experiment |= {"task": "verification", "noise": {}}
    experiment["params"]["multi_condition"] = True
    experiment["protocol"]["test_seconds"] = [0.5]
    experiment["channel"] = {"test": ["call"], "train": ["g711"], "steps": {"call": call}}
    cube = evaluate(experiment)
    again = evaluate(experiment, two_workers, store="other")
    np.testing.assert_array_equal(cube.cllr, again.cllr)
    assert np.isfinite(cube.cllr).all()
    experiment["channel"]["test"].append("mine")
    experiment["channel"]["steps"]["mine"] = [
        {"call": "mine:degrade", "args": {"depth": 2, "gains": str(Path.cwd())}}
    ]
    first = evaluate(experiment).cllr
    assert evaluate.computed["mix"] <= 2
    assert evaluate.computed["score"] == 2
    Path("gain.txt").write_text("0.05")
    second = evaluate(experiment).cllr
    assert evaluate.computed["score"] == 2
    assert (first != second).any(["system", "duration", "noise", "snr"]).values.tolist() == [False, True]  # fmt: skip
