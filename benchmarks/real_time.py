"""`robust` against real time: all that one more condition costs, on one worker."""

import tempfile
import time
from pathlib import Path

import soundfile

import daskspk
from benchmarks.timing import Row
from daskspk.corpus.synthetic import write_voices
from daskspk.engine.dask.profiles import Profile

ENROLLED, BACKGROUND = 100, 60


def robust_rows():
    with tempfile.TemporaryDirectory() as name, Profile(workers=1).start() as client:
        write_voices(voices := Path(name, "voices"), ENROLLED + BACKGROUND, 6, 3.0)
        config = {
            "task": "verification",
            "systems": ["robust"],
            "corpus": {"path": str(voices)},
            "protocol": {"speakers": ENROLLED, "order": "name", "enrol": 3},
        }
        daskspk.evaluate(config, client, store=Path(name, "store"))
        start, config["noise"] = time.perf_counter(), {"test": "pink", "snr": 10}
        cube = daskspk.evaluate(config, client, store=Path(name, "store"))
        ours = time.perf_counter() - start
        tests = sorted(voices.glob("*/take00[345].flac"))[: 3 * ENROLLED]
        heard = sum(soundfile.info(path).duration for path in tests)
    stage = f"`robust`, {len(tests)} synthetic tests × {ENROLLED} speakers"
    error = float(cube.eer.sel(snr=10).squeeze())
    yield Row(stage, ours, "real time", heard, 50, f"EER {error:.1%}", error < 0.2)


ROWS = {"robust": robust_rows}
