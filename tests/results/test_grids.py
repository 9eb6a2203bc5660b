"""Channels and test lengths as axes: sweeps, partial grids, their tables and their comparisons."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import daskspk
from daskspk import DaskspkError, report
from daskspk.conditions.grid import conditions_of
from daskspk.corpus.synthetic import write_voices
from daskspk.settings import load

ROOMS = ["hall[rt60=0.2]", "hall[rt60=0.4]"]


def settings(voices, **changes):
    return {
        "task": "verification",
        "systems": ["pitch", "exemplar"],
        "grid": "separate",
        "corpus": {"path": str(voices)},
        "protocol": {"speakers": 6, "enrol": 2, "test_seconds": [0.3]},
        "noise": {"test": ["white"], "snr": [0, 10]},
        "channel": {
            "test": ["none", "telephone", "hall"],
            "steps": {"hall": [{"kind": "room", "rt60": [0.2, 0.4]}]},
        },
    } | changes


@pytest.fixture(scope="module")
def out(tmp_path_factory, voices, client):
    folder = tmp_path_factory.mktemp("grids")
    daskspk.evaluate(settings(voices), client, store=folder / "store", out=folder / "out")
    return folder / "out"


@pytest.mark.parametrize(
    ("grid", "channels", "count"),
    [("full", None, 4 * 2 * 3), ("full", ["hall"], 2 * (2 + 2 * 3)), ("separate", None, 7), ("separate", ["none", "telephone"], 9)],
)  # fmt: skip
def test_the_conditions_of_a_grid(voices, grid, channels, count):
    noise = {"test": ["white"], "snr": [0, 10], "channels": channels}
    found = conditions_of(load(settings(voices, grid=grid, noise=noise)))
    assert len(found) == len(set(found)) == count


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"noise": {"test": "white", "snr": 0, "channels": "hal"}}, 'unknown tested channel "hal"'),
        ({"channel": {"steps": {"a": [{"kind": "room", "rt60": []}]}}}, "lists in steps.a must give"),
        ({"protocol": {"test_seconds": [0]}}, "protocol.test_seconds"),
    ],
)  # fmt: skip
def test_a_wrong_grid_is_refused_before_any_work(voices, changes, message):
    with pytest.raises(DaskspkError, match=message):
        daskspk.plan(settings(voices, **changes))
    assert not Path("daskspk-store").exists()


def test_chains_that_do_not_train_are_tested_by_default(voices):
    channel = {"train": "b", "steps": {"a": "telephone", "b": {"kind": "room", "rt60": [0.2, 0.4]}}}
    experiment = load(settings(voices, channel=channel))
    assert experiment.channel.test == ("none", "a")
    assert experiment.channel.train == ("b[rt60=0.2]", "b[rt60=0.4]")
    assert "channel" in experiment.axes


def test_the_cube_labels_its_axes_and_its_untested_cells(out):
    cube = xr.open_zarr(out / "results.zarr").load()
    assert cube.eer.dims == ("system", "noise", "snr", "channel", "duration")
    assert cube.channel.values.tolist() == ["none", "telephone", *ROOMS]
    assert cube.duration.values.tolist() == [0.3, np.inf]
    np.testing.assert_array_equal(cube.room_rt60, [np.nan, np.nan, 0.2, 0.4])
    assert cube.family.values.tolist()[::2] == ["none", "room"]
    assert cube.tested.sum() == 7
    assert (cube.eer.notnull() == cube.tested).all()


def test_adding_a_condition_computes_only_its_cells(out, voices, evaluate):
    more = settings(voices)
    more["protocol"]["test_seconds"] = [0.3, 0.6]
    cube = evaluate(more, store=out.parent / "store")
    assert evaluate.computed["figures"] == 2 * 2  # a cell and a pool for each system
    assert not any("train" in stage or "enrol" in stage for stage in evaluate.computed)
    xr.testing.assert_equal(cube.eer.sel(duration=[0.3, np.inf]), daskspk.open_cube(out).eer)


def test_one_table_holds_every_tested_condition(out, cli):
    cube, text = daskspk.open_cube(out), cli("show", out)
    assert text.count("EER (%);") == 1
    assert "Over the 6 degraded conditions" in text
    for name in ("t.csv", "t.md", "t.nc"):
        daskspk.export(out, name)
    rows = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert len(rows) == 2 * 7
    assert all(row["eer"] for row in rows)
    short = cube.sel(system="pitch", noise="white", snr=np.inf, channel="none", duration=0.3)
    figures = (100 * short[name].item() for name in ("eer", "eer_low", "eer_high"))
    line = "| none | 0.3 s | clean |  | {:.1f} ({:.1f}–{:.1f})".format(*figures)
    assert line in Path("t.md").read_text().replace("**", "")
    xr.testing.assert_equal(xr.load_dataset("t.nc").eer, cube.eer)


def test_the_scorecard_is_the_mean_change_in_each_family(out):
    eer = daskspk.open_cube(out).eer.sel(noise="white", system="exemplar")
    card = daskspk.scorecard(out).sel(system="exemplar")
    clean = eer.sel(snr=np.inf, channel="none", duration=np.inf)
    expected = {
        "noise": eer.sel(snr=[0, 10], channel="none", duration=np.inf).mean(),
        "room": eer.sel(snr=np.inf, channel=ROOMS, duration=np.inf).mean(),
        "short tests": eer.sel(snr=np.inf, channel="none", duration=0.3),
        "all": (eer.sum() - clean) / 6,
    }
    assert card.clean == clean
    for family, value in expected.items():
        own = card.sel(family=family)
        assert own.change == pytest.approx(float(value - clean))
        assert own.change_low < own.change < own.change_high
    page = (out / "report.html").read_text()
    assert page.index("<h2>Scorecard") < page.index("<h2>Ranking") < page.index("<h2>By channel")


@pytest.mark.parametrize(
    ("along", "baseline", "first", "second"),
    [
        ("channel", "none", {"channel": "telephone"}, {}),
        ("duration", np.inf, {"duration": 0.3}, {}),
        ("snr", "clean", {"snr": 0}, {}),
        ("snr", 10, {"snr": 0}, {"snr": 10}),
    ],
)
def test_compare_pairs_the_labels_of_any_axis(out, along, baseline, first, second):
    draws = xr.open_zarr(out / "results.zarr", group="draws").eer.sel(system="pitch")
    eer = daskspk.open_cube(out).eer.sel(system="pitch")
    clean = {"noise": "white", "snr": np.inf, "channel": "none", "duration": np.inf}
    found = daskspk.compare(out, along=along, baseline=baseline, systems=["pitch"])
    own = found.isel(comparison=0)
    assert own.system == "pitch"
    assert own.difference == pytest.approx(float(eer.sel(clean | first) - eer.sel(clean | second)))
    spread = float((draws.sel(clean | first) - draws.sel(clean | second)).std())
    assert 2 * spread <= own.high - own.difference <= 6 * spread + 1e-9


def test_compare_says_when_no_cells_can_be_paired(out, cli):
    assert "telephone" in cli("compare", out, "--along", "channel", "--baseline", "none")
    assert daskspk.compare(out).condition.item() == "mean degraded"
    with pytest.raises(DaskspkError, match='unknown axis "noise"'):
        daskspk.compare(out, along="noise")
    with pytest.raises(DaskspkError, match="no two cells differ in their duration alone"):
        daskspk.compare(daskspk.open_cube(out).sel(channel=ROOMS), along="duration")


def test_plots_run_along_any_axis(out):
    cube = daskspk.open_cube(out)
    clean = 100 * cube.eer.sel(system="pitch", noise="white", snr=np.inf)
    (axes,) = report.plot_along(cube, "channel").axes
    np.testing.assert_allclose(axes.lines[0].get_xdata(), clean.sel(duration=np.inf))
    (axes,) = report.plot_along(cube, "duration").axes
    np.testing.assert_allclose(axes.lines[0].get_ydata(), clean.sel(channel="none"))
    assert len(report.plot_snr(cube).axes) == 1


def test_exports_name_each_test_length(out):
    daskspk.export(out, "kaldi", "kaldi")
    assert {"clean_none", "clean_none_0.3s"} <= {path.name for path in Path("kaldi").iterdir()}


def test_the_arguments_of_a_step_are_not_published(voices):
    step = {"call": "numpy:negative", "args": {"token": "hunter2hunter2", "depth": 2}}
    written = load(settings(voices, channel={"steps": {"mine": [step]}})).model_dump_json()
    assert json.loads(written)["channel"]["steps"]["mine"][0]["args"] == {
        "token": "<hidden>",
        "depth": 2,
    }


def test_what_each_step_drew_is_recorded(out):
    raw = xr.open_zarr(out / "results.zarr", group="scores").load()
    np.testing.assert_allclose(raw.room_rt60[raw.channel == ROOMS[1]], 0.4, rtol=0.1)
    assert raw.room_rt60[raw.channel == "none"].isnull().all()
    np.testing.assert_allclose(raw.crop_speech[raw.duration == 0.3], 0.3, atol=0.02)


@pytest.mark.parametrize(("speakers", "count"), [(20, 25), (4, 24)])
def test_init_writes_the_suite_which_needs_no_download(cli, speakers, count):
    write_voices(Path("voices"), speakers, utterances=4, duration=0.5)
    cli("init", "voices", "--suite")
    experiment = load("experiment.toml")
    assert len(conditions_of(experiment)) == count
    assert experiment.noise.path is None
    assert "robust" in experiment.systems
    assert "make rooms" in cli("plan", "experiment.toml")
    assert "own" in cli("init", "voices", "--suite", "--noise", ".", "--out", "b.toml", status=1)
