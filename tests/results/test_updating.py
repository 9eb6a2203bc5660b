"""What a run does to the results that are already in its folder."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
import xarray as xr
from zarr.storage import LocalStore

import daskspk
from daskspk import DaskspkError
from daskspk.api import SystemFailedWarning
from daskspk.store.results import open_results

EXPERIMENT = """
task = "identification"
systems = ["a", "b"]
corpus.path = "voices"
protocol.test = 2
noise = { types.hum = "noise/*.wav", test = ["hum"], snr = [10] }
params.ubm.iterations = 1
system.a = { base = "gmm-ubm", ubm.components = [2, 4] }
system.b = { embedder = "mine:bands" }
"""
PLUG_IN = """
import numpy as np

def bands(waveform, rate):
    return np.log(np.abs(np.fft.rfft(waveform, 8192))[:4096].reshape(32, -1).mean(1) + 1e-3) - 1

def broken(waveform, rate):
    raise ValueError("no licence")
"""
SWEPT = ["a[ubm.components=2]", "a[ubm.components=4]"]
GROUPS = (None, "scores", "draws", "cost")


@pytest.fixture(scope="module")
def first(tmp_path_factory, voices, client):
    """A project with its store inside, and the results of both systems in `out`."""
    folder = tmp_path_factory.mktemp("first")
    for speaker in sorted(voices.iterdir())[:4]:
        shutil.copytree(speaker, folder / "voices" / speaker.name)
    (folder / "noise").mkdir()
    soundfile.write(folder / "noise/1.wav", np.random.default_rng(0).normal(0, 0.1, 40_000), 8000)
    for name, text in {"experiment.toml": EXPERIMENT, "mine.py": PLUG_IN}.items():
        (folder / name).write_text(text)
    places = {"store": folder / "daskspk-store", "out": folder / "out"}
    daskspk.evaluate(folder / "experiment.toml", client, **places)
    return folder


@pytest.fixture
def project(first, tmp_path, monkeypatch):
    """A copy of that project, as the working folder."""
    monkeypatch.chdir(folder := shutil.copytree(first, tmp_path / "project"))
    return folder


@pytest.fixture
def run(project, client):
    def call(config="experiment.toml", **options):
        return daskspk.evaluate(config, client, **{"out": "out"} | options)

    return call


def edit(old, new, to="experiment.toml"):
    text = Path("experiment.toml").read_text()
    assert old in text
    Path(to).write_text(text.replace(old, new))


def contents(place):
    """Every group as plain xarray reads it, less the attributes, which hold paths."""
    store = LocalStore(Path(place))
    return [xr.open_zarr(store, group=group).load().drop_attrs() for group in GROUPS]


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        xr.testing.assert_identical(one, other)


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*")}


def write_scores(folder):
    daskspk.export("out", folder, "kaldi")
    for path in Path(folder).glob("*/b.scores"):
        path.rename(path.with_name("scores"))


def test_running_some_systems_keeps_the_rest_whole(run, first, cli, client):
    assert run(systems=["b"], out="parts").system.values.tolist() == ["b"]
    arguments = ("run", "experiment.toml", "--out", "parts", "--cluster", client.scheduler.address)
    shown = cli(*arguments, "--system", "a")
    assert all(f" {name} " in shown for name in ("b", SWEPT[0]))
    found = [each.sel(system=[*SWEPT, "b"]) for each in contents("parts/results.zarr")]
    expected = contents(first / "out/results.zarr")
    found[-1] = found[-1].sel(stage=expected[-1].stage)
    assert_same(found, expected)
    assert json.loads(daskspk.open_cube("parts").experiment)["systems"] == ["b", "a"]

    before = stamps("parts/results.zarr"), Path("parts/report.html").stat().st_mtime_ns
    for systems in (["a"], ["b"], ["b", "a"]):
        run(systems=systems, out="parts")
    assert before == (stamps("parts/results.zarr"), Path("parts/report.html").stat().st_mtime_ns)
    assert not list(Path("parts").glob("previous*"))


def test_a_scored_system_outlives_reruns_cleaning_and_damage(run, cli, client):
    write_scores("theirs")
    Path("mine.py").rename("hidden")  # the other systems' code is not needed
    cube = daskspk.score("out", "c", "theirs", client=client)
    assert cube.system.values.tolist() == [*SWEPT, "b", "c"]
    np.testing.assert_array_equal(cube.eer.sel(system="c"), cube.eer.sel(system="b"))
    with pytest.raises(DaskspkError, match="already"):
        daskspk.score("out", "a", "theirs", client=client)
    scored = contents("out/results.zarr")
    shutil.rmtree("theirs")
    Path("hidden").rename("mine.py")
    run()
    assert_same(contents("out/results.zarr"), scored)

    cli("store", "clean")
    shutil.rmtree("out/results.zarr/scores")
    run(systems=["b"])
    assert_same(contents("out/results.zarr"), scored)
    assert not list(Path("out").glob("previous*"))


def test_displaced_results_are_all_kept_with_their_work(run, first, cli, client, capsys):
    edit('["a", "b"]', '["b"]', to="other.toml")
    said = cli("run", "other.toml", "--out", "out", "--cluster", client.scheduler.address)
    assert f"kept in {Path('out/previous.zarr').resolve()}" in said.replace("\n", "")
    assert daskspk.open_cube("out").system.values.tolist() == ["b"]
    second = contents("out/results.zarr")

    edit("snr = [10]", "snr = [5]")
    run(systems=["b"])
    for text in (capsys.readouterr().err, daskspk.status("out").message):
        assert all(f"out/{name}.zarr" in text for name in ("previous", "previous-1"))
    assert_same(contents("out/previous.zarr"), second)
    assert_same(contents("out/previous-1.zarr"), contents(first / "out/results.zarr"))

    cli("store", "clean")
    assert "previous-1.zarr" in cli("store", "list")
    edit("snr = [5]", "snr = [10]")
    assert not daskspk.plan("experiment.toml", client).cpu_seconds
    shutil.rmtree("out/previous-1.zarr")
    cli("store", "clean", "--forget", "out/previous-1.zarr")
    assert daskspk.plan("experiment.toml", client).cpu_seconds


@pytest.mark.parametrize("change", ["training noise", "enrolment audio", "costs"])
def test_systems_of_another_setup_do_not_share_a_cube(run, first, write_audio, change):
    if change == "training noise":
        edit("snr = [10]", 'snr = [10], train = ["pink"], train_snr = [5]')
    elif change == "costs":
        edit("protocol.test = 2", "protocol.test = 2\nmetrics.p_target = 0.5")
    else:
        tests = open_results("out", "scores").test_id.values
        takes = Path("voices").glob("voice000/*")
        enrolled = next(take for take in takes if f"voice000/{take.stem}" not in tests)
        write_audio(enrolled, np.sin(np.arange(12_000) ** 1.1) / 4)
    run(systems=["b"])
    assert daskspk.open_cube("out").system.values.tolist() == ["b"]
    assert_same(contents("out/previous.zarr"), contents(first / "out/results.zarr"))


def test_a_failed_rerun_keeps_the_good_figures_and_the_other_systems(run, first):
    edit("mine:bands", "mine:broken")
    for _ in range(2):
        with pytest.warns(SystemFailedWarning):
            run()
    assert_same(contents("out/previous.zarr"), contents(first / "out/results.zarr"))
    assert [path.name for path in Path("out").glob("previous*")] == ["previous.zarr"]
    run(systems=["a"])  # b has no figures left to keep
    assert daskspk.open_cube("out").system.values.tolist() == SWEPT


def test_a_moved_project_loses_nothing(run, project, cli, client, monkeypatch):
    run(out="second")
    monkeypatch.chdir(project.rename(project.with_name("renamed")))
    assert "Removed 0 artefacts" in cli("store", "clean")
    assert f"kept for {Path('second/results.zarr').resolve()}:" in cli("store", "list")
    daskspk.export("second", "heard", "audio", client=client)
    assert not project.exists()

    # Results may be moved on their own, and others written in their place.
    Path("second").rename("archived")
    edit("snr = [10]", "snr = [0]")
    run(systems=["b"], out="second")
    said = cli("store", "clean", "--forget", "out", status=1)
    assert "still there" in said
    said = cli("store", "clean")
    assert "Removed 0 artefacts" in said
    assert "--forget" in said
    assert "keeps nothing" in cli("store", "clean", "--forget", "secnod", status=1)
    assert "Removed 0 " not in cli("store", "clean", "--forget", "second")
    assert not daskspk.plan("experiment.toml", client, systems=["b"]).cpu_seconds


@pytest.mark.slow
def test_export_and_score_take_another_corpus_and_noise(run, project, cli, client, write_audio):
    edit('types.hum = "noise/*.wav"', 'path = "sounds"')
    shutil.copytree("noise", "sounds/hum")
    run(systems=["b"], out="new")
    write_scores("theirs")
    daskspk.export("new", "before", "audio", client=client)
    for name in ("voices", "sounds"):
        Path(name).rename(project.parent / name)
    with pytest.raises(DaskspkError, match="no corpus at"):
        daskspk.export("new", "after", "audio", client=client)
    daskspk.export("new", "after", "audio", client=client, corpus="../voices", noise="../sounds")
    heard = [
        Path(each, "hum_10dB/wav/000000.wav").read_bytes()[100:] for each in ("before", "after")
    ]
    assert heard[0] == heard[1]
    places = ("--corpus", "../voices", "--noise", "../sounds")
    cli("export", "new", "again", "--format", "audio", *places)
    assert " c " in cli("score", "new", "c", "theirs", "--workers", 1, *places)

    write_audio("../sounds/hum/1.wav", np.random.default_rng(1).normal(0, 0.1, 40_000))
    with pytest.raises(DaskspkError, match=r"would not be what the systems.*run the experiment"):
        daskspk.export("new", "wrong", "audio", client=client)
    assert not Path("wrong").exists()


def test_two_runs_at_once_lose_neither_s_results(run):
    run(out=None)
    together = threading.Barrier(2, timeout=60)

    def one(system):
        together.wait()
        run(systems=[system], out="both")

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(one, "ab"))
    for each in contents("both/results.zarr"):
        assert set(each.system.values) == {*SWEPT, "b"}


def test_the_lock_of_a_run_that_died_on_another_machine_lapses(run, monkeypatch, capsys):
    monkeypatch.setattr("daskspk.store.locking.LAPSE", 0.3)
    Path("out/results.zarr.lock").write_text("another-host 1 f00")
    run()
    assert "Waiting for another run" in capsys.readouterr().err
    assert not Path("out/results.zarr.lock").exists()


@pytest.mark.parametrize("moment", ["writing", "keeping", "replacing"])
def test_ctrl_c_leaves_the_old_results_or_the_new(run, first, monkeypatch, moment):
    rename, write = Path.rename, LocalStore.set

    def interrupted_rename(path, to):
        rename(path, to)
        if Path(to).name == {"keeping": "previous.zarr", "replacing": "results.zarr"}.get(moment):
            monkeypatch.setattr(Path, "rename", rename)
            signal.raise_signal(signal.SIGINT)

    async def interrupted_write(store, key, value):
        if moment == "writing" and key.startswith("scores/"):
            monkeypatch.setattr(LocalStore, "set", write)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        await write(store, key, value)

    monkeypatch.setattr(Path, "rename", interrupted_rename)
    monkeypatch.setattr(LocalStore, "set", interrupted_write)
    edit("snr = [10]", "snr = [5]")
    with pytest.raises(KeyboardInterrupt):
        run(systems=["b"])
    old = "results" if moment == "writing" else "previous"
    assert_same(contents(f"out/{old}.zarr"), contents(first / "out/results.zarr"))
    assert (5 in contents("out/results.zarr")[0].snr) == (moment != "writing")
    assert not list(Path("out").glob("*.lock"))


def test_a_run_killed_between_two_renames_loses_nothing(run, first):
    run(out=None)  # the copy's audio is decoded again, which would start workers
    script = """
import os, sys, daskspk
def kill(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("results.zarr"):
        os.kill(os.getpid(), 9)
sys.addaudithook(kill)
daskspk.evaluate("experiment.toml", systems=["b"], out="out")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert open_results("out").sizes["system"] == 3
    run(systems=["b"])
    assert_same(contents("out/results.zarr"), contents(first / "out/results.zarr"))
    assert {p.name for p in Path("out").iterdir()} == {"report.html", "results.zarr", "status.json"}
