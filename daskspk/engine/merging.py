"""Cubes of the same experiment, with different systems, made into one."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from daskspk.arrays import Array
from daskspk.engine.cube import labels, stamped
from daskspk.engine.cube_layout import coordinate


def updated(old: xr.Dataset, new: xr.Dataset, *, adding: bool) -> xr.Dataset:
    """The new systems, and those of the old that have figures and are not among them.

    With `adding`, the new ones come from `score`, and the old attributes still describe the cube.
    """
    before, now = old.system.values.tolist(), new.system.values.tolist()
    others = [n for n in before if n not in now and old.eer.sel(system=n).notnull().any()]
    if not others and not adding:
        return new
    names = list(dict.fromkeys([name for name in before if name in others or name in now] + now))
    parts = [old.sel(system=others), new]
    cube = joined(parts, names)
    earlier, later = (json.loads(each.attrs["experiment"]) for each in (old, new))
    later["systems"] = list(dict.fromkeys(earlier["systems"] + later["systems"]))
    later["system"] = earlier["system"] | later["system"]
    if adding:
        later |= {key: earlier[key] for key in ("params", "preset", "sample_rate")}
    cube.attrs = (old.attrs | {"folder": new.attrs["folder"]}) if adding else dict(new.attrs)
    cube.attrs["experiment"] = json.dumps(later, separators=(",", ":"), ensure_ascii=False)
    return stamped(cube)


def loses_figures(old: xr.Dataset, new: xr.Dataset) -> bool:
    """Whether any figure of the old cube is absent from the new one, or differs there."""
    names = ("trials", "audio", "axes")
    if any(old.attrs.get(name) != new.attrs.get(name) for name in names):
        return True
    new = new.reindex(system=old.system.values)
    for name, values in old.data_vars.items():
        known = values.notnull().values
        now = new[name].values if name in new else np.full(values.shape, np.nan)
        if now.shape != values.shape or (now[known] != values.values[known]).any():
            return True
    return False


def joined(parts: Sequence[xr.Dataset], order: list[str]) -> xr.Dataset:
    """Along `system`. What does not vary by system comes from the first part that has it."""
    variables, coordinates = {}, {name for part in parts for name in part.coords}
    for name in dict.fromkeys(name for part in parts for name in part.variables):
        like = next(part.variables[name] for part in parts if name in part.variables)
        values = like.values
        if "system" in like.dims:
            axis = like.dims.index("system")
            pieces = [_values(part, str(name), like) for part in parts if part.sizes["system"]]
            if any(map(_is_text, pieces)):
                pieces = [np.frompyfunc(_text, 1, 1)(piece.astype(object)) for piece in pieces]
            values = np.concatenate(pieces, axis)
        typed = values.astype(object) if _is_text(values) else values
        variables[name] = xr.Variable(like.dims, typed, like.attrs)
    whole = xr.Dataset(
        {name: each for name, each in variables.items() if name not in coordinates},
        {name: each for name, each in variables.items() if name in coordinates},
    )
    return whole.sel(system=labels(order))


def _values(part: xr.Dataset, name: str, like: xr.Variable[Any, Any]) -> Array:
    """A part that lacks a variable has NaN. A setting that only others sweep has its own value."""
    if name in part.variables:
        return part[name].values
    if like.dims != ("system",) or "settings" not in part.coords:
        return np.full([(dict(like.sizes) | dict(part.sizes))[d] for d in like.dims], np.nan)
    found = [
        next((v for key, v in json.loads(text).items() if key.replace(".", "_") == name), None)
        for text in part.settings.values
    ]
    return labels(coordinate(found))


def _is_text(values: Array) -> bool:
    return values.dtype.kind in "OTU"


def _text(value: Any) -> str:
    return "" if value is None or value != value else str(value)
