import gzip
import json
from pathlib import Path

import pytest
import soundfile
import xarray as xr

from daskspk import DaskspkError
from daskspk.corpus.layouts import read_source
from daskspk.corpus.noises import find_noises
from daskspk.corpus.readers.table import read_table
from daskspk.settings.experiment import Noise, Source
from daskspk.store.results import open_results


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def read(path, **options):
    return read_source(Source.read({"path": path, **options}, ""))


def fields(utterances, *names):
    return [tuple(getattr(u, name) for name in names) for u in utterances]


def test_speaker_folders_at_any_depth_pass_over_what_is_not_speech():
    touch(
        "c/007/a.WAV",
        "c/007/x/y/b.Flac",
        "c/007/x/y/c.flac",
        "c/NA/a.wav",
        "c/NA/._a.wav",
        "c/NA/a.txt",
        "c/.git/z.wav",
    )
    Path("c/NA/loop").symlink_to("..")
    assert fields(read("c")[1], "id", "speaker", "recording") == [
        ("007/a", "007", ""), ("007/x/y/b", "007", "007/x/y"), ("007/x/y/c", "007", "007/x/y"), ("NA/a", "NA", ""),
    ]  # fmt: skip


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_timit(case):
    touch(
        *(
            case(n)
            for n in (
                "t/data/train/dr1/fcjf0/sa1.wav",
                "t/data/train/dr1/fcjf0/sx37.wav",
                "t/data/test/dr2/mdab0/si1.wav",
            )
        )
    )
    touch(case("t/data/train/dr1/fcjf0/sx37.wav") + ".wav")
    layout, utterances = read(case("t"), sa_sentences=False)
    assert layout == "timit"
    assert fields(utterances, "id", "gender", "split") == [
        ("fcjf0/sx37", "f", "train"),
        ("mdab0/si1", "m", "test"),
    ]
    assert len(read(case("t"))[1]) == 3


@pytest.mark.parametrize("root", ["l", "l/LibriSpeech/dev-clean", "l/LibriSpeech/dev-clean/84"])
def test_librispeech_from_any_level(root):
    touch(*(f"l/LibriSpeech/dev-clean/84/121/84-121-000{i}.flac" for i in (0, 1)))
    assert fields(read(root)[1], "id", "speaker", "recording", "split")[0] == (
        "84-121-0000",
        "84",
        "84/121",
        "dev-clean",
    )


def test_voxceleb_and_vctk():
    touch(*(f"v/vox1_test_wav/wav/id10270/x6u/0000{i}.wav" for i in (1, 2)))
    assert fields(read("v")[1], "id", "speaker", "recording", "split")[0] == (
        "id10270/x6u/00001",
        "id10270",
        "id10270/x6u",
        "test",
    )
    touch(*(f"k/wav48_silence_trimmed/p225/p225_001_mic{i}.flac" for i in (1, 2)))
    assert fields(read("k")[1], "id", "speaker") == [("p225_001_mic1", "p225")]
    assert fields(read("k", microphone=2)[1], "id") == [("p225_001_mic2",)]


def test_a_flat_folder_needs_a_pattern():
    touch("f/3_jackson_0.wav", "f/3_theo_1.wav")
    with pytest.raises(DaskspkError, match=r"corpus\.pattern"):
        read("f")
    assert fields(read("f", pattern="*_{speaker}_{utterance}.wav")[1], "speaker") == [
        ("jackson",),
        ("theo",),
    ]
    with pytest.raises(DaskspkError, match="3_theo_1"):
        read("f", pattern="*_{speaker}_0")


def test_kaldi_segments_and_commands():
    touch("k/wav.scp")
    Path("k/wav.scp").write_text("r1 my audio/a.wav\r\n\r\nr2 touch ran; cat b.wav |\r\n")
    Path("k/segments").write_text("u1 r1 0 1.5\nu2 r1 1.5 -1\nu3 r2 0 2\n")
    Path("k/utt2spk").write_text("u1 007\nu2 007\nu3 7\n")
    with pytest.raises(DaskspkError, match="run_commands"):
        read("k")
    first, second, third = read("k", run_commands=True)[1]
    assert (first.speaker, first.recording, first.origin.end) == ("007", "r1", 1.5)
    assert (second.origin.path, second.origin.end) == (
        str(Path("k/my audio/a.wav").absolute()),
        None,
    )
    assert third.origin.is_command
    assert not Path("ran").exists()
    Path("k/utt2spk").write_text("u1 007\nu9 007\n")
    with pytest.raises(DaskspkError, match=r"(?s)u2.*u3.*u9"):
        read("k")


