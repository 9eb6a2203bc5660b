"""What each released version wrote still opens, and is whole."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import daskspk
from daskspk import metrics
from daskspk.store import Artefact, Store
from daskspk.store.results import open_results

RELEASES = ["f3d3768"]
EXPERIMENT = """
task = "verification"
systems = ["gmm-ubm", "pitch"]
seed = [0, 1]
corpus.path = "voices"
protocol.development = 0.4
noise = { test = ["white", "pink"], snr = [0, 10] }
channel.test = ["none", "telephone"]
"""


@pytest.fixture(scope="module", params=RELEASES)
def released(request, tmp_path_factory, root, voices, lacking):
    """A project folder in which the release's own code has run an experiment."""
    code, project = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("project")
    archive = ["git", "-C", root, "archive", request.param, "daskspk"]
    if not shutil.which("git") or (done := subprocess.run(archive, capture_output=True)).returncode:
        lacking(f"needs the commit {request.param} in a git clone")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as files:
        files.extractall(code)
    shutil.copytree(voices, project / "voices")
    (project / "experiment.toml").write_text(EXPERIMENT)
    for command in ("run experiment.toml --out out", "export out then.csv"):
        subprocess.run(
            [sys.executable, "-m", "daskspk", *command.split()],
            cwd=project,
            env=os.environ | {"PYTHONPATH": str(code)},
            check=True,
            capture_output=True,
        )
    return project


def test_the_cube_and_its_groups_open_whole(released):
    cube = daskspk.open_cube(released / "out")
    written = xr.open_zarr(released / "out/results.zarr").load()
    assert cube.attrs["daskspk_format"] == 1
    for name in written.variables:
        np.testing.assert_array_equal(cube[name], written[name])
    daskspk.export(released / "out", "kaldi", "kaldi")
    trials, scores = (
        np.loadtxt(f"kaldi/seed1/pink_0dB_none/{name}", str) for name in ("trials", "pitch.scores")
    )
    eer = metrics.eer(scores[:, 2].astype(np.float32), trials[:, 2] == "target")
    assert eer == cube.eer.sel(system="pitch", noise="pink", snr=0, channel="none", seed=1)


def test_each_query_works_or_says_what_a_rerun_would_add(released, cli):
    out, cube = released / "out", daskspk.open_cube(released / "out")
    where = {"noise": "pink", "snr": 0, "channel": "telephone", "seed": 1}
    table = daskspk.trials(out, "pitch", **where)
    assert metrics.eer(table.score, table.is_target) == cube.eer.sel(system="pitch", **where)
    assert "false alarm" in cli("errors", out, "pitch", "--noise", "pink", "--snr", 0)
    groups = daskspk.breakdown(cube.sel(where), "speaker")
    assert (groups.eer.notnull() == (groups.n_target > 0)).all()
    assert groups.n_target.sum() == table.is_target.sum()
    assert daskspk.snr_at(out, eer=0.2).outside.dims == ("system", "noise", "channel")
    assert daskspk.open_set(out).miss.notnull().all()
    assert daskspk.scorecard(out).change.notnull().all()
    assert "Run the experiment again to add" in cli("show", out, "--by", "gender", status=1)
    assert "run the experiment again" in cli("errors", out, "pitch", "--audio", "a", status=1)


@pytest.mark.rendered
def test_every_command_reads_the_results(released, cli):
    out = released / "out"
    assert "telephone" in cli("show", out, "--intervals")
    assert "finished" in cli("status", out)
    assert np.isfinite(daskspk.compare(out).p_value).all()
    cli("report", out, "--to", "page.html")
    assert "gmm-ubm" in Path("page.html").read_text()
    for name in ("now.csv", "now.tex", "now.md", "now.nc"):
        cli("export", out, name)
    then, now = (path.read_text().splitlines() for path in (released / "then.csv", Path("now.csv")))
    assert all(new.startswith(old) for old, new in zip(then, now, strict=True))


def test_the_store_opens_whole_and_takes_new_work(released, cli, evaluate):
    place = released / "daskspk-store"
    keys = (store := Store.open(place, create=False)).finished()
    assert len(keys) > 100
    for artefact in (Artefact(store, key) for key in keys):
        for name in artefact.names:
            assert len(artefact[name]) == artefact.length(name)
    assert "Nothing is damaged" in cli("store", "verify", "--store", place)
    assert "Removed 0 artefacts" in cli("store", "clean", "--store", place)
    assert evaluate(released / "experiment.toml", store=place, out="new").eer.notnull().all()
    assert np.isfinite(daskspk.compare(released / "out", "new").p_value).all()
    assert store.finished() > keys


@pytest.fixture
def moved(released, tmp_path, monkeypatch):
    """A copy of the project, as the working folder, while the original is out of reach."""
    monkeypatch.chdir(shutil.copytree(released, tmp_path / "moved"))
    away = released.rename(released.with_name("away"))
    yield
    away.rename(released)


@pytest.mark.usefixtures("moved")
def test_a_moved_project_keeps_its_work_and_takes_scores(cli, client):
    assert "Removed 0 artefacts" in cli("store", "clean")
    assert "earlier daskspk" in cli("export", "out", "heard", "--format", "audio", status=1)
    assert "run the experiment again" in cli("save", "out", "pitch", "pitch.daskspk", status=1)
    then = daskspk.open_cube("out")
    daskspk.export("out", "kaldi", "kaldi")
    for path in Path("kaldi").glob("*/*/pitch.scores"):
        path.rename(path.with_name("scores"))
    cube = daskspk.score("out", "again", "kaldi", client=client)
    xr.testing.assert_equal(cube.eer.sel(system=then.system).variable, then.eer.variable)
    np.testing.assert_array_equal(cube.eer.sel(system="again"), then.eer.sel(system="pitch"))
    assert "audio" not in cube.attrs
    assert "Removed 0 artefacts" in cli("store", "clean")

    daskspk.evaluate("experiment.toml", client, systems=["pitch"], out="out")
    xr.testing.assert_identical(daskspk.open_cube("out/previous.zarr"), cube)


def test_a_missing_part_is_refused(released):
    results = shutil.copytree(released / "out/results.zarr", Path("out/results.zarr"))
    # These may be blank, so their absence cannot be told from a chunk that was never written.
    unknowable = ("scores/noise_file/c", "scores/noise_offset/c", "scores/trial_model/c")
    chunks = [path for path in sorted(results.rglob("c/**")) if path.is_file()]
    for part in [*results.iterdir(), *results.glob("scores/*"), *chunks]:
        if not part.relative_to(results).as_posix().startswith(unknowable):
            part.rename("aside")
            with pytest.raises(daskspk.DaskspkError, match="is damaged"):
                open_results("out", "scores")
            Path("aside").rename(part)
    (results / "draws/eer/c/0/0/0/0/0/0").write_bytes(b"no Zstandard")
    with pytest.raises(daskspk.DaskspkError, match="is damaged"):
        open_results("out", "draws")
