"""Results out to other programs, and other toolkits' scores in."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr

from daskspk.api import runs
from daskspk.engine.audio_export import export_audio
from daskspk.engine.cube_layout import CubeLayout
from daskspk.engine.preparation import Request
from daskspk.engine.publishing import setup_at
from daskspk.engine.recalling import experiment_of, store_of
from daskspk.errors import DaskspkError, unknown
from daskspk.paths import Place, absolute, is_url
from daskspk.report import formats
from daskspk.settings import Experiment
from daskspk.store.results import Results, location, open_results

OVERRIDES = ("corpus", "noise", "systems", "max_speakers")
SUFFIXES = {".csv": "csv", ".tex": "latex", ".md": "markdown", ".nc": "netcdf"}
FORMATS = (*SUFFIXES.values(), "kaldi", "audio")


def export(
    out: Place,
    to: Place,
    format: str | None = None,
    *,
    metric: str | None = None,
    pcm16: bool = False,
    **options: Any,
) -> None:
    """Write the results in OUT in another form; by default, the one that `to`'s suffix shows.

    "kaldi" (scores and trials) and "audio" (what the systems heard) make a folder. The audio is
    mixed again from the run's corpus and store, for which `options` are as in `evaluate`.
    """
    if is_url(place := absolute(to)):
        raise DaskspkError(f"an export goes to this machine's disk; give a path in place of {to}")
    # Damage must show before anything is written.
    (results := Results.at(out)).verify()
    cube, path = results.open(), Path(place)
    format = format or SUFFIXES.get(Path(to).suffix.lower())
    if format not in FORMATS:
        raise DaskspkError(
            unknown("format", format, FORMATS)
            if format
            else f"choose a format: {', '.join(FORMATS)}"
        )
    if format in ("kaldi", "audio") and path.exists() and (path.is_file() or any(path.iterdir())):
        raise DaskspkError(f"{path} is not an empty folder; choose a new one")
    path.parent.mkdir(parents=True, exist_ok=True)
    if format == "audio":
        _export_audio(out, cube, path, pcm16, options)
    elif format == "kaldi":
        formats.write_kaldi(cube, results.open("scores"), path)
    elif format == "netcdf":
        cube.drop_encoding().to_netcdf(path, engine="scipy")
    elif format == "csv":
        formats.write_csv(cube, path)
    else:
        render = formats.latex if format == "latex" else formats.markdown
        path.write_text(render(cube, results.open("draws"), metric), "utf-8")


def score(out: Place, name: str, folder: Place, **options: Any) -> xr.Dataset:
    """Add a system to the results in OUT, from scores made on its exported audio.

    Each condition's folder holds a file `scores`. The other systems stay as they are, and the cube
    that is returned has them too. `options` are as in `evaluate`.
    """
    (results := Results.at(out)).verify()
    cube, setup = results.open(), setup_at(location(out))
    known = json.loads(cube.attrs["experiment"])
    taken = name in (*cube.system.values, *known["systems"], *known["system"])
    if taken and "scores" not in known["system"].get(name, {}):
        raise DaskspkError(f"{out} has a system called {name} already; choose another name")
    experiment, store = _recalled(out, cube, options)
    update = {"systems": (name,), "system": {name: {"scores": absolute(folder)}}}
    request = Request.of(experiment.model_copy(update=update), options.pop("redo", ()))
    runs.run_to(
        replace(runs.destination(experiment, store, out), adds_to=setup), request, **options
    )
    return open_results(out)


def _export_audio(
    out: Place, cube: xr.Dataset, to: Path, pcm16: bool, options: dict[str, Any]
) -> None:
    if "audio" not in cube.attrs:
        raise DaskspkError(
            f"{out} was made by an earlier daskspk, which mixed the audio in another way; run the "
            "experiment again, and export those results"
        )
    experiment, store = _recalled(out, cube, options)
    with runs.planning(experiment, store=store, **options) as (prepared, cluster):
        today = CubeLayout.of(plan := prepared.checked()).attributes
        if any(today[name] != cube.attrs[name] for name in ("trials", "audio")):
            raise DaskspkError(
                f"the audio would not be what the systems in {out} heard: the corpus, the noise or "
                "daskspk has changed. Name the same files with --corpus and --noise, or run the "
                "experiment again"
            )
        export_audio(plan, cluster.store, to, pcm16)


def _recalled(out: Place, cube: xr.Dataset, options: dict[str, Any]) -> tuple[Experiment, Place]:
    """The experiment and its store. The options that override them are taken out of `options`."""
    overrides = {name: options.pop(name) for name in OVERRIDES if name in options}
    return experiment_of(out, cube, **overrides), options.pop("store", None) or store_of(out, cube)
