"""Folders as corpora are distributed, and as people keep them."""

from pathlib import Path

import pytest

from daskspk import DaskspkError


@pytest.fixture
def tree(put):
    def make(*patterns, speakers=("ann", "bob", "cy")):
        for pattern in patterns:
            for speaker in speakers:
                for take in (1, 2):
                    put(f"c/{pattern.format(s=speaker, u=take)}")

    return make


@pytest.mark.parametrize(
    ("patterns", "splits"),
    [
        (
            ["train/{s}/{u}.wav", "validation/{s}/{u}.wav", "Eval/{s}/{u}.wav"],
            {"train", "validation", "eval"},
        ),
        (
            ["train-clean-100/{s}/session{u}/a.wav", "dev_other/{s}/session{u}/a.wav"],
            {"train-clean-100", "dev_other"},
        ),
        (
            ["data_aishell/wav/train/{s}/{u}.wav", "data_aishell/wav/test/{s}/{u}.wav"],
            {"train", "test"},
        ),
        (["train/audio/{s}/{u}.opus", "my_test_set/audio/{s}/{u}.opus"], {"train", "test"}),
        (["Part 1/{s}/{u}.wav", "part_2/{s}/{u}.wav", "CD3/{s}/{u}.wav"], {""}),
        (["wav48/{s}/{u}.wav"], {""}),
    ],
)
def test_splits_and_parts_are_no_speakers(patterns, splits, tree, read):
    tree(*patterns)
    rows = read("c", "speaker", "split")
    assert len(rows) == 6 * len(patterns)
    assert set(rows) == {(speaker, split) for speaker in ("ann", "bob", "cy") for split in splits}


def test_folders_of_genders_and_speakers_with_odd_names(tree, read):
    tree("female/{s}/{u}.wav", speakers=["ann", "Val", "avi"])
    tree("male/{s}/{u}.wav", speakers=["amr", "dev", "test_speaker1"])
    assert dict(read("c", "speaker", "gender")) == dict.fromkeys(
        ["ann", "Val", "avi"], "f"
    ) | dict.fromkeys(["amr", "dev", "test_speaker1"], "m")
    tree("male/{s}/{u}.wav", speakers=["ann"])
    with pytest.raises(DaskspkError, match=r"(?s)both genders.*ann"):
        read("c")


@pytest.mark.parametrize(
    ("patterns", "pattern"),
    [
        (["train/{s}_{u}.wav", "test/{s}_{u}.wav"], "{speaker}_{utterance}"),
        (["north/{s}/{u}.wav", "south/{s}/{u}.wav"], "*/{speaker}/{utterance}"),
        (["clean/{s}/{u}.wav", "noisy/{s}/{u}.wav"], "*/{speaker}/{utterance}"),
        (["train/{s}/{u}.wav", "extra/{s}/{u}.wav"], "*/{speaker}/{utterance}"),
        (["{s}/{u}.wav", "dev/{s}/{u}.wav"], "{speaker}/{utterance}"),
        (["unpacked/{s}/{u}.wav"], "*/{speaker}/{utterance}"),
        (["angry/{s}_{u}.wav", "calm/{s}_{u}.wav"], "{speaker}_{utterance}"),
        (["yes/{s}_spk0{u}.wav", "stop/{s}_spk0{u}.wav"], "{speaker}_{utterance}"),
    ],
)
def test_an_unclear_tree_is_refused_with_a_remedy_that_works(patterns, pattern, tree, read, cli):
    tree(*patterns)
    with pytest.raises(DaskspkError, match=r"corpus\.pattern"):
        read("c")
    assert set(read("c", "speaker", pattern=pattern)) == {("ann",), ("bob",), ("cy",)}
    assert "--pattern" in cli("init", "c", status=1)


def test_the_user_can_say_that_the_folders_are_speakers(tree, read, cli):
    tree("{s}/{s}x{u}/a.wav", "{s}/{s}x{u}/b.wav")
    with pytest.raises(DaskspkError, match='layout = "folders"'):
        read("c")
    assert read("c", "speaker", "recording", layout="folders")[0] == ("ann", "ann/annx1")
    cli("init", "c", "--layout", "folders", "--channel", "0")
    assert 'layout = "folders"\nchannel = 0\n' in Path("experiment.toml").read_text()


