"""What the commands print."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import rich.progress
import xarray as xr

from daskspk.api.selection import selection_of
from daskspk.errors import DaskspkError, unknown
from daskspk.report.breakdowns import threshold_tables
from daskspk.report.comparison import ranking
from daskspk.report.figures import Figures
from daskspk.report.scorecard import scorecard_tables
from daskspk.report.tables import Table, notes, paper_table
from daskspk.report.text import console, duration, print_table, size
from daskspk.store.gc import Usage
from daskspk.store.results import open_results
from daskspk.systems.recipes import BUILT_IN


@contextmanager
def download_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a function of a file's name, the bytes that have come, and its size or zero."""
    columns = rich.progress.BarColumn(), rich.progress.DownloadColumn()
    with rich.progress.Progress(
        "{task.description}", *columns, console=console(stderr=True), transient=True
    ) as bars:
        task = bars.add_task("")
        yield lambda name, done, total: bars.update(
            task, description=name, completed=done, total=total or None
        )


def print_results(
    results: str | xr.Dataset,
    metric: str | None = None,
    *,
    intervals: bool = False,
    known: xr.Dataset | None = None,
) -> None:
    """`known` is the cube in the folder `results`, which then need not be read."""
    if isinstance(results, xr.Dataset) and "partial" in results.attrs:
        cube, draws = results, None
    elif known is not None:
        cube, draws = known, open_results(str(results), "draws")
    else:
        cube, draws = (chosen := selection_of(results)).cube, chosen.draws
    figures = Figures(cube, metric, draws)
    for table in [paper_table(figures), *scorecard_tables(figures), *threshold_tables(cube)]:
        print_table(table, intervals=intervals)
    for line in notes(cube) + ranking(figures):
        console().print(line, soft_wrap=True)


def print_usage(stages: dict[str, Usage]) -> None:
    rows = [[n, f"{s.artefacts:,}", size(s.bytes), duration(s.seconds)] for n, s in stages.items()]
    total = size(sum(stage.bytes for stage in stages.values()))
    print_table(Table.plain(f"Store: {total}", ["stage", "artefacts", "size", "CPU"], rows))


def print_systems(name: str | None) -> None:
    out = console()
    if name is None:
        for each, recipe in BUILT_IN.items():
            out.print(f"{each:<21}{recipe.summary}", soft_wrap=True)
        return
    if name not in BUILT_IN:
        raise DaskspkError(unknown("system", name, BUILT_IN))
    recipe = BUILT_IN[name]
    from daskspk.settings.component import Components
    from daskspk.systems.settings_table import back_end_of

    back_end = back_end_of(recipe.settings, Components(), name, Path())
    out.print(f"# {recipe.summary}\n[system.{name}]", soft_wrap=True)
    settings = back_end.settings()
    settings |= {f"embedder.{key}": value for key, value in settings.pop("embedder", {}).items()}
    for key, value in settings.items():
        line = f"# {key} follows the data" if value is None else f"{key} = {json.dumps(value)}"
        if other := (recipe.identifying or {}).get(key):
            line += f"  # in identification: {json.dumps(other)}"
        printed = recipe.printed.get(key, value)
        out.print(
            line if printed == value else f"{line}  # paper: {json.dumps(printed)}", soft_wrap=True
        )
