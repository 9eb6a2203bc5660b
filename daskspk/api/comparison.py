"""Which systems really differ."""

from collections.abc import Sequence

import xarray as xr

from daskspk.api.selection import selection_of
from daskspk.paths import Place
from daskspk.report.comparison import paired_differences


def compare(
    out: Place | xr.Dataset,
    other: Place | xr.Dataset | None = None,
    *,
    metric: str | None = None,
    systems: Sequence[str] = (),
    baseline: str | None = None,
    by_condition: bool = False,
) -> xr.Dataset:
    """Find the differences between systems, with intervals from a paired bootstrap.

    Args:
        out: A results folder, or a cube from `evaluate`, `open_cube` or `xarray.open_zarr`. If you
            have selected from the cube with `sel` or `isel`, only that part is compared.
        other: A second run on the same trials. Each system then meets the one of the same name
            there. If no names match, every system meets every system.
        metric: A metric that has intervals. The default is accuracy or EER, by the task.
        systems: Compare only these.
        baseline: Compare each system with this one, and not every pair.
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
    return paired_differences(groups, metric, list(systems), baseline, by_condition=by_condition)
