"""Results as files for other programs. Names are the user's text, and stay text in each."""

import csv
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote

import numpy as np
import xarray as xr

from daskspk.corpus.protocols.kaldi_names import (
    TrialFiles,
    condition_name,
    kaldi_ids,
    seed_folder,
    write_about,
)
from daskspk.errors import DaskspkError
from daskspk.report import views
from daskspk.report.figures import Figures
from daskspk.report.scorecard import scorecard_tables
from daskspk.report.tables import Cell, Table, paper_table
from daskspk.results.raw import conditions_in
from daskspk.store.cube_schema import CELL

LATEX = {
    **{c: "\\" + c for c in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--", "\n": " "},
    **{"[": "{[}", "]": "{]}", "*": "{*}"},  # after a line's end, these would be its arguments
}


def write_csv(cube: xr.Dataset, path: Path) -> None:
    """A row for each cell. Clean speech has one, and not one for each noise."""
    dims = [dim for dim in CELL if dim in cube.coords]
    if lacking := [dim for dim in ("noise", "snr") if dim not in dims]:
        raise DaskspkError(f"the cube has no {lacking[0]}; select from it without drop=True")
    names = [
        name for name, values in cube.items() if set(values.dims) == set(dims) & set(cube.dims)
    ]
    if scalars := [dim for dim in dims if dim not in cube.dims]:
        # Means and counts may now have the dimensions of a cell too.
        metrics = views.metrics_in(cube)
        names = [name for name in names if re.sub("_(low|high)$", "", str(name)) in metrics]
    cells = cube[sorted(names, key=str)].expand_dims(scalars)
    table = cells.reset_coords(drop=True).to_dataframe(dims).reset_index()
    if "tested" in cube.coords:
        table = table[cube.tested.broadcast_like(cells).transpose(*dims).values.ravel()]
    table.loc[np.isinf(table.snr), "noise"] = "clean"
    table = table.assign(snr_measure=views.measure_of(cube), sample_rate=views.rate_of(cube))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(table.columns)
        for row in table.drop_duplicates(dims).itertuples(index=False):
            writer.writerow(_inert(v) if isinstance(v, str) else v if v == v else "" for v in row)


def write_netcdf(cube: xr.Dataset, path: Path) -> None:
    texts = {
        name: each.astype(object) for name, each in cube.coords.items() if each.dtype.kind == "T"
    }
    cube.assign_coords(texts).drop_encoding().to_netcdf(path, engine="scipy")


def latex(cube: xr.Dataset, draws: xr.Dataset, metric: str | None) -> str:
    """Needs the package booktabs."""

    def text(words: str) -> str:
        return "".join(LATEX.get(c, c) for c in words)

    def cell(each: Cell) -> str:
        value = rf"\textbf{{{text(each.text)}}}" if each.wins else text(each.text)
        return value + (each.interval and rf" {{\scriptsize({text(each.interval)})}}")

    def lines(table: Table) -> Iterator[str]:
        columns = "l" * table.labels + "r" * (len(table.rows[0]) - table.labels)
        yield from (r"\begin{table}", r"\centering", rf"\caption{{{text(table.caption)}}}")
        yield from (rf"\begin{{tabular}}{{{columns}}}", r"\toprule")
        for rows, rule in ((table.header, r"\midrule"), (table.rows, r"\bottomrule")):
            yield from (" & ".join(map(cell, row)) + r" \\" for row in rows)
            yield rule
        yield from (r"\end{tabular}", r"\end{table}")

    return _joined(Figures(cube, metric, draws), lines)


def markdown(cube: xr.Dataset, draws: xr.Dataset, metric: str | None) -> str:
    def text(words: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", " ".join(words.split()))

    def cell(each: Cell) -> str:
        value = f"**{text(each.text)}**" if each.wins else text(each.text)
        return value + (each.interval and f" ({each.interval})")

    def lines(table: Table) -> Iterator[str]:
        header = [" ".join(map(cell, column)).strip() for column in zip(*table.header, strict=True)]
        rule = ["---"] * table.labels + ["---:"] * (len(header) - table.labels)
        yield text(table.caption) + "\n"
        for row in [header, rule, *([cell(each) for each in row] for row in table.rows)]:
            yield f"| {' | '.join(row)} |"

    return _joined(Figures(cube, metric, draws), lines)


def write_kaldi(cube: xr.Dataset, scores: xr.Dataset, to: Path) -> None:
    """CONDITION/trials and about, and CONDITION/SYSTEM.scores for each system that did not fail.

    It writes the cube's systems and seeds, in all the conditions that `scores` has.
    """
    scores = scores.sel(system=cube.system.values)
    axes, tests = cube.attrs["axes"].split(), scores.trial_test.values
    models = kaldi_ids(scores.model_id.values, scores.trial_model.values)
    names = kaldi_ids(scores.test_id.values, tests)
    conditions = [condition_name(axes, *each) for each in conditions_in(scores)]
    for seed in np.unique(cube.seed if "seed" in cube.dims else scores.test_seed):
        own = scores.test_seed.values[tests] == seed
        files, root = TrialFiles(models[own], names[own]), to / seed_folder(axes, seed)
        files.write_labels(scores.is_target.values[own], [root / name for name in conditions])
        for place, name in enumerate(conditions):
            write_about(root / name, views.rate_of(cube), views.measure_of(cube))
            for row, system in enumerate(scores.system.values):
                if np.isfinite(values := scores.score[row, place].values[own]).all():
                    files.write(root / name / f"{quote(system, safe='')}.scores", values)


def _joined(figures: Figures, lines: Callable[[Table], Iterator[str]]) -> str:
    tables = [paper_table(figures), *scorecard_tables(figures)]
    return "\n\n".join("\n".join(lines(table)) for table in tables) + "\n"


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula.

    >>> _inert("=1+1"), _inert("white")
    ("'=1+1", 'white')
    """
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text
