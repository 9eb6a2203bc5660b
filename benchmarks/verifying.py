"""`verify` against real time: one file of 3 s, from a loaded system, on one core."""

import tempfile
import time
from pathlib import Path
from statistics import median

import daskspk
from benchmarks.speech import CORPUS
from benchmarks.timing import Row
from daskspk.api.runs import planning
from daskspk.store.results import open_results
from daskspk.systems.recipes import RECIPES

CALLS = 20
CONFIG = {
    "task": "verification",
    "systems": list(RECIPES),
    "corpus": {"path": CORPUS},
    "protocol": {"speakers": 10},
}


def save_all(folder):
    daskspk.evaluate(CONFIG, out=folder / "out", store=folder / "store")
    for name in RECIPES:
        daskspk.save(folder / "out", name, folder / name)


def rows(folder):
    with planning(CONFIG, store=folder / "store") as (prepared, _):
        data = prepared.checked().first
    tests, model = data.protocol.trials.tests, data.protocol.trials.models[0]
    place = min(range(len(tests)), key=lambda i: abs(data.seconds([tests[i]]) - 3))
    seconds, raw = data.seconds([tests[place]]), open_results(folder / "out", "scores")
    for name in RECIPES:
        recogniser, times = daskspk.load(folder / name), []
        recogniser.min_speech = 0.1  # AN4 has single short words, and the evaluation enrols them
        recogniser.enrol(model.id, [u.origin.path for u in model.utterances], replace=True)
        for _ in range(CALLS):
            start = time.perf_counter()
            verdict = recogniser.verify(model.id, tests[place].origin.path)
            times.append(time.perf_counter() - start)
        expected = raw.score.sel(system=name)[0].values.reshape(len(tests), -1)[place, 0]
        stage = f"`verify`, `{name}`, {seconds:.1f} s at {data.rate.audio / 1000:g} kHz"
        quality = f"{(error := abs(verdict.score - expected)):.0e} from the evaluation's"
        yield Row(stage, median(times), "real time", seconds, 50, quality, error < 1e-4)


def verify_rows():
    with tempfile.TemporaryDirectory() as folder:
        save_all(Path(folder))
        yield from rows(Path(folder))


ROWS = {"verify": verify_rows}
