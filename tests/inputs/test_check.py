import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import daskspk
from daskspk import DaskspkError


@pytest.fixture
def spoilt(own_voices, write_audio, random):
    folder, hiss = own_voices / "voice000", random.normal(0, 0.1, 9000)
    write_audio(folder / "silent.wav", np.zeros(9000))
    write_audio(folder / "offset.wav", np.full(9000, 0.01), 16000)
    write_audio(folder / "nan.wav", np.r_[hiss, np.nan], subtype="FLOAT")
    write_audio(folder / "blip.wav", hiss[:100])
    cut = write_audio(folder / "cut.wav", hiss)
    cut.write_bytes(cut.read_bytes()[:9000])
    (folder / "text.wav").write_text("not audio")
    (folder / "empty.wav").touch()
    shutil.copy(own_voices / "voice001/take000.flac", own_voices / "voice002/twin.flac")
    return own_voices


def test_every_bad_file_is_named_at_once_before_training(spoilt, experiment, evaluate):
    with pytest.raises(DaskspkError) as error:
        evaluate(experiment, corpus=spoilt)
    for phrase in (
        "silent.wav is silent", "offset.wav is silent", "nan.wav holds NaN", "blip.wav is too short",
        "cut.wav is truncated", "text.wav cannot be decoded", "empty.wav is empty", "twin.flac", "skip_bad_files",
    ):  # fmt: skip
        assert phrase in str(error.value)
    assert {path.name for path in Path("store").iterdir()} == {
        "daskspk-store.json",
        "live",
        "marks",
        "decode_pack",
    }


def test_skipping_is_a_choice_that_the_results_record(spoilt, experiment, evaluate):
    cube = evaluate(experiment | {"corpus": {"path": str(spoilt), "skip_bad_files": True}})
    assert len(json.loads(cube.skipped_files)) == 9
    assert cube.eer.notnull().all()


def test_check_summarises_and_lists_problems_of_every_kind(
    spoilt, experiment, client, write_audio, random
):
    write_audio("noise/dead.wav", np.zeros(8000))
    write_audio("noise/sparse.wav", np.r_[random.normal(0, 0.1, 800), np.zeros(7200)])
    for i in range(4):
        shutil.copy(spoilt / "voice005/take000.flac", spoilt / f"voice005/take00{i + 1}.flac")
    experiment |= {
        "task": "verification",
        "protocol": {"speakers": 10},
        "noise": {"path": "noise", "test": ["dead", "sparse"], "snr": 0},
    }
    found = daskspk.check(experiment, client, corpus=spoilt)
    assert "10 speakers, 61 utterances" in found.summary[0]
    for phrase in (
        "nan.wav",
        "dead.wav is 100% silence",
        "sparse.wav is 90% silence",
        "both sides of a trial",
        "daskspk fetch",
    ):
        assert phrase in "\n".join(found.problems)


def test_long_files_are_cut_and_their_pieces_stay_on_one_side(
    voices, experiment, evaluate, write_audio
):
    for speaker in voices.iterdir():
        takes = [soundfile.read(file)[0] for file in sorted(speaker.iterdir())]
        for i in (0, 1):
            write_audio(
                f"long/{speaker.name}/{i}.wav", np.resize(np.concatenate(takes[i::2]), 33_000)
            )
    cube = evaluate(experiment | {"corpus": {"path": "long", "segment": 1.0}, "protocol": {}})
    assert (cube.n_tests, cube.shared_recording) == (40, 0)
    sharing = evaluate(
        experiment | {"corpus": {"path": "long", "segment": 1.0}, "protocol": {"enrol": 6}}
    )
    assert sharing.shared_recording == 1


def test_a_file_that_was_missing_is_tried_again(experiment, voices, client):
    rows = [f"{p},{p.parent.name}" for p in voices.glob("*/*")]
    Path("t.csv").write_text("\n".join(["path,speaker", *rows, "late.flac,voice000"]))
    assert "late.flac cannot be read" in daskspk.check("t.csv", client).problems[0]
    soundfile.write("late.flac", np.sin(np.arange(8000)) / 2, 8000)
    assert not daskspk.check("t.csv", client).problems
