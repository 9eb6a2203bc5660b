"""What one Dask task does. It never raises: it returns a failure, which dependants hand on."""

import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before threadpoolctl looks)
from threadpoolctl import ThreadpoolController

from daskspk.errors import DaskspkError
from daskspk.stages.node import Stage
from daskspk.store import Artefact, DamagedError, Store


@dataclass(frozen=True)
class Failure:
    stage: str
    cause: str
    kind: Literal["error", "damage", "storage"] = "error"  # another try may cure the last two
    trace: str = ""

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


def run(job: Job, *results: Any) -> Any:
    """Returns the partial sums, or None once the artefact is in the store."""
    if failure := next((result for result in results if isinstance(result, Failure)), None):
        return failure
    sums = {
        key: result for key, result in zip(job.awaited, results, strict=True) if result is not None
    }

    def fetch(key: str) -> Any:
        return sums[key] if key in sums else Artefact(job.store, key)

    try:
        # Dask runs a task again when it loses the result; another run may also have got there.
        if job.stage.stored and job.store.has(job.key):
            return None
        inputs = {
            name: fetch(keys) if isinstance(keys, str) else [fetch(key) for key in keys]
            for name, keys in job.inputs.items()
        }
        start = time.process_time()
        with _one_thread():
            values = job.stage.run(job.store, {**job.params, **inputs})
        if not job.stage.stored:
            return values
        job.store.write(job.key, job.stage.name, values, seconds=time.process_time() - start)
    except DamagedError as error:
        return Failure(job.stage.label, str(error), "damage")
    except OSError as error:
        return Failure(job.stage.label, f"{error}", "storage")
    except Exception as error:
        cause = (
            str(error) if isinstance(error, DaskspkError) else f"{type(error).__name__}: {error}"
        )
        notes = "".join(f" ({note})" for note in getattr(error, "__notes__", ()))
        return Failure(job.stage.label, cause + notes, trace=traceback.format_exc())
    return None


_lock = threading.Lock()
_limits: list[Any] = []


@contextmanager
def _one_thread() -> Iterator[None]:
    """Dask supplies the parallelism. The limit is the process's, so the last task out lifts it."""
    with _lock:
        _limits.append(_controller().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()


@cache
def _controller() -> Any:
    return ThreadpoolController()
