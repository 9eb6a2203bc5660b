"""The groups beside the cube. Each system's part comes from the store, or from earlier results."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr
from zarr.storage import LocalStore

from daskspk.arrays import Array
from daskspk.engine.cube import figures, finished, labels
from daskspk.engine.cube_layout import CubeLayout
from daskspk.engine.merging import joined
from daskspk.engine.plan import Plan
from daskspk.engine.raw_scores import write_scores
from daskspk.graph.node import walk
from daskspk.metrics.bootstrap import DRAWS
from daskspk.results.cells import DRAWN
from daskspk.store import SCORES, Artefact, Store
from daskspk.store.artefact import in_parallel, marks_of
from daskspk.store.cube_schema import CELL, POOLED, UNPROCESSED
from daskspk.store.replacing import write_group
from daskspk.store.results import COMPUTED, Results, location

type Seconds = dict[str, dict[str, float]]  # by system and stage


@dataclass(frozen=True)
class Computed:
    """The systems of one run, in the store. JSON can hold the rest, to mend the results from."""

    store: Store
    layout: CubeLayout
    causes: list[str]  # of each system's failure
    cost: Seconds
    cells: dict[str, list[list[str]]]  # the keys of the scores, by system, condition and seed
    trials: list[int]  # how many each seed has

    @classmethod
    def of(cls, plan: Plan, layout: CubeLayout, causes: list[str], store: Store) -> Self:
        repeats = plan.repeats.values()
        cells = {
            name: [[r.cells[name, condition].key for r in repeats] for condition in plan.conditions]
            for name in layout.axes["system"]
        }
        trials = [sum(len(fold.protocol.trials) for fold in repeat.folds) for repeat in repeats]
        return cls(store, layout, causes, _cost(plan, store), cells, trials)

    @classmethod
    def from_json(cls, values: dict[str, Any], store: Store) -> Self:
        rest = {name: value for name, value in values.items() if name != "layout"}
        return cls(store, CubeLayout(**values["layout"]), **rest)

    def to_json(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("causes", "cost", "cells", "trials")}
        return plain | {"layout": vars(self.layout)}

    @cached_property
    def _finished(self) -> set[str]:
        return self.store.finished()

    def cube(self) -> xr.Dataset:
        return figures(self.layout, self.store, self.causes)

    def draws(self) -> xr.Dataset:
        return draws_of(self.layout, self.store)

    def scores(self, system: str, conditions: slice) -> Array:
        def read(key: str, size: int) -> Array:
            if key in self._finished:
                return Artefact(self.store, key)[SCORES]
            return np.full(size, np.nan, np.float32)

        rows = self.cells[system][conditions]
        return np.array([np.concatenate([*map(read, r, self.trials, strict=True)]) for r in rows])


@dataclass(frozen=True)
class Saved:
    """The systems of earlier results."""

    results: Results

    @cached_property
    def raw(self) -> xr.Dataset:
        return self.results.open("scores")

    @cached_property
    def cost(self) -> Seconds:
        seconds: Seconds = self.results.open("cost").cpu_seconds.to_pandas().to_dict("index")
        return seconds

    def draws(self) -> xr.Dataset:
        return self.results.open("draws")

    def scores(self, system: str, conditions: slice) -> Array:
        return np.asarray(self.raw.score.sel(system=system)[conditions])


type Sources = Mapping[str, Computed | Saved]  # by system, in the cube's order


def draws_of(layout: CubeLayout, store: Store) -> xr.Dataset:
    """The figures under each draw of the bootstrap. A cell that is not in the store is NaN."""
    stored, variables = store.finished(), {}
    drawn = [name for name, metric in layout.metrics.items() if metric["intervals"]]
    for kind, dims, names, suffix in (
        ("cells", CELL, drawn, ""),
        ("pools", POOLED, drawn, "_pooled"),
        ("quality", CELL, list(layout.measures), ""),
        ("unprocessed", CELL[1:], list(layout.measures), UNPROCESSED),
    ):
        keys = sorted(stored.intersection(layout.keys[kind]))
        read = in_parallel(lambda key: Artefact(store, key)[DRAWN], keys, store)
        found, blank = dict(zip(keys, read, strict=True)), np.full((len(names), DRAWS), np.nan, "f")
        values = np.array([found.get(key, blank) for key in layout.keys[kind]])
        shape = [len(layout.axes[d]) for d in dims]
        for i, name in enumerate(names):
            if kind != "pools" or layout.metrics[name]["pooled"]:
                variables[name + suffix] = (*dims, "draw"), values[:, i].reshape(*shape, DRAWS)
    return finished(xr.Dataset(variables, {n: labels(layout.axes[n]) for n in CELL}), layout)


def traceable(cube: xr.Dataset, layout: CubeLayout, store: Store, out: str | None) -> xr.Dataset:
    """Note where the cube's groups can be found, for `compare` and `export`.

    The note goes in `encoding`, so that the attributes are the same whatever the store.
    """
    cube.encoding = {COMPUTED: json.dumps([store.url, vars(layout)])}
    cube.encoding |= {"source": location(out)} if out else {}
    return cube


def write_groups(sources: Sources, index: xr.Dataset, to: LocalStore) -> None:
    names, distinct = list(sources), {id(source): source for source in sources.values()}.values()
    write_scores(index, names, lambda name, conditions: sources[name].scores(name, conditions), to)
    draws = [s.draws().sel(system=[n for n in names if sources[n] is s]) for s in distinct]
    write_group(joined(draws, names), to, "draws")

    spent = [source.cost[name] for name, source in sources.items()]
    stages = list(dict.fromkeys(stage for own in spent for stage in own))
    seconds = np.array([[own.get(stage, 0) for stage in stages] for own in spent], float)
    coordinates = {"system": labels(names), "stage": labels(stages)}
    write_group(
        xr.Dataset({"cpu_seconds": (("system", "stage"), seconds)}, coordinates), to, "cost"
    )


def _cost(plan: Plan, store: Store) -> Seconds:
    """Measured, and so kept out of the cube. Work that systems share counts in each of them."""
    marks, spent = marks_of(store, store.finished().intersection(plan.keys())), {}
    for system in plan.inputs.systems:
        own = spent[system.name] = Counter[str]()
        for node in walk(plan.figures_of(system.name)):
            if node.key in marks:
                own[node.stage.label] += marks[node.key].get("seconds", 0)
    return {name: dict(own) for name, own in spent.items()}
