"""The cube as the papers lay it out, as plain text for any renderer."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from daskspk.errors import counted, some
from daskspk.report import views
from daskspk.report.figures import Figures, unprocessed


class Cell(NamedTuple):
    text: str
    interval: str = ""
    wins: bool = False

    @classmethod
    def of(cls, metric: views.Shown, value: float, *ends: float, signed: bool = False) -> Cell:
        texts = [metric.written(e, "+" * signed) for e in ends] if np.isfinite(ends).all() else []
        between = " to " if signed or min(ends, default=0) < 0 else "–"
        return cls(metric.written(value, "+" * signed), between.join(texts))


@dataclass(frozen=True)
class Table:
    title: str
    header: list[list[Cell]]
    rows: list[list[Cell]]
    labels: int  # how many of the first columns name the row

    @classmethod
    def plain(cls, title: str, header: list[str], rows: list[list[str]], labels: int = 1) -> Table:
        return cls(title, [list(map(Cell, header))], [list(map(Cell, r)) for r in rows], labels)

    @property
    def caption(self) -> str:
        cells = [cell for row in self.rows for cell in row]
        intervals = ", with 95% intervals" * any(cell.interval for cell in cells)
        wins = " Bold: beats every other system there." * any(cell.wins for cell in cells)
        return f"{self.title}{intervals}.{wins}"

    def turned(self) -> Table:
        """Rows for columns."""
        lines = [list(line) for line in zip(*self.header, *self.rows, strict=True)]
        return Table(self.title, lines[: self.labels], lines[self.labels :], len(self.header))


def paper_table(figures: Figures) -> Table:
    """Every condition, averaged over seeds. Real wins are marked if there are draws.

    Identification in noise has a row for each system, as in He et al.; all else has a row for each
    condition, as in Wang et al.
    """
    cube, metric, rows = figures.cube, figures.metric, []
    axes = [axis for axis in ("channel", "duration") if any(figures.labels[axis])]
    in_noise = not axes or any(line.snr for line in figures.cells)
    before = None if metric.is_rate else unprocessed(figures)
    for line in figures.lines:
        values = figures.value(line)
        cells = [Cell.of(metric, *c) for c in zip(values, *figures.interval(line), strict=True)]
        if figures.has_draws and np.isfinite(values).sum() > 1:
            best, *level = figures.leaders(line)
            cells[best] = cells[best]._replace(wins=not level)
        if "partial" in cube.attrs:
            cells = [Cell("…") if np.isnan(v) else c for v, c in zip(values, cells, strict=True)]
        if before:
            cells.insert(
                0, Cell.of(metric, *np.ravel([before.value(line), *before.interval(line)]))
            )
        names = [getattr(line, axis) for axis in axes] + [line.noise, line.snr] * in_noise
        rows.append([*map(Cell, names if any(names) else [str(line), *names[1:]]), *cells])
    labels = axes + ["noise", "SNR"] * in_noise
    title = metric.heading + f", mean of {cube.sizes.get('seed')} seeds" * ("seed" in cube.dims)
    header = list(map(Cell, [*labels, *(before.systems if before else ()), *figures.systems]))
    table = Table(f"{title}; {views.audio_of(cube)}", [header], rows, len(labels))
    return table if axes or views.chosen_metric(cube) == "eer" else table.turned()


def comparison_table(found: xr.Dataset) -> Table:
    metric, rows = views.Shown.of(found.attrs["metric"], found.attrs), []
    labels = [name for name in ("system", "first", "second", "condition") if name in found.coords]
    for row in found.to_dataframe().to_dict("records"):
        figures = [metric.written(row[name], "+") for name in ("difference", "low", "high")]
        better = "first" if metric.sign * row["difference"] < 0 else "second"
        verdict = f"{better} is better" if row["significant"] else "cannot tell"
        rows.append([*(row[name] for name in labels), *figures, p_text(row["p_value"]), verdict])
    title = f"{metric.heading}, first less second; {found.attrs['audio']}; "
    title += f"95% intervals, corrected for {counted(len(rows), 'comparison')}"
    header = [*labels, "difference", "low", "high", "p", "verdict"]
    return Table.plain(title, header, rows, len(labels))


def p_text(p_value: float) -> str:
    return f"{p_value:.3f}".replace("nan", "–").replace("0.000", "<0.001")


def notes(cube: xr.Dataset) -> list[str]:
    """What a reader of the table must know."""
    names = cube.system.values
    counts = [int(cube[name].mean()) for name in ("n_tests", "n_target", "n_nontarget")]
    lines = ["Each cell: {:,} tests, {:,} target and {:,} non-target trials.".format(*counts)]
    if "partial" in cube.attrs:
        lines = [
            "UNFINISHED: cells marked … are still to come. `daskspk status` says how the run is; "
            "any earlier results are in results.zarr."
        ] + lines * bool(counts[0])
    if cube.attrs["task"] == "verification" and cube.closed_set.any():
        closed = some(list(names[cube.closed_set.values]))
        lines.append(f"Closed-set EER, since scoring sees every enrolled speaker: {closed}.")
    if np.isnan(shared := float(cube.shared_recording.mean(skipna=False))):
        lines.append("The corpus does not show its recordings: enrolment and tests may share one.")
    elif shared:
        lines.append(f"In {shared:.0%} of target trials, enrolment and test share a recording.")
    if skipped := json.loads(cube.attrs["skipped_files"]):
        lines.append(f"Skipped {len(skipped):,} bad files; the attribute skipped_files names them.")
    for rate in np.atleast_1d(cube.coords.get("wanted", [])):
        if cube.threshold.where(cube.wanted == rate).isnull().all() and "partial" not in cube.attrs:
            lines.append(f"There are too few development trials for {100 * rate:g}% false alarms.")
    lines += _narrow_bands(cube)
    for name, departures in zip(names, map(json.loads, cube.departures.values), strict=True):
        if departures:
            lines.append(f"{name} departs from its paper in {some(list(departures), 4)}.")
    failures = zip(names, cube.failure.values, strict=True)
    return lines + [f"FAILED: {name}, in {cause}" for name, cause in failures if cause]


def _narrow_bands(cube: xr.Dataset) -> Iterator[str]:
    """The systems whose audio has a narrower band than their own sample rate would hold."""
    rate = views.rate_of(cube)
    heard = cube.heard_rate.values if "heard_rate" in cube.coords else [rate] * cube.system.size
    for name, settings, own in zip(cube.system.values, cube.settings.values, heard, strict=True):
        if (asked := _asked_rate(json.loads(settings))) > own:
            cause = "the corpus holds no more"
            if rate < min(asked, cube.attrs.get("corpus_rate", asked)):
                cause = f"the experiment's sample_rate is {rate}"
            band = f"hears nothing above {own / 2000:g} kHz"
            yield f"{name} runs at {asked / 1000:g} kHz, but {band}: {cause}."


def _asked_rate(settings: dict[str, Any]) -> int:
    members = (own for own in settings.values() if isinstance(own, dict))
    return max([settings.get("sample_rate") or 0, *map(_asked_rate, members)])
