"""Tables, sizes and times as text, for a terminal."""

import io

import rich.table
from rich import box
from rich.console import Console
from rich.filesize import decimal

from daskspk.report.tables import Cell, Table


def console(*, stderr: bool = False) -> Console:
    """Names are the user's text, so nothing in them is read as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_table(table: Table, out: Console | None = None, *, intervals: bool = False) -> None:
    """A table that is too wide goes on below itself."""

    def text(cell: Cell) -> str:
        return (
            "*" * cell.wins
            + cell.text
            + f" ({cell.interval})" * (intervals and bool(cell.interval))
        )

    out = out or console()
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


def as_text(table: Table) -> str:
    """With no colours, and the same in a notebook."""
    plain = Console(
        file=(text := io.StringIO()),
        width=100,
        markup=False,
        emoji=False,
        color_system=None,
        force_jupyter=False,
    )
    print_table(table, plain)
    return text.getvalue().strip("\n")


def size(count: float) -> str:
    return decimal(round(count))


def duration(seconds: float) -> str:
    scale, unit = (3600, "h") if seconds > 5400 else (60, "min") if seconds > 90 else (1, "s")
    return f"{seconds / scale:,.1f} {unit}"
