"""The experiment behind some results, with its paths as they are after a move or a copy."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import xarray as xr

from daskspk.engine.status import status
from daskspk.errors import DaskspkError, unknown
from daskspk.paths import Place, is_url, matches, moved_with
from daskspk.plugins.secrets import HIDDEN
from daskspk.settings import Experiment, load
from daskspk.store import results
from daskspk.store.store import DEFAULT_STORE


def experiment_of(out: Place, cube: xr.Dataset, **overrides: Any) -> Experiment:
    """It has no systems: their plug-ins may be gone, and the cube hides their arguments."""

    def followed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: followed(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(followed, value))
        is_path = isinstance(value, str) and value.startswith("/")
        return _follow(value, out, cube) if is_path else value

    values = json.loads(cube.attrs["experiment"]) | {"system": {}, "params": {}, "preset": None}
    values["sample_rate"] = cube.attrs.get("sample_rate", values["sample_rate"])
    if HIDDEN in json.dumps(values["channel"]):
        values["channel"]["steps"] = _steps_in_file(out, cube)
    folder, about = Path(followed(cube.attrs["folder"])), "the experiment in these results"
    extra = {"file": about, "folder": folder, "axes": cube.attrs["axes"].split()}
    experiment = load(Experiment.read(followed(values) | extra, about, folder), **overrides)
    return experiment.model_copy(update={"systems": ()})


def enhancer_of(cube: xr.Dataset, name: str) -> dict[str, Any]:
    """The table of a system with no training, and the enhancer of the one named."""
    if name not in cube.system.values:
        raise DaskspkError(unknown("system", name, cube.system.values))
    settings = json.loads(cube.settings.sel(system=name).item())
    if (enhancer := settings.get("enhancer", "none")) == "none":
        raise DaskspkError(f"{name} has no enhancer of its own")
    if HIDDEN in json.dumps(enhancer):
        raise DaskspkError(
            f"results do not keep the text in the args of {name}'s enhancer; export the audio as "
            "it is, and run `daskspk enhance` on it"
        )
    kept = "enhancer", "sample_rate", "spectrum", enhancer
    return {"back_end": "pitch"} | {k: v for k, v in settings.items() if k.split(".")[0] in kept}


def _steps_in_file(out: Place, cube: xr.Dataset) -> Any:
    """Results hide the text in a function's args. The audio's digest shows if they have changed."""
    if not (file := file_behind(out, cube)):
        raise DaskspkError(
            "results do not keep the text in the args of a channel's function, so this needs the "
            "experiment's file where it was; run the experiment from a file"
        )
    return load(file).channel.steps


def store_of(out: Place, cube: xr.Dataset) -> str:
    """The store of the run, or the default one if that is gone."""
    with suppress(DaskspkError):
        noted = results.notes(results.location(out)).get("store") or status(out).store
        if is_url(store := _follow(noted, out, cube)) or Path(store).exists():
            return store
    return DEFAULT_STORE


def file_behind(out: Place, cube: xr.Dataset) -> str | None:
    """The experiment's file, if it had one and that is still there."""
    noted = results.notes(results.location(out)).get("file")
    return file if noted and Path(file := _follow(noted, out, cube)).is_file() else None


def _follow(path: str, out: Place, cube: xr.Dataset) -> str:
    """What lay near the results is looked for near them first, so a copy uses its own files."""
    now = results.location(out)
    if written_at := results.notes(now).get("place"):
        moves = [(written_at.rpartition("/")[0], now.rpartition("/")[0])]
    else:  # the first release noted only the experiment's folder, which is usually one above
        moves = [(cube.attrs["folder"], str(above)) for above in Path(now).parents]
    for before, after in () if is_url(now) else moves:
        # A path in noise.types may end in a pattern.
        if (moved := moved_with(path, before, after)) == path or any(matches(moved)):
            return moved
    return path
