"""Seconds for what users call, in the order that they would: python -m benchmarks.commands"""

import contextlib
import itertools
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

import daskspk
from daskspk.corpus.synthetic import write_voices
from tests.clusters.services import S3

BACKGROUND, SIZES = 30, {10: 3, 1000: 180}  # evaluated speakers: seconds of the file to listen to
EXPERIMENT = """\
task = "verification"
systems = ["gmm-ubm", "rpca-tvs"]
corpus.path = "voices"
protocol.speakers = {}
noise = {{ test = "white", snr = [0, 10] }}
"""


def steps(config, audio, store, out):
    """Each step's name, its command, and the function that does the same."""
    kept, run = {"store": store}, f"run {config} --store {store} --out {out}"

    def evaluate():
        daskspk.evaluate(config, out=out, **kept)

    def export(to, kind):
        command = f"export {out} {to} --format {kind}"
        return f"`export`, {kind}", command, lambda: daskspk.export(out, to, kind)

    yield "`--help`", "--help", None
    yield "`systems`", "systems", None
    yield "`init`", f"init {config.parent}/voices", None
    yield "`check`, cold", f"check {config} --store {store}", lambda: daskspk.check(config, **kept)
    yield "`plan`", f"plan {config} --store {store}", lambda: daskspk.plan(config, **kept)
    yield "`run`, cold", run, evaluate
    yield "`run`, cached", run, evaluate
    yield "`status`", f"status {out}", lambda: daskspk.status(out)
    yield "`show`, `open_cube`", f"show {out}", lambda: daskspk.open_cube(out)
    yield "`compare`", f"compare {out}", lambda: daskspk.compare(out)
    yield "`report`", f"report {out}", lambda: daskspk.report.write_report(out)
    yield "`open_features`", None, lambda: daskspk.open_features(config, "gmm-ubm", **kept)
    yield from (export("table.csv", "csv"), export("kaldi", "kaldi"), export("audio", "audio"))
    _score_outside()
    yield "`score`", f"score {out} theirs audio", lambda: daskspk.score(out, "theirs", "audio")
    for verb in ("list", "verify", "clean"):
        yield f"`store {verb}`", f"store {verb} --store {store}", None
    yield "`mix`", f"mix {audio} pink -o noisy.wav", None
    yield "`enhance`", "enhance noisy.wav -o enhanced.wav", None


def _score_outside():
    """Another toolkit's scores are played by the exported ones of `gmm-ubm`."""
    for scores in Path("kaldi").glob("*/gmm-ubm.scores"):
        scores.replace(Path("audio", scores.parent.name, "scores"))


def column(folder, speakers, through, where):
    config, audio, times = folder / f"{speakers}/run.toml", folder / f"{speakers}/long.wav", {}
    with contextlib.chdir(tempfile.mkdtemp(dir=folder)):
        for name, command, call in steps(config, audio, f"{where}store", f"{where}out"):
            start = time.perf_counter()
            if through == "CLI" and command:
                arguments = [sys.executable, "-m", "daskspk", *shlex.split(command)]
                done = subprocess.run(arguments, capture_output=True, text=True)
                assert not done.returncode, done.stderr
            elif through == "API" and call:
                call()
            else:
                times[name] = ""
                continue
            times[name] = f"{time.perf_counter() - start:.2f}"
    return times


def main():
    with tempfile.TemporaryDirectory() as name, S3(Path(name, "s3")) as s3:
        folder = Path(name)
        for speakers, seconds in SIZES.items():
            write_voices(voices := folder / f"{speakers}/voices", speakers + BACKGROUND, 4, 1.5)
            (voices.parent / "run.toml").write_text(EXPERIMENT.format(speakers))
            speech = [soundfile.read(f)[0] for f in sorted(voices.glob("*/*"))[:seconds]]
            soundfile.write(voices.parent / "long.wav", np.hstack(speech)[: seconds * 8000], 8000)
        columns = {
            f"{through}, {speakers:,}": column(folder, speakers, through, "")
            for speakers, through in itertools.product(SIZES, ("CLI", "API"))
        }
        s3.start().make_bucket("bucket")
        os.environ.update(s3.environment)
        for speakers in SIZES:
            where = f"s3://bucket/{speakers}/"
            columns[f"CLI on S3, {speakers:,}"] = column(folder, speakers, "CLI", where)
    print(f"| | {' | '.join(columns)} |\n|" + " --- |" * (1 + len(columns)))
    for step in next(iter(columns.values())):
        print(f"| {step} | {' | '.join(times[step] for times in columns.values())} |")


if __name__ == "__main__":
    main()
