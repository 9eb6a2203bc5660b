"""What a run will cost, before it starts."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import scipy
from threadpoolctl import threadpool_limits

from daskspk.engine.costs import Size, cost_of, size_of
from daskspk.engine.plan import Plan
from daskspk.errors import DaskspkError
from daskspk.graph.node import Node
from daskspk.store.artefact import CACHE_BYTES

IDLE_WORKER = 4.2e8  # bytes of Python, its libraries and the heap that it keeps
OVERHEAD = 0.012  # seconds for each task, in Dask and the store
SMALL_FILES = 3000  # bytes of metadata for each artefact
# What `_slowness` measures on the machine that the costs were fitted on.
PRODUCT_SECONDS, TRANSFORM_SECONDS = 5.7e-4, 1.6e-4
# These read their inputs one at a time.
STREAMING = ("accumulate_ubm", "accumulate_variability", "sample_frames", "pool")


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
    memory: float


def demands(plan: Plan) -> Iterator[Demand]:
    """For each of the plan's nodes in turn."""
    sizes: dict[str, Size] = {}
    outputs: dict[str, float] = {}
    for node in plan.nodes:
        cost = cost_of(node, sizes.setdefault(node.key, size_of(node, sizes)))
        inputs = [outputs[parent.key] for parent in node.parents()] or [0]
        output = outputs[node.key] = 4 * cost.output or _passed_on(node, inputs)
        held = max(inputs) if node.stage.name in STREAMING else sum(inputs)
        seconds = OVERHEAD + cost.seconds + 5e-10 * (sum(inputs) + output)
        yield Demand(seconds, inputs, output, held + 2 * output + 4 * cost.working)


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
    stages = estimate(plan, missing, timed=False).stages
    name = max(stages, key=lambda name: stages[name].memory_bytes)
    if (needed := IDLE_WORKER + stages[name].memory_bytes) > limit:
        raise DaskspkError(
            f'a task of the stage "{name}" needs about {needed / 1e9:.2f} GB, and a worker has '
            f"{limit / 1e9:.2f} GB; use fewer or larger workers, or smaller models"
        )


def _passed_on(node: Node, inputs: list[float]) -> float:
    """The output of the stages that only move arrays about."""
    if node.stage.name == "take_components":
        return min(inputs[0], 2**25)
    if node.stage.name == "estimate_variability":
        return inputs[0] / 5
    return {"gather": sum(inputs), "add_sums": max(inputs)}.get(node.stage.name, 0)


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
