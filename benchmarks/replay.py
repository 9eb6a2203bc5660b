"""A simulation of clusters larger than any to hand: python -m benchmarks.replay

It replays the real task graph. Task times come from `benchmarks.scale wang:0.1 wang:1`; for a
larger graph, from a line fitted to each stage's times.
"""

import heapq
import json
import time
from collections import defaultdict
from dataclasses import dataclass
from math import ceil

import dask.config
import numpy as np
from distributed import Client, LocalCluster

from benchmarks.scale import FOLDER, wang
from benchmarks.timing import header
from daskspk.api.runs import planning
from daskspk.audio.decoding import Origin
from daskspk.conditions.noise import NoiseType
from daskspk.corpus.clips import Clip
from daskspk.corpus.manifest import Utterance
from daskspk.corpus.protocols.roles import make_protocols
from daskspk.engine.dask import driver
from daskspk.engine.dask.profiles import Profile
from daskspk.engine.estimates import demands
from daskspk.engine.plan import Inputs, make_plan
from daskspk.graph.node import Node
from daskspk.results.metrics import built_in_metrics
from daskspk.settings import load
from daskspk.store import Store
from daskspk.store.artefact import AHEAD
from daskspk.systems.catalogue import resolve
from daskspk.systems.dataset import Dataset
from daskspk.systems.ivector import take_components
from daskspk.systems.rates import Rates

LATENCY, BANDWIDTH = 0.02, 2e8  # seconds a request, and bytes a second for each worker
CHUNK = 2**20  # of audio
# Requests that wait for one another: to see if a task is done, to read an input, to write.
TO_START, TO_READ, TO_WRITE = 1, 3, 10
ONE_AT_A_TIME = ("pool", "score_vectors")


@dataclass
class Task:
    seconds: float
    parents: list[int]
    requests: float
    traffic: float


def reads_of(node):
    """Inputs that a task waits for one after another. Most stages ask for several at a time."""
    together = 1 if node.stage.name in ONE_AT_A_TIME else AHEAD
    lists = ([own] if isinstance(own, Node) else own for own in node.inputs.values())
    return sum(ceil(sum(parent.stage.stored for parent in own) / together) for own in lists)


def tasks_of(plan, seconds):
    places, tasks = {node.key: i for i, node in enumerate(plan.nodes)}, []
    for node, demand in zip(plan.nodes, demands(plan), strict=True):
        batch = node.params["audio"].batch if "audio" in node.params else node.params.get("batch")
        audio = 4 * sum(clip.samples for clip in batch.clips) if batch else 0
        requests = (
            TO_START + TO_READ * reads_of(node) + TO_WRITE * node.stage.stored + audio / CHUNK
        )
        traffic = audio + sum(demand.inputs) + demand.output * node.stage.stored
        if node.stage is take_components:  # a view, which Dask takes where the whole is
            traffic = 0
        parents = sorted({places[parent.key] for parent in node.parents()})
        tasks.append(Task(seconds(node, demand), parents, requests, traffic))
    return tasks


def replay(tasks, workers, rate, latency=LATENCY, bandwidth=BANDWIDTH):
    """The time to the last task's end. No input is ever where it is needed, and none is cached."""
    children, waiting = defaultdict(list), [len(task.parents) for task in tasks]
    for i, task in enumerate(tasks):
        for parent in task.parents:
            children[parent].append(i)
    ready, running, now, dispatched = [i for i, n in enumerate(waiting) if not n], [], 0.0, 0.0
    while ready or running:
        while ready and len(running) < workers:
            task, dispatched = tasks[i := heapq.heappop(ready)], max(dispatched, now) + 1 / rate
            spent = task.seconds + latency * task.requests + task.traffic / bandwidth
            heapq.heappush(running, (dispatched + spent, i))
        now, done = heapq.heappop(running)
        for child in children[done]:
            waiting[child] -= 1
            if not waiting[child]:
                heapq.heappush(ready, child)
    return now


def recorded(name):
    """A run's plan, its tasks' seconds, and the time from its first task to its last."""
    record = json.loads((FOLDER / f"{name}.json").read_text())
    with planning(record["config"], store=FOLDER / f"{name}-store") as (prepared, _):
        plan = prepared.checked()
    spans = np.array([record["spans"][node.key] for node in plan.nodes])
    seconds = {node.key: b - a for node, (a, b) in zip(plan.nodes, spans, strict=True)}
    return plan, lambda node, _: seconds[node.key], np.ptp(spans)


def fitted(plan, seconds):
    """Each stage's measured time, in proportion to the planner's estimate."""
    sums = defaultdict(lambda: np.zeros(2))
    for node, demand in zip(plan.nodes, demands(plan), strict=True):
        sums[node.stage.name] += seconds(node, demand), demand.seconds
    return lambda node, demand: demand.seconds * np.divide(*sums[node.stage.name])


def imagined(utterances):
    """The same experiment with more speakers, of whom 168 are still evaluated."""
    config = wang(1)[1] | {"corpus": {"path": "."}}
    experiment = load(config)
    names = [f"voice{i // 10:06d}/take{i % 10}" for i in range(round(utterances / 190) * 10)]
    manifest = [Utterance(name, name[:11], Origin(name)) for name in names]
    clips = {name: Clip(name, name, 24_000, "", 0, 0, 0) for name in names}
    noises = {name: NoiseType(name) for name in experiment.noise.train + experiment.noise.test}
    protocol = make_protocols(manifest, experiment, 0)[0]
    data = Dataset(experiment, Rates(8000, 8000, 8000), 0, protocol, clips, noises, noises, {})
    return make_plan(
        Inputs(
            experiment,
            resolve(experiment),
            tuple(built_in_metrics().values()),
            (),
            {0: [data]},
            {},
            [],
            [],
        )
    )


def scheduler_rate(count=5000):
    """Empty tasks a second. The scheduler shares this machine with its workers."""
    with (
        # Two workers that were sent a task at a time would measure the round trip instead.
        dask.config.set({"distributed.scheduler.worker-saturation": np.inf}),
        LocalCluster(**Profile(workers=2).settings()) as cluster,
        Client(cluster) as client,
    ):
        graph, start = {("empty", i): (int,) for i in range(count)}, time.perf_counter()
        client.get(graph, list(graph))
        return count / (time.perf_counter() - start)


def main():
    rate, (plan, seconds, measured) = scheduler_rate(), recorded("wang-0.1-2")
    predicted = replay(tasks_of(plan, seconds), 2, rate, 0, np.inf)
    (full, seconds, _), start = recorded("wang-1-2"), time.perf_counter()
    large = imagined(10**6)
    graph = driver.graph_of({node.key: node for node in large.nodes}, Store("."))
    print(
        f"The scheduler runs {rate:,.0f} empty tasks a second. With no latency, the tenth on two "
        f"workers takes\n{predicted:.0f} s replayed, and {measured:.0f} s measured. The graph for "
        f"a million utterances has {len(graph):,} tasks, and\ntakes "
        f"{time.perf_counter() - start:.0f} s to build.\n"
    )
    print(header("Utterances", "1 worker", "16 (efficiency)", "128", "1,024"))
    sizes = {"119,700": (full, seconds), "1,000,000": (large, fitted(full, seconds))}
    for name, tasks in ((name, tasks_of(*each)) for name, each in sizes.items()):
        alone, spans = replay(tasks, 1, rate), {n: replay(tasks, n, rate) for n in (16, 128, 1024)}
        cells = [f"{span:,.0f} s ({alone / span / n:.0%})" for n, span in spans.items()]
        print(f"| {name} | {alone:,.0f} s | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