def test_splits_are_no_speakers_even_then(tree, read):
    tree("train/{s}{u}.wav", "test/{s}{u}.wav")
    with pytest.raises(DaskspkError, match=r"splits \(test, train\)"):
        read("c", layout="folders")


@pytest.mark.parametrize(
    "patterns",
    [
        ["{s}/{u}.m4a", "{s}/{u}.wav"],
        ["{s}/{u}.m4a", "{s}/{u}.m4a.wav"],
        ["{s}/{u}.wav", "{s}/{u}_16k.wav", "{s}/{u}.mp3"],
        ["aac/{s}/{u}.m4a", "wav/{s}/{u}.wav"],
        ["{s}/mp3/{u}.mp3", "{s}/wav/{u}.wav"],
        ["dev/aac/id0000{u}/{s}/00001.m4a", "dev/aac/id0000{u}/{s}/00001.wav"],
    ],
)
def test_converted_copies_count_once(patterns, tree, read):
    tree(*patterns)
    assert [Path(u.origin.path).suffix for u in read("c")] == [".wav"] * 6


def test_cn_celeb(put, read):
    for name in (
        "data/id00001/singing-01-002",
        "data/id00800/vlog-03-002",
        "data/id00800/vlog-03-001",
        "eval/test/id00800-vlog-03-001",
        "eval/enroll/id00800-enroll",
    ):
        put(f"CN-Celeb_flac/{name}.flac")
    assert read("CN-Celeb_flac", "id", "speaker", "recording", "split", "genre") == [
        ("id00001-singing-01-002", "id00001", "id00001/singing-01", "", "singing"),
        ("id00800-enroll", "id00800", "", "enroll", ""),
        ("id00800-vlog-03-001", "id00800", "id00800/vlog-03", "test", "vlog"),
        ("id00800-vlog-03-002", "id00800", "id00800/vlog-03", "", "vlog"),
    ]


def test_speech_commands_and_voices(put, read):
    for name in (
        "yes/0a2b400e_nohash_0",
        "no/0a2b400e_nohash_0",
        "no/ffd2ba2f_nohash_3",
        "_background_noise_/tap",
    ):
        put(f"s/{name}.wav")
    assert read("s", "speaker", "word") == [
        ("0a2b400e", "no"),
        ("ffd2ba2f", "no"),
        ("0a2b400e", "yes"),
    ]
    for mic in ("mc01-stu-clo", "mc05-stu-far"):
        put(
            f"v/distant-16k/speech/test/rm2/babb/sp0032/Lab41-SRI-VOiCES-rm2-babb-sp0032-ch004137-sg0007-{mic}-dg150.wav"
        )
    put("v/distant-16k/room-response/rm1/impulse/Lab41-SRI-VOiCES-rm1-impulse-mc01-stu-clo.wav")
    assert read("v", "speaker", "recording", "split", "room", "distractor", "mic")[1] == (
        "sp0032",
        "sp0032/ch004137",
        "test",
        "rm2",
        "babb",
        "mc05",
    )


@pytest.mark.parametrize(
    "root", ["cv", "cv/cv-corpus-21.0/eo", "cv/cv-corpus-21.0/eo/validated.tsv"]
)
def test_common_voice(root, put, read):
    header, rows = (
        "client_id\tpath\tsentence\tage\tgender",
        [
            '9f\ta.mp3\t"Ho, li diris\tteens\tmale_masculine',
            "9f\tb.mp3\tJes\t\t",
            '07\tc.mp3\tvenu."\tforties\tfemale',
        ],
    )
    put("cv/cv-corpus-21.0/eo/validated.tsv", [header, *rows])
    put("cv/cv-corpus-21.0/eo/test.tsv", [header, rows[2]])
    clips = [put(f"cv/cv-corpus-21.0/eo/clips/{name}.mp3") for name in "abc"]
    assert read(root, "speaker", "gender", "age", "sentence") == [
        ("9f", "m", "teens", '"Ho, li diris'),
        ("9f", "", "", "Jes"),
        ("07", "f", "forties", 'venu."'),
    ]
    assert [u.origin.path for u in read(root)] == [str(Path(clip).absolute()) for clip in clips]
    assert read(root)[2].split == ("" if root.endswith("tsv") else "test")
    put("cv/cv-corpus-21.0/fi/validated.tsv", [header, *rows])
    with pytest.raises(DaskspkError, match=r"eo/validated.*fi/validated"):
        read("cv")


