"""Timing, and calling peers in their own environments."""

import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.peers import fastest

ROOT = Path(__file__).parent.parent
PEERS = ROOT / ".peers"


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
        return f"| {' | '.join(cells)} |"


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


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
