"""Results out to other programs, and other toolkits' scores in."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from daskspk.api import runs
from daskspk.api.listening import audio_of_trials, check_new, replanned
from daskspk.api.selection import folder_of, selection_of
from daskspk.engine.audio_export import export_audio
from daskspk.engine.dask.cluster import Cluster
from daskspk.engine.preparation import Request
from daskspk.engine.progress import Progress
from daskspk.engine.publishing import setup_at
from daskspk.engine.recalling import experiment_of, store_of
from daskspk.errors import DaskspkError, unknown
from daskspk.paths import Place, absolute, is_url
from daskspk.report import formats
from daskspk.report.page import write_page
from daskspk.report.plots import plot_along, save_figure
from daskspk.results.raw import conditions_in
from daskspk.store.results import Results, location, open_results

SUFFIXES = {".csv": "csv", ".tex": "latex", ".md": "markdown", ".nc": "netcdf", ".html": "report"}
SUFFIXES |= dict.fromkeys((".pdf", ".svg", ".png"), "figure")
FORMATS = (*dict.fromkeys(SUFFIXES.values()), "kaldi", "audio")


def export(
    out: Place | xr.Dataset,
    to: Place,
    format: str | None = None,
    *,
    metric: str | None = None,
    along: str | None = None,
    with_audio: bool = False,
    pcm16: bool = False,
    enhanced_by: str | None = None,
    client: Cluster = None,
    store: Place | None = None,
    corpus: Place | None = None,
    noise: Place | None = None,
    workers: int | None = None,
    progress: Progress | bool | None = None,
) -> None:
    """Write results in a form that other programs read.

    The formats "kaldi" and "audio" need results that a run wrote to disk. Audio is mixed again from
    the run's corpus, and the arguments from `pcm16` on are for that alone.

    Args:
        out: A results folder, or a cube from `evaluate`, `open_cube` or `xarray.open_zarr`. If you
            have selected from the cube with `sel` or `isel`, only that part is written. A table of
            only some noisy cells has no pooled figure.
        to: The file to write; or for "kaldi" and "audio", a new folder.
        format: "csv", "latex", "markdown", "netcdf", "figure" (PDF, SVG or PNG), "report"
            (HTML), "kaldi" (scores and trials) or "audio" (what the systems heard). The default
            follows the suffix of `to`.
        metric: The metric of a table or a figure. The default is accuracy or EER, by the task.
        along: The axis of a figure: "snr", "channel", "duration" or "noise".
        with_audio: Put the audio of a few errors in a report.
        pcm16: Write 16-bit audio, which Kaldi's programs read, in place of the exact float32.
        enhanced_by: A system of the results. The audio is then what its enhancer puts out.
        client: A Dask client, a scheduler's address or a cluster profile. The default is local
            workers.
        store: The store to use. The default is that of the run.
        corpus: Where the run's corpus is now, if it has moved.
        noise: Where its noise is now, if that has moved.
        workers: How many local worker processes to start. The default is one for each core.
        progress: Whether to show progress bars, as in `evaluate`.

    Raises:
        DaskspkError: If the results are damaged, or what the format needs cannot be found.
    """
    if is_url(place := absolute(to)):
        raise DaskspkError(f"an export goes to this machine's disk; give a path in place of {to}")
    path, format = Path(place), format or SUFFIXES.get(Path(to).suffix.lower())
    if format not in FORMATS:
        raise DaskspkError(
            unknown("format", format, FORMATS)
            if format
            else f"choose a format: {', '.join(FORMATS)}"
        )
    if enhanced_by and format != "audio":
        raise DaskspkError('only the format "audio" can be enhanced')
    makes_folder = format in ("kaldi", "audio")
    if makes_folder or not isinstance(out, xr.Dataset):
        # Damage must show before anything is written.
        (results := Results.at(folder := folder_of(out))).verify()
    if makes_folder:
        check_new(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    places: dict[str, Any] = {"store": store, "corpus": corpus, "noise": noise}
    if format == "report":
        folder = folder_of(out)
        listen = partial(audio_of_trials, folder, seed=None, **places) if with_audio else None
        write_page(folder, path, listen)
        return
    if format in ("csv", "netcdf"):
        write = formats.write_csv if format == "csv" else formats.write_netcdf
        write(out.compute() if isinstance(out, xr.Dataset) else results.open(), path)
        return
    chosen = selection_of(out, saved=makes_folder)
    if format == "audio":
        cluster: dict[str, Any] = {"client": client, "workers": workers, "progress": progress}
        with replanned(folder, enhanced_by=enhanced_by, **places, **cluster) as (plan, running):
            conditions = [each for each in plan.conditions if chosen.has(**each._asdict())]
            repeats = {seed: each for seed, each in plan.repeats.items() if chosen.has(seed=seed)}
            export_audio(
                replace(plan, conditions=conditions, repeats=repeats), running, path, pcm16
            )
    elif format == "figure":
        figure = plot_along(chosen.cube, along or _first_axis(chosen.cube), metric)
        save_figure(figure, path)
    elif format == "kaldi":
        scores = results.open("scores")
        wanted = [chosen.has(**each._asdict()) for each in conditions_in(scores)]
        formats.write_kaldi(chosen.cube, scores.isel(condition=wanted), path)
    else:
        render = formats.latex if format == "latex" else formats.markdown
        path.write_text(render(chosen.cube, chosen.draws, metric), "utf-8")


def score(
    out: Place,
    name: str,
    folder: Place,
    *,
    client: Cluster = None,
    store: Place | None = None,
    corpus: Place | None = None,
    noise: Place | None = None,
    redo: Sequence[str] = (),
    workers: int | None = None,
    progress: Progress | bool | None = None,
) -> xr.Dataset:
    """Add a system to some results, from scores that another toolkit made on their exported audio.

    Args:
        out: The results folder. Its other systems stay as they are.
        name: The name of the new system.
        folder: It has a folder for each condition, with a file `scores` of lines `MODEL TEST
            SCORE`.
        client: A Dask client, a scheduler's address or a cluster profile. The default is local
            workers.
        store: The store to use. The default is that of the run.
        corpus: Where the run's corpus is now, if it has moved.
        noise: Where its noise is now, if that has moved.
        redo: Systems to compute again, even if the store has their work.
        workers: How many local worker processes to start. The default is one for each core.
        progress: Whether to show progress bars, as in `evaluate`.

    Returns:
        The cube of all the systems that are now in `out`.
    """
    (results := Results.at(out)).verify()
    cube, setup = results.open(), setup_at(location(out))
    known = json.loads(cube.attrs["experiment"])
    taken = name in (*cube.system.values, *known["systems"], *known["system"])
    if taken and "scores" not in known["system"].get(name, {}):
        raise DaskspkError(f"{out} has a system called {name} already; choose another name")
    experiment = experiment_of(out, cube, corpus=corpus, noise=noise)
    update = {"systems": (name,), "system": {name: {"scores": absolute(folder)}}}
    request = Request.of(experiment.model_copy(update=update), redo)
    to = runs.destination(experiment, store or store_of(out, cube), out)
    runs.run_to(replace(to, adds_to=setup), request, client, workers, progress)
    return open_results(out)


def _first_axis(cube: xr.Dataset) -> str:
    """Channels, if there are more of them than SNRs; or else the first axis with several labels."""
    axes = "channel" if cube.sizes.get("channel", 0) > cube.sizes["snr"] else "snr", "duration"
    return next((axis for axis in axes if cube.sizes.get(axis, 0) > 1), "snr")
