"""The result cube, assembled from the store."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from daskspk.engine.cube_layout import CubeLayout
from daskspk.engine.dask.task import Failure
from daskspk.store import Store, fingerprint
from daskspk.store.artefact import marks_of
from daskspk.store.cube_schema import (
    CELL,
    CONDITION,
    COUNTS,
    FALSE_ALARMS,
    OPTIONAL,
    POOLED,
    UNPROCESSED,
    cube_variables,
    quality_variables,
    threshold_variables,
)

SOURCES = {CELL: "cells", POOLED: "pools", ("seed",): "trials"}


def assemble(layout: CubeLayout, store: Store, failures: Mapping[str, Failure]) -> xr.Dataset:
    return figures(layout, store, _causes(layout, failures))


def figures(layout: CubeLayout, store: Store, causes: list[str]) -> xr.Dataset:
    """A cell that is not in the store is NaN. `causes` has each system's failure, or ""."""
    axes = layout.axes | {"false_alarm": FALSE_ALARMS.tolist()}
    keys = {key for each in layout.keys.values() for key in each} & store.finished()
    notes = {key: mark["notes"] for key, mark in marks_of(store, keys).items()}
    variables = {}
    declared = cube_variables(layout.metrics) | quality_variables(layout.measures)
    declared |= threshold_variables() if "wanted" in axes else {}
    for name, (dims, attributes, source) in declared.items():
        inner = dims[-1] in ("speaker", "false_alarm", "wanted")
        source = source or SOURCES[dims[: -1 if inner else None]]
        noted = name.replace(UNPROCESSED, "") if source == "unprocessed" else name
        found = [notes.get(key, {}).get(noted) for key in layout.keys[source]]
        if name == "shared_recording":
            found = list(layout.shared_recording)
        elif dims[-1] == "speaker":
            found = [each and [each.get(s) for s in axes["speaker"]] for each in found]
        blank = [None] * len(axes[dims[-1]]) if inner else None
        values = np.array([blank if each is None else each for each in found], float)
        values = values.reshape([len(axes[d]) for d in dims])
        typed = np.nan_to_num(values).astype(np.int64) if name in COUNTS else values
        variables[name] = (dims, typed, attributes)

    described = layout.systems | {"failure": causes}
    coordinates = {name: ("system", labels(each)) for name, each in described.items()}
    if "channel" in layout.attributes["axes"]:
        coordinates |= {name: ("channel", labels(each)) for name, each in layout.channels.items()}
    cube = xr.Dataset(variables, {n: labels(each) for n, each in axes.items()} | coordinates)
    cube.attrs = dict(layout.attributes)
    experiment = json.loads(cube.attrs["experiment"])
    cube["snr"].attrs |= {"units": "dB", "measure": experiment["noise"]["measure"]}
    cube["duration"].attrs["units"] = "s"
    return stamped(finished(cube, layout))


def stamped(cube: xr.Dataset) -> xr.Dataset:
    """With the count of `failed` systems, and the id `run`: a hash of all that the cube holds."""
    about = {name: value for name, value in cube.attrs.items() if name not in ("run", "failed")}
    values = {
        name: each.values.astype(float) if each.dtype.kind in "biuf" else each.values.tolist()
        for name, each in cube.variables.items()
    }
    run = fingerprint([values, about | {"experiment": json.loads(about["experiment"])}])
    return cube.assign_attrs(run=run, failed=sum(map(bool, cube.failure.values)))


def finished(group: xr.Dataset, layout: CubeLayout) -> xr.Dataset:
    """Less the axes that the experiment did not ask for; with `tested`, if some cells are not."""
    keys = np.reshape(layout.keys["cells"], [len(layout.axes[axis]) for axis in CELL])
    if not (tested := keys[0, ..., 0] != "").all():
        group = group.assign_coords(tested=(CONDITION, tested))
    return group.squeeze([a for a in OPTIONAL if a not in layout.attributes["axes"]], drop=True)


def labels(values: list[Any]) -> np.ndarray:
    return np.array(values, object if isinstance(values[0], str) else None)


def _causes(layout: CubeLayout, failures: Mapping[str, Failure]) -> list[str]:
    """Each system's first failure."""
    count = len(layout.axes["system"])
    kinds = "cells", "pools", "quality", "decisions"
    own = [np.reshape(layout.keys[kind], (count, -1)) for kind in kinds]
    keys = np.hstack([*own, np.tile(layout.keys["unprocessed"], (count, 1))])
    return [next((str(failures[key]) for key in own if key in failures), "") for own in keys]
