"""What enhancers do to the signal, beside what they do to the errors."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from daskspk.errors import DaskspkError
from daskspk.report import plots, views
from daskspk.report.figures import OVERALL, Figures, unprocessed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_quality(cube: xr.Dataset, metric: str | None = None, *, legend: bool = True) -> Figure:
    """Plot each enhancer's gain in signal quality against its change in EER, a point a condition.

    The gain is over the unprocessed input. The change is from the system that has the same settings
    and no enhancer, so the cube must hold that one too.

    Args:
        cube: The results, or a selection from them.
        metric: One of the experiment's `metrics.signal`. By default, the first.
        legend: Whether to draw the legend.
    """
    measures = views.signal_metrics_in(cube)
    if (metric := metric or next(iter(measures), "")) not in measures:
        raise DaskspkError(f"the cube does not have {metric or 'one'} among its metrics.signal")
    if not (pairs := dict(twins(cube))):
        raise DaskspkError("the cube has no system that differs from another only in its enhancer")
    quality, eer = Figures(cube, metric), Figures(cube, "eer")
    before, cells = unprocessed(quality), quality.means[OVERALL]
    gains = np.array([quality.value(cell) - before.value(cell) for cell in cells]).T
    errors = 100 * np.array([eer.value(cell) for cell in cells]).T
    shown = cube.isel(system=list(pairs))
    with plots.panels(shown, 1, 4.2, 3.6, legend) as (figure, (axes,)):
        for i, (own, twin) in enumerate(pairs.items()):
            axes.plot(gains[own], errors[own] - errors[twin], **plots.style(i, joined=False))
        for line in (axes.axhline, axes.axvline):
            line(0, color=plots.INK, linewidth=0.6, alpha=0.5)
        axes.set(xlabel=f"Gain in {quality.metric.heading}", ylabel="Change in EER (points)")
    return figure


def twins(cube: xr.Dataset) -> Iterator[tuple[int, int]]:
    """The place of each system with an enhancer, and that of the same system without it."""
    settings = [json.loads(text) for text in np.atleast_1d(cube.settings)]
    plain = {_but_enhancer(s): i for i, s in enumerate(settings) if s.get("enhancer") == "none"}
    for place, own in enumerate(settings):
        if own.get("enhancer", "none") != "none" and (rest := _but_enhancer(own)) in plain:
            yield place, plain[rest]


def _but_enhancer(settings: dict[str, Any]) -> str:
    own = "enhancer", settings["enhancer"]
    return json.dumps({k: v for k, v in sorted(settings.items()) if k.partition(".")[0] not in own})
