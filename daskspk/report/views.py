"""The cuts through a cube that tables, plots and comparisons share."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import xarray as xr

from daskspk.errors import DaskspkError, unknown
from daskspk.metrics.intervals import over_seeds
from daskspk.results.metrics import SUFFIXES, built_in_metrics, described

MEASURES = {"active": "active level (P.56)", "p56": "P.56 in the telephone band", "rms": "RMS"}
CLEAN, MEAN, POOLED = ("clean", ""), ("mean", "noisy"), ("pooled", "noisy")


class Shown(str):
    """A metric's name, with how to show it."""

    heading: str
    is_percent: bool
    sign: int  # that makes lower better

    @classmethod
    def of(cls, name: str, attributes: Mapping[Any, Any]) -> Self:
        """The first release's cubes do not describe their metrics, which are all built in."""
        if "better" not in attributes:
            attributes = described(built_in_metrics()[name], {})["attributes"]
        shown, unit = cls(name), attributes["shown_as"]
        shown.heading = attributes["title"] + f" ({unit})" * bool(unit)
        shown.is_percent, shown.sign = unit == "%", -1 if attributes["better"] == "higher" else 1
        return shown

    def written(self, value: float, sign: str = "") -> str:
        """
        >>> Shown.of("eer", {}).written(0.1234), Shown.of("min_dcf", {}).written(float("nan"))
        ('12.3', '–')
        """
        if np.isnan(value):
            return "–"
        return f"{100 * value:{sign}.1f}" if self.is_percent else f"{value:{sign}.3f}"


def metrics_in(cube: xr.Dataset) -> dict[str, Shown]:
    cells = (
        str(n) for n, values in cube.items() if {"system", "snr"} <= set(map(str, values.coords))
    )
    names = (name for name in cells if name != "det" and not name.endswith(SUFFIXES))
    known = built_in_metrics()
    return {n: Shown.of(n, cube[n].attrs) for n in names if n in known or "better" in cube[n].attrs}


def chosen_metric(cube: xr.Dataset, metric: str | None = None) -> Shown:
    """By default, accuracy in identification and EER in verification."""
    valid = metrics_in(cube)
    if metric is not None and metric not in valid:
        raise DaskspkError(unknown("metric", metric, valid))
    by_rank = cube.attrs["task"] == "identification" and cube.accuracy.notnull().any()
    return valid[metric or ("accuracy" if by_rank else "eer")]


def rate_of(cube: xr.Dataset) -> int:
    """That of the audio. The first release kept it in the experiment alone."""
    return int(cube.attrs.get("sample_rate") or json.loads(cube.attrs["experiment"])["sample_rate"])


def measure_of(cube: xr.Dataset) -> str:
    return str(json.loads(cube.attrs["experiment"])["noise"]["measure"])


def audio_of(cube: xr.Dataset) -> str:
    """What every table and plot must say of its audio, as in "16 kHz, SNR by RMS"."""
    return f"{rate_of(cube) / 1000:g} kHz, SNR by {MEASURES[measure_of(cube)]}"


def by_channel(*groups: xr.Dataset) -> Iterator[tuple[str, list[xr.Dataset]]]:
    """Each channel's name, or none, and its part of each group."""
    if "channel" not in groups[0].dims:
        yield str(groups[0].channel.item()) if "channel" in groups[0].coords else "", list(groups)
        return
    for channel in groups[0].channel.values:
        yield str(channel), [group.sel(channel=channel, drop=True) for group in groups]


def averaged(group: xr.Dataset) -> xr.Dataset:
    """The mean over seeds, with intervals that take in the spread between them."""
    if "seed" not in group.dims:
        return group
    mean = group.mean("seed", skipna=False, keep_attrs=True)
    for name in group:
        if set(ends := (f"{name}_low", f"{name}_high")) <= set(group):
            each = (group[n].transpose(*mean[name].dims, "seed").values for n in (name, *ends))
            for end, values in zip(ends, over_seeds(*each), strict=True):
                mean[end] = mean[name].copy(data=values)
    return mean


def lines_by_seed(cube: xr.Dataset, metric: str) -> dict[tuple[str, str], np.ndarray]:
    """As `lines`, with (systems, seeds) values."""
    return lines(cube if "seed" in cube.dims else cube.expand_dims("seed"), metric)


def lines(group: xr.Dataset, metric: str, end: str = "") -> dict[tuple[str, str], np.ndarray]:
    """A table's lines, each with a value (or a row of draws) for each system.

    `end` is "_low" or "_high" for the intervals.
    """
    values = group[metric + end].transpose("noise", "snr", "system", ...).values
    snrs = group.snr.values
    found = {CLEAN: values[0, snrs.argmax()]} if np.isinf(snrs).any() else {}
    for n, noise in enumerate(group.noise.values):
        found |= {(noise, f"{s:g} dB"): values[n, i] for i, s in enumerate(snrs) if np.isfinite(s)}
    if len(found.keys() - {CLEAN}) > 1:
        mean = group[f"{metric}_mean{end}"].values if end else None
        found[MEAN] = values[:, np.isfinite(snrs)].mean(axis=(0, 1)) if mean is None else mean
        if (pooled := f"{metric}_pooled{end}") in group:
            found[POOLED] = group[pooled].transpose("system", ...).values
    return found


def headline(found: dict[tuple[str, str], np.ndarray]) -> tuple[str, str]:
    """The line that systems are ranked by: the mean in noise, or the last one there is."""
    return MEAN if MEAN in found else list(found)[-1]
