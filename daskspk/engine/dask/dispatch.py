"""Run a graph on a Dask cluster, and report each task as it ends."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from dask.task_spec import Task, TaskRef
from distributed import Client, KilledWorker, as_completed

from daskspk.engine.dask import gpus, isolation
from daskspk.engine.dask.driver import Graph, Key, Report
from daskspk.engine.dask.task import Failure
from daskspk.engine.dask.watch import Watch
from daskspk.errors import DaskspkError

LOST = "the scheduler was lost; run the same command to go on"
MIXED_AHEAD = 2  # batches for each worker that may be mixed before a GPU has taken them


class _Queued(Task):
    """The scheduler holds such a task back until a worker has room for it."""

    @property
    def data_producer(self) -> bool:
        return True


def on_cluster(
    client: Client, graph: Graph, wanted: list[Key], report: Report, watch: Watch, on_gpu: set[str]
) -> None:
    """`on_gpu` names the libraries whose networks go to the workers that offer a GPU."""
    ahead = MIXED_AHEAD * len(client.nthreads()) if on_gpu else 0
    graph, gpu_tasks, gates = gpus.split(graph, on_gpu, ahead)
    futures = _submit(client, graph, wanted, watch.topic, gpu_tasks, gates)
    pending = {future.key: future for future in futures}
    try:
        with watch.over(futures):
            for batch in as_completed(futures, client.loop).batches():
                done = [future for future in batch if future.key in pending]
                for key, failure in _outcomes(client, graph, done).items():
                    if pending.pop(key, None) is None:
                        continue
                    for needless in pending.keys() & report(key, failure):
                        pending.pop(needless).release()
    finally:
        for future in futures:
            future.release()


def _submit(
    client: Client,
    graph: Graph,
    wanted: list[Key],
    topic: str,
    gpu_tasks: set[Key],
    gates: dict[Key, Key],
) -> list[Any]:
    needs = {
        n: job.plugin.resources
        for n, (_, job, *_) in graph.items()
        if job.plugin and job.plugin.resources
    }
    needs |= {name: {**gpus.GPU, **needs.get(name, {})} for name in gpu_tasks}
    sums = {name for name, task in graph.items() if not task[1].stage.stored}
    # In the graph's own order, systems finish one by one, and tests fill the gaps in training.
    # But partial sums are large, so what uses them up goes before what makes more.
    ranks = {n: -i if sums.isdisjoint(task[2:]) else 1 for i, (n, task) in enumerate(graph.items())}
    tasks: dict[Key, Any] = dict(graph)
    for name, (run, job, *parents) in graph.items():
        call: tuple[Any, ...] = (isolation.run, topic, job) if job.plugin else (run, job)
        if name in gates:
            call = (_after, TaskRef(gates[name]), *call)
        kind = _Queued if name in sums and ranks[name] <= 0 else Task
        tasks[name] = kind(name, *call, *map(TaskRef, parents))
    with warnings.catch_warnings():
        # The graph holds the manifest, which has to travel one way or another.
        warnings.filterwarnings("ignore", "Sending large graph")
        resources = defaultdict(dict, needs).__getitem__ if needs else None
        return list(client.get(tasks, wanted, sync=False, resources=resources, priority=ranks.get))


def _after(_: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _outcomes(client: Client, graph: Graph, done: list[Any]) -> dict[Key, Failure | None]:
    """`as_completed` could fetch these, but waits for ever if the scheduler dies meanwhile."""
    try:
        results = client.gather(dict(enumerate(done)), errors="skip")
    except OSError:
        raise DaskspkError(LOST) from None
    outcomes = {}
    for future, result in zip(done, results.values(), strict=True):
        if future.status == "cancelled":
            raise DaskspkError(LOST)
        if future.status == "error":
            result = _failure(graph, future.key, future.exception())
        outcomes[future.key] = result
    return outcomes


def _failure(graph: Graph, key: Key, error: BaseException) -> Failure:
    if not isinstance(error, KilledWorker):
        return Failure(graph[key][1].stage.label, f"a worker failed: {error!r}")
    job = graph[error.task][1]  # type: ignore[index]
    cause = (
        f"{error.allowed_failures + 1} workers died while {job.caller} ran, most likely for lack "
        "of memory; give each worker more, as by starting fewer"
    )
    return Failure(job.stage.label, cause, suspect=job.served[0])
