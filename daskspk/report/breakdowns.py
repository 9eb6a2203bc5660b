"""Tables of what lies behind the figures: groups, SNRs, thresholds, galleries and single trials."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from daskspk.arrays import Array
from daskspk.metrics.groups import FALSE_ALARM, MISS
from daskspk.metrics.intervals import over_seeds
from daskspk.report import views
from daskspk.report.figures import Figures, Line, label, spread
from daskspk.report.tables import Cell, Table, p_text, paper_table
from daskspk.results.breakdown import SHARED
from daskspk.store.cube_schema import CONDITION

ENDS = "", "_low", "_high"
GROUP = "each_group"
PERCENT = {"title": "", "shown_as": "%", "better": "lower"}


def breakdown_tables(found: xr.Dataset, metric: str | None = None) -> list[Table]:
    """On clean speech and over the noisy cells: one metric, then both errors at one threshold."""
    by, tables = found.attrs["by"], []
    # A column such as `duration` or `channel` would pass for that axis of the conditions.
    found = found.rename({by: GROUP})
    is_known = found.attrs["task"] == "verification" or "accuracy" in found
    figures = Figures(found, metric or (None if is_known else "eer"))
    ends = [[own[0], figures.headline(mean)] for mean, own in figures.settings.items()]
    lines = list(dict.fromkeys(line for pair in ends for line in pair))
    speakers = found.n_speakers.min([dim for dim in found.n_speakers.dims if dim != GROUP]).values
    groups = zip(found[GROUP].values, speakers, found.too_small.values, strict=True)
    header = [
        "system",
        "condition",
        *(f"{g} ({n}){' †' * int(small)}" for g, n, small in groups),
        "p",
    ]
    for name in dict.fromkeys([figures.metric, MISS, FALSE_ALARM]):
        shown = views.Shown.of(name, found[name].attrs)
        each = [list(_breakdown_rows(figures, shown, line)) for line in lines]
        title = f"{shown.heading} by {by} (speakers)"
        title += ", at one threshold for all groups" * (name in SHARED)
        title += "; p is for any difference between groups"
        title += "; † is too small to judge" * bool(found.too_small.any())
        rows = [row for of_system in zip(*each, strict=True) for row in of_system]
        tables.append(Table(f"{title}; {views.audio_of(found)}", [[*map(Cell, header)]], rows, 2))
    return tables


def _breakdown_rows(figures: Figures, metric: views.Shown, line: Line) -> Iterator[list[Cell]]:
    """One for each system."""
    index = figures.cells[figures.means.get(line, [line])[0]]
    name, index = (
        (f"{metric}_mean", (0, 0, *index[2:])) if line in figures.means else (metric, index)
    )

    def read(end: str) -> Array:
        values = figures.cube.get(name + end, figures.cube[name] * np.nan)
        return np.asarray(spread(values, (*CONDITION, "system", GROUP, "seed"))[index])

    values, low, high = map(read, ENDS)
    cells = np.stack([values.mean(axis=-1), *over_seeds(values, low, high)], axis=-1)
    for system, own, p_value in zip(figures.systems, cells, read("_p_value")[:, 0, 0], strict=True):
        groups = (Cell.of(metric, *group) for group in own)
        yield [Cell(system), Cell(str(line)), *groups, Cell(p_text(p_value))]


def snr_table(found: xr.Dataset) -> Table:
    """From `snr_at`, with each system's gain over the first."""
    (lowest, highest), first = found.attrs["snr_range"], found.system.values[0]

    def text(decibels: float, sign: str = "") -> str:
        if np.isinf(decibels):
            return "?" if sign else f"over {highest:g}" if decibels > 0 else f"under {lowest:g}"
        return f"{decibels:{sign}.1f}".replace("nan", "–")

    axes = [axis for axis in ("channel", "duration", "noise") if axis in found.dims]
    frame = found.sel(baseline=first, drop=True).to_dataframe([*axes, "system"]).reset_index()
    rows = []
    for row in frame[frame.snr.notna() | (frame.outside != "")].to_dict("records"):
        snr = {"below": -np.inf, "above": np.inf}.get(row["outside"], row["snr"])
        gain = Cell("–")
        if row["system"] != first and np.isfinite(row["gain"]):
            ends = f"{text(row['gain_low'], '+')} to {text(row['gain_high'], '+')}"
            gain = Cell(text(row["gain"], "+"), ends * bool(np.isfinite(row["gain_low"])))
        names = [Cell(label(axis, row[axis])) for axis in (*axes, "system")]
        ends = f"{text(row['snr_low'])} to {text(row['snr_high'])}"
        rows.append([*names, Cell(text(snr), ends * (row["snr_low"] < row["snr_high"])), gain])
    metric = views.Shown.of(found.attrs["metric"], found.attrs)
    title = f"The SNR at which {metric.heading} reaches {metric.written(found.attrs['level'])}"
    header = [*axes, "system", "SNR (dB)", f"gain over {first} (dB)"]
    return Table(f"{title}; {found.attrs['audio']}", [[*map(Cell, header)]], rows, len(axes) + 1)


def threshold_tables(cube: xr.Dataset) -> Iterator[Table]:
    """For each of `metrics.false_alarm`, the false alarms and the misses in every condition."""
    for rate in np.atleast_1d(cube.coords.get("wanted", [])):
        own = cube.sel(wanted=rate) if "wanted" in cube.dims else cube
        for name in (FALSE_ALARM, MISS) if own.threshold.notnull().any() else ():
            title = f"{SHARED[name]} at the development threshold for {100 * rate:g}% false alarms"
            described = own[name].assign_attrs(PERCENT, title=title)
            yield paper_table(Figures(own.assign({name: described}), name))


def open_set_table(found: xr.Dataset) -> Table:
    percent = views.Shown.of("miss", PERCENT)
    values = np.stack([found["miss" + end].values for end in ENDS], axis=-1)
    rows = [
        [Cell(system), Cell(f"{100 * rate:g}%"), *(Cell.of(percent, *c) for c in own[:, place])]
        for system, own in zip(found.system.values, values, strict=True)
        for place, rate in enumerate(found.false_alarm.values)
    ]
    header = ["system", "false alarms", *(f"{size:,} enrolled" for size in found.gallery.values)]
    title = f"Misses (%) in open-set identification; {found.attrs['condition']}"
    return Table(f"{title}; {found.attrs['audio']}", [[*map(Cell, header)]], rows, 2)


def trials_table(worst: pd.DataFrame) -> Table:
    """From `worst_trials`."""
    numbers = [name for name in ("score", "margin", "other_score") if name in worst]
    rows = [
        [str(n), row["error"], row["model"], row["test"], *(f"{row[name]:.3g}" for name in numbers)]
        for n, row in enumerate(worst.to_dict("records"), 1)
    ]
    header = ["", "error", "model", "test", *(name.replace("_", " ") for name in numbers)]
    return Table.plain(worst.attrs["title"], header, rows, labels=4)
