"""Whole runs, measured: python -m benchmarks.scale CASE[:SHARE[:WORKERS]]...

A case is one of the papers' sizes, on synthetic voices, or the name of a file in configs/.
It works in results/scale. Each run leaves its tasks' times there for `replay`.
"""

import json
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from distributed import get_task_stream

import daskspk
from benchmarks.timing import header, line, peak
from daskspk.api.runs import planning
from daskspk.conditions.batch import noise_draws
from daskspk.corpus.synthetic import write_voices
from daskspk.engine.dask.profiles import Profile
from daskspk.settings.loading import read_toml
from daskspk.store import Store
from daskspk.store.artefact import marks_of

ROOT = Path(__file__).parent.parent
FOLDER = Path("results/scale")


def wang(share):
    """630 speakers × 10 utterances × 19 conditions, as with TIMIT."""
    noise = read_toml(ROOT / "configs/an4-verification.toml")["noise"]
    del noise["train_copies"]
    return (round(630 * share), 10, 3.0), {
        "task": "verification",
        "systems": ["rpca-tvs"],
        "protocol": {"speakers": round(168 * share), "enrol": "each"},
        "noise": noise | {"path": str(ROOT / "data/noise")},
        "params": {
            "ubm.components": 512,
            "ivector.rank": 400,
            "mfcc.cepstra": 13,
            "mfcc.deltas": 2,
        },
    }


def nust(share):
    """NUST603's recordings of 20 s to 3 min, which train the UBM and total variability clean."""
    config = wang(1)[1] | {"protocol": {"speakers": 4, "enrol": 2}, "noise": {}}
    return (round(56_259 * share / 10), 10, 100.0), config


def he(share):
    """166 speakers × 64 atoms and 512 more, 1,660 tests and 17 conditions."""
    noise = read_toml(ROOT / "configs/an4-identification.toml")["noise"]
    return (round(166 * share), 20, 3.0), {
        "task": "identification",
        "systems": ["sparse-a"],
        "protocol": {"order": "name", "enrol": 10, "test": 10},
        "noise": {"path": str(ROOT / "data/noise"), "test": noise["test"], "snr": noise["snr"]},
        "params": {"background_dictionary.atoms": 512, "dictionary.speaker_atoms": 64},
    }


def he_b(share):
    """Two of those conditions, with the noise dictionary."""
    voices, config = he(share)
    return voices, config | {"systems": ["sparse-b"], "noise": {"test": "white", "snr": 5}}


CASES = {"wang": wang, "nust": nust, "he": he, "he-b": he_b}


def prepared(case, share):
    if case not in CASES:
        return str(ROOT / f"configs/{case}.toml")
    (speakers, takes, seconds), config = CASES[case](share)
    corpus = FOLDER.absolute() / f"voices-{speakers}-{takes}-{seconds:g}"
    varied = {"variation": 0.8} if case == "nust" else {}
    with ProcessPoolExecutor(1) as other:  # or its memory would count as the client's
        other.submit(write_voices, corpus, speakers, takes, seconds, **varied).result()
    return config | {"corpus": {"path": str(corpus)}}


def utterances_heard(config, store):
    """The clean ones, and each noisy copy."""
    with planning(config, store=store.url) as (found, _):
        batches = [n.params["batch"] for n in found.checked().nodes if n.stage is noise_draws]
        return len(found.ingested.clips) + sum(len(batch.clips) for batch in batches)


def measure(name, config, workers):
    shutil.rmtree(FOLDER / f"{name}-store", ignore_errors=True)
    store = Store.open(FOLDER / f"{name}-store")
    with Profile(workers=workers).start() as client:
        start = time.time()
        with get_task_stream(client) as stream:
            daskspk.evaluate(config, client, store=store.url, out=FOLDER / name)
        wall, worker, own = time.time() - start, max(client.run(peak).values()), peak()
    kernels = sum(mark["seconds"] for mark in marks_of(store, store.finished()).values())
    heard = utterances_heard(config, store)
    spans = {
        task["key"][1].partition("-")[0]: (span["start"], span["stop"])
        for task in stream.data
        for span in task["startstops"]
        if span["action"] == "compute"
    }
    (FOLDER / f"{name}.json").write_text(json.dumps({"config": config, "spans": spans}))
    overhead = f"{1e3 * (workers * wall - kernels) / heard:.1f} ms"
    shown = f"{wall:,.0f} s", f"{kernels / workers / wall:.0%}", overhead
    return f"{heard:,}", workers, *shown, f"{worker / 1e9:.2f} GB", f"{own / 1e9:.2f} GB"


def row(case, share="1", workers="2"):
    cells = measure(f"{case}-{share}-{workers}", prepared(case, float(share)), int(workers))
    return line([f"`{case}`", share, *cells])


def main(*runs):
    about = "Case", "Share", "Utterances", "Workers", "Time", "Kernels", "Overhead"
    print(header(*about, "A worker", "The client"))
    for run in runs:
        # Memory is a process's peak, so each run has a client of its own.
        with ProcessPoolExecutor(1) as client:
            print(client.submit(row, *run.split(":")).result(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
