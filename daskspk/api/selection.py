"""From a cube that a user has selected from, back to the results that it is a part of.

Comparisons and tables need the bootstrap's draws, and some exports the raw scores. Neither is in
the cube. So its `encoding`, which `sel`, `isel` and `load` keep, says where they are.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from daskspk.errors import DaskspkError, unknown
from daskspk.paths import Place
from daskspk.store import Store
from daskspk.store.cube_schema import CELL
from daskspk.store.results import COMPUTED, open_results

LOST = (
    "cannot find the results that this cube comes from, or they have changed since. Give a cube "
    "from evaluate, open_cube or xarray.open_zarr, whole or after sel or isel; other operations "
    "lose the link. Any cube can be exported as CSV or netCDF"
)


@dataclass(frozen=True)
class Selection:
    """Some or all of a run's results. A dimension stays even if one label of it is selected."""

    cube: xr.Dataset
    draws: xr.Dataset

    def has(self, **labels: Any) -> bool:
        """Whether it holds those labels. A dimension that the cube lacks holds any."""
        if labels.get("snr") == np.inf:
            labels.pop("noise", None)
        return all(v in self.cube.indexes[d] for d, v in labels.items() if d in self.cube.dims)


def selection_of(results: Place | xr.Dataset, *, saved: bool = False) -> Selection:
    """With `saved`, a cube must be a part of the results at its `folder_of`."""
    if not isinstance(results, xr.Dataset):
        return Selection(open_results(results), open_results(results, "draws"))
    if COMPUTED in results.encoding and not saved:
        with suppress(DaskspkError):  # the store may have been cleaned or removed
            return _part(results, _in_store(*json.loads(results.encoding[COMPUTED])))
    if "source" not in results.encoding and not saved:
        raise DaskspkError(LOST)
    return _part(results, selection_of(folder_of(results)))


def narrowed(cube: xr.Dataset, **labels: Any) -> xr.Dataset:
    """With only those labels of each axis, or all of them for None."""
    for axis, own in labels.items():
        wanted, valid = (
            np.atleast_1d(own).tolist(),
            np.atleast_1d(cube.coords.get(axis, [])).tolist(),
        )
        if own is not None and (lacking := [label for label in wanted if label not in valid]):
            message = unknown(axis, str(lacking[0]), map(str, valid))
            raise DaskspkError(message if valid else f"these results have no axis {axis}")
        cube = cube if own is None else cube.sel({axis: wanted})
    return cube


def folder_of(results: Place | xr.Dataset) -> Place:
    """Where the results were written."""
    if not isinstance(results, xr.Dataset):
        return results
    if "source" in results.encoding:
        return str(results.encoding["source"])
    if COMPUTED in results.encoding:
        raise DaskspkError(
            "this needs results on disk, and the cube's run wrote none; call evaluate again with "
            "`out`, which uses the finished work again"
        )
    raise DaskspkError(LOST)


def _in_store(url: str, described: Mapping[str, Any]) -> Selection:
    # The engine is slow to import, and results on disk do not need it.
    from daskspk.engine.cube import assemble
    from daskspk.engine.cube_layout import CubeLayout
    from daskspk.engine.groups import draws_of

    layout, store = CubeLayout(**described), Store.open(url, create=False)
    return Selection(assemble(layout, store, {}), draws_of(layout, store))


def _part(given: xr.Dataset, whole: Selection) -> Selection:
    labels = {d: given[d].values.tolist() for d in whole.cube.indexes if d in given.coords}
    try:
        found = whole.cube.sel(labels)
    except KeyError:
        raise DaskspkError(LOST) from None
    if not all(found.sizes.values()):
        raise DaskspkError("the selection is empty; choose at least one system and condition")
    ours, theirs = (each.reset_coords(drop=True) for each in (given, found))
    figures = [ours[name].broadcast_equals(theirs[name]) for name in ours if name in theirs]
    if not (figures and all(figures)) or given.attrs.get("trials") != whole.cube.attrs["trials"]:
        raise DaskspkError(LOST)
    lists = {d: v if isinstance(v, list) else [v] for d, v in labels.items() if d in CELL}
    cube, draws = whole.cube.sel(lists), whole.draws.sel(lists)
    if _noisy_cells(cube) != _noisy_cells(whole.cube):
        # The run worked these out over all its noisy cells, so they do not describe the selection.
        cube, draws = (g.drop_vars([n for n in g if "_pooled" in str(n)]) for g in (cube, draws))
    return Selection(cube, draws)


def _noisy_cells(cube: xr.Dataset) -> int:
    return cube.sizes["noise"] * int(np.isfinite(cube.snr.values).sum())
