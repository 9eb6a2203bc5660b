"""One metric of a cube, line by line. Tables, plots and comparisons all read it this way."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr

from daskspk.arrays import Array
from daskspk.conditions.base import Condition
from daskspk.metrics.intervals import ALPHA, differences, interval, over_seeds
from daskspk.report.views import chosen_metric
from daskspk.store.cube_schema import COMBINED, CONDITION, UNDEGRADED, UNPROCESSED

type Index = tuple[int, ...]  # along noise, snr, channel and duration

CLEAN, MEAN, POOLED, WHOLE = "clean", "mean", "pooled", "whole"


class Line(NamedTuple):
    """What one line of a table is about. An axis that the cube lacks is blank."""

    noise: str
    snr: str = ""
    channel: str = ""
    duration: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))

    def over_noise(self, summary: str) -> Line:
        """The `MEAN` or `POOLED` line of its channel and duration."""
        return self._replace(noise=summary, snr="noisy")


OVERALL = Line(MEAN, "degraded")


def label(axis: str, value: str | float) -> str:
    """
    >>> label("snr", 5.0), label("snr", np.inf), label("duration", 2), label("duration", np.inf)
    ('5 dB', 'clean', '2 s', 'whole')
    """
    if isinstance(value, str):
        return value
    unit, unlimited = ("dB", CLEAN) if axis == "snr" else ("s", WHOLE)
    return f"{value:g} {unit}" if np.isfinite(value) else unlimited


def described(cube: xr.Dataset, condition: Condition) -> str:
    """As a line of the cube's tables would name it."""
    others = [label(a, getattr(condition, a)) for a in CONDITION[2:] if a in cube.coords]
    first = [condition.noise, label("snr", condition.snr)] if condition.noise else [CLEAN]
    return " ".join(first + others)


