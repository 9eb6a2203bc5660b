"""Seeded fuzzers of the parsers. Each case must end in a result or in a clear error.

python tests/inputs/fuzzing.py lists|manifests|headers SECONDS [FIRST_SEED]
"""

import contextlib
import gzip
import io
import itertools
import json
import sys
import tempfile
import time
import traceback
import warnings
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import soundfile
from coding import encoded, random_commands, sphere

from daskspk.audio.decoding import BadAudioError, Origin, decode
from daskspk.corpus.layouts import read_source
from daskspk.corpus.manifest import Utterance
from daskspk.corpus.protocols.listed import as_listed, listed_trials
from daskspk.corpus.protocols.score_files import read_scores
from daskspk.errors import DaskspkError
from daskspk.settings.experiment import Protocol, Source

WORDS = [
    *'"\'#,;|\t \n\r:/\\.-{}[]$@%', '""', "\ufeff", "\u00a0", "\u2028", "\x1c", "\u00b2", "\u0130", "\0", "", "0", "1", "-1", "1e999",
    "nan", "9" * 30, "null", "true", "[]", "{}", '"\\ud800"', "\\u0000", "target", "nontarget", "model", "test", "label", "score", "side",
    "a", ":b", "path", "speaker", "start", "stop", "duration", "offset", "channel", "id", "gender", "region", ".wav", "~", "..", "s0/u0",
]  # fmt: skip


def mutated_text(text, random):
    for _ in range(random.choice([1, 1, 2, 3, 8])):
        at, kind = random.randrange(len(text) + 1), random.randrange(8)
        if kind < 2:
            text = text[:at] + random.choice(WORDS) + text[at + kind * random.randrange(12) :]
        elif kind == 2:
            text = (
                text[:at]
                if random.random() < 0.3
                else text[:at] + text[at + random.randrange(30) :]
            )
        elif kind == 3:
            text = text.replace(random.choice(WORDS) or " ", random.choice(WORDS))
        else:  # whole lines, or whole fields
            mark = random.choice("\n\n\t,; ")
            parts = text.split(mark)
            i, j = (random.randrange(len(parts)) for _ in "ij")
            parts[i : i + 1] = random.choice(
                [[], [parts[j]], [parts[i], parts[j]], [random.choice(WORDS)]]
            )
            text = mark.join(parts)
    return text


def mutated_json(value, random):
    if isinstance(value, dict | list) and value and random.random() < 0.9:
        key, value = (
            random.choice(list(value) if isinstance(value, dict) else range(len(value))),
            value.copy(),
        )
        if random.random() < 0.15:
            del value[key]
        else:
            value[key] = mutated_json(value[key], random)
        return value
    return random.choice(
        [
            None,
            True,
            -1,
            0,
            2.5,
            10**400,
            float("nan"),
            "",
            "\ud800",
            "a\0",
            [],
            [[]],
            [0, 1],
            {},
            {"a": {}},
            *WORDS[:9],
        ]
    )


def write(name, text, random):
    content = text.encode(errors="replace")
    if name.endswith(".gz"):
        content = gzip.compress(content, 1)
    if random.random() < 0.02:
        content = mutated_bytes(content, random)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)