CLEAN = "path,speaker,start,end\né a/1.wav,007,0.5,1.5\nb/2.wav,NA,,\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".5", ",5"),
        "My corpus, May,,\n,,,\n"
        + CLEAN.replace("path,speaker", " File Path ,Speaker_ID")
        + ",,,\n\n",
        CLEAN.replace("/", "\\").replace("007", ' "007"'),
        CLEAN + CLEAN.partition("\n")[0],
    ],
)
def test_a_table_as_people_save_it(text):
    Path("clean.csv").write_text(CLEAN, "utf-8")
    Path("saved.csv").write_bytes(text.encode())
    assert fields(read("clean.csv")[1], "speaker") == [("NA",), ("007",)]
    assert read("saved.csv") == read("clean.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "UTF-8"),
        (CLEAN.encode("utf-16-le"), "UTF-8"),
        (b"a.wav,007,f\n", "header row"),
        (b"path,speaker\na,b.wav,007\nc.wav,\n", "(?s)line 2.*quotes.*line 3.*no speaker"),
        (b"path,speaker,start\na.wav,1,0:30\n", "not a number of seconds"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(content, message):
    Path("t.csv").write_bytes(content)
    with pytest.raises(DaskspkError, match=message):
        read("t.csv")


def test_noise_types_are_files_or_folders_in_any_case():
    touch(
        "n [1]/F16.mat",
        "n [1]/F16.wav",
        "n [1]/White.wav",
        "n [1]/music/fma/a.wav",
        "n [1]/music/LICENSE",
    )
    noise = {
        "path": "n [1]",
        "test": ["f16", "white", "pink", "music", "mine"],
        "snr": 0,
        "types": {"mine": "n [1]/*.mat"},
    }
    found = find_noises(Noise.read(noise, ""))
    assert [[Path(f).name for f in files] for files in found.values()] == [
        ["F16.wav"],
        ["White.wav"],
        [],
        ["a.wav"],
        ["F16.mat"],
    ]
    with pytest.raises(DaskspkError, match='did you mean "music"'):
        find_noises(Noise.read(noise | {"test": "musci"}, ""))


@pytest.mark.slow
def test_four_layouts_of_the_same_utterances_give_one_cube(voices, experiment, evaluate):
    rows = [
        (f"{p.parent.name}/{p.stem}", p.parent.name, str(p))
        for p in sorted(voices.glob("*/*"), reverse=True)
    ]
    touch("kaldi/wav.scp", "lhotse/README")
    Path("kaldi/wav.scp").write_text("".join(f"{i} cat '{p}' |\n" for i, _, p in rows))
    Path("kaldi/utt2spk").write_text("".join(f"{i} {s}\n" for i, s, _ in rows))
    Path("table.csv").write_text(
        "id,speaker,path\n" + "".join(",".join(row) + "\n" for row in rows)
    )
    with (
        gzip.open("lhotse/recordings.jsonl.gz", "wt") as recordings,
        gzip.open("lhotse/supervisions.jsonl.gz", "wt") as supervisions,
    ):
        for name, speaker, path in rows:
            shared = {"id": name, "duration": round(soundfile.info(path).duration, 3)}
            print(
                json.dumps(
                    shared | {"sources": [{"type": "file", "channels": [0], "source": path}]}
                ),
                file=recordings,
            )
            print(
                json.dumps(
                    shared | {"recording_id": name, "start": 0, "channel": 0, "speaker": speaker}
                ),
                file=supervisions,
            )
    expected = evaluate(experiment, out="folders")
    for name in ("kaldi", "lhotse", "table.csv"):
        corpus = {"path": str(Path(name).absolute()), "run_commands": True}
        xr.testing.assert_equal(
            evaluate(experiment | {"corpus": corpus}, out="other", store=f"{name}-store"), expected
        )
        xr.testing.assert_equal(open_results("other", "scores"), open_results("folders", "scores"))


def test_names_that_look_alike_in_a_table_are_one_speaker(tmp_path):
    names = ["Ana Mar\u00eda", "Ana\u00a0Mar\u00eda", "Ana  Mari\u0301a"]
    rows = [f"{i}.wav,{name}" for i, name in enumerate(names)]
    (tmp_path / "list.csv").write_text("\n".join(["path,speaker", *rows]), "utf-8")
    assert {u.speaker for u in read_table(str(tmp_path / "list.csv"))} == {names[0]}
