"""Whole commands against the first release, which runs from its source on the same libraries."""

import os
import re
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

import daskspk
from benchmarks.commands import score_outside, write_case
from benchmarks.timing import PEERS, ROOT, Row, cold, in_turns, python

FIRST, PEER = "f3d3768", "0.1.0"
RUN = "-m", "daskspk", "run", "run.toml", "--workers", "2"
TIMED = """
import time, daskspk
call, start = daskspk.{}, time.perf_counter()
call({})
open("seconds", "w").write(str(time.perf_counter() - start))
"""


@cache
def sides():
    """The environments of this release and of the first. Each has compiled its loops."""
    (source := PEERS / "first-release").mkdir(parents=True, exist_ok=True)
    if not (source / "daskspk").exists():
        archive = subprocess.check_output(["git", "archive", FIRST, "daskspk"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
    found = [os.environ | {"PYTHONPATH": str(path)} for path in (ROOT, source)]
    with tempfile.TemporaryDirectory() as name:
        config = write_case(Path(name), 4)
        systems = '"gmm-ubm", "pwf", "nne", "sparse-b", "nmf-tvs", "lrr-tvs"'
        config.write_text(config.read_text().replace('"gmm-ubm"', systems))
        for path, environment in zip((ROOT, source), found, strict=True):
            python("-m", "compileall", "-q", path / "daskspk")
            cold(name, *RUN, env=environment)
    return found


def an4(task, systems=None):
    """A config's 13 systems from the papers, at the first release's rate and measure of SNR."""
    text = (ROOT / f"configs/an4-{task}.toml").read_text().replace("..", str(ROOT))
    text = text.replace('"gmm-vts", "robust",', "").replace("[noise]", '[noise]\nmeasure = "p56"')
    if systems:
        text = re.sub(r"(?s)systems = \[.*?\]", f"systems = {systems}", text)
    return f"sample_rate = 8000\n{text}"


def compared(folders):
    """Whether no system's EER, over all cells, is above the first release's beyond its interval."""
    ours, theirs = (daskspk.open_cube(Path(folder, "results/run")) for folder in folders)
    mean = partial(np.mean, axis=(1, 2))
    worse = ours.system.values[mean(ours.eer_low.values) > mean(theirs.eer_high.values)]
    quality = f"mean EER {float(ours.eer.mean()):.1%} against {float(theirs.eer.mean()):.1%}"
    return quality + "".join(f"; {name} is worse" for name in worse), not len(worse)


def two_folders(name, write):
    for folder in (folders := [Path(name, side) for side in ("ours", "theirs")]):
        folder.mkdir()
        write(folder)
    return folders


def timed(run, folders, *arguments):
    pairs = zip(folders, sides(), strict=True)
    return in_turns(*(partial(run, folder, *arguments, env=own) for folder, own in pairs))


def again(folder, *arguments, **options):
    return python(*arguments, cwd=folder, **options)


def grid_rows():
    for task in ("identification", "verification"):
        with tempfile.TemporaryDirectory() as name:
            folders = two_folders(name, lambda f, t=task: (f / "run.toml").write_text(an4(t)))
            ours, theirs = timed(cold, folders, *RUN)
            yield Row(f"AN4 {task}, 13 systems", ours, PEER, theirs, 2, *compared(folders))


def worker_rows():
    with tempfile.TemporaryDirectory() as name:
        Path(name, "run.toml").write_text(an4("identification", ["gmm-ubm", "rpca-tvs"]))
        cubes = {}

        def run(workers):
            seconds = cold(name, *RUN[:-1], workers, env=sides()[0])
            cubes[workers] = daskspk.open_cube(Path(name, "results/run")).eer
            return seconds

        two, one = in_turns(partial(run, "2"), partial(run, "1"))
    stage = "Two workers: AN4 identification, `gmm-ubm` and `rpca-tvs`"
    yield Row(stage, two, "one worker", one, 1.8, "the same EERs", cubes["1"].equals(cubes["2"]))


def small_rows():
    with tempfile.TemporaryDirectory() as name:
        folders = two_folders(name, partial(write_case, speakers=10))
        for kind, run in (("cold", cold), ("cached", again)):
            ours, theirs = timed(run, folders, *RUN)
            yield Row(f"`run`, {kind}, 10 speakers", ours, PEER, theirs, 2, *compared(folders))


def _called(folder, function, arguments, **options):
    """The seconds of a function in a new process, once it has been imported."""
    again(folder, "-c", TIMED.format(function, arguments), **options)
    return float(Path(folder, "seconds").read_text())


def large_rows():
    """Each step changes the folder, and so is timed once."""
    with tempfile.TemporaryDirectory() as name:
        folders, times = two_folders(name, partial(write_case, speakers=1000)), []
        for folder, environment in zip(folders, sides(), strict=True):
            command = partial(again, folder, "-m", "daskspk", env=environment)
            call = partial(_called, folder, env=environment)
            command(*RUN[2:])
            command("export", "results/run", "audio", "--format", "audio")
            own = [command("export", "results/run", "kaldi", "--format", "kaldi")]
            own.append(call("export", "'results/run', 'again', 'kaldi'"))
            score_outside(folder, "gmm-ubm")
            own.append(command("score", "results/run", "one", "audio"))
            score_outside(folder, "rpca-tvs")
            times.append([*own, call("score", "'results/run', 'other', 'audio'")])
        eer = daskspk.open_cube(folders[0] / "results/run").eer
        gap = np.abs(eer.sel(system=["one", "other"]).values - eer.values[:2]).max()
    stages = (f"{c}, by the {way}" for c in ("Kaldi export", "`score`") for way in ("CLI", "API"))
    for stage, ours, theirs in zip(stages, *times, strict=True):
        quality = f"EER within {gap:.0e}, out and back", gap < 1e-6
        yield Row(f"{stage}, 2M trials a cell", ours, PEER, theirs, 5, *quality)


ROWS = {"grids": grid_rows, "workers": worker_rows, "small": small_rows, "large": large_rows}