def mutated_bytes(content, random):
    content = bytearray(content)
    for _ in range(random.choice([1, 1, 2, 5])):
        reach = random.choice([64, 200, 1100, len(content)])
        at, kind = random.randrange(min(reach, len(content)) + 1), random.randrange(6)
        if kind == 0:
            del content[at:]
        elif kind == 1:
            del content[at : at + random.randrange(9)]
        elif kind == 2:
            content[at : at + 4] = random.choice(
                [bytes(4), b"\xff" * 4, b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\1\0\0\0", b"9999"]
            )
        else:
            content[at : at + (kind > 3)] = random.randbytes(1)
    return bytes(content)


GRID = [(m, s, u) for m in range(3) for s in range(3) for u in (1, 2)]
TRIALS = [
    [f"s{m}/u0 s{s}/u{u} {'non' * (m != s)}target" for m, s, u in GRID],
    [f"{int(m == s)} s{m}/u0.wav s{s}/u{u}.wav" for m, s, u in GRID],
    ["Trials of May;;", "Label;Test;Model", *(f'{m == s};"s{s}/u{u}";s{m}' for m, s, u in GRID)],
    [
        "modelid\tsegmentid\tside\ttargettype\tgender",
        *(f"m{m}\ts{s}/u{u}\t{'ab'[u % 2]}\t{'non' * (m != s)}target\tf" for m, s, u in GRID),
    ],
    [
        f"m{m},s{s}/u{u},A,{'imp' if m != s and (m, s, u) != (0, 1, 1) else 'tgt'}"
        for m, s, u in GRID
    ],
]
ENROLMENTS = [
    [f"m{s} s{s}/u0 s{s}/u3" for s in range(3)],
    ["modelid\tsegmentid\tside", *(f"m{s}\ts{s}/u0\ta" for s in range(3))],
]
SCORES = [
    [f"s{m} s{s}/u{u} {m - s / 4}" for m, s, u in GRID],
    [f"s{m} s{s}/u{u} {int(m == s)} {m - s / 4}" for m, s, u in GRID],
    [f"s{m} s{s}/u{u} {m - s / 4} {'non' * (m != s)}target 1.5 2.5" for m, s, u in GRID],
    [f"{m - s / 4} s{m} s{s}/u{u}.wav" for m, s, u in GRID],
    ["segmentid\tmodelid\tside\tLLR", *(f"s{s}/u{u}\ts{m}\ta\t{m - s / 4}" for m, s, u in GRID)],
]
SCORED = pd.MultiIndex.from_tuples([(f"s{m}", f"s{s}/u{u}") for m, s, u in GRID])


def lists(random):
    if random.random() < 0.35:
        write("scores", mutated_text("\n".join(random.choice(SCORES)), random), random)
        assert np.isfinite(
            read_scores("scores", SCORED, np.array([m == s for m, s, _ in GRID]))
        ).all()
        return
    named, form = random.random() < 0.5, random.randrange(len(TRIALS))
    corpus = [
        Utterance(f"s{s}/u{u}", f"s{s}" + f"/u{u}" * (not named), Origin(f"/c/s{s}/u{u}.wav"))
        for s in range(3)
        for u in range(4)
    ]
    files = {"trials": TRIALS[form]} | (
        {"enrolment": random.choice(ENROLMENTS)} if form > 2 else {}
    )
    spoilt = random.choice(list(files))
    for name, lines in files.items():
        write(
            name,
            mutated_text("\n".join(lines), random) if name == spoilt else "\n".join(lines),
            random,
        )
    rules = Protocol.read({name: name for name in files}, "")
    trials = listed_trials(as_listed(corpus, rules), rules, partial=random.random() < 0.2)
    assert 0 <= sum(1 for _ in trials.targets()) <= len(trials) > 0


TAKES = [(s, f"s{s}/u{u}") for s in range(2) for u in range(2)]
SOURCE = {"type": "file", "channels": [0, 1], "source": "a.wav"}
RECORDING = {"id": "r", "sources": [SOURCE], "duration": 9.0, "transforms": [{"name": "Resample"}]}
SUPERVISION = {
    "id": "u",
    "recording_id": "r",
    "start": 1,
    "duration": 2,
    "channel": 1,
    "speaker": "p",
    "gender": "f",
    "custom": {"age": 3},
}
CUT = {
    "id": "c",
    "start": 1,
    "duration": 5,
    "channel": 1,
    "supervisions": [SUPERVISION],
    "recording": RECORDING,
    "type": "MonoCut",
}
MANIFESTS = [
    {
        "m.csv": [
            "path,speaker,start,end,channel,note",
            *(f'{n}.wav,p{s},0.5,2,1,"a,\nb"' for s, n in TAKES),
        ]
    },
    {
        "m.csv": [
            "ID,duration,wav,start,stop,spk_id",
            *(f"{n},3.0,$root/{n}.wav,0,48000,p{s}" for s, n in TAKES),
        ]
    },
    {"m.txt": [f"p{s} {n}.wav" for s, n in TAKES]},
    {"m.txt.gz": [f"{n}.wav;p{s}" for s, n in TAKES]},
    {
        "validated.tsv": [
            "client_id\tpath\tsentence\tgender",
            *(f'p{s}\t{n}.mp3\t"Wait\tfemale' for s, n in TAKES),
        ]
    },
    {
        "train/metadata.csv": ["file_name,speaker_id", *(f"{n}.wav,p{s}" for s, n in TAKES)],
        "train/a.wav": [],
    },
    {
        "m.json": [
            {"audio_filepath": f"{n}.wav", "offset": 1, "duration": 2, "label": f"p{s}"}
            for s, n in TAKES
        ]
    },
    {
        "m.json": [
            {n: {"wav": f"{{root}}/{n}.wav", "length": 2, "spk_id": f"p{s}"} for s, n in TAKES}
        ]
    },
    {
        "cuts.jsonl.gz": [
            CUT,
            CUT
            | {
                "id": "d",
                "channel": [0, 1],
                "supervisions": [SUPERVISION, SUPERVISION | {"id": "v"}],
            },
        ]
    },
    {
        "supervisions.jsonl": [SUPERVISION, SUPERVISION | {"id": "v"}],
        "recordings.jsonl": [RECORDING],
    },
    {
        "wav.scp": ["r a.wav", "q cat b |"],
        "segments": ["u r 0 1 A", "v q 1 -1"],
        "utt2spk": ["u p0", "v p1"],
        "spk2age": ["p0 3"],
        "utt2lang": ["u x"],
    },
    {
        "speaker-info.txt": ["ID AGE GENDER ACCENTS REGION", "225 23 F English South East (a)"],
        "p225/a.wav": [],
        "p226/a.wav": [],
    },
    {
        "SPEAKERS.TXT": ["; notes", ";ID |SEX| NAME", "14 | F | A|B"],
        "speakers.csv": ["id,age", "14,3"],
        "14/a.wav": [],
        "16/a.wav": [],
    },
]


def manifests(random):
    form = random.randrange(len(MANIFESTS))
    files, folder = MANIFESTS[form], f"corpus{form}"
    spoilt = random.choice([name for name in files if files[name]])
    for name, lines in files.items():
        is_json, in_text = not all(isinstance(line, str) for line in lines), random.random() < 0.3
        if is_json and name == spoilt and not in_text:
            lines = [
                mutated_json(line, random) if random.random() < 0.6 else line for line in lines
            ]
        text = "\n".join(map(json.dumps, lines) if is_json else lines)
        write(
            f"{folder}/{name}",
            mutated_text(text, random) if name == spoilt and (in_text or not is_json) else text,
            random,
        )
    first = next(iter(files))
    path = f"{folder}/{first}" if first.startswith("m.") else folder
    utterances = read_source(
        Source.read({"path": path, "run_commands": True}, ""), listed=random.random() < 0.2
    )[1]
    assert len({u.columns for u in utterances}) == 1
    for u in utterances:
        assert u.speaker
        assert u.origin.start >= 0
        assert "\0" not in u.origin.path
        "".join([u.id, u.speaker, u.origin.path, *u.metadata.values()]).encode()


@cache
def audio_files():
    random = np.random.default_rng(0)
    samples, files = random.normal(0, 0.1, 2400), []
    for kind in ("WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC", "OGG"):
        soundfile.write(out := io.BytesIO(), np.c_[samples, samples], 8000, format=kind)
        files.append(out.getvalue())
    for container, codec in (
        ("mp3", "libmp3lame"),
        ("webm", "libopus"),
        ("ipod", "aac"),
        ("asf", "wmav2"),
    ):
        files.append(encoded(samples, container, codec, 8000, b="24000"))
    for kind, channels in ((5, 1), (8, 1), (5, 2), (0, 1)):
        commands, count = random_commands(random, channels, 9, 8)
        files.append(sphere(commands, kind, channels, count, 8))
    return files


def headers(random):
    Path("a").write_bytes(mutated_bytes(random.choice(audio_files()), random))
    origin = Origin(
        "a", *random.choice([(0, None), (0, None), (0.1, 0.2)]), random.choice([None, 0, 1, "mix"])
    )
    samples = decode(origin, random.choice([None, 8000]), longest=60)[0]
    assert (samples.dtype, samples.ndim) == (np.float32, 1)


def run(fuzzer, seed):
    """Whether the case gave a result. An unclear error is raised."""
    try:
        fuzzer(Random(seed))
    except (DaskspkError, BadAudioError) as error:
        str(error).encode()
        return False
    return True


def main(name, seconds, first="0"):
    warnings.simplefilter("error")
    stop, results, faults, slowest = time.monotonic() + float(seconds), 0, 0, 0.0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run(globals()[name], 0)
        for cases, seed in enumerate(itertools.count(int(first)), 1):  # noqa: B007
            began = time.process_time()
            try:
                results += run(globals()[name], seed)
            except Exception:
                faults += 1
                print(f"seed {seed}", traceback.format_exc(-2), flush=True)
            slowest = max(slowest, time.process_time() - began)
            if time.monotonic() > stop:
                break
    print(
        f"{name}: {cases} cases, {results} results, {faults} faults; slowest {slowest:.2f} s, all {time.process_time():.0f} s of CPU"
    )
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
