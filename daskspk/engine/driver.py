"""Bring some nodes into the store: plan, run what is missing, and plan again after damage."""

import time
import uuid
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import dask.threaded
from dask.callbacks import Callback
from dask.task_spec import Task, TaskRef
from distributed import Client, as_completed

from daskspk.engine.progress import Progress
from daskspk.engine.task import Failure, Job, run
from daskspk.errors import DaskspkError
from daskspk.stages.node import Node, resources_of, walk
from daskspk.store import DamagedError, StorageError, Store

type Key = tuple[str, str]
type Graph = dict[Key, tuple[Any, ...]]
type Report = Callable[[Key, Failure | None], None]
type Scheduler = Callable[[Graph, list[Key], Report], None]

MOST_PLANS = 30
PAUSES = (1, 2, 4, 8, 15)  # seconds, after each pass in which the store could not be used


def missing(targets: Sequence[Node], store: Store) -> list[Node]:
    finished = store.finished()
    return walk(targets, lambda node: node.key in finished)


def persist[T](attempt: Callable[[], T], store: Store) -> T:
    """Plan and run again for as long as that may help."""
    pauses = iter(PAUSES)
    for _ in range(MOST_PLANS):
        try:
            return attempt()
        except DamagedError as error:
            cause = error
        except StorageError as error:
            if (pause := next(pauses, None)) is None:
                raise DaskspkError(
                    f"cannot use the store {store}: {error}\n"
                    "Finished work is kept. Mend that, and run the same command to go on."
                ) from None
            time.sleep(pause)
    raise DaskspkError(f"the store {store} keeps losing data ({cause}); choose another")


def compute(
    targets: Sequence[Node], store: Store, scheduler: Scheduler, progress: Progress
) -> dict[str, Failure]:
    """Run what the targets lack. Returns, by key, why nodes failed that would fail again."""
    nodes = {node.key: node for node in missing(targets, store)}
    graph, failures = graph_of(nodes, store), {}
    stored = {name: nodes[job.key] for name, (_, job, *_) in graph.items() if job.stage.stored}
    for label, tasks in Counter(node.stage.label for node in stored.values()).items():
        progress.expect(label, tasks)

    def report(name: Key, failure: Failure | None) -> None:
        if failure:
            failures[stored[name].key] = failure
        else:
            progress.advance(stored[name].stage.label)

    if stored:
        scheduler(graph, list(stored), report)
    for kind, error in (("storage", StorageError), ("damage", DamagedError)):
        if failure := next((f for f in failures.values() if f.kind == kind), None):
            raise error(failure.cause)
    return failures


def graph_of(nodes: dict[str, Node], store: Store) -> Graph:
    # A scheduler may remember a key from another run, on another store.
    token, served = uuid.uuid4().hex[:8], _served(nodes)
    names = {key: (node.stage.name, f"{key}-{token}") for key, node in nodes.items()}
    graph: Graph = {}
    for key, node in nodes.items():
        awaited = tuple(dict.fromkeys(p.key for p in node.parents() if p.key in nodes))
        job = Job(store, node.stage, key, node.params, node.input_keys(), awaited, served[key])
        graph[names[key]] = (run, job, *(names[parent] for parent in awaited))
    return graph


def _served(nodes: dict[str, Node]) -> dict[str, tuple[str, ...]]:
    """For each node, the stored ones that it is computed for: itself, unless it is a sum."""
    served: dict[str, dict[str, None]] = {key: {} for key in nodes}
    for key, node in reversed(nodes.items()):
        if node.stage.stored:
            served[key] = {key: None}
        for parent in node.parents():
            if not parent.stage.stored:
                served[parent.key] |= served[key]
    return {key: tuple(keys) for key, keys in served.items()}


class _Queued(Task):
    """The scheduler holds such a task back until a worker has room for it."""

    @property
    def data_producer(self) -> bool:
        return True


def on_cluster(client: Client, graph: Graph, wanted: list[Key], report: Report) -> None:
    needs = {name: own for name, task in graph.items() if (own := resources_of(task[1].params))}
    sums = {name for name, task in graph.items() if not task[1].stage.stored}
    # In the graph's own order, systems finish one by one, and tests fill the gaps in training.
    # But partial sums are large, so what uses them up goes before what makes more.
    ranks = {n: -i if sums.isdisjoint(task[2:]) else 1 for i, (n, task) in enumerate(graph.items())}
    tasks = graph | {
        name: _Queued(name, *graph[name][:2], *map(TaskRef, graph[name][2:]))
        for name in sums
        if ranks[name] <= 0
    }
    with warnings.catch_warnings():
        # The graph holds the manifest, which has to travel one way or another.
        warnings.filterwarnings("ignore", "Sending large graph")
        resources = defaultdict(dict, needs).__getitem__ if needs else None
        futures = client.get(tasks, wanted, sync=False, resources=resources, priority=ranks.get)
    try:
        for batch in as_completed(futures, client.loop).batches():
            for key, failure in _outcomes(client, batch).items():
                report(key, failure)
    finally:
        for future in futures:
            future.release()


def _outcomes(client: Client, done: list[Any]) -> dict[Key, Failure | None]:
    """`as_completed` could fetch these, but waits for ever if the scheduler dies meanwhile."""
    lost = DaskspkError("the scheduler was lost; run the same command to go on")
    try:
        results = client.gather(dict(enumerate(done)), errors="skip")
    except OSError:
        raise lost from None
    outcomes = {}
    for future, result in zip(done, results.values(), strict=True):
        if future.status == "cancelled":
            raise lost
        if future.status == "error":
            result = Failure(future.key[0], f"a worker died or failed: {future.exception()}")
        outcomes[future.key] = result
    return outcomes


def on_threads(graph: Graph, wanted: list[Key], report: Report) -> None:
    """In this process, for files that only it can see."""
    known = set(wanted)

    def finished(key: Key, result: Any, *_: Any) -> None:
        if key in known:
            report(key, result)

    with Callback(posttask=finished):
        dask.threaded.get(graph, wanted)
