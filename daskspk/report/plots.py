"""Plots of a cube. Each function returns a matplotlib figure, which saves as PDF, SVG or PNG.

Select systems and noises first, with lists. Seeds are averaged, and each channel has its panels.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from scipy.special import ndtri

from daskspk.report import views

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


def plot_snr(cube: xr.Dataset, metric: str | None = None, *, legend: bool = True) -> Figure:
    """Plot a metric against SNR, with 95% intervals and a panel for each channel and noise.

    Args:
        cube: The results, or a selection from them.
        metric: A metric of the cube. By default, accuracy in identification and otherwise EER.
        legend: Whether to draw the legend.
    """
    shown, cube = views.chosen_metric(cube, metric), _plain(cube)
    panels = [
        (_titled(noise, channel), part.sel(noise=noise))
        for channel, (part,) in views.by_channel(cube)
        for noise in cube.noise.values
    ]
    scale = 100 if shown.is_percent else 1
    count, places = cube.sizes["system"], np.arange(cube.sizes["snr"])
    with _panels(cube, len(panels), 3.4, 2.9, legend) as (figure, grid):
        for axes, (title, part) in zip(grid, panels, strict=True):
            for i in range(count):
                own, shifted = part.isel(system=i), places + 0.3 * ((i + 0.5) / count - 0.5)
                axes.plot(shifted, scale * own[shown], **_style(i))
                if f"{shown}_low" in own:
                    ends = scale * own[f"{shown}_low"], scale * own[f"{shown}_high"]
                    axes.vlines(shifted, *ends, _style(i)["color"], linewidth=1, alpha=0.45)
            axes.set_xticks(
                places, [f"{s:g}" if np.isfinite(s) else "clean" for s in cube.snr.values]
            )
            axes.set(title=title, xlabel="SNR (dB)")
        for axes in grid[::COLUMNS]:
            axes.set(ylabel=shown.heading, ylim=(0, None))
    return figure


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
    cube = _plain(cube)
    curves, title = cube.det_pooled, "all noisy trials" if cube.sizes["snr"] > 1 else "clean"
    if snr is not None:
        curves = cube.det.sel(noise=noise or cube.noise.values[0], snr=snr)
        title = f"{curves.noise.item()}, {snr:g} dB" if np.isfinite(snr) else "clean"
    panels = list(views.by_channel(curves.to_dataset(name="det")))
    ticks, labels = ndtri(DET_TICKS / 100), [f"{tick:g}" for tick in DET_TICKS]
    with _panels(cube, len(panels), 3.9, 3.9, legend) as (figure, grid):
        for axes, (channel, (part,)) in zip(grid, panels, strict=True):
            for i, curve in enumerate(part.det.transpose("system", ...).values):
                probits = ndtri(cube.false_alarm.values), ndtri(np.clip(curve, 1e-6, 1 - 1e-6))
                axes.plot(*probits, markevery=(i % 6, 6), **_style(i))
            axes.axline((0, 0), slope=1, color=INK, linewidth=0.5, alpha=0.4)
            axes.set_xticks(ticks, labels)
            axes.set_yticks(ticks, labels)
            limits = (ticks[0] - 0.1, ticks[-1] + 0.1)
            axes.set(xlim=limits, ylim=limits, title=_titled(title, channel), aspect="equal")
            axes.set(xlabel="False alarms (%)", ylabel="Misses (%)")
    return figure


def plot_heat_map(cube: xr.Dataset, metric: str | None = None) -> Figure:
    """Plot a metric for every system and condition. Lighter is better.

    Args:
        cube: The results, or a selection from them.
        metric: A metric of the cube. By default, accuracy in identification and otherwise EER.
    """
    shown, cube = views.chosen_metric(cube, metric), _plain(cube)
    found = {
        _titled(" ".join(line).strip(), channel): values
        for channel, (part,) in views.by_channel(cube)
        for line, values in views.lines(part, shown).items()
    }
    values, names = np.array(list(found.values())), cube.system.values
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


def _plain(cube: xr.Dataset) -> xr.Dataset:
    for axis in {"system", "noise", "snr"} - set(cube.dims):
        cube = cube.expand_dims(axis)
    return views.averaged(cube)


def _titled(title: str, channel: str) -> str:
    return f"{title}, channel {channel}" if channel else title


@contextmanager
def _panels(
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


def _style(i: int) -> dict[str, Any]:
    dashes = ("-", "--", ":")[i // len(COLOURS) % 3]
    marks = {"marker": MARKERS[i % len(MARKERS)], "markersize": 4}
    return {"color": COLOURS[i % len(COLOURS)], "linestyle": dashes, "linewidth": 1.4, **marks}


def plot_legend(cube: xr.Dataset) -> Figure:
    """The key to the other plots, on its own."""
    with _figure(4, 0.25 * -(-cube.sizes["system"] // 2) + 0.15) as figure:
        _legend(figure, cube, loc="upper left", ncols=2)
    return figure


def _legend(figure: Figure, cube: xr.Dataset, **options: Any) -> None:
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], **_style(i)) for i in range(cube.sizes["system"])]
    options.setdefault("loc", "outside right upper")
    figure.legend(handles, list(cube.system.values), frameon=False, **options)


@contextmanager
def _figure(width: float, height: float) -> Iterator[Figure]:
    """Names are the user's text, so none is read as mathematics."""
    import matplotlib  # slow to import, and a cached run draws nothing
    from matplotlib.figure import Figure

    inks = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
    style: Any = dict.fromkeys((*inks, "grid.color"), INK) | {
        "text.parse_math": False,
        "text.usetex": False,
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "grid.alpha": 0.12,
    }
    with matplotlib.rc_context(style):
        yield Figure((width, height), layout="constrained")