def test_an_audio_folder(put, read):
    put("h/data/train/metadata.csv", ["file_name,path,speaker_id", "0.wav,/old/0.mp3,7"])
    put("h/data/test/metadata.jsonl", ['{"file_name": "0.wav", "speaker_id": 8, "accent": "x"}'])
    put("h/data/train/0.wav"), put("h/data/test/0.wav")
    assert read("h", "id", "speaker", "split", "accent") == [
        ("data/test/0", "8", "test", "x"),
        ("data/train/0", "7", "train", ""),
    ]
    assert all(Path(u.origin.path).exists() for u in read("h"))


def test_a_manifest_in_a_tree_is_named_unless_it_agrees(tree, put, read):
    tree("{s}/{u}.wav")
    put("c/notes.csv", ["a,b", "1,2"])
    put("c/list.csv", ["path,speaker", "ann/1.wav,A", "ann/2.wav,A", "bob/1.wav,B"])
    assert len(read("c")) == 6
    put("c/list.csv", ["path,speaker", "ann/1.wav,A", "ann/2.wav,B", "bob/1.wav,B"])
    with pytest.raises(DaskspkError, match=r"other speakers.*list\.csv"):
        read("c")
    assert len(read("c", layout="folders")) == 6
    (
        put("k/audio/a.wav"),
        put("k/data/train/wav.scp", ["a audio/a.wav"]),
        put("k/data/train/utt2spk", ["a ann"]),
    )
    with pytest.raises(DaskspkError, match=r"data/train/wav\.scp"):
        read("k")


@pytest.mark.parametrize(
    ("audio", "root", "table", "lines", "expected"),
    [
        (
            "LibriSpeech/dev-clean/60/1/60-1-0000.flac", "LibriSpeech/dev-clean", "LibriSpeech/SPEAKERS.TXT",
            ["; id: the reader's number", ";", ";ID  |SEX| SUBSET | MINUTES| NAME", "14 | F | dev-clean | 9.5 | Reader", "60   | M | dev-clean | 20.18 | |AB|Sam"],
            {"gender": "m", "minutes": "20.18", "name": "|AB|Sam"},
        ),
        (
            "vox/wav/id10001/xyz/00001.wav", "vox", "vox/vox1_meta.csv",
            ["VoxCeleb1 ID\tVGGFace1 ID\tGender\tNationality\tSet", "id10001\tA._B.\tf\tNew Zealand\tdev"],
            {"gender": "f", "name": "A._B.", "nationality": "New Zealand", "split": "dev"},
        ),
        (
            "vox/dev/aac/id00012/xyz/00001.m4a", "vox/dev/aac", "vox/vox2_meta.csv",
            ["VoxCeleb2 ID ,VGGFace2 ID ,Gender ,Set ", "id00012 ,n000012 ,m ,dev "], {"gender": "m"},
        ),
        (
            "all/VCTK/wav48/p225/p225_001.wav", "all", "all/VCTK/speaker-info.txt",
            ["ID  AGE  GENDER  ACCENTS  REGION COMMENTS ", "225  23  F    English    Southern  England (mic2 unavailable)", "226 22 M Indian"],
            {"gender": "f", "age": "23", "accent": "English", "region": "Southern  England", "comments": "mic2 unavailable"},
        ),
        (
            "t/TRAIN/DR1/FABC0/SA1.WAV", "t", "t/DOC/SPKRINFO.TXT",
            [";  ID - Speaker initials", ";ID  Sex DR Use  BirthDate Ht", ";---", "ABC0  F  1  TRN  06/17/60  5'11\""],
            {"dialect": "1", "birthdate": "06/17/60", "height": "5'11\""},
        ),
        ("c/ann/1.wav", "c", "c/speakers.csv", ["ID;Speaker;Age (years);Sex", "1;ann;31;Female"], {"gender": "f", "age_years": "31"}),
        ("c/ann/1.wav", "c", "c/spk2age", ["ann 31"], {"age": "31"}),
    ],
)  # fmt: skip
def test_speaker_tables(audio, root, table, lines, expected, put, read):
    put(audio), put(table, lines)
    assert read(root)[0].metadata.items() >= expected.items()
