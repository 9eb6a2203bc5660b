"""Each query at two million trials in a cell: python -m benchmarks.queries

The results have two systems in three conditions, on the synthetic files of `voxceleb`. Each
command is a new process.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import daskspk
from benchmarks.voxceleb import EMBEDDER, write_speakers

SPEAKERS = 1000
EXPERIMENT = {
    "task": "verification",
    "systems": ["a", "b"],
    "corpus": {"path": "all.csv"},
    "protocol": {"speakers": SPEAKERS, "enrol": 1},
    "noise": {"test": "white", "snr": [0, 20]},
    "system": {"a": {"embedder": "cheap:embed"}, "b": {"base": "a", "enhancer": "wiener"}},
}
CELL = {"noise": "white", "snr": 0}
QUERIES = {
    "trials": (lambda: daskspk.trials("out", "a", **CELL), ""),
    "errors": (lambda: daskspk.worst_trials("out", "a", **CELL), "errors out a --snr 0"),
    "breakdown": (lambda: daskspk.breakdown("out", by="gender"), "show out --by gender"),
    "snr_at": (lambda: daskspk.snr_at("out", eer=0.1), "show out --snr-at 0.1"),
    "open_set": (lambda: daskspk.open_set("out", **CELL), "show out --open-set --snr 0"),
}


def seconds_of(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return f"{time.perf_counter() - start:.1f} s"


def main():
    write_speakers(Path("voices"), SPEAKERS, 3, np.random.default_rng(0))
    files = sorted(Path("voices").glob("*/*"))
    rows = (f"{file},{file.parent.name},{'fm'[int(file.parent.name[-1]) % 2]}" for file in files)
    Path("all.csv").write_text("\n".join(["path,speaker,gender", *rows]))
    Path("cheap.py").write_text(EMBEDDER)
    daskspk.evaluate(EXPERIMENT, out="out")
    print("| Query | API | CLI |\n|" + " --- |" * 3)
    for name, (query, command) in QUERIES.items():
        line = [sys.executable, "-m", "daskspk", *command.split()]
        cli = command and seconds_of(subprocess.run, line, check=True, capture_output=True)
        print(f"| `{name}` | {seconds_of(query)} | {cli} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
