"""Enrolling, verifying and identifying, as a user does."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from threadpoolctl import threadpool_info

import daskspk
from daskspk import BandwidthWarning, DaskspkError, NoSpeechError
from daskspk.audio.decoding import Origin, decode
from daskspk.audio.mixing import coloured_noise
from daskspk.features.speech_time import speech_time
from daskspk.graph.threads import one_thread
from daskspk.saved.recordings import MIN_SPEECH


@pytest.fixture
def recogniser(file, takes):
    loaded = daskspk.load(file)
    loaded.enrol("ann", takes["0"][:4])
    loaded.enrol("bob", takes["1"][:4])
    return loaded


def test_verdicts(recogniser, takes):
    right, wrong = (recogniser.verify(name, takes["0"][4]) for name in ("ann", "bob"))
    assert (right.accepted, wrong.accepted, bool(right), bool(wrong)) == (True, False) * 2
    assert wrong.llr < 0 < recogniser.threshold < right.llr
    found = recogniser.identify(takes["0"][4])
    assert [found.speaker, *(v.speaker for v in found.ranking)] == ["ann", "ann", "bob"]
    assert found.ranking[1].score == pytest.approx(wrong.score, abs=1e-5)
    recogniser.remove("ann")
    found = recogniser.identify(takes["0"][4])
    assert (found.speaker, bool(found), len(found.ranking)) == ("nobody", False, 1)
    recogniser.threshold = wrong.llr - 0.1
    assert recogniser.identify(takes["0"][4]).speaker == "bob"


def test_the_commands(file, takes, cli):
    assert "nobody is enrolled" in cli("identify", file, takes["0"][4], status=1)
    assert "4 files" in cli("enrol", file, "Zoë  A", *takes["0"][:4])
    cli("enrol", file, "bob", *takes["1"][:4])
    assert cli("verify", file, " Zoe\u0308 A", takes["0"][4]).startswith("accepted: llr ")
    assert cli("verify", file, "bob", takes["0"][4], status=3).startswith("rejected")
    assert cli("verify", file, "bob", takes["0"][4], "--threshold=-99").startswith("accepted")
    assert 'did you mean "bob"' in cli("verify", file, "Bob", takes["0"][4], status=1)
    assert "cannot be read" in cli("verify", file, "bob", "absent.wav", status=1)
    assert "at least 9 s" in cli("identify", file, takes["0"][4], "--min-speech=9", status=1)
    assert cli("identify", file, takes["0"][4]).startswith("Zoë A\n  1. Zoë A: llr")
    cli("remove", file, "Zoë A")
    assert cli("identify", file, takes["0"][4], status=3).startswith("nobody\n  1. bob")
    assert cli("describe", file).endswith("1 speaker enrolled\n  bob\n")
    assert "not a file that `daskspk save` wrote" in cli("describe", takes["0"][0], status=1)


def test_a_new_process_needs_no_dask(recogniser, file, takes):
    script = (
        "import sys, daskspk\n"
        "print(daskspk.load(sys.argv[1]).verify('ann', sys.argv[2]).score, 'dask' in sys.modules)"
    )
    command = [sys.executable, "-c", script, file, takes["0"][4]]
    score, has_dask = subprocess.check_output(command, text=True).split()
    assert (float(score), has_dask) == (recogniser.verify("ann", takes["0"][4]).score, "False")


def test_the_limit_of_one_thread_holds_after_another_thread_has_set_it():
    """More threads round in another way, and a sparse system's enrolment magnifies that."""

    def threads():
        with one_thread():
            return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with ThreadPoolExecutor(1) as other:
        assert other.submit(threads).result() == threads() == {1}