class Figures:
    """Each method gives a value for each system. Without `draws`, means have no intervals."""

    def __init__(
        self, cube: xr.Dataset, metric: str | None = None, draws: xr.Dataset | None = None
    ) -> None:
        self.cube, self.metric = cube, chosen_metric(cube, metric)
        self.systems: list[str] = np.atleast_1d(cube.system).tolist()
        self.labels = {
            axis: [label(axis, v) for v in np.atleast_1d(cube.coords.get(axis, "")).tolist()]
            for axis in CONDITION
        }
        self.groups = {"cube": cube, "draws": xr.Dataset() if draws is None else draws}
        self._arrays: dict[tuple[str, str], Array | None] = {}

    def line_at(self, index: Index) -> Line:
        line = Line(*(self.labels[axis][i] for axis, i in zip(CONDITION, index, strict=True)))
        return line._replace(noise=CLEAN, snr="") if line.snr == CLEAN else line

    @cached_property
    def cells(self) -> dict[Line, Index]:
        """The tested ones, by channel and duration, with whole tests and clean speech first."""
        tested = spread(self.cube.coords.get("tested", xr.DataArray(True)), CONDITION)
        found = np.argwhere(np.broadcast_to(tested, [len(own) for own in self.labels.values()]))
        places = {self.line_at(index): index for index in map(tuple, found.tolist())}
        return dict(sorted(places.items(), key=lambda c: (c[1][2], -c[1][3], bool(c[0].snr))))

    @cached_property
    def settings(self) -> dict[Line, list[Line]]:
        """The cells of each channel and duration, under the line of their mean in noise."""
        found = defaultdict(list)
        for line in self.cells:
            found[line.over_noise(MEAN)].append(line)
        return dict(found)

    @cached_property
    def families(self) -> dict[str, list[Line]]:
        """The cells by what degrades them. The first release did not note a channel's family."""
        names = self.cube.coords.get("family", self.labels["channel"])
        found = defaultdict(list)
        for line, (_, _, channel, _) in self.cells.items():
            kinds = {str(np.atleast_1d(names)[channel])} - {UNDEGRADED, ""}
            kinds |= {"noise"} if line.snr else set()
            kinds |= {"short tests"} if line.duration not in (WHOLE, "") else set()
            found[COMBINED if len(kinds) > 1 else min(kinds, default=UNDEGRADED)].append(line)
        return dict(found)

    @cached_property
    def means(self) -> dict[Line, list[Line]]:
        """The cells that each line of means takes in."""
        noisy = {mean: [c for c in own if c.snr] or own for mean, own in self.settings.items()}
        degraded = [c for c in self.cells if c not in self.families.get(UNDEGRADED, ())]
        return noisy | {OVERALL: degraded or list(self.cells)}

    @cached_property
    def lines(self) -> list[Line]:
        """A table's: the cells, and their means and pools where those take in several."""
        found, pools = [], f"{self.metric}_pooled" in self.cube
        for mean, cells in self.settings.items():
            found += cells + [mean, *[mean.over_noise(POOLED)] * pools] * (
                len(self.means[mean]) > 1
            )
        return found + [OVERALL] * (self.headline() == OVERALL)

    def headline(self, mean: Line = OVERALL) -> Line:
        """The simplest line that holds the same cells as a mean. Systems are ranked by it."""
        cells = self.means[mean]
        return cells[0] if len(cells) == 1 else next(m for m, c in self.means.items() if c == cells)

    def order(self) -> Array:
        """The systems' places, from best to worst."""
        return np.argsort(self.metric.sign * self.value(self.headline()), kind="stable")

    def value(self, line: Line) -> Array:
        """The mean over seeds."""
        mean: Array = self.by_seed(line).mean(axis=1)
        return mean

    def by_seed(self, line: Line | Sequence[Line]) -> Array:
        """(systems, seeds), of a line or of the mean of several cells."""
        return self._read("cube", line)

    def draws(self, line: Line | Sequence[Line]) -> Array:
        """(systems, draws), of the mean over seeds."""
        mean: Array = self._read("draws", line).mean(axis=1)
        return mean

    @property
    def has_draws(self) -> bool:
        return self.metric in self.groups["draws"]

    @cached_property
    def speakers(self) -> int:
        return int(self.cube.n_speakers.min())

    def interval(self, line: Line) -> tuple[Array, Array]:
        """NaN where there is none."""
        values = self.by_seed(line)
        if line in self.means and self.has_draws:
            low, high = np.moveaxis(self._ends_of_mean(line), -1, 0)
        elif line in self.means:
            low = high = values * np.nan
        else:
            low, high = (self._read("cube", line, end) for end in ("_low", "_high"))
        return over_seeds(values, low, high, (0, 1) if self.metric.is_rate else (-np.inf, np.inf))

    def leaders(self, line: Line) -> list[int]:
        """The best system, then those that cannot be told from it."""
        errors = self.metric.sign * self.by_seed(line)
        return leaders(errors, self.draws(line), self.speakers)

    def _ends_of_mean(self, line: Line) -> Array:
        values, draws = self.by_seed(line), self._read("draws", line)
        speakers, targets = (np.atleast_1d(self.cube[n]) for n in ("n_speakers", "n_target"))
        ends = np.full((*values.shape, 2), np.nan)
        for system, seed in np.argwhere(np.isfinite(values)):
            value, own, count = values[system, seed], draws[system, seed], int(speakers[seed])
            if self.metric.is_rate:
                # Cells repeat the same utterances, so no errors in any says no more than in one.
                worth = targets[seed] * (len(self.means[line]) if 0 < value < 1 else 1)
                ends[system, seed] = interval(value, own, count, int(worth))
            else:
                ends[system, seed] = np.ravel(
                    differences(np.array([[value]]), own[None], count)[:2]
                )
        return ends

    def _read(self, group: str, line: Line | Sequence[Line], end: str = "") -> Array:
        if not isinstance(line, Line) or line in self.means:
            cells = self.means[line] if isinstance(line, Line) else line
            return np.asarray(np.mean([self._read(group, cell) for cell in cells], axis=0))
        is_cell = line in self.cells
        name = self.metric + "_pooled" * (not is_cell) + end
        if (group, name) not in self._arrays:
            found = self.groups[group].get(name)
            self._arrays[group, name] = (
                None if found is None else spread(found, (*CONDITION, "system", "seed"))
            )
        if (values := self._arrays[group, name]) is None:
            blank = self._read("cube", next(iter(self.cells))) * np.nan
            return blank[..., None] if group == "draws" else blank
        if is_cell:
            return np.asarray(values[self.cells[line]])
        return np.asarray(values[0, 0, *self.cells[self.settings[line.over_noise(MEAN)][0]][2:]])


def unprocessed(figures: Figures) -> Figures:
    """A measure of signal quality on the audio before any enhancer, as if it were one system."""
    name, groups = figures.metric, []
    for group in figures.groups.values():
        rest = group.drop_vars([n for n in group.variables if "system" in group[n].dims])
        rest = rest.drop_vars("system", errors="ignore")
        own = {name + end: rest.get(name + UNPROCESSED + end) for end in ("", "_low", "_high")}
        renamed = {
            new: values.expand_dims(system=["unprocessed"]).assign_attrs(figures.cube[name].attrs)
            for new, values in own.items()
            if values is not None
        }
        groups.append(rest.assign(renamed))
    return Figures(groups[0], name, groups[1])


def leaders(errors: Array, draws: Array, speakers: int) -> list[int]:
    """The system with the least of the (systems, seeds) errors, then those not shown to have more.

    The best is picked after the fact, so the correction is for all pairs.
    """
    mean = errors.mean(axis=1)
    order = [int(i) for i in np.argsort(mean) if np.isfinite(mean[i])]
    if len(order) < 2:
        return order
    best, rest, pairs = order[0], order[1:], len(order) * (len(order) - 1) // 2
    found = differences(errors[rest] - errors[best], draws[rest] - draws[best], speakers, pairs)
    return [best, *(i for i, p in zip(rest, found.p_value, strict=True) if not p < ALPHA)]  # or NaN


def spread(array: xr.DataArray, dims: Sequence[str]) -> Array:
    """With those dimensions first, whether it has them or not."""
    lacking = [dim for dim in dims if dim not in array.dims]
    return np.asarray(array.reset_coords(drop=True).expand_dims(lacking).transpose(*dims, ...))
