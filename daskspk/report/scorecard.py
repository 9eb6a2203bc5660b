"""How much each family of degradation costs each system."""

import numpy as np
import xarray as xr

from daskspk.metrics.intervals import differences
from daskspk.report import views
from daskspk.report.figures import CLEAN, Figures
from daskspk.report.tables import Cell, Table
from daskspk.store.cube_schema import UNDEGRADED


def scorecard_of(figures: Figures) -> xr.Dataset:
    """What `daskspk.scorecard` returns."""
    families = dict(figures.families)
    clean = families.pop(UNDEGRADED)[0]
    families["all"] = [cell for cells in families.values() for cell in cells]
    found = np.full((3, len(figures.systems), len(families)), np.nan)
    for column, cells in enumerate(families.values()):
        values = figures.by_seed(cells) - figures.by_seed(clean)
        found[0, :, column] = values.mean(axis=1)
        draws = figures.draws(cells) - figures.draws(clean)
        for row in range(len(values) * figures.has_draws):
            low, high, _ = differences(values[[row]], draws[[row]], figures.speakers)
            found[1:, row, column] = low.item(), high.item()
    ends = "", "_low", "_high"
    own = figures.value(clean), *figures.interval(clean)
    card = xr.Dataset(
        {CLEAN + end: ("system", each) for end, each in zip(ends, own, strict=True)}
        | {f"change{e}": (("system", "family"), each) for e, each in zip(ends, found, strict=True)},
        {
            "system": np.array(figures.systems, object),
            "family": np.array(list(families), object),
            "conditions": ("family", list(map(len, families.values()))),
        },
        figures.cube[figures.metric].attrs
        | {"metric": str(figures.metric), "audio": views.audio_of(figures.cube)},
    )
    return card.isel(system=figures.order())


def scorecard_tables(figures: Figures) -> list[Table]:
    """The scorecard, if there is clean speech, and some degradation other than noise."""
    if UNDEGRADED not in figures.families or figures.families.keys() <= {UNDEGRADED, "noise"}:
        return []
    card, metric, rows = scorecard_of(figures), figures.metric, []
    clean = np.array([card.clean, card.clean_low, card.clean_high]).T
    changes = np.stack([card.change, card.change_low, card.change_high], axis=-1)
    for name, own, change in zip(card.system.values, clean, changes, strict=True):
        cells = [Cell.of(metric, *each, signed=True) for each in change]
        rows.append([Cell(name), Cell.of(metric, *own), *cells])
    names = [f"{f} ({n})" for f, n in zip(card.family.values, card.conditions.values, strict=True)]
    title = f"{metric.heading} when clean, and its mean change in each family of (n) conditions"
    header = list(map(Cell, ["system", CLEAN, *names]))
    return [Table(f"{title}; {card.attrs['audio']}", [header], rows, 1)]