def test_channels_that_differ_are_mixed_only_when_asked(recogniser, takes, write_audio):
    (ann, rate), other = soundfile.read(takes["0"][4]), soundfile.read(takes["1"][4])[0]
    call = np.column_stack([np.resize(other, len(ann)), ann])
    for given in (call, call.T, write_audio("call.wav", call, rate)):
        recogniser.channel = None
        with pytest.raises(DaskspkError, match="2 channels that differ; pick one with `channel`"):
            recogniser.verify("ann", given, rate)
        for channel, heard in ((1, ann), ("mix", call.mean(axis=1))):
            recogniser.channel = None
            expected = recogniser.verify("ann", heard, rate).score
            recogniser.channel = channel
            assert recogniser.verify("ann", given, rate).score == pytest.approx(expected, abs=0.01)
    for channel, message in ((2, "has no channel 2"), ("left", "a number from 0")):
        recogniser.channel = channel
        with pytest.raises(DaskspkError, match=message):
            recogniser.verify("ann", call, rate)


def test_any_rate_format_and_shape(recogniser, takes, write_audio):
    path = takes["0"][4]
    expected, (samples, rate) = recogniser.verify("ann", path).score, soundfile.read(path)
    pcm, stereo = soundfile.read(path, dtype="int16")[0], np.column_stack([samples, samples / 2])
    unsigned = (pcm.astype(int) + 2**15).astype(np.uint16)
    for given in (samples, samples.tolist(), pcm, pcm.tolist(), unsigned, stereo, stereo.T):
        assert recogniser.verify("ann", given, rate).score == pytest.approx(expected, abs=1e-3)
    wide = soxr.resample(stereo, rate, 44_100)
    for given in (wide, write_audio("a.aiff", wide, 44_100), write_audio("a.WAV", wide, 44_100)):
        assert recogniser.verify("ann", given, 44_100).score == pytest.approx(expected, rel=0.05)
    assert recogniser.verify("ann", write_audio("a.mp3", wide, 44_100)).accepted
    with pytest.warns(
        BandwidthWarning, match="has 6,000 Hz, and this system was measured at 8,000"
    ):
        recogniser.verify("ann", soxr.resample(samples, rate, 6000), 6000)

    arrays = [soundfile.read(each)[0] for each in takes["0"][:2]]
    recogniser.enrol("mixed", [*arrays, *takes["0"][1:4]], rate)  # one of them twice
    assert recogniser.verify("mixed", path).score == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("audio", "rate", "message"),
    [
        (np.ones(8000), None, "needs its `rate`"),
        (np.ones(8000), 16, "needs its `rate`, from 4,000"),
        (np.full(8000, np.nan), 8000, "NaN"),
        (np.ones((900, 80)), 8000, "give samples, and not features"),
        ((np.ones(8000), 8000), None, "give one recording"),
        (["a.wav", "b.wav"], None, "give one recording"),
        (np.broadcast_to(1.0, 10**10), 8000, "over 30 minutes"),
    ],
)
def test_bad_arrays(audio, rate, message, file, takes):
    (recogniser := daskspk.load(file)).enrol("ann", takes["0"][0])
    with pytest.raises(DaskspkError, match=message):
        recogniser.verify("ann", audio, rate)


def test_what_is_not_speech_gets_no_score(recogniser, takes, random, write_audio):
    speech, hiss = soundfile.read(takes["0"][4])[0], random.normal(0, 1e-3, 24_000)
    syllable = speech[np.abs(speech).argmax() :][:1200]
    cases = [
        np.zeros(0),
        np.zeros(24_000),
        np.full(24_000, 0.1),
        hiss,
        np.r_[np.zeros(8000), hiss],
        coloured_noise("brown", 240_000, 8000, random) / 20,
        np.sin(np.arange(24_000) / 3) / 2,
        hiss + 0.9 * (np.arange(24_000) % 4000 == 0),
        syllable,
        np.pad(syllable, 11_400) + hiss,
    ]
    for samples in cases:
        for given in (samples, write_audio("case.wav", samples)):
            with pytest.raises(NoSpeechError, match=r"^(the array|case.wav) (is|holds)"):
                recogniser.verify("ann", given, 8000)
            with pytest.raises(NoSpeechError):
                recogniser.identify(given, 8000)
    recogniser.verify("ann", speech / 1000, 8000)


