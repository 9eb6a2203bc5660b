"""Open-set identification from the scores of a verification experiment."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from daskspk.conditions.base import Condition
from daskspk.errors import DaskspkError
from daskspk.metrics.intervals import interval
from daskspk.metrics.open_set import open_set_misses
from daskspk.results.raw import RawScores

RATES = (0.01, 0.1)


def obstacle(cube: xr.Dataset, raw: RawScores) -> str:
    """Why these results cannot give it, if they cannot."""
    if cube.closed_set.any():
        return (
            "every enrolled speaker shaped these scores, so none can stand for a stranger; run the "
            'experiment with task = "verification"'
        )
    models = raw.speakers["model"][np.unique(raw.sides["model"])]
    if len(raw.is_target) != len(models) * len(np.unique(raw.sides["test"])):
        return "every test must meet every model; remove folds, same_gender and any trial list"
    if len(set(models)) < len(models) or raw.is_target.reshape(-1, len(models)).sum(1).max() > 1:
        return "it needs one model for each speaker; set protocol.enrol to a number"
    return "" if len(models) > 2 else "it needs three speakers or more"


def open_set_of(
    cube: xr.Dataset,
    raw: RawScores,
    condition: Condition,
    sizes: Sequence[int] | None = None,
    rates: Sequence[float] = RATES,
) -> xr.Dataset:
    """What `daskspk.open_set` returns."""
    if cause := obstacle(cube, raw):
        raise DaskspkError(f"cannot measure open-set identification: {cause}")
    speakers = raw.speakers["test"][np.unique(raw.sides["test"])]
    is_target = raw.is_target.reshape(len(speakers), -1)
    most = is_target.shape[1] - 1  # one speaker must be left to be the stranger
    usual = sorted({*(10**power for power in range(7) if 10**power < most), most})
    sizes, wanted = list(map(int, usual if sizes is None else sizes)), np.array(rates, float)
    if not (sizes and all(1 <= size <= most for size in sizes)):
        raise DaskspkError(f"a gallery has 1 to {most:,} of these speakers")
    if not (wanted.size and ((wanted > 0) & (wanted < 1)).all()):
        raise DaskspkError("a false alarm rate is a fraction, above 0 and below 1")
    found = np.full((3, cube.system.size, len(sizes), len(wanted)), np.nan)
    counts = len(set(speakers)), int(is_target.sum())
    for row, system in enumerate(cube.system.values):
        if np.isfinite(scores := raw.scores(system, condition).reshape(is_target.shape)).all():
            misses = np.array(
                [*open_set_misses(scores, is_target, raw.weights[speakers], sizes, wanted)]
            )
            for index in np.ndindex(misses.shape[:2]):
                value, draws = misses[index][0], misses[index][1:]
                found[:, row, index[0], index[1]] = value, *interval(value, draws, *counts)
    dims = "system", "gallery", "false_alarm"
    return xr.Dataset(
        {
            f"miss{end}": (dims, each)
            for end, each in zip(("", "_low", "_high"), found, strict=True)
        },
        dict(zip(dims, (cube.system.values, sizes, wanted), strict=True)),
    )
