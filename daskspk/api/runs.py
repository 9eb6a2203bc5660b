"""The functions that programs call to run experiments."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike, fspath
from pathlib import Path

import xarray as xr

from daskspk.api.estimate import RunEstimate
from daskspk.api.progress import shown
from daskspk.engine import run as engine
from daskspk.engine.check_report import CheckReport, check_report
from daskspk.engine.dask.cluster import Cluster, Workers, workers_for
from daskspk.engine.dask.driver import missing, with_retries
from daskspk.engine.estimates import estimate
from daskspk.engine.preparation import Prepared, Request, prepare
from daskspk.engine.progress import Progress
from daskspk.engine.publishing import Destination
from daskspk.engine.status import Journal
from daskspk.errors import DaskspkError, SystemFailedWarning, unknown
from daskspk.networks.files import HUB_NAME
from daskspk.paths import Place, absolute
from daskspk.report.page import write_report
from daskspk.settings import Experiment
from daskspk.settings.loading import Config, file_of, load
from daskspk.store import Store, results
from daskspk.store.store import DEFAULT_STORE
from daskspk.systems.catalogue import networks_in
from daskspk.systems.recipes import NETWORKS


def evaluate(
    config: Config,
    client: Cluster = None,
    *,
    out: Place | None = None,
    store: Place | None = None,
    corpus: Place | None = None,
    noise: Place | None = None,
    systems: Sequence[str] | None = None,
    models: Sequence[Place] = (),
    max_speakers: int | None = None,
    redo: Sequence[str] = (),
    workers: int | None = None,
    progress: Progress | bool | None = None,
) -> xr.Dataset:
    """Run an experiment, and return its cube of system × noise × SNR.

    Args:
        config: A TOML file, or a dict of the same shape. A dict may hold NumPy arrays, ranges and
            paths, and a function or a class as an `enhancer` or an `embedder`.
        client: A Dask client, a scheduler's address or a cluster profile. The default is local
            workers.
        out: A folder or URL for `results.zarr` and `report.html`. Systems from earlier runs of the
            same experiment stay there. Figures that would be replaced are kept in `previous.zarr`.
        store: The folder or URL where finished work is kept. The default is `daskspk-store`.
        corpus: A path to use in place of the experiment's `corpus.path`.
        noise: A path to use in place of its `noise.path`.
        systems: The systems to use in place of its `systems`.
        models: Pretrained networks to use in their place, or beside `systems`: each a built-in
            name, a name on Hugging Face, a folder or an ONNX file.
        max_speakers: Use at most this many speakers in each role.
        redo: Systems to compute again, even if the store has their work.
        workers: How many local worker processes to start. The default is one for each core.
        progress: Whether to show progress bars. By default they show in a terminal or a notebook.
            Notes, such as where earlier results were put, are printed either way. A `Progress`
            object gets both in place of the screen.

    Returns:
        The cube of this call's systems. `open_cube(out)` also has those of earlier runs.

    Raises:
        DaskspkError: For anything that you can mend. The message gives the cause and the remedy.

    Warns:
        SystemFailedWarning: If a system failed. Its cells are NaN, and the others are complete.
    """
    experiment = overridden(config, corpus, noise, systems, models, max_speakers)
    request = Request.of(experiment, redo)
    return run_to(destination(experiment, store, out), request, client, workers, progress)


def run_to(
    to: Destination,
    request: Request,
    client: Cluster = None,
    workers: int | None = None,
    progress: Progress | bool | None = None,
) -> xr.Dataset:
    """`evaluate`, once its arguments are checked."""
    if client is None and workers is None:
        networks = networks_in(system.back_end for system in request.systems)
        workers = workers_for({repr(network): network for network in networks}.values())
    with (
        shown(progress) as display,
        Journal(to.store, to.out, display) as journal,
        Workers(to.store, journal, client, workers) as cluster,
    ):
        cube = engine.run(request, to, cluster, journal)
    for name, cause in zip(cube.system.values, cube.failure.values, strict=True):
        if cause:
            warnings.warn(f"{name} failed in {cause}", SystemFailedWarning, stacklevel=3)
    return cube


def check(
    config: Config,
    client: Cluster = None,
    *,
    store: Place | None = None,
    corpus: Place | None = None,
    noise: Place | None = None,
    systems: Sequence[str] | None = None,
    models: Sequence[Place] = (),
    max_speakers: int | None = None,
    workers: int | None = None,
    progress: Progress | bool | None = None,
) -> CheckReport:
    """Summarise an experiment's data, and list all that would stop a run.

    The audio is decoded into the store, where a run will find it.

    Args:
        config: A TOML file, a dict of the same shape, or just the path of a corpus.
        client: A Dask client, a scheduler's address or a cluster profile. The default is local
            workers.
        store: The folder or URL where finished work is kept. The default is `daskspk-store`.
        corpus: A path to use in place of the experiment's `corpus.path`.
        noise: A path to use in place of its `noise.path`.
        systems: The systems to use in place of its `systems`.
        models: Pretrained networks to use in their place, or beside `systems`: each a built-in
            name, a name on Hugging Face, a folder or an ONNX file.
        max_speakers: Use at most this many speakers in each role.
        workers: How many local worker processes to start. The default is one for each core.
        progress: Whether to show progress bars, as in `evaluate`.

    Returns:
        A report that prints as a table. Its `problems` are empty if a run can start.
    """
    data_only = not isinstance(config, Mapping) and not str(config).lower().endswith(".toml")
    if data_only:
        config = {"task": "identification", "systems": ["gmm-ubm"], "corpus": {"path": str(config)}}
    experiment = overridden(config, corpus, noise, systems, models, max_speakers)
    with planning(experiment, client, store, workers, progress) as (prepared, _):
        return check_report(prepared, with_protocol=not data_only)


def plan(
    config: Config,
    client: Cluster = None,
    *,
    store: Place | None = None,
    corpus: Place | None = None,
    noise: Place | None = None,
    systems: Sequence[str] | None = None,
    models: Sequence[Place] = (),
    max_speakers: int | None = None,
    workers: int | None = None,
    progress: Progress | bool | None = None,
) -> RunEstimate:
    """List the tasks of a run by stage, and what those that are not cached will cost.

    It decodes the audio as `check` does, since costs follow from durations.

    Args:
        config: A TOML file, or a dict of the same shape.
        client: A Dask client, a scheduler's address or a cluster profile. The default is local
            workers.
        store: The folder or URL where finished work is kept. The default is `daskspk-store`.
        corpus: A path to use in place of the experiment's `corpus.path`.
        noise: A path to use in place of its `noise.path`.
        systems: The systems to use in place of its `systems`.
        models: Pretrained networks to use in their place, or beside `systems`: each a built-in
            name, a name on Hugging Face, a folder or an ONNX file.
        max_speakers: Use at most this many speakers in each role.
        workers: How many local worker processes to start. The default is one for each core.
        progress: Whether to show progress bars, as in `evaluate`.

    Returns:
        An estimate that prints as a table, and has `cpu_seconds`, `storage_bytes`, `memory_bytes`
        and `stages`.
    """
    experiment = overridden(config, corpus, noise, systems, models, max_speakers)
    with planning(experiment, client, store, workers, progress) as (prepared, cluster):
        planned = prepared.checked()
        return RunEstimate(dict(estimate(planned, missing(planned.targets, cluster.store)).stages))


@contextmanager
def planning(
    config: Config,
    client: Cluster = None,
    store: Place | None = None,
    workers: int | None = None,
    progress: Progress | bool | None = None,
) -> Iterator[tuple[Prepared, Workers]]:
    """A run as far as its plan."""
    request, kept = Request.of(load(config)), Store.open(store or DEFAULT_STORE)
    with (
        shown(progress) as display,
        Journal(kept, None, display) as journal,
        Workers(kept, journal, client, workers) as cluster,
    ):
        yield with_retries(lambda: prepare(request, kept, cluster, journal), kept), cluster


def overridden(
    config: Config,
    corpus: Place | None,
    noise: Place | None,
    systems: Sequence[str] | None,
    models: Sequence[Place],
    max_speakers: int | None,
) -> Experiment:
    experiment = load(
        config, corpus=corpus, noise=noise, systems=systems, max_speakers=max_speakers
    )
    if not models:
        return experiment
    names = [fspath(each) for each in ([models] if isinstance(models, str | PathLike) else models)]
    known = [*NETWORKS, *experiment.system]
    tables = {
        name: {"embedder": {"model": _model(name, known)}} for name in names if name not in known
    }
    chosen = dict.fromkeys(
        [*(() if systems is None or not len(systems) else experiment.systems), *names]
    )
    return experiment.model_copy(
        update={"systems": tuple(chosen), "system": experiment.system | tables}
    )


def _model(name: str, known: Sequence[str]) -> str:
    """A path that is given here starts at the working folder, and not at the experiment's."""
    if Path(name).expanduser().exists():
        return absolute(name)
    if HUB_NAME.fullmatch(name):
        return name
    raise DaskspkError(
        f"{unknown('model', name, known)}\nA model may also be a folder, an ONNX file, or "
        "OWNER/NAME on Hugging Face."
    )


def destination(experiment: Experiment, store: Place | None, out: Place | None) -> Destination:
    kept = Store.open(store or DEFAULT_STORE)
    if out is not None:
        results.check_writable(out)
    place = None if out is None else absolute(out)
    return Destination(kept, place, write_report, file_of(experiment))