@pytest.mark.speech
def test_real_speech_passes_in_noise(root, random):
    for path in sorted(root.glob("data/librispeech/*/*/*/*.flac"))[::40]:
        speech = decode(Origin(str(path)), 8000)[0]
        noise = coloured_noise("pink", len(speech), 8000, random)
        noisy = speech + noise * speech.std() / noise.std() / 2  # 6 dB
        assert MIN_SPEECH < speech_time(noisy, 8000) < len(speech) / 8000


def test_enrolling_is_all_or_nothing(recogniser, file, takes, write_audio):
    before, silence = file.read_bytes(), write_audio("silence.wav", np.zeros(8000))
    for name, audio, message in [
        ("cyd", [takes["2"][0], silence], "silence.wav is silent"),
        ("cyd", [], "at least one"),
        ("ann", takes["2"], "enrolled already"),
        ("Nobody", takes["2"], "a name is"),
        (" ", takes["2"], "a name is"),
    ]:
        with pytest.raises(DaskspkError, match=message):
            recogniser.enrol(name, audio)
    with pytest.raises(DaskspkError, match="is silent"):
        recogniser.enrol("ann", silence, replace=True)
    assert file.read_bytes() == before


def test_a_change_that_was_cut_short_is_undone(recogniser, file, takes):
    script = (
        "import os, sqlite3, sys\n"
        "database = sqlite3.connect(sys.argv[1])\n"
        "database.execute('PRAGMA cache_size = 1')\n"
        "database.execute('UPDATE speakers SET content = zeroblob(1000000)')\n"
        "os._exit(0)"
    )
    before = file.read_bytes()
    subprocess.run([sys.executable, "-c", script, file], check=True)
    assert file.read_bytes() != before
    assert daskspk.load(file).verify("ann", takes["0"][4]).accepted


def test_users_of_one_file_see_each_other_s_changes(recogniser, file, takes):
    other = daskspk.load(file)
    assert recogniser.verify("ann", takes["0"][4])
    other.enrol("ann", takes["2"][:4], replace=True)
    assert not recogniser.verify("ann", takes["0"][4])
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: (recogniser, other)[int(n) % 2].enrol(n, takes[n]), "3456"))
    assert recogniser.speakers == [*"3456", "ann", "bob"]
    assert recogniser.identify(takes["5"][0]).speaker == "5"


def test_a_removed_speaker_leaves_no_trace(recogniser, file, takes):
    recogniser.enrol("Cyd Example", takes["2"])
    with closing(sqlite3.connect(file)) as database:
        query = "SELECT content FROM speakers WHERE name = 'Cyd Example'"
        piece = database.execute(query).fetchone()[0][-600:-560]
    assert piece in file.read_bytes()
    recogniser.remove("Cyd Example")
    assert piece not in file.read_bytes()
    assert b"Cyd" not in file.read_bytes()
    with pytest.raises(DaskspkError, match="unknown speaker"):
        recogniser.verify("Cyd Example", takes["2"][0])


def test_damage_gives_an_error_or_changes_nothing(recogniser, file, takes, random):
    whole, expected, refused = file.read_bytes(), recogniser.verify("ann", takes["0"][4]), 0
    copies = [whole[: len(whole) // 2], b""]
    for place in random.integers(len(whole), size=40):
        copies.append(whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :])
    for content in copies:
        Path("damaged").write_bytes(content)
        try:
            assert daskspk.load("damaged").verify("ann", takes["0"][4]) == expected
        except DaskspkError:
            refused += 1
    assert refused > 10


def test_a_later_format_is_refused(file):
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(DaskspkError, match="has format 2; upgrade"):
        daskspk.load(file)
