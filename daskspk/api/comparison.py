"""Which systems and conditions really differ."""

from collections.abc import Sequence

import xarray as xr

from daskspk.api.selection import selection_of
from daskspk.errors import DaskspkError
from daskspk.paths import Place
from daskspk.report.comparison import paired_differences
from daskspk.report.figures import Figures
from daskspk.report.scorecard import scorecard_of
from daskspk.store.cube_schema import UNDEGRADED


def compare(
    out: Place | xr.Dataset,
    other: Place | xr.Dataset | None = None,
    *,
    metric: str | None = None,
    systems: Sequence[str] = (),
    baseline: str | float | None = None,
    along: str = "system",
    by_condition: bool = False,
) -> xr.Dataset:
    """Find the differences between systems, or conditions, with intervals from a paired bootstrap.

    Args:
        out: A results folder, or a cube from `evaluate`, `open_cube` or `xarray.open_zarr`. If you
            have selected from the cube with `sel` or `isel`, only that part is compared.
        other: A second run on the same trials. Each system then meets the one of the same name
            there. If no names match, every system meets every system.
        metric: A metric that has intervals. The default is accuracy or EER, by the task.
        systems: Compare only these.
        baseline: Compare each system with this one, and not every pair. With `along`, it is a label
            of that axis.
        along: "channel", "duration", "noise" or "snr" compares the labels of that axis, for each
            system, which the coordinate `system` then names.
        by_condition: Compare in every cell, and not in the mean over the noisy cells.

    Returns:
        Along the dimension `comparison`: the `difference` (`first` less `second`), its `low` and
        `high` ends, its `p_value`, and `significant`, which is true where the interval leaves out
        zero. The 95% intervals are corrected for the number of comparisons.

    Raises:
        DaskspkError: If the results cannot be found, or two runs have different trials.
    """
    runs = [selection_of(each) for each in (out, other) if each is not None]
    groups = [(run.cube, run.draws) for run in runs]
    name = None if baseline is None else str(baseline)
    return paired_differences(groups, metric, systems, name, along=along, by_condition=by_condition)


def scorecard(out: Place | xr.Dataset, *, metric: str | None = None) -> xr.Dataset:
    """Find how much each family of degradation, such as rooms or codecs, changes a metric.

    Args:
        out: A results folder, or a cube as for `compare`.
        metric: A metric of the cube. The default is accuracy or EER, by the task.

    Returns:
        Along `system`, from best to worst: the figure on `clean` speech, and along `family` its
        mean `change` in that family's `conditions`. Each has `_low` and `_high` ends of a 95%
        interval. Those of the changes are paired.

    Raises:
        DaskspkError: If the results have no clean speech with no channel, or nothing else.
    """
    chosen = selection_of(out)
    figures = Figures(chosen.cube, metric, chosen.draws)
    if UNDEGRADED not in figures.families or len(figures.families) < 2:
        raise DaskspkError('a scorecard needs the channel "none", and some degraded condition')
    return scorecard_of(figures)
