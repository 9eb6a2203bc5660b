from pathlib import Path

import numpy as np
import pytest
import scipy
import soundfile

import daskspk
from daskspk.audio.decoding import BadAudioError, Origin
from daskspk.audio.responses import is_response
from daskspk.conditions.noise import share_out
from daskspk.corpus.clips import Clip, checked_pieces, describe
from daskspk.corpus.noises import find_noises, named_rooms
from daskspk.settings.experiment import Noise


def room(random, rt60, seconds=1.0, rate=8000):
    return random.normal(0, 0.1, round(seconds * rate)) * 10 ** (
        -3 * np.arange(round(seconds * rate)) / rate / rt60
    )


def test_a_response_is_one_microphones(write_audio, random):
    first = np.float32(room(random, 0.3))
    write_audio(
        "array.wav", np.column_stack([np.roll(first, m) for m in range(8)]), subtype="FLOAT"
    )
    np.testing.assert_array_equal(
        checked_pieces(Origin("array.wav"), 8000, "room", None)[0][0], first
    )


@pytest.mark.parametrize("rt60", [0.05, 0.1, 0.4, 1.5, 4])
def test_responses_pass_with_silence_before_them_and_a_noise_floor(rt60, random):
    for seconds, lead, floor in ((1, 0, 0), (3, 777, 0), (3, 8000, 1e-3)):
        response = np.r_[np.zeros(lead), room(random, rt60, seconds)]
        assert is_response(response + random.normal(0, floor, len(response)), 8000)
    assert is_response(np.array([1.0]), 8000)
    assert is_response(np.r_[1, np.zeros(2400), 0.7], 8000)


def test_noise_sweeps_and_speech_are_no_responses(voices, write_audio, random):
    sweep = scipy.signal.chirp(np.arange(16_000) / 8000, 50, 2, 3900, "logarithmic")
    clicks = np.tile(room(random, 0.05, 0.25), 12)
    others = [
        write_audio(f"{i}.wav", x / 2)
        for i, x in enumerate([random.normal(0, 0.1, 4000), sweep, clicks])
    ]
    for file in (*others, *voices.glob("*/take000.flac")):
        with pytest.raises(BadAudioError, match="no impulse response"):
            checked_pieces(Origin(str(file)), 8000, "room", None)


def test_rirs_noises_as_distributed(put):
    for name in (
        "real_rirs_isotropic_noises/RVB2014_type1_rir_largeroom1_far_angla", "real_rirs_isotropic_noises/air_type1_air_binaural_booth_0_1",
        "real_rirs_isotropic_noises/RVB2014_type1_noise_largeroom1_1", "pointsource_noises/noise-free-sound-0000",
        "simulated_rirs/smallroom/Room001/Room001-00001", "simulated_rirs/largeroom/Room001/Room001-00001",
    ):  # fmt: skip
        put(f"R/{name}.wav")
    rooms = {name: len(files) for name, files in named_rooms("R").items()}
    assert rooms == {
        "real_rirs_isotropic_noises": 2,
        "simulated_rirs": 2,
        "smallroom": 1,
        "largeroom": 1,
        "pointsource_noises": 1,
    }
    noises = find_noises(
        Noise.read(
            {"path": "R", "test": ["real_rirs_isotropic_noises", "pointsource_noises"], "snr": 0},
            "",
        )
    )
    assert [[Path(f).stem for f in files] for files in noises.values()] == [
        ["RVB2014_type1_noise_largeroom1_1"],
        ["noise-free-sound-0000"],
    ]


def test_musan_does_without_its_files_of_silence(experiment, client, write_audio, random):
    hiss = random.normal(0, 0.1, 8000)
    for name, samples in {
        "a": hiss,
        "beep": hiss[:400],
        "knock": np.r_[hiss[:800], np.zeros(8000)],
    }.items():
        write_audio(f"musan/noise/free-sound/{name}.wav", samples)
    found = daskspk.check(
        experiment | {"noise": {"path": "musan", "test": ["noise", "free-sound"], "snr": 0}}, client
    )
    assert not found.problems
    assert dict(found.rows)["noise noise"].startswith("1 file, 1 s; 2 more left out")


def shared(types, train, test):
    clips = {
        kind: [
            Clip(name, pack="", **describe(np.float32(x), 0, 8000, speech=False))
            for name, x in files.items()
        ]
        for kind, files in types.items()
    }
    sides = share_out(
        Noise.read({"train": train, "train_snr": 0, "test": test, "snr": 0}, ""), clips
    )
    return [
        {(s.clip.id, s.start, s.stop) for kind in side.values() for s in kind.stretches}
        for side in sides
    ]


def test_training_and_tests_never_hear_one_moment_of_a_take(random):
    def microphones(*names):
        take = random.normal(size=40_000)
        return {
            name: np.roll(take, 3 * i) + random.normal(0, 0.2, 40_000)
            for i, name in enumerate(names)
        }

    # Far apart, they share nothing but their names.
    far = {f"ch0{i}.wav": random.normal(size=40_000) for i in (1, 2)}
    for files in (far, microphones("door.wav", "window.wav")):
        train, test = shared({"cafe": files}, "cafe", "cafe")
        assert (train, test) == (
            {(n, 0, 20_000) for n in files},
            {(n, 20_200, 40_000) for n in files},
        )
    train, test = shared({"cafe": microphones("a", "b", "c") | microphones("d")}, "cafe", "cafe")
    assert (train, test) == ({(n, 0, 40_000) for n in "abc"}, {("d", 0, 40_000)})
    left, right = microphones("l", "r").items()
    assert shared({"one": dict([left]), "two": dict([right])}, "one", "two")[1] == {
        ("r", 20_200, 40_000)
    }


def test_other_recordings_of_one_length_stay_whole(random):
    clips = {f"{i}.wav": random.normal(size=4000) for i in range(200)}
    train, test = shared({"rain": clips}, "rain", "rain")
    assert (train, test) == (
        {(f"{i}.wav", 0, 4000) for i in range(100)},
        {(f"{i}.wav", 0, 4000) for i in range(100, 200)},
    )
    kinds = {name: {"ch01.wav": random.normal(size=4000)} for name in ("park", "bus")}
    assert shared(kinds, "park", "bus")[1] == {("ch01.wav", 0, 4000)}


def test_the_chosen_channel_gives_the_figures_of_a_mono_corpus(
    voices, experiment, evaluate, write_audio, random
):
    for file in voices.glob("*/*.flac"):
        own, rate = soundfile.read(file, dtype="int16")
        write_audio(
            f"calls/{file.parent.name}/{file.name}", np.c_[random.permutation(own), own], rate
        )
    experiment["noise"] = {}
    with pytest.raises(daskspk.DaskspkError, match="channels that differ"):
        evaluate(experiment, corpus="calls")
    chosen = evaluate(experiment | {"corpus": {"path": "calls", "channel": 1}})
    assert chosen.attrs["audio"] == evaluate(experiment).attrs["audio"]
