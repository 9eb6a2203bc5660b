"""Two of the groups beside the cube: the bootstrap's draws, and what each system cost."""

from collections import Counter
from pathlib import Path

import numpy as np
import xarray as xr

from daskspk.engine.cube import labels, squeezed
from daskspk.engine.outline import Outline
from daskspk.engine.plan import Plan
from daskspk.metrics.bootstrap import DRAWS
from daskspk.stages.node import walk
from daskspk.store import Artefact, Store
from daskspk.store.artefact import in_parallel, marks_of
from daskspk.store.cube_schema import CELL, DRAWN, POOLED


def write_draws(outline: Outline, store: Store, path: Path) -> None:
    finished, variables = store.finished(), {}

    def draws(key: str) -> np.ndarray:
        blank = np.full((len(DRAWN), DRAWS), np.nan, np.float32)
        return Artefact(store, key)["draws"] if key in finished else blank

    for kind, dims, suffix in (("cells", CELL, ""), ("pools", POOLED, "_pooled")):
        values = np.array(in_parallel(draws, outline.keys[kind], store))
        shape = [len(outline.axes[d]) for d in dims]
        for i, name in enumerate(DRAWN):
            variables[name + suffix] = ((*dims, "draw"), values[:, i].reshape(*shape, DRAWS))
    del variables["accuracy_pooled"]
    group = xr.Dataset(variables, {name: labels(outline.axes[name]) for name in CELL})
    squeezed(group, outline).to_zarr(path, group="draws", consolidated=False)


def write_cost(plan: Plan, store: Store, path: Path) -> None:
    """Measured, and so kept out of the cube. Work that systems share counts in each of them."""
    marks, spent = marks_of(store, store.finished().intersection(plan.keys())), {}
    for system in plan.inputs.systems:
        own = spent[system.name] = Counter[str]()
        for node in walk(plan.figures_of(system.name)):
            if node.key in marks:
                own[node.stage.label] += marks[node.key].get("seconds", 0)
    stages = list(dict.fromkeys(stage for own in spent.values() for stage in own))
    seconds = np.array([[own[stage] for stage in stages] for own in spent.values()], float)
    xr.Dataset(
        {"cpu_seconds": (("system", "stage"), seconds)},
        {"system": labels(list(spent)), "stage": labels(stages)},
    ).to_zarr(path, group="cost", consolidated=False)
