"""Seconds for what users call, in the order that they would: python -m benchmarks.commands"""

import contextlib
import os
import shlex
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

import daskspk
from benchmarks.latency import delayed
from benchmarks.timing import header, line, python
from daskspk.corpus.synthetic import write_voices
from tests.clusters.services import S3

BACKGROUND, LATENCY, SAVED = 30, 0.02, "my.daskspk"
# Evaluated speakers, their rate, and the seconds of the file to listen to.
CASES = {"10": (10, 8000, 3), "10 at 16 kHz": (10, 16000, 3), "1,000": (1000, 8000, 180)}
EXPERIMENT = """\
task = "verification"
systems = ["gmm-ubm", "rpca-tvs"]
corpus.path = "voices"
protocol.speakers = {}
noise = {{ test = "white", snr = [0, 10] }}
"""


def write_case(folder, speakers, rate=8000):
    write_voices(folder / "voices", speakers + BACKGROUND, 4, 1.5, rate)
    (config := folder / "run.toml").write_text(EXPERIMENT.format(speakers))
    return config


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
    yield "`init --suite`", f"init {config.parent}/voices --suite --out suite.toml", None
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
    score_outside(Path(), "gmm-ubm")
    yield "`score`", f"score {out} theirs audio", lambda: daskspk.score(out, "theirs", "audio")
    yield "`save`", f"save {out} rpca-tvs {SAVED}", lambda: daskspk.save(out, "rpca-tvs", SAVED)
    yield "`describe`, `load`", f"describe {SAVED}", lambda: daskspk.load(SAVED)
    yield "`enrol`", f"enrol {SAVED} a {audio}", lambda: daskspk.load(SAVED).enrol("a", [audio])
    lenient = "--threshold -1e9"  # or a rejection would be the exit status
    yield (
        "`verify`",
        f"verify {SAVED} a {audio} {lenient}",
        lambda: daskspk.load(SAVED).verify("a", audio),
    )
    yield (
        "`identify`",
        f"identify {SAVED} {audio} {lenient}",
        lambda: daskspk.load(SAVED).identify(audio),
    )
    yield "`remove`", f"remove {SAVED} a", lambda: daskspk.load(SAVED).remove("a")
    for verb in ("list", "verify", "clean"):
        yield f"`store {verb}`", f"store {verb} --store {store}", None
    yield "`mix`", f"mix {audio} pink -o noisy.wav", None
    yield "`enhance`", "enhance noisy.wav -o enhanced.wav", None


def score_outside(folder, system):
    """Another toolkit's scores are played by the exported ones of a system."""
    for scores in folder.glob(f"kaldi/*/{system}.scores"):
        scores.replace(folder / "audio" / scores.parent.name / "scores")


def column(folder, through, where=""):
    times = {}
    with contextlib.chdir(tempfile.mkdtemp(dir=folder)):
        given = folder / "run.toml", folder / "long.wav", f"{where}store", f"{where}out"
        for name, command, call in steps(*given):
            times[name], start = "", time.perf_counter()
            if through == "CLI" and command:
                times[name] = f"{python('-m', 'daskspk', *shlex.split(command)):.2f}"
            elif through == "API" and call:
                call()
                times[name] = f"{time.perf_counter() - start:.2f}"
    return times


def main():
    with tempfile.TemporaryDirectory() as name, S3(Path(name, "s3")) as s3:
        folders, columns = {case: Path(name, str(i)) for i, case in enumerate(CASES)}, {}
        for case, (speakers, rate, seconds) in CASES.items():
            write_case(folder := folders[case], speakers, rate)
            speech = [soundfile.read(f)[0] for f in sorted(folder.glob("voices/*/*"))[:seconds]]
            soundfile.write(folder / "long.wav", np.hstack(speech)[: seconds * rate], rate)
            columns |= {f"{way}, {case}": column(folder, way) for way in ("CLI", "API")}
        s3.start().make_bucket("bucket")
        with delayed(s3.port, LATENCY) as port:
            os.environ.update(s3.environment, AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}")
            # A new server stalls for seconds on an early write, from any client.
            daskspk.check(folders["10"] / "run.toml", store="s3://bucket/first")
            for case in ("10", "1,000"):
                where = f"s3://bucket/{folders[case].name}/"
                columns[f"CLI on S3, {case}"] = column(folders[case], "CLI", where)
    print(header("", *columns))
    for step in next(iter(columns.values())):
        print(line([step, *(times[step] for times in columns.values())]))


if __name__ == "__main__":
    main()
