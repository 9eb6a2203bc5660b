"""The Python API: Python's objects in, cubes back in, progress, and metadata."""

import csv
import inspect
import re
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import daskspk
from daskspk import DaskspkError
from daskspk.enhance.base import Enhancer
from daskspk.settings import load
from daskspk.settings.component import Components
from daskspk.store.results import open_results


def settings(voices):
    return {
        "task": "verification",
        "systems": np.array(["pitch", "wide", "slow"]),
        "corpus": {"path": voices},
        "protocol": {"speakers": np.int64(4), "enrol": 3},
        "noise": {"test": ["white"], "snr": np.arange(-10, 11, 10)},
        "system": {
            "wide": {"base": "pitch", "enhancer": "ss"},
            "slow": {"base": "pitch", "spectrum": {"hop": np.float64(0.02)}},
        },
    }


@pytest.fixture(scope="module")
def run(voices, client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    cube = daskspk.evaluate(settings(voices), client, out=folder / "out", store=folder / "store")
    return cube, folder / "out", folder / "store"


def test_a_cube_from_anywhere_is_compared_and_exported_as_its_folder_is(run, voices, client):
    cube, out, store = run
    unsaved = daskspk.evaluate(settings(voices), client, store=store)
    expected = daskspk.compare(out)
    daskspk.export(out, "folder.md")
    daskspk.export(out, "folder.csv")
    for each in (cube, unsaved, daskspk.open_cube(out), xr.open_zarr(out / "results.zarr")):
        xr.testing.assert_identical(daskspk.compare(each), expected)
        for suffix in ("md", "csv"):
            daskspk.export(each, f"cube.{suffix}")
            assert Path(f"cube.{suffix}").read_text() == Path(f"folder.{suffix}").read_text()
    daskspk.export(each, "cube.nc")
    xr.testing.assert_equal(xr.load_dataset("cube.nc").eer, cube.eer)
    with pytest.raises(DaskspkError, match="again with `out`"):
        daskspk.export(unsaved, "kaldi", "kaldi")


def test_a_selection_is_honoured(run, voices, client):
    cube = run[0]
    part = cube.sel(system=["wide", "pitch"], snr=[-10, 0])
    found = daskspk.compare(part).squeeze()
    assert (found["first"], found.second, found.condition) == ("wide", "pitch", "mean noisy")
    assert found.difference == pytest.approx(float((part.eer[0] - part.eer[1]).mean()))
    daskspk.export(part, "part.md")
    table = Path("part.md").read_text()
    assert not re.search("slow|pooled|clean| 10 dB", table)
    alone = settings(voices) | {"noise": {"test": ["white"], "snr": [-10, 0]}}
    alone = daskspk.evaluate(alone, client, store=run[2]).sel(system="wide")
    assert f"({100 * alone.eer_mean_low:.1f}–{100 * alone.eer_mean_high:.1f})" in table

    cell = cube.sel(system="slow", noise="white", snr=0)
    daskspk.export(cell, "cell.csv")
    (row,) = csv.DictReader(Path("cell.csv").read_text().splitlines())
    assert (row["system"], float(row["eer"]), "eer_mean" in row) == ("slow", cell.eer, False)
    daskspk.export(cell, "kaldi", "kaldi")
    assert list(Path("kaldi").glob("*/*.scores")) == [Path("kaldi/white_0dB/slow.scores")]
    daskspk.export(cell, "audio", "audio", client=client)
    assert [path.parent.name for path in Path("audio").glob("*/trials")] == ["white_0dB"]


def test_a_cube_that_no_longer_matches_its_results_is_refused(run):
    cube = run[0]
    for changed in (
        cube.assign(eer=cube.eer + 0.1),
        cube.drop_encoding(),
        cube.isel(snr=0, drop=True),
    ):
        with pytest.raises(DaskspkError, match="cannot find the results"):
            daskspk.compare(changed)


def test_idxmin_works_on_a_cube_that_xarray_opens(run):
    cube, out, _ = run
    best = cube.system.values[cube.eer.values.argmin(axis=0)]
    np.testing.assert_array_equal(xr.open_zarr(out / "results.zarr").eer.idxmin("system"), best)
    assert daskspk.open_cube(out).eer.where(False).idxmin("system").isnull().all()


def test_plan_and_check_print_as_tables(run, voices, client):
    shown = repr(daskspk.plan(settings(voices), client, store=run[2]))
    assert re.search(r"stage +tasks +cached.*\n.*\n +\w+ +(\d+) +\1 ", shown)
    shown = repr(daskspk.check(settings(voices), client, store=run[2]))
    assert re.search(r"\nprotocol +4 models, 12 tests.*\n\nNo problems", shown)


@pytest.mark.parametrize(
    ("progress", "terminal", "bars"), [(True, 0, True), (None, 1, True), (None, 0, False), (False, 1, False)]
)  # fmt: skip
def test_progress(voices, client, capsys, monkeypatch, progress, terminal, bars):
    monkeypatch.setenv("TTY_COMPATIBLE", str(terminal))
    daskspk.check(voices, client, max_speakers=2, progress=progress)
    printed = capsys.readouterr().err
    assert "decode" in printed if bars else not printed


def test_a_local_function_runs_again_only_when_it_changes(run, voices, evaluate):
    def bands(size):
        def embed(waveform, rate):
            return [np.log(b.mean()) for b in np.array_split(abs(np.fft.rfft(waveform)), size)]

        return embed

    def cube_of(embedder):
        own = {"systems": ["mine"], "system": {"mine": {"embedder": embedder}}}
        return evaluate(settings(voices) | own | {"noise": {}}, store=run[2])

    first = cube_of(bands(20))
    xr.testing.assert_identical(cube_of(bands(20)), first)
    assert not evaluate.computed
    assert (cube_of(bands(4)).cllr != first.cllr).all()
    lock = threading.Lock()
    with pytest.raises(DaskspkError, match=r"cannot send lambda.*put it in a module"):
        cube_of(lambda waveform, rate: lock)


def test_importable_objects_go_by_name(voices):
    class Local(Enhancer):
        name = "local"

    wiener = Components().get(Enhancer, "wiener")
    table = {"enhancer": [np.roll, wiener], "embedder": {"call": shutil.which}}
    loaded = load(settings(voices) | {"system": {"mine": table}, "seed": range(2)})
    assert loaded.system["mine"] == {"enhancer": ["numpy:roll", "wiener"], "embedder": {"call": "shutil:which"}}  # fmt: skip
    assert (loaded.seed, loaded.axes) == ((0, 1), ("seed",))
    with pytest.raises(DaskspkError, match="move it to a module"):
        load(settings(voices) | {"params": {"enhancer": Local}})


def test_metadata_reaches_the_scores_and_enters_no_key(run, voices, evaluate):
    def scores_with(room):
        rows = [
            f"{f},{f.parent.name},F,{room},{f.stem},7,," for f in sorted(voices.glob("*/*.flac"))
        ]
        Path("t.csv").write_text("\n".join(["path,speaker,sex,../Room,take,seed,blank,", *rows]))
        evaluate(settings("t.csv") | {"noise": {}}, systems=["pitch"], out="out", store=run[2])
        return open_results("out", "scores").load()

    raw = scores_with("hall")
    assert {*raw.test_room.values, *raw.model_room.values} == {"hall"}
    assert {*raw.test_gender.values, *raw.model_gender.values} == {"f"}
    assert raw.test_take.values.tolist() == [Path(name).name for name in raw.test_id.values]
    assert set(raw.model_take.values) == {""}  # its utterances differ
    assert (raw.test_seed[0], raw.test_seed_2[0], "test_blank" in raw) == (0, "7", False)
    assert set(scores_with("car").test_room.values) == {"car"}
    assert not evaluate.computed
    assert not Path("out/previous.zarr").exists()


def test_public_functions_name_and_describe_their_arguments():
    for name in daskspk.__all__:
        if inspect.isfunction(function := getattr(daskspk, name)):
            described = re.search(r"Args:\n(.*?)(\n\n|$)", inspect.getdoc(function), re.DOTALL)[1]
            listed = re.findall(r"^    \**(\w+): ", described, re.MULTILINE)
            assert listed == list(inspect.signature(function).parameters), name
