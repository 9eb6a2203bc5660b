"""What a run will cost, before it starts."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import scipy
from threadpoolctl import threadpool_limits

from daskspk.engine.plan import Plan
from daskspk.errors import DaskspkError
from daskspk.graph.cost import Cost
from daskspk.graph.node import Node
from daskspk.store.artefact import CACHE_BYTES

IDLE_WORKER = 4.2e8  # bytes of Python, its libraries and the heap that it keeps
OVERHEAD = 0.012  # seconds for each task, in Dask and the store
SMALL_FILES = 3000  # bytes of metadata for each artefact
# What `_slowness` measures on the machine that the costs were fitted on.
PRODUCT_SECONDS, TRANSFORM_SECONDS = 5.7e-4, 1.6e-4
SMALL_ARRAYS = 3e6  # bytes that any task may use, and that no stage declares
WRITTEN_AT_ONCE = 10 * 2**23  # bytes: Zarr encodes ten chunks at a time
SLACK = 3  # how many times too high a large bound may be: not all frames hold speech, for one


@dataclass
class StageEstimate:
    tasks: int = 0
    cached: int = 0
    cpu_seconds: float = 0.0  # of the tasks that are left, like the next two
    storage_bytes: float = 0.0
    memory_bytes: float = 0.0  # of the largest task


@dataclass
class Estimate:
    stages: dict[str, StageEstimate] = field(default_factory=lambda: defaultdict(StageEstimate))

    @property
    def cpu_seconds(self) -> float:
        return sum(stage.cpu_seconds for stage in self.stages.values())

    @property
    def storage_bytes(self) -> float:
        return sum(stage.storage_bytes for stage in self.stages.values())

    @property
    def memory_bytes(self) -> float:
        """A worker's peak: the libraries, its cache of chunks, and its largest task."""
        largest = max(stage.memory_bytes for stage in self.stages.values())
        return IDLE_WORKER + min(CACHE_BYTES, self.storage_bytes) + largest


class Demand(NamedTuple):
    """What one task needs. All but the first are bytes."""

    seconds: float
    inputs: list[float]
    output: float
    memory: float  # zero if it is not known


def demands(plan: Plan) -> Iterator[Demand]:
    """For each of the plan's nodes in turn."""
    known = costs_of(plan.nodes)
    for node in plan.nodes:
        if (cost := known.get(node.key)) is None:
            yield Demand(OVERHEAD, [], 0, 0)
            continue
        inputs: list[float] = [known[parent.key].nbytes for parent in node.parents()]
        seconds = OVERHEAD + cost.seconds + 5e-10 * (sum(inputs) + cost.nbytes)
        yield Demand(seconds, inputs, cost.nbytes, memory_bound(node, known))


def estimate(plan: Plan, missing: Sequence[Node], *, timed: bool = True) -> Estimate:
    found, left, slowness = Estimate(), {node.key for node in missing}, _slowness() if timed else 1
    for node, demand in zip(plan.nodes, demands(plan), strict=True):
        stage = found.stages[node.stage.label]
        stage.tasks += 1
        if node.key not in left:
            stage.cached += 1
            continue
        stage.cpu_seconds += slowness * demand.seconds
        stage.storage_bytes += (demand.output + SMALL_FILES) * node.stage.stored
        stage.memory_bytes = max(stage.memory_bytes, demand.memory)
    return found


def refuse_too_large(plan: Plan, missing: Sequence[Node], limit: float) -> None:
    known = costs_of(plan.nodes)
    bounds = {node: memory_bound(node, known) for node in missing if node.key in known}
    room = limit - IDLE_WORKER
    if large := [n for n in bounds if max(known[n.key].least, bounds[n] / SLACK) > room]:
        node = max(large, key=bounds.__getitem__)
        raise DaskspkError(
            f'a task of the stage "{node.stage.label}" needs about '
            f"{(IDLE_WORKER + bounds[node]) / 1e9:.2f} GB, and a worker has {limit / 1e9:.2f} GB; "
            "use fewer or larger workers, or smaller models"
        )


def costs_of(nodes: Sequence[Node]) -> dict[str, Cost]:
    """By key, those that are known. Parents come first in `nodes`."""
    known: dict[str, Cost] = {}
    for node in nodes:
        if cost := node.cost(known):
            known[node.key] = cost
    return known


def memory_bound(node: Node, known: Mapping[str, Cost]) -> float:
    """The most bytes that a task holds while it reads, works or writes."""
    cost, sums, held, largest = known[node.key], 0, 0, 0
    for name, own in node.inputs.items():
        nodes = [own] if isinstance(own, Node) else own
        if not nodes or name.endswith("."):  # a `Source` declares its own reading
            continue
        parts = sorted((known[each.key] for each in nodes), key=lambda part: -part.nbytes)
        if not nodes[0].stage.stored:
            sums += sum(part.nbytes for part in parts)
            continue
        # A loop still holds one item while it reads the next.
        held += sum(part.nbytes for part in (parts[:2] if cost.streams else parts))
        largest = max([largest, *map(parts[0].bytes_of, parts[0].shapes)])
    # The store makes two more copies of what it is reading or writing.
    writing = cost.nbytes + 2 * min(cost.nbytes, WRITTEN_AT_ONCE) * node.stage.stored
    return SMALL_ARRAYS + sums + max(held + 2 * largest, held + cost.working + cost.nbytes, writing)


def _slowness() -> float:
    """How much longer this machine's cores take."""

    def fastest(work: Callable[[], object]) -> float:
        times = []
        for _ in range(20):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        return min(times)

    matrix = np.ones((400, 400), np.float32)
    with threadpool_limits(1):
        product, transform = (
            fastest(lambda: matrix @ matrix),
            fastest(lambda: scipy.fft.rfft(matrix)),
        )
    return float(np.sqrt(product / PRODUCT_SECONDS * transform / TRANSFORM_SECONDS))
