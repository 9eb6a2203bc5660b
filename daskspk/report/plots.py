"""Plots of a cube. Each function returns a matplotlib figure, which saves as PDF, SVG or PNG.

Select systems and conditions first, with `sel`. Seeds are averaged.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from markupsafe import Markup
from scipy.special import ndtri

from daskspk.arrays import Array
from daskspk.errors import DaskspkError, unknown
from daskspk.metrics.detection import Roc
from daskspk.report import views
from daskspk.report.figures import CLEAN, Figures, Line, label
from daskspk.store.cube_schema import CONDITION

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, with a grey for their black. Markers and dashes tell lines apart too.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#888888", "#c4b700")
MARKERS = "osD^vPX*<>p"
INK = "#222223"
DET_TICKS = np.array([0.1, 0.5, 2, 5, 10, 20, 40, 60])
MAX_LABELLED = 600
COLUMNS = 3
UNITS = {"snr": "SNR (dB)", "duration": "Speech in each test (s)"}

type Series = dict[str, dict[Line, str]]  # by title, the cells and their labels along one axis


def plot_snr(cube: xr.Dataset, metric: str | None = None, *, legend: bool = True) -> Figure:
    """Plot a metric against SNR: `plot_along` for that axis."""
    return plot_along(cube, "snr", metric, legend=legend)


def plot_along(
    cube: xr.Dataset, axis: str, metric: str | None = None, *, legend: bool = True
) -> Figure:
    """Plot a metric along one axis, with 95% intervals and a panel for each label of the others.

    Args:
        cube: The results, or a selection from them.
        axis: "snr", "duration", "channel" or "noise".
        metric: A metric of the cube. By default, accuracy in identification and otherwise EER.
        legend: Whether to draw the legend.
    """
    figures = Figures(cube, metric)
    if axis not in (axes := [each for each in CONDITION if any(figures.labels[each])]):
        raise DaskspkError(unknown("axis", axis, axes))
    return plot_series(figures, axis, series_along(figures, axis), legend=legend)


def series_along(figures: Figures, axis: str) -> Series:
    """The runs of cells that differ only along an axis; or single cells, if there are no runs."""
    place, found = CONDITION.index(axis), defaultdict[str, dict[Line, str]](dict)
    for index in product(*(range(len(own)) for own in figures.labels.values())):
        if (line := figures.line_at(index)) in figures.cells:
            noise = figures.labels["noise"][index[0]] if axis == "snr" else line.noise
            title = titled(line._replace(noise=noise)._replace(**{axis: ""}))
            found[title].setdefault(line, figures.labels[axis][index[place]])
    ranks = {line: rank for rank, line in enumerate(figures.cells)}
    ordered = sorted(found.items(), key=lambda each: min(map(ranks.__getitem__, each[1])))
    return {title: own for title, own in ordered if len(own) > 1} or dict(ordered)


def plot_series(
    figures: Figures, axis: str, series: Series, *, legend: bool, like: Series | None = None
) -> Figure:
    """The scale takes in the series of `like` too, so that separate figures can share it."""
    shown, count, is_ordered = figures.metric, len(figures.systems), axis in UNITS
    scale, every = 100 if shown.is_percent else 1, [*series.values(), *(like or {}).values()]
    points = {
        line: scale * np.array([figures.value(line), *figures.interval(line)])
        for line in {line for own in every for line in own}
    }
    ticks = [t for t in figures.labels[axis] if any(t in own.values() for own in series.values())]
    size = (3.4, 2.9) if is_ordered else (6.0, 1 + len(ticks) * (0.14 + 0.035 * count))
    with panels(figures.cube, len(series), *size, legend) as (figure, grid):
        for axes, (title, own) in zip(grid, series.items(), strict=True):
            places, drawn = np.array([*map(ticks.index, own.values())]), [*map(points.get, own)]
            for i, (value, *ends) in enumerate(np.transpose(np.array(drawn), (2, 1, 0))):
                shifted = places + (0.3 if is_ordered else 0.7) * ((i + 0.5) / count - 0.5)
                faint: Any = {"colors": style(i)["color"], "linewidth": 1, "alpha": 0.45}
                if is_ordered:
                    axes.plot(shifted, value, **style(i))
                    axes.vlines(shifted, *ends, **faint)
                else:
                    axes.plot(value, shifted, **style(i, joined=False))
                    axes.hlines(shifted, *ends, **faint)
            axes.set(title=title, **_scales(axis, ticks, shown, np.array([*points.values()])))
        for i, axes in enumerate(grid):
            axes.set_ylabel(shown.heading if is_ordered and not i % COLUMNS else "")
    return figure


def _scales(axis: str, ticks: list[str], metric: views.Shown, values: Array) -> dict[str, Any]:
    """An axis of numbers runs across, and one of names down."""
    known = values[np.isfinite(values)]
    low, high = (known.min(), known.max()) if known.size else (0, 1)
    margin = 0.05 * (high - low) or 0.05
    limits, places = (0 if metric.is_rate else low - margin, high + margin), range(len(ticks))
    if axis in UNITS:
        numbers = [tick.partition(" ")[0] for tick in ticks]
        return {"xticks": places, "xticklabels": numbers, "xlabel": UNITS[axis], "ylim": limits}
    down = {"yticks": places, "yticklabels": ticks, "ylim": (len(ticks) - 0.5, -0.5)}
    return down | {"xlabel": metric.heading, "xlim": limits}


def plot_det(
    cube: xr.Dataset, noise: str | None = None, snr: float | None = None, *, legend: bool = True
) -> Figure:
    """Plot each system's DET curve, on probit axes.

    Args:
        cube: The results, or a selection from them.
        noise: The noise, if `snr` is given. By default, the cube's first.
        snr: The SNR in dB, or `inf` for clean speech. By default, all noisy trials are pooled.
        legend: Whether to draw the legend.
    """
    figures, noise = Figures(cube, "eer"), noise or str(np.atleast_1d(cube.noise)[0])
    curves, drawn = cube.det_pooled if snr is None else cube.det.sel(noise=noise, snr=snr), {}
    for mean, cells in figures.settings.items():
        line = cells[0] if not any(cell.snr for cell in cells) else mean._replace(noise="", snr="")
        if snr is not None:
            named = (noise, label("snr", snr)) if np.isfinite(snr) else (CLEAN, "")
            line = Line(*named, mean.channel, mean.duration)
        if not line.noise or line in cells:
            place = dict(zip(CONDITION[2:], figures.cells[cells[0]][2:], strict=True))
            own = curves.isel(place, missing_dims="ignore")
            own = own.mean("seed", skipna=False) if "seed" in own.dims else own
            title = titled(line._replace(noise=line.noise or "all noisy trials"))
            drawn[title] = np.atleast_2d(own.transpose(..., "false_alarm"))
    ticks, labels = ndtri(DET_TICKS / 100), [f"{tick:g}" for tick in DET_TICKS]
    with panels(cube, len(drawn), 3.9, 3.9, legend) as (figure, grid):
        for axes, (title, misses) in zip(grid, drawn.items(), strict=True):
            for i, curve in enumerate(misses):
                probits = ndtri(cube.false_alarm.values), ndtri(np.clip(curve, 1e-6, 1 - 1e-6))
                axes.plot(*probits, markevery=(i % 6, 6), **style(i))
            axes.axline((0, 0), slope=1, color=INK, linewidth=0.5, alpha=0.4)
            axes.set_xticks(ticks, labels)
            axes.set_yticks(ticks, labels)
            limits = (ticks[0] - 0.1, ticks[-1] + 0.1)
            axes.set(xlim=limits, ylim=limits, title=title, aspect="equal")
            axes.set(xlabel="False alarms (%)", ylabel="Misses (%)")
    return figure


def plot_heat_map(cube: xr.Dataset, metric: str | None = None) -> Figure:
    """Plot a metric for every system and condition. Lighter is better.

    Args:
        cube: The results, or a selection from them.
        metric: A metric of the cube. By default, accuracy in identification and otherwise EER.
    """
    figures = Figures(cube, metric)
    shown, names = figures.metric, figures.systems
    found = {titled(line): figures.value(line) for line in figures.lines}
    values = np.array(list(found.values()))
    with _figure(min(3 + 0.45 * len(names), 30), min(1.7 + 0.22 * len(values), 60)) as figure:
        axes, badness = figure.subplots(), shown.sign * values
        mesh = axes.pcolormesh(badness, cmap="cividis_r")
        axes.set_xticks(np.arange(len(names)) + 0.5, names, rotation=40, ha="left")
        axes.set_yticks(np.arange(len(values)) + 0.5, list(found))
        axes.tick_params(top=True, labeltop=True, bottom=False, labelbottom=False, length=0)
        axes.invert_yaxis()
        axes.set_xlabel(shown.heading)
        axes.grid(False)
        axes.spines[:].set_visible(False)
        centred: Any = {"ha": "center", "va": "center", "size": 8, "in_layout": False}
        for (y, x), value in np.ndenumerate(values) if values.size <= MAX_LABELLED else ():
            colour = "white" if np.greater(mesh.norm(badness[y, x]), 0.45) else "black"
            axes.text(x + 0.5, y + 0.5, shown.written(value), color=colour, **centred)
        figure.supxlabel(views.audio_of(cube), size=8)
    return figure


def plot_scores(scores: Array, is_target: Array, title: str) -> Figure:
    """The distributions of target and non-target scores, and the threshold of the EER."""
    edges = np.histogram_bin_edges(scores, 50, tuple(np.percentile(scores, [0.1, 100])))
    with _figure(3.4, 2.4) as figure:
        axes = figure.subplots()
        for colour, name, kind in zip(
            COLOURS, ("target", "non-target"), (is_target, ~is_target), strict=False
        ):
            shares = np.histogram(scores[kind], edges)[0] / kind.sum()
            axes.stairs(100 * shares, edges, fill=True, alpha=0.6, color=colour, label=name)
        axes.axvline(Roc.of(scores, is_target).eer_threshold(), color=INK, linewidth=0.8)
        axes.set(title=title, xlabel="Score", ylabel="Trials (%)")
        axes.legend(frameon=False)
    return figure


def titled(line: Line) -> str:
    noise, channel = f"{line.noise} {line.snr}".strip(), line.channel and f"channel {line.channel}"
    return ", ".join(filter(None, (noise, channel, line.duration and f"{line.duration} tests")))


@contextmanager
def panels(
    cube: xr.Dataset, count: int, width: float, height: float, legend: bool
) -> Iterator[tuple[Figure, list[Axes]]]:
    """A figure with panels of that size, which says what its audio is."""
    rows, columns = -(-count // COLUMNS), min(count, COLUMNS)
    with _figure(width * columns + 1.8 * legend, height * rows + 0.2) as figure:
        grid = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
        for axes in grid[count:]:
            axes.remove()
        yield figure, grid[:count]
        figure.supxlabel(views.audio_of(cube), size=8)
        if legend:
            _legend(figure, cube)


def style(i: int, *, joined: bool = True) -> dict[str, Any]:
    dashes = ("-", "--", ":")[i // len(COLOURS) % 3] if joined else ""
    marks = {"marker": MARKERS[i % len(MARKERS)], "markersize": 4}
    return {"color": COLOURS[i % len(COLOURS)], "linestyle": dashes, "linewidth": 1.4, **marks}


def plot_legend(cube: xr.Dataset) -> Figure:
    """The key to the other plots, on its own."""
    with _figure(4, 0.25 * -(-cube.system.size // 2) + 0.15) as figure:
        _legend(figure, cube, loc="upper left", ncols=2)
    return figure


def _legend(figure: Figure, cube: xr.Dataset, **options: Any) -> None:
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], **style(i)) for i in range(cube.system.size)]
    options.setdefault("loc", "outside right upper")
    figure.legend(handles, np.atleast_1d(cube.system).tolist(), frameon=False, **options)


@contextmanager
def _figure(width: float, height: float) -> Iterator[Figure]:
    """Names are the user's text, so none is read as mathematics."""
    import matplotlib  # slow to import, and a cached run draws nothing
    from matplotlib.figure import Figure

    inks = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
    settings: Any = dict.fromkeys((*inks, "grid.color"), INK) | {
        "text.parse_math": False,
        "text.usetex": False,
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "grid.alpha": 0.12,
    }
    with matplotlib.rc_context(settings):
        yield Figure((width, height), layout="constrained")


def save_figure(figure: Figure, path: Path) -> None:
    """With TrueType fonts, since publishers refuse Type 3, and at a resolution for print."""
    import matplotlib

    with matplotlib.rc_context({"pdf.fonttype": 42, "text.parse_math": False}):
        figure.savefig(path, dpi=300, format=None if path.suffix else "pdf")


def svg(figure: Figure) -> Markup:
    """matplotlib escapes the text. Its ink becomes the page's, so that it suits light and dark."""
    import matplotlib

    with matplotlib.rc_context({"svg.fonttype": "none", "text.parse_math": False}):
        figure.savefig(
            text := io.StringIO(), format="svg", transparent=True, metadata={"Date": None}
        )
    svg = re.sub(r"(?s)^.*?(?=<svg)|<metadata>.*?</metadata>", "", text.getvalue())
    return Markup(svg.replace(f": {INK}", ": currentColor"))
