"""Figures over several seeds and channels."""

import numpy as np
import pytest
import xarray as xr

import daskspk
from daskspk import report
from daskspk.report.figures import leaders


@pytest.fixture(scope="module")
def out(tmp_path_factory, voices, client):
    experiment = {
        "task": "identification",
        "systems": ["pitch", "exemplar"],
        "seed": [0, 1, 2],
        "corpus": {"path": str(voices)},
        "noise": {"test": ["white", "pink"], "snr": 0},
        "channel": {"test": ["none", "telephone"]},
    }
    folder = tmp_path_factory.mktemp("seeds")
    daskspk.evaluate(experiment, client, store=folder / "store", out=folder / "out")
    return folder / "out"


def test_seeds_that_disagree_widen_the_interval(out):
    cube = daskspk.open_cube(out).sel(channel="none", noise=["white"], system=["pitch"])
    by_seed = xr.DataArray([0.3, 0.4, 0.5], dims="seed") + 0 * cube.eer
    cube = cube.assign(eer=by_seed, eer_low=by_seed - 0.01, eer_high=by_seed + 0.01)
    (_, low), (_, high) = report.plot_snr(cube, "eer").axes[0].collections[0].get_segments()[0]
    # Student's interval for three values with a deviation of ten points.
    np.testing.assert_allclose([low, high], [40 - 24.86, 40 + 24.86], atol=0.01)


def test_compare_counts_the_spread_between_seeds(out):
    each = daskspk.open_cube(out).eer_mean.sel(channel="none").diff("system").values.ravel()
    found = daskspk.compare(out, metric="eer").isel(comparison=0)
    assert found.difference == pytest.approx(-each.mean())
    assert found.high - found.difference > 4.3 * each.std(ddof=1) / np.sqrt(3)


def test_a_difference_that_cannot_be_tested_is_no_win():
    values, draws = np.array([[0.1], [0.2]]), np.full((2, 500), np.nan)
    assert leaders(values, draws, 40) == [0, 1]


def test_plots_show_and_name_every_channel(out):
    cube = daskspk.open_cube(out)
    titles = [axes.get_title() for axes in report.plot_snr(cube).axes]
    assert titles == [f"{n}, channel {c}" for c in ("none", "telephone") for n in ("white", "pink")]
    curve = report.plot_snr(cube).axes[3].lines[0].get_ydata()
    np.testing.assert_allclose(curve, 100 * cube.accuracy[0, 1, :, 1].mean("seed"))
    assert [axes.get_title()[-9:] for axes in report.plot_det(cube).axes] == [
        "nnel none",
        "telephone",
    ]
    assert "telephone" in report.plot_det(cube.sel(channel="telephone")).axes[0].get_title()
    rows = [label.get_text() for label in report.plot_heat_map(cube).axes[0].get_yticklabels()]
    assert {"clean, channel none", "pink 0 dB, channel telephone"} <= set(rows)
