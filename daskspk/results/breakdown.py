"""A cube's error rates for each group of speakers or tests."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from daskspk.arrays import Array
from daskspk.conditions.base import Condition
from daskspk.metrics.base import Metric, ScoredTrials
from daskspk.metrics.bootstrap import DRAWS, Bootstrap
from daskspk.metrics.detection import Roc
from daskspk.metrics.groups import FALSE_ALARM, MISS, Group, p_value
from daskspk.metrics.identification import hits
from daskspk.metrics.intervals import interval
from daskspk.metrics.standard import Accuracy
from daskspk.results.metrics import built_in_metrics, described
from daskspk.results.raw import RawScores
from daskspk.results.subgroups import Bins, Subgroups
from daskspk.store.cube_schema import CELL, CONDITION, POOLED

THREADS = 4  # each holds a few copies of one cell's scores
SHARED = {MISS: "Misses", FALSE_ALARM: "False alarms"}


@dataclass(frozen=True)
class _Seed:
    raw: RawScores
    groups: list[Group]
    of_tests: Array | None  # each test's group, in the order of `hits`, if accuracy applies

    @classmethod
    def of(cls, raw: RawScores, parts: Subgroups, costs: dict[str, float], ranks: bool) -> _Seed:
        tests = raw.sides["test"]
        bootstrap = Bootstrap(
            raw.weights, *(raw.speakers[s][raw.sides[s]] for s in ("test", "model"))
        )
        whole = ScoredTrials(list, raw.is_target, tests, raw.speakers["test"], bootstrap, costs)
        places = parts.of_trials(raw)
        groups = [Group.of(whole, np.flatnonzero(places == i)) for i in range(len(parts.labels))]
        return cls(raw, groups, parts.members.get("test") if ranks else None)

    def figures(self, system: str, condition: Condition, metrics: list[Metric]) -> dict[str, Any]:
        """The threshold; and by name and group, each figure with its draws."""
        raw, found = self.raw, defaultdict[str, Any](dict)
        if np.isnan(scores := raw.scores(system, condition)).any():
            return found
        found["threshold"] = threshold = Roc.of(scores, raw.is_target).eer_threshold()
        for place, group in enumerate(self.groups):
            for name, own in (
                group.figures(scores, metrics) | group.rates(scores, threshold)
            ).items():
                found[name][place] = own
        if self.of_tests is not None:
            tests = slice(raw.sides["test"][0], raw.sides["test"][-1] + 1)
            right = hits(scores, raw.is_target, raw.sides["test"])
            for place, group in enumerate(self.groups):
                if np.isfinite(own := np.where(self.of_tests[tests] == place, right, np.nan)).any():
                    draws = group.trials.bootstrap.mean(own, raw.speakers["test"][tests])
                    found[Accuracy.name][place] = np.r_[np.nanmean(own), draws]
        return found


def breakdown_of(cube: xr.Dataset, scores: xr.Dataset, by: str, bins: Bins) -> xr.Dataset:
    """What `daskspk.breakdown` returns. The cube's axes must all be dimensions."""
    first = RawScores.of(scores)
    costs = {name: float(cube.min_dcf.attrs[name]) for name in ("p_target", "c_miss", "c_fa")}
    parts, ranks = Subgroups.of(first, by, bins), bool(cube.accuracy.notnull().any())
    axes = _axes(cube, first)
    seeds = [_Seed.of(RawScores.of(scores, seed), parts, costs, ranks) for seed in axes["seed"]]
    metrics = [metric for metric in built_in_metrics().values() if not metric.needs]
    known = metrics + [Accuracy()] * (seeds[0].of_tests is not None)
    attributes = {each.name: described(each, costs)["attributes"] for each in known}
    for name, title in SHARED.items():
        meaning = f"{title} at the threshold of the EER of all groups together"
        attributes[name] = {
            "long_name": meaning,
            "title": title,
            "shown_as": "%",
            "better": "lower",
        }

    shape = [len(axes[axis]) for axis in CELL]
    cells = list(_cells(axes, first.conditions))
    jobs = list(dict.fromkeys(job for _, job in cells))
    with ThreadPoolExecutor(THREADS) as pool:
        results = pool.map(lambda job: seeds[job[2]].figures(*job[:2], metrics), jobs)
        done = dict(zip(jobs, results, strict=True))
    counts = np.array([[list(g.counts.values()) for g in seed.groups] for seed in seeds])
    small = np.array([[group.is_too_small for group in seed.groups] for seed in seeds]).any(axis=0)
    variables = {}
    for name, own in attributes.items():
        figures = np.full((*shape, len(parts.labels), 1 + DRAWS), np.nan, np.float32)
        for index, job in cells:
            for place, each in done[job][name].items():
                figures[index][place] = each
        forms = {name: (CELL, figures), f"{name}_mean": (POOLED, _mean(figures, axes["snr"]))}
        for form, (dims, values) in forms.items():
            worth = counts[..., 2 if name == FALSE_ALARM else 1]
            for end, array in _summary(values, counts[..., 0], worth, small).items():
                variables[form + end] = (*dims, "group")[: array.ndim], array, own
    thresholds = np.full(shape, np.nan)
    for index, job in cells:
        thresholds[index] = done[job].get("threshold", np.nan)
    found = xr.Dataset(variables | {"threshold": (CELL, thresholds)})
    for place, name in enumerate(seeds[0].groups[0].counts):
        found[name] = ("seed", "group"), counts[..., place]
    coordinates = {n: c for n, c in cube.coords.items() if set(c.dims) <= set(CELL)}
    found = found.isel({axis: 0 for axis in CELL if axis not in cube.dims}).assign_coords(
        coordinates
    )
    dim = f"test_{by}" if by in found.variables else by
    found = found.rename(group=dim) if dim != "group" else found
    found = found.assign_coords({dim: np.array(parts.labels, object), "too_small": (dim, small)})
    return found.assign_attrs(cube.attrs, by=dim, sides=" and ".join(parts.members))


