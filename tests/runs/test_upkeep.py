"""Planning, watching and cleaning."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import daskspk
from daskspk import DaskspkError
from daskspk.api import SystemFailedWarning
from daskspk.engine.progress import Progress
from daskspk.store import Store, gc
from daskspk.store.results import open_results


class AtFigures(Progress):
    """Acts in the middle of a run."""

    def __init__(self, action):
        super().__init__()
        self.action = action

    def advance(self, stage):
        super().advance(stage)
        if stage == "score" and self.computed[stage] == 1:
            self.action()


def stop():
    raise KeyboardInterrupt


def test_plan_counts_what_a_run_then_computes(experiment, evaluate, client):
    before = daskspk.plan(experiment, client, store="store")
    assert before.cpu_seconds > 0
    evaluate(experiment)
    for stage in ("features", "score", "figures"):
        assert before.stages[stage].tasks - before.stages[stage].cached == evaluate.computed[stage]
    after = daskspk.plan(experiment, client, store="store")
    assert (after.cpu_seconds, after.storage_bytes) == (0, 0)


def test_what_cannot_fit_a_worker_is_refused_before_training(experiment, client, monkeypatch):
    experiment |= {"systems": ["multi-condition"]}
    experiment["params"] = {"ubm": {"components": 2048}, "ivector": {"rank": 1000}}
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", 8e9)
    daskspk.check(experiment, client)
    with pytest.raises(DaskspkError, match=r"total variability.*GB"):
        daskspk.evaluate(experiment, workers=2)


def test_an_unfinished_run_shows_its_cells_and_leaves_old_results_alone(
    experiment, evaluate, client, cli
):
    old = evaluate(experiment, out="out")
    experiment["systems"] += ["sparse-b"]
    experiment["noise"]["snr"] = [0, 5, 10]
    with pytest.raises(KeyboardInterrupt):
        daskspk.evaluate(experiment, client, store="store", out="out", progress=AtFigures(stop))
    partial = daskspk.open_cube("out")
    assert partial.eer.isnull().any()
    assert partial.eer.sel(system="gmm-ubm", snr=10) == old.eer.sel(snr=10)
    assert "…" in cli("show", "out")
    assert "interrupted" in cli("status", "out", status=1)
    xr.testing.assert_identical(open_results("out"), old)
    xr.testing.assert_identical(evaluate(experiment, out="out"), daskspk.open_cube("out"))


def test_results_with_a_failure_push_whole_ones_aside(experiment, evaluate):
    whole = evaluate(experiment, out="out")
    experiment["system"] = {"huge": {"base": "gmm-ubm", "ubm": {"components": 8192}}}
    with pytest.warns(SystemFailedWarning):
        evaluate(experiment, systems=["huge", "gmm-ubm"], out="out")
    assert daskspk.status("out").state == "failed"
    xr.testing.assert_identical(open_results("out/previous.zarr"), whole)


def test_a_rerun_mends_damaged_results_and_spares_files_that_are_not_ours(experiment, evaluate):
    whole = evaluate(experiment, out="out")
    shutil.rmtree("out/results.zarr/eer/c")
    evaluate(experiment, out="out")
    xr.testing.assert_identical(open_results("out"), whole)
    Path("out/report.html").write_text("my own page")
    with pytest.raises(DaskspkError, match="not written by daskspk"):
        evaluate(experiment, out="out")


def test_submit_gives_a_future_of_the_same_cube(experiment, evaluate, client):
    future = daskspk.submit(experiment, client, store="another", out="out")
    xr.testing.assert_identical(future.result(120), evaluate(experiment))
    with pytest.raises(DaskspkError, match="outlives"):
        daskspk.submit(experiment, "local")


def test_cleaning_spares_kept_results_live_runs_and_other_files(experiment, evaluate, client, cli):
    evaluate(experiment, out="kept")
    evaluate(experiment | {"seed": 1}, out="gone")
    store, before = Store.open("store"), Store.open("store").finished()
    assert gc.clean(store).artefacts == 0
    strangers = [Path("store/marks/notes"), *(p / "notes" for p in Path("store").glob("cell/*"))]
    for path in strangers:
        path.touch()
    shutil.rmtree("gone")
    dry = cli("store", "clean", "--store", "store", "--forget", "gone", "--dry-run")
    assert "Would remove" in dry
    assert store.finished() > before

    progress = AtFigures(lambda: gc.clean(store, forget=["gone"]))
    daskspk.evaluate(experiment | {"seed": 2}, client, store="store", progress=progress)
    assert before - store.finished()
    for seed in (0, 2):
        evaluate(experiment | {"seed": seed})
        assert not evaluate.computed
    assert all(path.exists() for path in strangers)
    assert "estimate_ubm" in cli("store", "list", "--store", "store")


def test_verify_withdraws_what_is_damaged(experiment, evaluate, cli):
    evaluate(experiment)
    cli("store", "verify", "--store", "store")
    next(Path("store").glob("cell/*/scores/c/0")).write_bytes(b"not the scores")
    assert "is damaged" in cli("store", "verify", "--store", "store", status=1)
    evaluate(experiment)
    assert evaluate.computed == {"figures": 1}


def test_features_and_dictionaries_open_with_labels(experiment, client):
    frames = daskspk.open_features(experiment, "gmm-ubm", "white", 10, client=client)
    assert (frames.dims, frames.sizes["feature"]) == (("frame", "feature"), 60)
    own = frames.sel(utterance=frames.utterance.values[-1])
    assert set(own.speaker.values) == {"voice009"}
    assert abs(own[:, 0].mean()) < 1e-3  # c0 is centred within each utterance
    atoms = daskspk.open_dictionaries(experiment, "sparse-a", client=client).speaker_atoms
    assert np.abs(atoms.sel(model="voice003")).sum() > 0
    with pytest.raises(DaskspkError, match="has none"):
        daskspk.open_dictionaries(experiment, "gmm-ubm", client=client)
