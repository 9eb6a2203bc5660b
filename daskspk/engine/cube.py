"""The result cube, assembled from the store."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from daskspk.corpus.protocol import Trials
from daskspk.engine.plan import Plan
from daskspk.engine.task import Failure
from daskspk.store import Artefact, Store
from daskspk.store.cube_schema import CUBE_FORMAT, CUBE_SCHEMA
from daskspk.systems.material import Condition

PACKAGES = (
    "daskspk",
    "dask",
    "distributed",
    "numba",
    "numpy",
    "scipy",
    "soundfile",
    "soxr",
    "zarr",
)


def assemble(
    plan: Plan, store: Store, failures: Mapping[str, Failure], skipped: list[str]
) -> xr.Dataset:
    """A cell that is not in the store is NaN."""
    experiment, finished = plan.experiment, store.finished()
    axes: dict[str, list[Any]] = {
        "system": [system.name for system in plan.systems],
        "noise": list(experiment.noise.test or ["clean"]),
        "snr": [*sorted(experiment.noise.snr), np.inf],
        "channel": list(experiment.channel.test),
        "seed": list(experiment.seed),
    }
    notes = {n.key: Artefact(store, n.key).notes for n in plan.figures() if n.key in finished}
    shared = {
        seed: _shared_recordings([fold.protocol.trials for fold in repeat.folds])
        for seed, repeat in plan.repeats.items()
    }
    values = {
        name: np.full([len(axes[d]) for d in v.dims], np.nan) for name, v in CUBE_SCHEMA.items()
    }
    for places in product(*map(enumerate, axes.values())):
        (system, noise, snr, channel, seed), index = (
            (p[1] for p in places),
            dict(zip(axes, (p[0] for p in places), strict=True)),
        )
        repeat, condition = (
            plan.repeats[seed],
            Condition(noise if snr < np.inf else None, snr, channel),
        )
        figures = {"shared_recording": shared[seed]}
        for node in (
            repeat.trials,
            repeat.cells[system, condition],
            repeat.pooled[system, channel],
        ):
            figures |= notes.get(node.key, {})
        for name in figures.keys() & values.keys():
            values[name][tuple(index[d] for d in CUBE_SCHEMA[name].dims)] = figures[name]

    cube = xr.Dataset(
        {
            name: (v.dims, _typed(values[name], v.dtype), {"long_name": v.meaning})
            for name, v in CUBE_SCHEMA.items()
        },
        {name: _labels(labels) for name, labels in axes.items()},
        {
            "daskspk_format": CUBE_FORMAT,
            "task": experiment.task,
            "experiment": experiment.model_dump_json(),
            "versions": json.dumps({name: version(name) for name in PACKAGES}),
            "skipped_files": json.dumps(skipped),
        },
    )
    cube["min_dcf"].attrs |= experiment.metrics.model_dump()
    cube["snr"].attrs |= {"units": "dB", "measure": experiment.noise.measure}
    described = _describe(plan, failures)
    cube = cube.assign_coords(
        {name: ("system", _labels(labels)) for name, labels in described.items()}
    )
    return cube.squeeze(
        [axis for axis in ("channel", "seed") if axis not in experiment.axes], drop=True
    )


def _describe(plan: Plan, failures: Mapping[str, Failure]) -> dict[str, list[Any]]:
    """The coordinates along `system`."""
    causes: dict[str, str] = {}
    for repeat in plan.repeats.values():
        for (name, _), node in [*repeat.cells.items(), *repeat.pooled.items()]:
            if node.key in failures:
                causes.setdefault(name, str(failures[node.key]))
    resolved = [[p for r in plan.repeats.values() for p in r.params[s.name]] for s in plan.systems]
    closed = plan.experiment.task == "identification"
    coordinates: dict[str, list[Any]] = {
        "base": [system.base for system in plan.systems],
        "closed_set": [closed or s.params.back_end == "sparse" for s in plan.systems],
        "settings": [json.dumps(_merged([p.in_use() for p in each])) for each in resolved],
        "departures": [
            json.dumps(s.departures(p[0])) for s, p in zip(plan.systems, resolved, strict=True)
        ],
        "failure": [causes.get(system.name, "") for system in plan.systems],
    }
    for key in dict.fromkeys(key for system in plan.systems for key in system.swept):
        swept = [each[0].in_use().get(key) for each in resolved]
        if all(value is None or type(value) in (int, float) for value in swept):
            coordinates[key.replace(".", "_")] = [np.nan if v is None else v for v in swept]
        else:
            coordinates[key.replace(".", "_")] = ["" if v is None else str(v) for v in swept]
    return coordinates


def _merged(settings: list[dict[str, Any]]) -> dict[str, Any]:
    """A size that differs between seeds or folds becomes a list."""
    lists = {key: [each[key] for each in settings] for key in settings[0]}
    return {key: v[0] if v.count(v[0]) == len(v) else v for key, v in lists.items()}


def _shared_recordings(folds: list[Trials]) -> float:
    """The share of target trials whose test comes from a recording that enrolled the model."""
    shared = targets = 0
    for trials in folds:
        if not any(test.recording for test in trials.tests):
            return np.nan
        for model, test in trials.targets():
            targets += 1
            shared += any(u.recording == test.recording for u in model.utterances)
    return shared / max(targets, 1)


def _labels(labels: list[Any]) -> np.ndarray:
    return np.array(labels, object if isinstance(labels[0], str) else None)


def _typed(values: np.ndarray, dtype: str) -> np.ndarray:
    return values if dtype == "float64" else np.nan_to_num(values).astype(dtype)
