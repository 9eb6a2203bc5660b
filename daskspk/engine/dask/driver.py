"""Bring some nodes into the store: plan, run what is missing, and plan again after damage."""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import dask.threaded
from dask.callbacks import Callback

from daskspk.engine.dask.task import Failure, Job, run
from daskspk.engine.progress import Progress
from daskspk.errors import DaskspkError
from daskspk.graph.node import Node, walk
from daskspk.store import DamagedError, StorageError, Store

type Key = tuple[str, str]
type Graph = dict[Key, tuple[Any, ...]]
# Takes a task's outcome, and returns the tasks that are no longer needed.
type Report = Callable[[Key, Failure | None], list[Key]]
type Scheduler = Callable[[Graph, list[Key], Report], None]

MAX_PLANS = 30
PAUSES = (1, 2, 4, 8, 15)  # seconds, after each pass in which the store could not be used


def missing(targets: Sequence[Node], store: Store) -> list[Node]:
    finished = store.finished()
    return walk(targets, lambda node: node.key in finished)


def with_retries[T](attempt: Callable[[], T], store: Store) -> T:
    """Plan and run again for as long as that may help."""
    pauses = iter(PAUSES)
    for _ in range(MAX_PLANS):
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


def materialise(
    targets: Sequence[Node], store: Store, scheduler: Scheduler, progress: Progress
) -> dict[str, Failure]:
    """Run what the targets lack. Returns, by key, why nodes failed that would fail again."""
    failures: dict[str, Failure] = {}
    while True:
        targets = _without(targets, failures)
        nodes = missing(targets, store)
        found = _run_once(targets, nodes, store, scheduler, progress)
        failures |= {key: failure for key, failure in found.items() if not failure.suspect}
        if not (suspects := {failure.suspect for failure in found.values()} - {""}):
            return failures
        # Dask blames every task that a dying worker held. Running each alone finds the guilty.
        for node in (node for node in nodes if node.key in suspects):
            if node.key in _needed(targets, nodes, failures):
                failures |= _run_once([node], missing([node], store), store, scheduler, progress)
                _hand_on(failures, nodes)


def _run_once(
    targets: Sequence[Node],
    nodes: list[Node],
    store: Store,
    scheduler: Scheduler,
    progress: Progress,
) -> dict[str, Failure]:
    by_key = {node.key: node for node in nodes}
    graph, failures = graph_of(by_key, store), {}
    stored = {name: by_key[job.key] for name, (_, job, *_) in graph.items() if job.stage.stored}
    for label, tasks in Counter(node.stage.label for node in stored.values()).items():
        progress.expect(label, tasks)

    def report(name: Key, failure: Failure | None) -> list[Key]:
        if failure is None:
            progress.advance(stored[name].stage.label)
            return []
        failures[stored[name].key] = failure
        if failure.kind != "crash":
            return []
        # Each crash costs a new process, so drop the tasks that only failed targets wait for.
        _hand_on(failures, nodes)
        needed = _needed(targets, nodes, failures)
        return [other for other, node in stored.items() if node.key not in needed]

    if stored:
        scheduler(graph, list(stored), report)
    for kind, error in (("storage", StorageError), ("damage", DamagedError)):
        if failure := next((f for f in failures.values() if f.kind == kind), None):
            raise error(failure.cause)
    return failures


def _without(nodes: Sequence[Node], failures: dict[str, Failure]) -> list[Node]:
    return [node for node in nodes if node.key not in failures]


def _hand_on(failures: dict[str, Failure], nodes: list[Node]) -> None:
    """Give each node the failure of any parent. Parents come first in `nodes`."""
    for node in _without(nodes, failures):
        if failure := next((failures[p.key] for p in node.parents() if p.key in failures), None):
            failures[node.key] = failure


def _needed(targets: Sequence[Node], nodes: list[Node], failures: dict[str, Failure]) -> set[str]:
    """The keys of those nodes that serve a target that has not failed."""
    keys = {node.key for node in nodes}
    return {node.key for node in walk(_without(targets, failures), lambda n: n.key not in keys)}


def graph_of(nodes: dict[str, Node], store: Store) -> Graph:
    # A scheduler may remember a key from another run, on another store.
    token, served = uuid.uuid4().hex[:8], _served(nodes)
    names = {key: (node.stage.name, f"{key}-{token}") for key, node in nodes.items()}
    graph: Graph = {}
    for key, node in nodes.items():
        awaited = tuple(dict.fromkeys(p.key for p in node.parents() if p.key in nodes))
        job = Job(
            store, node.stage, key, node.params, node.input_keys(), awaited, served[key], node.code
        )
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


def on_threads(graph: Graph, wanted: list[Key], report: Report) -> None:
    """In this process, for files that only it can see."""
    known = set(wanted)

    def finished(key: Key, result: Any, *_: Any) -> None:
        if key in known:
            report(key, result)

    with Callback(posttask=finished):
        dask.threaded.get(graph, wanted)
