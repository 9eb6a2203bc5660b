"""Results out to other programs, and other toolkits' scores in."""

import json
from pathlib import Path
from typing import Any

import xarray as xr

from daskspk import api
from daskspk.engine.audio_export import export_audio
from daskspk.engine.outline import Outline
from daskspk.engine.status import status
from daskspk.errors import DaskspkError, unknown
from daskspk.places import Place, absolute
from daskspk.report import formats
from daskspk.settings import Experiment
from daskspk.store.results import open_results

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
    cube, path = open_results(out), Path(to).expanduser()
    format = format or SUFFIXES.get(path.suffix.lower())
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
        with api.surveyed(_experiment(cube), **_with_store(out, options)) as (prepared, cluster):
            if Outline.of(plan := prepared.checked()).attributes["trials"] != cube.attrs["trials"]:
                raise DaskspkError(f"the corpus has changed since {out} was made; run it again")
            export_audio(plan, cluster.store, path, pcm16)
    elif format == "kaldi":
        formats.write_kaldi(cube, open_results(out, "scores"), path)
    elif format == "netcdf":
        cube.drop_encoding().to_netcdf(path, engine="scipy")
    elif format == "csv":
        formats.write_csv(cube, path)
    else:
        render = formats.latex if format == "latex" else formats.markdown
        path.write_text(render(cube, open_results(out, "draws"), metric), "utf-8")


def score(out: Place, name: str, folder: Place, **options: Any) -> xr.Dataset:
    """Add a system to the results in OUT, from scores made on its exported audio.

    Each condition's folder holds a file `scores`. `options` are as in `evaluate`.
    """
    experiment = _experiment(cube := open_results(out))
    if name in cube.system.values and "scores" not in experiment.system.get(name, {}):
        raise DaskspkError(f"{out} has a system called {name} already; choose another name")
    update = {
        "systems": tuple(dict.fromkeys([*experiment.systems, name])),
        "system": experiment.system | {name: {"scores": absolute(folder)}},
    }
    return api.evaluate(experiment.model_copy(update=update), out=out, **_with_store(out, options))


def _experiment(cube: xr.Dataset) -> Experiment:
    folder, about = Path(cube.attrs["folder"]), "the experiment in these results"
    extra = {"file": about, "folder": folder, "axes": cube.attrs["axes"].split()}
    return Experiment.read(json.loads(cube.attrs["experiment"]) | extra, about, folder)


def _with_store(out: Place, options: dict[str, Any]) -> dict[str, Any]:
    return options | {"store": options.get("store") or status(out).store}
