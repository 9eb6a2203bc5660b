"""The functions that programs call to run experiments."""

import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import xarray as xr
from distributed import Client, Future

from daskspk.engine import run as engine
from daskspk.engine.check_report import CheckReport, check_report
from daskspk.engine.dask.cluster import Cluster, Workers
from daskspk.engine.dask.driver import missing, with_retries
from daskspk.engine.estimates import Estimate, estimate
from daskspk.engine.preparation import Prepared, Request, prepare
from daskspk.engine.progress import Progress
from daskspk.engine.publishing import Destination
from daskspk.engine.status import Journal
from daskspk.errors import DaskspkError, SystemFailedWarning
from daskspk.paths import Place, absolute
from daskspk.report.page import write_report
from daskspk.settings import Experiment
from daskspk.settings.loading import Config, file_of, load
from daskspk.store import Store, results
from daskspk.store.store import DEFAULT_STORE


class _Printed(Progress):
    def say(self, text: str) -> None:
        print(text, file=sys.stderr)


def evaluate(
    config: Config,
    client: Cluster = None,
    *,
    out: Place | None = None,
    store: Place | None = None,
    corpus: Place | None = None,
    noise: Place | None = None,
    systems: Sequence[str] | None = None,
    max_speakers: int | None = None,
    redo: Sequence[str] = (),
    workers: int | None = None,
    progress: Progress | None = None,
) -> xr.Dataset:
    """Run an experiment, and return its cube of system × noise × SNR.

    `config` is a TOML file, or a dict of the same shape; `corpus`, `noise`, `systems` and
    `max_speakers` override it. `client` is a Dask client, a scheduler's address or a cluster
    profile; without one, `workers` processes start on this machine if there is work to do.
    Finished work is kept in `store`, and used again unless `redo` names its system. With `out`,
    the cube and raw scores go to OUT/results.zarr and the report to OUT/report.html.

    The cube that is returned has the systems of this call. Those of earlier runs of the same
    experiment stay in OUT beside them, and `open_cube` gives them all. Figures that the run would
    replace are kept in OUT/previous.zarr. `progress` is told, or else standard error.

    Raises `DaskspkError` for anything that the user can mend.
    """
    overrides = {"corpus": corpus, "noise": noise, "systems": systems, "max_speakers": max_speakers}
    request = Request.of(load(config, **overrides), redo)  # type: ignore[arg-type]
    return run_to(destination(request.experiment, store, out), request, client, workers, progress)


def run_to(
    to: Destination,
    request: Request,
    client: Cluster = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> xr.Dataset:
    """`evaluate`, once its arguments are checked."""
    with (
        Journal(to.store, to.out, progress or _Printed()) as journal,
        Workers(to.store, journal, client, workers) as cluster,
    ):
        cube = engine.run(request, to, cluster, journal)
    for name, cause in zip(cube.system.values, cube.failure.values, strict=True):
        if cause:
            warnings.warn(f"{name} failed in {cause}", SystemFailedWarning, stacklevel=3)
    return cube


def submit(
    config: Config,
    client: Client | Place,
    *,
    out: Place | None = None,
    store: Place | None = None,
    redo: Sequence[str] = (),
    progress: Progress | None = None,
    **overrides: Any,
) -> Future[xr.Dataset]:
    """Upload the audio, and leave the rest to a scheduler that is already running.

    Returns a future of the cube. The run goes on if the future is dropped or this process ends,
    so the workers must be able to write to `out`. The rest is as in `evaluate`.
    """
    request = Request.of(load(config, **overrides), redo)
    to = destination(request.experiment, store, out)
    with Journal(to.store, to.out, progress or Progress()) as journal:
        cluster = Workers(to.store, journal, client)  # left open, for the future's sake
        if cluster.profile and not cluster.profile.is_standing:
            raise DaskspkError(
                "a detached run needs a scheduler that outlives this process; give its address, "
                "or a profile whose class is distributed.Client"
            )
        planned = engine.detach(request, to, cluster, journal)
    return engine.hand_over(planned, to, cluster)


def check(config: Config, client: Cluster = None, **options: Any) -> CheckReport:
    """Summarise the data of an experiment, or at a path, and list all that would stop a run.

    The audio is decoded into `store`, where a run will find it. The rest is as in `evaluate`.
    """
    data_only = not isinstance(config, Mapping) and not str(config).lower().endswith(".toml")
    if data_only:
        config = {"task": "identification", "systems": ["gmm-ubm"], "corpus": {"path": str(config)}}
    with planning(config, client, **options) as (prepared, _):
        return check_report(prepared, with_protocol=not data_only)


def plan(config: Config, client: Cluster = None, **options: Any) -> Estimate:
    """The tasks of a run, by stage, and what those that are not cached will cost.

    It decodes the audio as `check` does, since costs follow from durations.
    """
    with planning(config, client, **options) as (prepared, cluster):
        planned = prepared.checked()
        return estimate(planned, missing(planned.targets, cluster.store))


@contextmanager
def planning(
    config: Config,
    client: Cluster = None,
    *,
    store: Place | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **overrides: Any,
) -> Iterator[tuple[Prepared, Workers]]:
    """A run as far as its plan."""
    request, kept = Request.of(load(config, **overrides)), Store.open(store or DEFAULT_STORE)
    with (
        Journal(kept, None, progress or Progress()) as journal,
        Workers(kept, journal, client, workers) as cluster,
    ):
        yield with_retries(lambda: prepare(request, kept, cluster, journal), kept), cluster


def destination(experiment: Experiment, store: Place | None, out: Place | None) -> Destination:
    kept = Store.open(store or DEFAULT_STORE)
    if out is not None:
        results.check_writable(out)
    place = None if out is None else absolute(out)
    return Destination(kept, place, write_report, file_of(experiment))
