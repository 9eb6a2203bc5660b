"""What one Dask task does. It never raises: it returns a failure, which dependants hand on."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from typing import Any, Literal

from dask.sizeof import sizeof

from daskspk.engine.dask.networks import files_from
from daskspk.errors import DaskspkError
from daskspk.graph.node import Stage
from daskspk.graph.threads import one_thread
from daskspk.graph.utterance import UTTERANCE
from daskspk.plugins.code import Code
from daskspk.sources import CODE
from daskspk.store import Artefact, DamagedError, StorageError, Store


@dataclass(frozen=True)
class Failure:
    stage: str
    cause: str
    # A "crash" ended a plug-in's process. Another try may cure "damage" and "storage".
    kind: Literal["error", "crash", "damage", "storage"] = "error"
    # The artefact whose task was on workers that died. It may only have been waiting there.
    suspect: str = ""

    def __str__(self) -> str:
        return f"{self.stage}: {self.cause}"


@dataclass(frozen=True)
class Job:
    """A node, with its inputs cut down to their keys."""

    store: Store
    stage: Stage
    key: str
    params: Mapping[str, Any]
    inputs: Mapping[str, str | list[str]]
    awaited: tuple[str, ...]  # the inputs that this graph makes, as `run` gets their results
    served: tuple[str, ...]  # the artefacts that need this task
    plugin: Code | None = None  # the user's code that it runs
    code: str = field(default_factory=lambda: CODE)

    @property
    def caller(self) -> str:
        """For messages."""
        return self.plugin.call.removesuffix(":") if self.plugin else "it"

    def at(self, utterance: str) -> str:
        """Where a failure happened."""
        return self.stage.label + (utterance and f" of {utterance}")

    def __dask_tokenize__(self) -> str:
        """Dask hashes the graph, and would take milliseconds over each job's fields."""
        return self.key


@dataclass(frozen=True)
class Sums:
    """Partial sums, and by task the share of its time that one artefact is to be charged."""

    value: Any
    seconds: dict[str, float]


def run(job: Job, *results: Any) -> Sums | Failure | None:
    """Returns the partial sums, or None once the artefact is in the store."""
    UTTERANCE.set("")
    try:
        # Dask runs a task again when it loses the result; another run may also have got there.
        if all(map(job.store.has, job.served)):
            return None if job.stage.stored else Failure(job.stage.label, "withdrawn", "damage")
        failure = next((result for result in results if isinstance(result, Failure)), None)
        return failure or _compute(job, dict(zip(job.awaited, results, strict=True)))
    except DamagedError as error:
        return Failure(job.stage.label, str(error), "damage")
    except StorageError as error:
        return Failure(job.stage.label, str(error), "storage")
    except Exception as error:
        named = isinstance(error, DaskspkError)
        cause = str(error) if named else f"{type(error).__name__}: {error}"
        return Failure(job.at(UTTERANCE.get()), cause)


def _compute(job: Job, results: dict[str, Sums | None]) -> Sums | None:
    if job.code != CODE:
        raise DaskspkError("a worker has another daskspk; install this one there, and restart it")
    sums = {key: result for key, result in results.items() if result}

    def fetch(key: str) -> Any:
        return sums[key].value if key in sums else Artefact(job.store, key)

    inputs = {
        name: fetch(keys) if isinstance(keys, str) else [fetch(key) for key in keys]
        for name, keys in job.inputs.items()
    }
    start = time.thread_time()
    with one_thread(), files_from(job.store):
        values = job.stage.run(job.store, {**job.params, **inputs})
    seconds = {key: spent for each in sums.values() for key, spent in each.seconds.items()}
    seconds[job.key] = (time.thread_time() - start) / len(job.served)
    if not job.stage.stored:
        return Sums(values, seconds)
    job.store.write(job.key, job.stage.name, values, seconds=sum(seconds.values()))
    return None


@sizeof.register(Sums)  # type: ignore[untyped-decorator]
def _size(sums: Sums) -> int:
    """Dask places tasks, and spills, by size."""
    value = sums.value
    return int(sizeof(list(vars(value).values()) if is_dataclass(value) else value))
