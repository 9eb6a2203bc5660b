"""The report: one HTML page that needs nothing else."""

import io
import json
import re
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import xarray as xr
from markupsafe import Markup

from daskspk.corpus.datasets import credits_of
from daskspk.errors import DaskspkError
from daskspk.paths import Place, absolute
from daskspk.report import plots, views
from daskspk.report.comparison import ranking
from daskspk.report.tables import Cell, Table, notes, paper_table
from daskspk.results.metrics import built_in_metrics
from daskspk.settings.section import dotted
from daskspk.store import StorageError, results
from daskspk.store.cube_schema import SPEAKER_ERRORS
from daskspk.store.store import put

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_DRAWN = 8  # systems in a plot
MAX_PANELS = 24
MAX_IN_HEAT_MAP = 60  # systems
HARDEST = 10
# The built-in figures of the ranking. Any others that the experiment has follow them.
SUMMARY = [
    "accuracy_mean",
    "eer_mean",
    "eer_pooled",
    "min_dcf_pooled",
    "act_dcf_pooled",
    "min_cllr_pooled",
    "cllr_calibrated_pooled",
]


def write_report(out: Place, to: Place | None = None) -> str:
    """Write the report on some results, as one HTML page.

    Args:
        out: The results folder, as a path or a URL.
        to: The file to write. By default, `report.html` in that folder.

    Returns:
        The path or URL of the page.
    """
    cube, scores = results.open_results(out), results.open_results(out, "scores")
    draws, cost = (results.open_results(out, group).load() for group in ("draws", "cost"))
    experiment, metric = json.loads(cube.attrs["experiment"]), views.chosen_metric(cube)
    paths = [
        source["path"] for source in [experiment["corpus"], *experiment["corpus"]["background"]]
    ]
    pages = jinja2.Environment(loader=jinja2.PackageLoader("daskspk.report", "."), autoescape=True)
    with warnings.catch_warnings():
        # The browser sets the text, so a glyph that matplotlib lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently|constrained_layout")
        page = pages.get_template("page.html").render(
            task=cube.attrs["task"],
            ranking=ranking(cube, draws),
            notes=notes(cube),
            tables=paper_table(cube, metric, draws),
            channels=[
                _section(name, part, cost)
                for name, (part,) in views.by_channel(views.averaged(cube))
            ],
            experiment={k: v for k, v in dotted(experiment).items() if v not in (None, [], "")},
            settings=dict(
                zip(cube.system.values, map(json.loads, cube.settings.values), strict=True)
            ),
            versions=json.loads(cube.attrs["versions"]),
            paths=paths + [experiment["noise"]["path"]] * bool(experiment["noise"]["path"]),
            credits=credits_of(paths, set(scores.noise_file.values.flat)),
        )
    place = results.beside(out, "report.html") if to is None else absolute(to)
    try:
        put(place, page.encode())
    except StorageError as error:
        raise DaskspkError(f"cannot write {place} ({error})") from None
    return place


def _section(channel: str, cube: xr.Dataset, cost: xr.Dataset) -> dict[str, Any]:
    metric = views.chosen_metric(cube)
    found = views.lines(cube, metric)
    order = np.argsort(metric.sign * found[views.headline(found)], kind="stable")
    best, noisy = cube.isel(system=order[:MAX_DRAWN]), cube.sizes["snr"] > 1
    noises = cube.noise.values[: MAX_PANELS * noisy]
    return {
        "name": channel,
        "summary": _summary(cube.isel(system=order), cost),
        "cut": len(order) > MAX_DRAWN and MAX_DRAWN,
        "legend": _svg(plots.plot_legend(best)),
        "curves": [_svg(plots.plot_snr(best.sel(noise=[n]), metric, legend=False)) for n in noises],
        "det": [
            _svg(plots.plot_det(best, snr=s, legend=False)) for s in [np.inf, None][: 1 + noisy]
        ],
        "heat_map": _svg(plots.plot_heat_map(cube.isel(system=order[:MAX_IN_HEAT_MAP]), metric)),
        "speakers": _hardest(best.isel(system=0), metric),
    }


def _summary(cube: xr.Dataset, cost: xr.Dataset) -> Table:
    metrics = views.metrics_in(cube)
    others = [name for name in metrics if name not in built_in_metrics()]
    noisy = cube[others].isel(snr=slice(max(1, cube.sizes["snr"] - 1)), missing_dims="ignore")
    means = {f"{n}_mean": noisy[n].mean(["noise", "snr"], skipna=False) for n in others}
    cube = cube.assign(means)
    shown = {
        name: metrics[name.rpartition("_")[0]]
        for name in (*SUMMARY, *means)
        if name in cube and cube[name].notnull().any()
    }

    def cells(own: xr.Dataset) -> Iterator[Cell]:
        yield Cell(own.system.item())
        for name, metric in shown.items():
            ends = [
                own[f"{name}_{end}"].item() for end in ("low", "high") if f"{name}_{end}" in own
            ]
            yield Cell.of(metric, own[name].item(), *ends)
        yield Cell(f"{cost.cpu_seconds.sel(system=own.system).sum().item():,.1f}")

    titles = ("Pooled " * name.endswith("pooled") + each.heading for name, each in shown.items())
    header = list(map(Cell, ["system", *titles, "CPU (s)"]))
    rows = [list(cells(cube.isel(system=i))) for i in range(cube.sizes["system"])]
    where = "noisy cells" if cube.sizes["snr"] > 1 else "clean cell"
    return Table(f"Over the {where}; {views.audio_of(cube)}", [header], rows, 1)


def _hardest(own: xr.Dataset, metric: views.Shown) -> Table:
    errors = np.array([own[name].values for name in SPEAKER_ERRORS]).T
    badness = np.nan_to_num(errors[:, 2:] if metric == "accuracy" else errors[:, :2]).sum(axis=1)
    header = ["speaker", "Missed (%)", "Impostors accepted (%)", "Misidentified (%)"]
    rows = [
        [
            Cell(own.speaker.values[i]),
            *(Cell.of(views.Shown.of("eer", {}), error) for error in errors[i]),
        ]
        for i in np.argsort(-badness, kind="stable")[:HARDEST]
    ]
    title = f"For {own.system.item()}, at the threshold of its pooled EER; {views.audio_of(own)}"
    return Table(title, [list(map(Cell, header))], rows, 1)


def _svg(figure: Figure) -> Markup:
    """matplotlib escapes the text. Its ink becomes the page's, so that it suits light and dark."""
    import matplotlib

    with matplotlib.rc_context({"svg.fonttype": "none", "text.parse_math": False}):
        figure.savefig(
            text := io.StringIO(), format="svg", transparent=True, metadata={"Date": None}
        )
    svg = re.sub(r"(?s)^.*?(?=<svg)|<metadata>.*?</metadata>", "", text.getvalue())
    return Markup(svg.replace(f": {plots.INK}", ": currentColor"))
