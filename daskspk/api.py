"""The functions that programs call."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias

import xarray as xr
from distributed import Client

from daskspk.engine.cluster import Workers
from daskspk.engine.driver import persist
from daskspk.engine.findings import Findings, findings
from daskspk.engine.preparation import Request, prepare
from daskspk.engine.progress import Progress
from daskspk.engine.run import run
from daskspk.settings.loading import Config, load
from daskspk.store import Store, results

Place: TypeAlias = str | PathLike[str]

DEFAULT_STORE = "daskspk-store"


class SystemFailedWarning(UserWarning):
    """Some cells are NaN. The cube's `failure` coordinate says why."""


def check(
    config: Config,
    client: Client | str | None = None,
    *,
    store: Place | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **overrides: Any,
) -> Findings:
    """Summarise the data of an experiment, or at a path, and list all that would stop a run.

    The audio is decoded into `store`, where a run will find it. The rest is as in `evaluate`.
    """
    data_only = not isinstance(config, Mapping) and not str(config).lower().endswith(".toml")
    if data_only:
        config = {"task": "identification", "systems": ["gmm-ubm"], "corpus": {"path": str(config)}}
    request, kept = Request.of(load(config, **overrides)), Store.open(store or DEFAULT_STORE)
    with Workers(client, workers) as cluster:
        prepared = persist(lambda: prepare(request, kept, cluster, progress or Progress()), kept)
    return findings(request.experiment, prepared, with_protocol=not data_only)


def evaluate(
    config: Config,
    client: Client | str | None = None,
    *,
    out: Place | None = None,
    store: Place | None = None,
    corpus: Place | None = None,
    noise: Place | None = None,
    systems: Sequence[str] | None = None,
    max_speakers: int | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> xr.Dataset:
    """Run an experiment, and return its cube of system × noise × SNR.

    `config` is a TOML file, or a dict of the same shape; `corpus`, `noise`, `systems` and
    `max_speakers` override it. `client` is a Dask client or a scheduler's address; without one,
    `workers` processes start on this machine if there is work to do. Finished work is kept in
    `store`, and with `out` the cube and raw scores go to OUT/results.zarr.

    Raises `DaskspkError` for anything that the user can mend.
    """
    experiment = load(
        config, corpus=corpus, noise=noise, systems=systems, max_speakers=max_speakers
    )
    request = Request.of(experiment)
    if out is not None:
        results.check_writable(out)
    with Workers(client, workers) as cluster:
        cube = run(
            request, Store.open(store or DEFAULT_STORE), cluster, progress or Progress(), out
        )
    for name, cause in zip(cube.system.values, cube.failure.values, strict=True):
        if cause:
            warnings.warn(f"{name} failed in {cause}", SystemFailedWarning, stacklevel=2)
    return cube
