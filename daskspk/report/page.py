"""The report: one HTML page that needs nothing else."""

import json
import warnings
from itertools import islice
from typing import Any

import jinja2
import numpy as np
import xarray as xr

from daskspk.corpus.datasets.catalogue import credits_of
from daskspk.errors import DaskspkError
from daskspk.paths import Place, absolute
from daskspk.report import plots, views
from daskspk.report.breakdowns import threshold_tables
from daskspk.report.comparison import ranking
from daskspk.report.diagnosis import Listen, diagnosis, snr_tables
from daskspk.report.figures import MEAN, POOLED, Figures, Line
from daskspk.report.quality import plot_quality, twins
from daskspk.report.scorecard import scorecard_tables
from daskspk.report.tables import Cell, Table, notes, paper_table
from daskspk.results.metrics import built_in_metrics
from daskspk.settings.section import dotted
from daskspk.store import StorageError, results
from daskspk.store.cube_schema import SPEAKER_ERRORS
from daskspk.store.store import put

MAX_DRAWN = 8  # systems in a plot
MAX_PANELS = 24
MAX_DETAILED = 4  # channels and durations
MAX_IN_HEAT_MAP = 60  # systems
HARDEST = 10
# The built-in figures of the ranking. Any others that the experiment has follow them.
SUMMARY = [
    *((name, MEAN) for name in ("accuracy", "eer")),
    *((name, POOLED) for name in ("eer", "min_dcf", "act_dcf", "min_cllr", "cllr_calibrated")),
]
HEADINGS = {"channel": "By channel", "snr": "Against SNR", "duration": "Against test length"}


def write_report(out: Place, to: Place | None = None) -> str:
    """Write the report on some results, as one HTML page.

    Args:
        out: The results folder, as a path or a URL.
        to: The file to write. By default, `report.html` in that folder.

    Returns:
        The path or URL of the page.
    """
    return write_page(out, to, None)


def write_page(out: Place, to: Place | None, listen: Listen | None) -> str:
    """With `listen`, the page holds the audio of a few errors."""
    cube, scores = results.open_results(out), results.open_results(out, "scores")
    draws, cost = (results.open_results(out, group).load() for group in ("draws", "cost"))
    ranked = {"system": Figures(cube).order()}
    cube, draws, experiment = cube[ranked], draws[ranked], json.loads(cube.attrs["experiment"])
    paths = [
        source["path"] for source in [experiment["corpus"], *experiment["corpus"]["background"]]
    ]
    pages = jinja2.Environment(loader=jinja2.PackageLoader("daskspk.report", "."), autoescape=True)
    with warnings.catch_warnings():
        # The browser sets the text, so a glyph that matplotlib lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently|constrained_layout")
        page = pages.get_template("page.html").render(
            task=cube.attrs["task"],
            notes=notes(cube),
            **_sections(figures := Figures(cube, None, draws), draws, cost),
            **diagnosis(figures, scores, listen),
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


def _sections(figures: Figures, draws: xr.Dataset, cost: xr.Dataset) -> dict[str, Any]:
    """Noise gets its detail in the first few channels and durations that have any."""
    cube, metric = figures.cube, figures.metric
    best = Figures(cube.isel(system=slice(MAX_DRAWN)))
    noisy = [mean for mean, cells in figures.settings.items() if any(c.snr for c in cells)]
    detailed = noisy[:MAX_DETAILED] or list(figures.settings)[:1]
    parts = [_part(best, mean) for mean in detailed]
    curves, measures = {}, views.signal_metrics_in(cube)
    for axis, title in HEADINGS.items():
        found = plots.series_along(best, axis) if len(best.labels[axis]) > 1 else {}
        shown = dict(islice(found.items(), MAX_PANELS if axis != "channel" else 1))
        curves[title] = [
            plots.svg(plots.plot_series(best, axis, {name: own}, legend=False, like=shown))
            for name, own in shown.items()
        ]
    return {
        "ranking": ranking(figures),
        "scorecards": scorecard_tables(figures),
        "summaries": [_summary(figures, mean, draws, cost) for mean in detailed],
        "table": paper_table(figures),
        "cut": cube.system.size > MAX_DRAWN and MAX_DRAWN,
        "legend": plots.svg(plots.plot_legend(best.cube)),
        "curves": curves,
        "quality": [paper_table(Figures(cube, name, draws)) for name in measures],
        "gains": [plots.svg(plot_quality(cube, name)) for name in measures if any(twins(cube))],
        "snrs": snr_tables(Figures(best.cube, None, draws.isel(system=slice(MAX_DRAWN)))),
        "thresholds": list(threshold_tables(cube)),
        "det": [
            plots.svg(plots.plot_det(part, snr=snr, legend=False))
            for part in parts
            for snr in [np.inf, None][: 1 + bool(noisy)]
        ],
        "heat_map": plots.svg(
            plots.plot_heat_map(cube.isel(system=slice(MAX_IN_HEAT_MAP)), metric)
        ),
        "speakers": _hardest(parts[0].isel(system=0), metric, _where(detailed[0])),
    }


def _part(figures: Figures, mean: Line) -> xr.Dataset:
    """The cube in one channel and duration."""
    *_, channel, duration = figures.cells[figures.settings[mean][0]]
    return figures.cube.isel(channel=channel, duration=duration, missing_dims="ignore")


def _where(line: Line) -> str:
    return f" ({text})" if (text := plots.titled(line._replace(noise="", snr=""))) else ""


def _summary(figures: Figures, mean: Line, draws: xr.Dataset, cost: xr.Dataset) -> Table:
    cube, columns = figures.cube, {}
    others = [(name, MEAN) for name in views.metrics_in(cube) if name not in built_in_metrics()]
    for name, summary in (each for each in (*SUMMARY, *others) if each[0] in cube):
        own, line = Figures(cube, name, draws), mean.over_noise(summary)
        if np.isfinite(values := own.value(line)).any():
            cells = [Cell.of(own.metric, *c) for c in zip(values, *own.interval(line), strict=True)]
            columns["Pooled " * (summary == POOLED) + own.metric.heading] = cells
    seconds = cost.cpu_seconds.sel(system=figures.systems).sum("stage").values
    columns["CPU (s)"] = [Cell(f"{each:,.1f}") for each in seconds]
    rows = [list(row) for row in zip(map(Cell, figures.systems), *columns.values(), strict=True)]
    cells_of = "noisy cells" if figures.means[mean][0].snr else "clean cell"
    title = f"Over the {cells_of}{_where(mean)}; {views.audio_of(cube)}"
    return Table(title, [list(map(Cell, ["system", *columns]))], rows, 1)


def _hardest(own: xr.Dataset, metric: views.Shown, where: str) -> Table:
    rates = own[list(SPEAKER_ERRORS)].to_dataarray()
    errors = (rates.mean("seed", skipna=False) if "seed" in own.dims else rates).values.T
    badness = np.nan_to_num(errors[:, 2:] if metric == "accuracy" else errors[:, :2]).sum(axis=1)
    header = ["speaker", "Missed (%)", "Impostors accepted (%)", "Misidentified (%)"]
    rows = [
        [
            Cell(own.speaker.values[i]),
            *(Cell.of(views.Shown.of("eer", {}), error) for error in errors[i]),
        ]
        for i in np.argsort(-badness, kind="stable")[:HARDEST]
    ]
    title = f"For {own.system.item()}{where}, at the threshold of its pooled EER"
    return Table(f"{title}; {views.audio_of(own)}", [list(map(Cell, header))], rows, 1)
