"""Manifests as other toolkits, spreadsheets and hands write them."""

import csv
import gzip
import json
from pathlib import Path
from random import Random

import fsspec
import pytest

from daskspk import DaskspkError


def spans(utterances):
    return [
        (u.speaker, Path(u.origin.path).name, u.origin.start, u.origin.end, u.origin.channel)
        for u in utterances
    ]


def test_speechbrain_counts_samples_and_others_seconds(put, read):
    put("wav/a.wav")
    put(
        "save/train.csv",
        [
            "ID,duration,wav,start,stop,spk_id",
            "a_0,9.5,$data_folder/wav/a.wav,0,48000,p",
            "a_3,9.5,$data_folder/wav/a.wav,48000,96000,p",
        ],
    )
    second = read("save/train.csv")[1].origin
    assert (second.path, second.start, second.end, second.in_samples) == (
        str(Path("wav/a.wav").absolute()),
        48000,
        96000,
        True,
    )
    put("t.csv", ["id,duration,wav,start,stop,spk", "a,900,a.wav,100,1000,p"])
    assert not read("t.csv")[0].origin.in_samples
    put(
        "train.json",
        json.dumps(
            {"x": {"wav": "{data_root}/wav/a.wav", "length": 9.5, "spk_id": "19"}}, indent=2
        ),
    )
    assert read("train.json", "id", "speaker", "length") == [("x", "19", "9.5")]


def test_json_lines_of_nemo_and_wespeaker(put, read):
    entries = [
        {"audio_filepath": "a.wav", "offset": 0, "duration": 2.5, "label": 7},
        {"audio_filepath": "a.wav", "offset": 2.5, "duration": 3, "label": 7, "text": "hi"},
        {"audio_filepath": "b.wav", "offset": 0, "duration": None, "label": "x", "speaker": "q"},
    ]
    put("m.json", list(map(json.dumps, entries)))
    assert spans(read("m.json")) == [
        ("7", "a.wav", 0, 2.5, None),
        ("7", "a.wav", 2.5, 5.5, None),
        ("q", "b.wav", 0, None, None),
    ]
    assert read("m.json", "text", "label") == [("", ""), ("hi", ""), ("", "x")]
    put("raw.list", ['{"key": "k", "spk": "p", "wav": "a.wav"}'])
    assert read("raw.list", "id", "speaker") == [("k", "p")]
    put(
        "raw.list",
        [
            '{"key": "k", "spk": "p", "wav": "a.wav", "vad": [[0, 1]]}',
            '{"key": "k", "spk": "p", "wav"',
        ],
    )
    with pytest.raises(DaskspkError, match="line 2"):
        read("raw.list")


def test_lhotse_cuts(put, read):
    recording = {
        "id": "r",
        "duration": 60,
        "sources": [{"type": "file", "channels": [0, 1], "source": "call.sph"}],
    }

    def cut(name, channel, *supervisions, **more):
        own = [
            {
                "id": f"s{i}",
                "start": a,
                "duration": b,
                "channel": c,
                "speaker": who,
                "gender": "F",
                "custom": {"age": 30},
            }
            for i, (a, b, c, who) in enumerate(supervisions)
        ]
        return json.dumps(
            {
                "id": name,
                "start": 10,
                "duration": 8,
                "channel": channel,
                "supervisions": own,
                "recording": recording,
                "type": "MonoCut",
            }
            | more
        )

    cuts = [
        cut("a", 1, (1, 2, 1, "p")),
        cut("b", [0, 1], (-3, 5, 0, "q"), (6, 9, 1, "p"), type="MultiCut"),
    ]
    put("l/cuts_dev.jsonl.gz", gzip.compress("\n".join(cuts).encode()))
    for path in ("l", "l/cuts_dev.jsonl.gz"):
        assert spans(read(path)) == [
            ("p", "call.sph", 11, 13, 1),
            ("q", "call.sph", 10, 12, 0),
            ("p", "call.sph", 16, 18, 1),
        ]
        assert read(path, "id", "gender", "age", "split")[1] == ("b/s0", "f", "30", "dev")
    sped = recording | {"transforms": [{"name": "Speed", "kwargs": {"factor": 1.1}}]}
    put(
        "mine.jsonl",
        [
            cuts[0],
            cut("c", 0, type="MixedCut"),
            cut("d", 0),
            cut("e", 0, (0, 1, 0, "p"), recording=sped),
        ],
    )
    with pytest.raises(
        DaskspkError, match=r"(?s)line 2.*mixed.*line 3.*speaker.*line 4.*plain file"
    ):
        read("mine.jsonl")