def _axes(cube: xr.Dataset, raw: RawScores) -> dict[str, list[Any]]:
    only = raw.conditions[0]._asdict() | {"seed": raw.group.test_seed.values[0]}
    return {
        axis: cube[axis].values.tolist() if axis in cube.dims else [only[axis]] for axis in CELL
    }


def _cells(
    axes: dict[str, list[Any]], tested: Sequence[Condition]
) -> Iterator[tuple[tuple[int, ...], tuple[str, Condition, int]]]:
    """Each tested cell's place in the cube; and its system, its condition and its seed's place."""
    for index in product(*(range(len(axes[axis])) for axis in CELL)):
        noise, snr, *rest = (axes[axis][i] for axis, i in zip(CONDITION, index[1:], strict=False))
        if (condition := Condition(noise if snr < np.inf else None, snr, *rest)) in tested:
            yield index, (axes["system"][index[0]], condition, index[-1])


def _mean(figures: Array, snrs: list[float]) -> Array:
    """Over the noisy cells; or the clean one, where there are none."""
    noisy, clean = figures[:, :, np.isfinite(snrs)], figures[:, 0, -1]
    if not noisy.size:
        return clean
    return np.where(np.isnan(noisy).all(axis=(1, 2)), clean, noisy.mean(axis=(1, 2)))


def _summary(figures: Array, speakers: Array, trials: Array, small: Array) -> dict[str, Array]:
    """From (..., seeds, groups, 1 + draws) figures, by the end of each variable's name."""
    values = figures[..., 0].astype(float)
    if not (drawn := np.isfinite(figures).all(axis=-1) & (speakers > 1)).any():
        return {"": values}
    ends, p_values = np.full((2, *values.shape), np.nan), np.empty(values.shape[:-2])
    for index in map(tuple, np.argwhere(drawn)):
        own = index[-2:]
        ends[:, *index] = interval(values[index], figures[index][1:], speakers[own], trials[own])
    for index in np.ndindex(p_values.shape):
        p_values[index] = p_value(
            figures[index].swapaxes(0, 1)[~small], speakers.min(axis=0)[~small]
        )
    return {"": values, "_low": ends[0], "_high": ends[1], "_p_value": p_values}
