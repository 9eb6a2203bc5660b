"""Progress bars and tables in the terminal."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self

import rich.progress
import rich.table
import xarray as xr
from rich import box
from rich.console import Console
from rich.filesize import decimal

from daskspk.engine.progress import Progress
from daskspk.errors import DaskspkError, unknown
from daskspk.report.comparison import ranking
from daskspk.report.tables import Cell, Table, notes, paper_table
from daskspk.store.gc import Usage
from daskspk.store.results import open_results
from daskspk.systems.recipes import RECIPES

if TYPE_CHECKING:
    from daskspk.engine.estimates import Estimate

REMINDER = 60.0  # seconds between lines about the same wait


def console(*, stderr: bool = False) -> Console:
    """Names are the user's text, so nothing in them is read as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


class Bars(Progress):
    """A bar for each stage, on standard error."""

    def __init__(self) -> None:
        super().__init__()
        columns = rich.progress.BarColumn(), rich.progress.MofNCompleteColumn()
        self._bars = rich.progress.Progress(
            "{task.description}", *columns, console=console(stderr=True), refresh_per_second=2
        )
        self._tasks: dict[str, rich.progress.TaskID] = {}
        self._next_reminder: dict[str, float] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._tasks:
            self._bars.stop()

    def expect(self, stage: str, tasks: int) -> None:
        self._bars.start()
        if stage not in self._tasks:
            self._tasks[stage] = self._bars.add_task(stage)
        self._bars.update(self._tasks[stage], total=self.computed[stage] + tasks)

    def advance(self, stage: str) -> None:
        super().advance(stage)
        self._bars.advance(self._tasks[stage])

    def say(self, text: str) -> None:
        self._bars.console.print(text, soft_wrap=True)

    def waiting(self, subject: str, text: str) -> None:
        if (now := time.monotonic()) >= self._next_reminder.get(subject, now):
            self._next_reminder[subject] = now + REMINDER
            self.say(text)


@contextmanager
def download_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a function of a file's name, the bytes that have come, and its size or zero."""
    columns = rich.progress.BarColumn(), rich.progress.DownloadColumn()
    with rich.progress.Progress(
        "{task.description}", *columns, console=console(stderr=True), transient=True
    ) as bars:
        task = bars.add_task("")
        yield lambda name, done, size: bars.update(
            task, description=name, completed=done, total=size or None
        )


def print_results(
    cube: xr.Dataset, out: str, metric: str | None = None, *, intervals: bool = False
) -> None:
    draws = None if "partial" in cube.attrs else open_results(out, "draws").load()
    for table in paper_table(cube, metric, draws):
        print_table(table, intervals=intervals)
    for line in notes(cube) + ([] if draws is None else ranking(cube, draws)):
        console().print(line, soft_wrap=True)


def print_table(table: Table, *, intervals: bool = False) -> None:
    """A table that is too wide goes on below itself."""

    def text(cell: Cell) -> str:
        return (
            "*" * cell.wins
            + cell.text
            + f" ({cell.interval})" * (intervals and bool(cell.interval))
        )

    out = console()
    header, rows = ([list(map(text, row)) for row in part] for part in (table.header, table.rows))
    widths = [2 + max(map(len, column)) for column in zip(*header, *rows, strict=True)]
    labels, columns = list(range(table.labels)), list(range(table.labels, len(widths)))
    wins = "; * beats every other system" * any(cell.wins for row in table.rows for cell in row)
    out.print(f"\n{table.title}{wins}", style="bold", soft_wrap=True)
    while columns:
        shown = [*labels, columns.pop(0)]
        while columns and sum(widths[i] for i in [*shown, columns[0]]) <= out.width:
            shown.append(columns.pop(0))
        grid = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
        for i, before in zip(shown, [None, *shown], strict=False):
            repeated = before is not None and header[0][i] == header[0][before]
            lines = ["" if repeated and not n else row[i] for n, row in enumerate(header)]
            grid.add_column(
                "\n".join(lines), justify="left" if i in labels else "right", overflow="fold"
            )
        for row in rows:
            grid.add_row(*(row[i] for i in shown))
        out.print(grid)
        out.print()


def print_estimate(estimate: Estimate) -> None:
    rows = [
        [
            name,
            f"{s.tasks:,}",
            f"{s.cached:,}",
            _time(s.cpu_seconds),
            _size(s.storage_bytes),
            _size(s.memory_bytes),
        ]
        for name, s in estimate.stages.items()
    ]
    header = ["stage", "tasks", "cached", "CPU left", "storage", "largest task"]
    print_table(Table.plain("Plan", header, rows))
    console().print(
        f"About {_time(estimate.cpu_seconds)} of one core like this machine's, "
        f"{_size(estimate.storage_bytes)} more in the store, and "
        f"{_size(estimate.memory_bytes)} of memory for each worker.",
        soft_wrap=True,
    )


def print_usage(stages: dict[str, Usage]) -> None:
    rows = [[n, f"{s.artefacts:,}", _size(s.bytes), _time(s.seconds)] for n, s in stages.items()]
    total = _size(sum(stage.bytes for stage in stages.values()))
    print_table(Table.plain(f"Store: {total}", ["stage", "artefacts", "size", "CPU"], rows))


def _size(count: float) -> str:
    return decimal(round(count))


def _time(seconds: float) -> str:
    size, unit = (3600, "h") if seconds > 5400 else (60, "min") if seconds > 90 else (1, "s")
    return f"{seconds / size:,.1f} {unit}"


def print_systems(name: str | None) -> None:
    out = console()
    if name is None:
        for each, recipe in RECIPES.items():
            out.print(f"{each:<17}{recipe.summary}", soft_wrap=True)
        return
    if name not in RECIPES:
        raise DaskspkError(unknown("system", name, RECIPES))
    recipe = RECIPES[name]
    from daskspk.settings.component import Components
    from daskspk.systems.settings_table import back_end_of

    back_end = back_end_of(recipe.settings, Components(), name, Path())
    out.print(f"# {recipe.summary}\n[system.{name}]", soft_wrap=True)
    for key, value in back_end.settings().items():
        line = f"# {key} follows the data" if value is None else f"{key} = {json.dumps(value)}"
        printed = recipe.printed.get(key, value)
        out.print(
            line if printed == value else f"{line}  # paper: {json.dumps(printed)}", soft_wrap=True
        )