@pytest.mark.parametrize(
    "form", ["{s} {p}", "{p} {s}", "{s}\t{p}\r", "{p},{s}", "{s};{p};;", '"{p}" {s}', "{p}|{s}"]
)
def test_plain_lists(form, put, read):
    rows = [("#1", "a.wav"), ("#1", "my takes/b 2.flac"), ("bob", "c.wav")]
    put("list.txt", ["Made in May", "# by hand", *(form.format(s=s, p=p) for s, p in rows), ""])
    assert sorted(read("list.txt", "speaker", "id")) == [
        ("#1", "a"),
        ("#1", "my takes/b 2"),
        ("bob", "c"),
    ]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["u1 a.wav", "u2 b.wav", "u3 c.wav"], "no speakers"),
        (["1 id10001/x/1.wav", "1 id10002/x/1.wav", "3 id10001/y/1.wav"], "splits"),
        (["train a.wav", "train b.wav", "test c.wav"], "splits"),
        (["1 a.wav b.wav", "0 a.wav c.wav"], "header row"),
        (["file,emotion", "a.wav,sad", "b.wav,sad"], "speaker"),
        (["path,speaker", "a.wav,Ann", "b.wav,ANN"], "ANN and Ann"),
        (["path,speaker", "a.wav,7", "b.wav,7.0"], r"7 and 7\.0"),
        (["path,speaker", "a.wav,1.23457E+11"], "spreadsheet"),
        (["path,speaker,start_ms,end_ms", "a.wav,p,0,900"], "in seconds"),
        (["path,speaker,file,audio", "a.wav,p,x,y", "b.wav"], "line 3"),
    ],
)
def test_what_would_be_misread_is_refused(lines, message, put, read):
    with pytest.raises(DaskspkError, match=message):
        read(put("t.txt", lines))


def test_times_under_other_headings(put, read):
    put(
        "t.csv",
        ["wav_path,speaker_name,Start Time,duration,channel", "a.wav,p,1.5,2,B", "b.wav,p,,2,"],
    )
    assert spans(read("t.csv")) == [("p", "a.wav", 1.5, 3.5, 1), ("p", "b.wav", 0, None, None)]
    assert [u.origin.channel for u in read("t.csv", channel="mix")] == [1, "mix"]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("quoted", [True, False])
def test_no_row_is_lost_to_a_quote(delimiter, quoted, read):
    random = Random(0)
    pieces = ['"', '"', "a", " b", "'", "#", *([delimiter.strip(), "\nx"] if quoted else [])]
    rows = [
        ["".join(random.choices(pieces, k=3)).strip(), f"#{i:03}.wav", f"p{i % 7}"]
        for i in range(300)
    ]
    with Path("t.csv").open("w", newline="") as file:
        if quoted:
            csv.writer(file, delimiter=delimiter).writerows([["text", "path", "speaker"], *rows])
        else:  # the text comes last, as a quote in a hand-made file is otherwise ambiguous
            file.writelines(
                delimiter.join([*row[1:], row[0]]) + "\n"
                for row in [["text", "path", "speaker"], *rows]
            )
    assert read("t.csv", "id", "speaker") == [(path[:-4], speaker) for _, path, speaker in rows]
    assert not quoted or read("t.csv", "text") == [(text,) for text, *_ in rows]


def test_kaldi_keeps_hashes_and_its_other_tables(put, read):
    (
        put("k/wav.scp", ["# made by hand", "#1 a.wav", "u#2 b.wav"]),
        put("k/utt2spk", ["#1 #p", "u#2 q"]),
    )
    (
        put("k/spk2gender", ["#p f", "q m"]),
        put("k/spk2age", ["q 40"]),
        put("k/utt2lang", ["#1 fi"]),
        put("k/spk2utt", ["q u#2"]),
    )
    assert [(u.id, u.metadata) for u in read("k")] == [
        ("#1", {"recording": "", "gender": "f", "split": "", "lang": "fi", "age": ""}),
        ("u#2", {"recording": "", "gender": "m", "split": "", "lang": "", "age": "40"}),
    ]


def test_a_corpus_at_a_url(read):
    files = fsspec.filesystem("memory")
    files.pipe(
        {
            "/far/c/ann/1.wav": b"",
            "/far/c/bob/1.wav": b"",
            "/far/c/spk2age": b"ann 30",
            "/far/x/clips/a.mp3": b"",
        }
    )
    files.pipe("/far/x/validated.tsv", b"client_id\tpath\np\ta.mp3")
    try:
        assert read("memory://far/c", "speaker", "age") == [("ann", "30"), ("bob", "")]
        assert read("memory://far/x")[0].origin.path == "memory://far/x/clips/a.mp3"
    finally:
        files.rm("/far", recursive=True)
