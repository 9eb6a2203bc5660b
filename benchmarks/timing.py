"""Timing, and calling peers in their own environments."""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.peers import fastest

ROOT = Path(__file__).parent.parent
PEERS = ROOT / ".peers"
HEADINGS = "Stage", "Ours", "Peer", "Its time", "Ratio", "Target", "Equal quality", "Of GEMM"
ROUNDS, PATIENCE = 3, 120  # a side is run again until the rounds have taken this many seconds


@dataclass
class Row:
    stage: str
    ours: float
    peer: str
    theirs: float
    target: float
    quality: str
    equal: bool
    flops: float = 0  # of the products that the textbook method cannot do without

    def __str__(self):
        ratio = self.theirs / self.ours
        cells = (
            self.stage, duration(self.ours), self.peer, duration(self.theirs),
            f"{ratio:.{2 if ratio < 10 else 1}f}×",
            f"{self.target:g}×" + " (missed)" * (ratio < self.target),
            self.quality + " (NOT EQUAL)" * (not self.equal),
            f"{self.flops / self.ours / gemm_rate():.0%}" if self.flops else "",
        )  # fmt: skip
        return line(cells)


def line(cells):
    return f"| {' | '.join(map(str, cells))} |"


def header(*names):
    return f"{line(names)}\n{line(['---'] * len(names))}"


def in_turns(*sides):
    """Each side's median seconds, over as many rounds for one as for another."""
    rounds, start = [], time.perf_counter()
    while len(rounds) < ROUNDS and time.perf_counter() - start < PATIENCE:
        rounds.append([side() for side in sides])
        print("Seconds:", *(f"{each:.2f}" for each in rounds[-1]), file=sys.stderr)
    return np.median(rounds, axis=0).tolist()


def python(*arguments, **options):
    """The seconds of a new process."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return time.perf_counter() - start


def peak():
    """This process's memory, in bytes."""
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def cold(folder, *arguments, **options):
    """The same in a folder, with no store and no results there."""
    for made in ("daskspk-store", "results"):
        shutil.rmtree(Path(folder, made), ignore_errors=True)
    return python(*arguments, cwd=folder, **options)


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds:,.0f} s" if seconds >= 100 else f"{seconds * scale:.3g} {unit}"


@cache
def gemm_rate():
    matrix = np.ones((2000, 2000), np.float32)
    return 2 * 2000**3 / fastest(lambda: matrix @ matrix)[0]


def peer(name, **arrays):
    """Run a function of `peers.py`. Returns its own timing, and its result."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/in.npz", **arrays)
        script = ROOT / "benchmarks/peers.py"
        subprocess.run([PEERS / "python/bin/python", script, name, folder], check=True)
        with np.load(f"{folder}/out.npz") as out:
            return float(out["seconds"]), out["result"]


def kaldi(command, folder):
    """Time a Kaldi pipeline."""
    start = time.perf_counter()
    script = f'set -o pipefail; PATH="{PEERS}/kaldi/bin:$PATH"; {command}'
    done = subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return time.perf_counter() - start
