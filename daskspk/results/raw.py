"""The raw scores of some results, read a cell at a time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from daskspk.arrays import Array
from daskspk.conditions.base import Condition
from daskspk.errors import DaskspkError, unknown
from daskspk.metrics.bootstrap import speaker_weights
from daskspk.store.cube_schema import CONDITION


def conditions_in(group: xr.Dataset) -> list[Condition]:
    """Those of the group `scores`, in its order."""
    grid = zip(*(group[axis].values.tolist() for axis in CONDITION), strict=True)
    return [Condition(noise if snr < np.inf else None, snr, *rest) for noise, snr, *rest in grid]


@dataclass(frozen=True)
class RawScores:
    """One seed's part of the group `scores`. Tests and models keep their numbers in the whole."""

    group: xr.Dataset
    rows: slice  # of the trials

    @classmethod
    def of(cls, group: xr.Dataset, seed: int | None = None) -> RawScores:
        """By default, of the first seed."""
        seeds = group.test_seed.values
        if (seed := seeds[0] if seed is None else seed) not in seeds:
            raise DaskspkError(unknown("seed", str(seed), map(str, pd.unique(seeds))))
        own = np.flatnonzero(seeds == seed)
        return cls(group, slice(*np.searchsorted(group.trial_test.values, [own[0], own[-1] + 1])))

    @cached_property
    def sides(self) -> dict[str, Array]:
        """Each trial's "test" and "model"."""
        return {side: self.group[f"trial_{side}"].values[self.rows] for side in ("model", "test")}

    @cached_property
    def is_target(self) -> Array:
        return np.asarray(self.group.is_target.values[self.rows], bool)

    @cached_property
    def speakers(self) -> dict[str, Array]:
        """Each test's and each model's speaker, as a row of `weights`."""
        names = pd.Index(self._names)
        return {side: names.get_indexer(self.column(side, "speaker")) for side in self.sides}

    @cached_property
    def weights(self) -> Array:
        """The bootstrap's, as the run drew them."""
        return speaker_weights(self._names)

    @cached_property
    def _names(self) -> list[str]:
        return sorted({name for side in self.sides for name in self.column(side, "speaker")})

    @cached_property
    def conditions(self) -> list[Condition]:
        return conditions_in(self.group)

    def columns(self, side: str) -> list[str]:
        """The names of all that is known about each test, or each model."""
        names = (str(n) for n, each in self.group.items() if each.dims == (side,))
        return [name.removeprefix(f"{side}_") for name in names if name != "test_seed"]

    def column(self, side: str, name: str) -> Array:
        values = self.group[f"{side}_{name}"].values
        return values if values.dtype.kind == "f" else values.astype(object)

    def scores(self, system: str, condition: Condition) -> Array:
        """NaN if the system failed there."""
        if system not in (systems := self.group.system.values.tolist()):
            raise DaskspkError(unknown("system", system, systems))
        place = systems.index(system), self.conditions.index(condition), self.rows
        return np.asarray(self.group.score.variable[place].values)

    def condition(self, **labels: Any) -> Condition:
        """The one with these labels. By default it is clean, whole, and in the first channel."""
        found, given = self.conditions, {k: v for k, v in labels.items() if v is not None}
        if given.get("snr") == np.inf or given.get("noise") == "clean":
            given = {k: v for k, v in given.items() if k not in ("noise", "snr")}
        for axis, label in given.items():
            valid = dict.fromkeys(getattr(each, axis) for each in found)
            if not (found := [each for each in found if getattr(each, axis) == label]):
                names = [v if isinstance(v, str) else f"{v:g}" for v in valid if v is not None]
                raise DaskspkError(unknown(f"tested {axis}", str(label), names))
        for axis in ("noise", "snr") if given.keys() & {"noise", "snr"} else ():
            if len(valid := dict.fromkeys(getattr(each, axis) for each in found)) > 1:
                raise DaskspkError(f"give the {axis} too: {', '.join(map(str, valid))}")
        return found[0]

    def table(self, scores: Array, rows: Array | slice = slice(None)) -> pd.DataFrame:
        """What `daskspk.trials` returns, for some of the trials."""
        found: dict[str, Any] = dict.fromkeys(self.sides)
        found |= {"is_target": self.is_target[rows], "score": scores[rows]}
        for side, items in self.sides.items():
            for name in sorted(self.columns(side), key=lambda name: (name != "speaker", name)):
                values = self.column(side, name)
                if values.dtype == object:
                    values = pd.Categorical(np.where(values == "", None, values))  # type: ignore[call-overload]
                found[side if name == "id" else f"{side}_{name}"] = values[items[rows]]
        return pd.DataFrame(found)
