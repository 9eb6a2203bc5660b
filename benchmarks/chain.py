"""From audio files to an EER, on two cores: daskspk against a Kaldi recipe."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

import daskspk
from benchmarks import speech
from benchmarks.timing import ROOT, Row, cold, in_turns, kaldi

ITERATIONS, EVALUATED, ENROL = 6, 30, 3
EXPERIMENT = f"""\
task = "verification"
systems = ["multi-condition"]
sample_rate = {speech.RATE}
corpus.path = "eval"
corpus.background = ["train"]
protocol = {{ order = "name", enrol = {ENROL} }}
[params]
mfcc = {{ cepstra = 13, deltas = 2 }}
ubm = {{ components = 512, iterations = {ITERATIONS} }}
ivector = {{ rank = 400, iterations = {ITERATIONS} }}
"""
# Each starts cold. The command also writes the raw scores and the report.
CALLS = {
    "the API": ["-c", "import daskspk; daskspk.evaluate('chain.toml', workers=2)"],
    "the CLI": ["-m", "daskspk", "run", "chain.toml", "--workers", "2"],
}


def chain_rows():
    with tempfile.TemporaryDirectory() as name:
        labels = _write(folder := Path(name))
        settings = f"ITERATIONS={ITERATIONS} RATE={speech.RATE}"
        recipe = partial(kaldi, f"{settings} bash {ROOT}/benchmarks/chain.sh", folder)
        cold(folder, *CALLS["the API"])  # compiles the loops
        *ours, theirs = in_turns(*(partial(cold, folder, *call) for call in CALLS.values()), recipe)
        cube = daskspk.open_cube(folder / "results/chain").squeeze()
        reference = daskspk.metrics.eer(np.loadtxt(folder / "scores", usecols=2), labels)
    quality = f"EER {float(cube.eer):.1%}; Kaldi's {reference:.1%}"
    for name, seconds in zip(CALLS, ours, strict=True):
        stage = f"Audio to EER, UBM 512, rank 400, by {name}"
        yield Row(stage, seconds, "Kaldi", theirs, 15, quality, bool(cube.eer_low <= reference))


def _write(folder):
    """The same files and trials for both. Returns the trials' labels."""

    def write(name, rows):
        (folder / name).write_text("".join(" ".join(row) + "\n" for row in rows))

    roles = {"eval": {}, "train": {}}
    for number, own in enumerate(speech.speakers()):
        role, speaker = "eval" if number < EVALUATED else "train", f"s{number:03d}"
        (folder / role / speaker).mkdir(parents=True)
        roles[role][speaker] = [f"{speaker}/{take:03d}" for take in range(len(own))]
        for utterance, waveform in zip(roles[role][speaker], own, strict=True):
            soundfile.write(folder / f"{role}/{utterance}.wav", waveform, speech.RATE)
    for role, speakers in roles.items():
        rows = [(u, f"{role}/{u}.wav") for own in speakers.values() for u in own]
        write(f"{role}.0.scp", rows[: len(rows) // 2])
        write(f"{role}.1.scp", rows[len(rows) // 2 :])
    write("spk2utt", ([s, *own] for s, own in roles["train"].items()))
    write("utt2spk", ([u, s] for s, own in roles["train"].items() for u in own))
    write("models", ([s, *own[:ENROL]] for s, own in roles["eval"].items()))
    trials = [(s, u) for s in roles["eval"] for own in roles["eval"].values() for u in own[ENROL:]]
    write("trials", trials)
    (folder / "chain.toml").write_text(EXPERIMENT)
    return [u.startswith(s) for s, u in trials]


ROWS = {"chain": chain_rows}
