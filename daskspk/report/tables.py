"""The cube as the papers lay it out, as plain text for any renderer."""

import json
from dataclasses import dataclass

import numpy as np
import xarray as xr

from daskspk.errors import DaskspkError, some, unknown

PERCENT = ("accuracy", "eer")
TITLES = {"accuracy": "Accuracy", "eer": "EER", "min_dcf": "minDCF"}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[list[str]]
    rows: list[list[str]]
    labels: int  # how many of the first columns name the row

    def turned(self) -> "Table":
        """Rows for columns."""
        lines = [list(line) for line in zip(*self.header, *self.rows, strict=True)]
        return Table(self.title, lines[: self.labels], lines[self.labels :], len(self.header))


def main_metric(cube: xr.Dataset) -> str:
    by_rank = cube.attrs["task"] == "identification" and cube.accuracy.notnull().any()
    return "accuracy" if by_rank else "eer"


def paper_table(cube: xr.Dataset, metric: str | None = None) -> list[Table]:
    """A table for each channel, averaged over seeds. Identification has a row for each system,
    as in He et al.; verification a row for each condition, as in Wang et al."""
    metric = metric or main_metric(cube)
    valid = [str(name) for name, values in cube.items() if "snr" in values.dims]
    if metric not in valid:
        raise DaskspkError(unknown("metric", metric, valid))
    percent = metric.startswith(PERCENT)
    title = TITLES.get(metric, metric) + (" (%)" if percent else "")
    if "seed" in cube.dims:
        title, cube = (
            f"{title}, mean of {cube.sizes['seed']} seeds",
            cube.mean("seed", skipna=False),
        )
    channels = (
        [(f"{title}, channel {c}", cube.sel(channel=c)) for c in cube.channel.values]
        if "channel" in cube.dims
        else [(title, cube)]
    )
    tables = [
        _table(part, metric, name, "{:.1f}" if percent else "{:.3f}", 100 if percent else 1)
        for name, part in channels
    ]
    return tables if main_metric(cube) == "eer" else [table.turned() for table in tables]


def _table(cube: xr.Dataset, metric: str, title: str, form: str, scale: int) -> Table:
    values, snrs = cube[metric], [snr for snr in cube.snr.values if np.isfinite(snr)]
    lines = [("clean", "", values.sel(snr=np.inf).isel(noise=0))]
    lines += [(n, f"{s:g} dB", values.sel(noise=n, snr=s)) for n in cube.noise.values for s in snrs]
    if len(lines) > 2:
        lines.append(("mean", "noisy", values.sel(snr=snrs).mean(["noise", "snr"], skipna=False)))
        if f"{metric}_pooled" in cube:
            lines.append(("pooled", "noisy", cube[f"{metric}_pooled"]))
    rows = [
        [noise, snr, *("–" if np.isnan(v) else form.format(scale * v) for v in row.values)]
        for noise, snr, row in lines
    ]
    return Table(title, [["noise", "SNR", *map(str, cube.system.values)]], rows, labels=2)


def notes(cube: xr.Dataset) -> list[str]:
    """What a reader of the table must know."""
    names = cube.system.values
    counts = [int(cube[name].mean()) for name in ("n_tests", "n_target", "n_nontarget")]
    lines = ["Each cell: {:,} tests, {:,} target and {:,} non-target trials.".format(*counts)]
    if cube.attrs["task"] == "verification" and cube.closed_set.any():
        closed = some(list(names[cube.closed_set.values]))
        lines.append(f"Closed-set EER, since scoring sees every enrolled speaker: {closed}.")
    if np.isnan(shared := float(cube.shared_recording.mean(skipna=False))):
        lines.append("The corpus does not show its recordings: enrolment and tests may share one.")
    elif shared:
        lines.append(f"In {shared:.0%} of target trials, enrolment and test share a recording.")
    if skipped := json.loads(cube.attrs["skipped_files"]):
        lines.append(f"Skipped {len(skipped):,} bad files; the attribute skipped_files names them.")
    for name, departures in zip(names, map(json.loads, cube.departures.values), strict=True):
        if departures:
            lines.append(f"{name} departs from its paper in {some(list(departures), 4)}.")
    failures = zip(names, cube.failure.values, strict=True)
    return lines + [f"FAILED: {name}, in {cause}" for name, cause in failures if cause]
