"""The part of the report that reads the raw scores: who fails, and in which trials."""

import base64
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from daskspk.conditions.base import Condition
from daskspk.errors import DaskspkError
from daskspk.report import breakdowns, plots, views
from daskspk.report.crossings import crossings_of
from daskspk.report.figures import OVERALL, Figures, described
from daskspk.report.tables import Table
from daskspk.results.breakdown import breakdown_of
from daskspk.results.mistakes import worst_of
from daskspk.results.open_set import obstacle, open_set_of
from daskspk.results.raw import RawScores
from daskspk.store.cube_schema import CONDITION

type Listen = Callable[[Condition, pd.DataFrame], list[dict[str, bytes]]]  # WAV files, by side

COLUMNS = "gender", "age", "duration"
SYSTEMS = 3
WORST = 3


def diagnosis(figures: Figures, scores: xr.Dataset, listen: Listen | None) -> dict[str, Any]:
    """For the best few systems, in the degraded condition that is typical for the best one."""
    cube, raw = figures.cube, RawScores.of(scores)
    working = np.flatnonzero(np.isfinite(figures.value(figures.headline())))[:SYSTEMS]
    if not working.size:
        return {}
    cells = sorted(figures.means[OVERALL], key=lambda cell: figures.value(cell)[working[0]])
    place = zip(CONDITION, figures.cells[cells[len(cells) // 2]], strict=True)
    part = cube.isel({"system": working} | {axis: [i] for axis, i in place if axis in cube.dims})
    condition = raw.condition(
        **{axis: part[axis].item() for axis in CONDITION if axis in cube.dims}
    )
    names, where = part.system.values.tolist(), described(cube, condition)
    about = {"condition": where, "audio": views.audio_of(cube)}
    worst = worst_of(raw, names[0], condition, WORST)
    worst.attrs["title"] = f"The worst errors of {names[0]}; {where}; {about['audio']}"
    heard = listen(condition, worst) if listen else []
    galleries = [] if obstacle(cube, raw) else [open_set_of(part, raw, condition)]
    return {
        "where": where,
        "distributions": [
            plots.svg(plots.plot_scores(raw.scores(name, condition), raw.is_target, name))
            for name in names
        ],
        "breakdowns": list(_breakdowns(part, scores)),
        "open_set": [breakdowns.open_set_table(each.assign_attrs(about)) for each in galleries],
        "worst": breakdowns.trials_table(worst),
        "sounds": [
            {side: base64.b64encode(wav).decode() for side, wav in s.items()} for s in heard
        ],
    }


def snr_tables(figures: Figures) -> list[Table]:
    """At a round figure that as many systems as possible reach within the tested SNRs."""
    noisy = np.array([figures.value(line) for line in figures.cells if line.snr])
    if np.isfinite(noisy).any() and np.isfinite(figures.cube.snr.values).sum() > 1:
        level = float(np.clip(np.round(np.nanmedian(noisy), 2), 0.01, 0.99))
        return [breakdowns.snr_table(crossings_of(figures, level))]
    return []


def _breakdowns(part: xr.Dataset, scores: xr.Dataset) -> Iterator[Table]:
    for column in COLUMNS:
        with suppress(DaskspkError):  # the corpus may not have it
            found = breakdown_of(part, scores, column, None)
            if (~found.too_small).sum() > 1:
                yield from breakdowns.breakdown_tables(found)[: 1 if column == "duration" else None]
