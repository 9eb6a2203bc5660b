"""Two seeded properties: any folder name works, and no damage is read as data."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import daskspk
from daskspk import DaskspkError
from daskspk.api import SystemFailedWarning
from daskspk.store.results import open_results

PIECES = [" #2", "?x=1", "[1]", "*", "%20", "::b", "é音", "{a}", "'", "$HOME", "&"]
EXPERIMENT = """
task = "verification"
systems = ["gmm-ubm"]
corpus.path = "{corpus}"
protocol.trials = "{trials}"
noise = {{ path = "{noise}", types.buzz = "{noise}/b*.wav", test = ["hum", "buzz"], snr = [10] }}
params.ubm = {{ iterations = 1, components = 2 }}
system.huge = {{ base = "gmm-ubm", ubm.components = 8192 }}
"""


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.mark.parametrize("seed", range(2))
def test_a_folder_s_name_is_never_a_url_or_a_pattern(seed, voices, cli, client, write_audio):
    random = np.random.default_rng(seed)

    def awkward(start):
        return start + "".join(random.permutation(PIECES))

    project, names = Path(awkward("~p")), {k: awkward(k) for k in ("corpus", "noise", "trials")}
    shutil.copytree(voices, project / names["corpus"])
    for name in ("hum", "buzz"):
        write_audio(project / names["noise"] / f"{name}.wav", random.normal(0, 0.1, 40_000))
    pairs = [(a, b) for a in range(3) for b in range(3)]
    lines = [f"{int(a == b)} voice00{a}/take000.flac voice00{b}/take001.flac\n" for a, b in pairs]
    (project / names["trials"]).write_text("".join(lines))
    (config := project / awkward("e")).write_text(EXPERIMENT.format(**names), "utf-8")
    out, store, exports = (project / awkward(start) for start in ("out", "store", "exports"))
    run = ("run", config, "--out", out, "--store", store, "--cluster", client.scheduler.address)

    cli(*run)
    whole = files_in(out / "results.zarr")
    assert "EER" in cli("show", out)
    for name in ("a.csv", "a.nc", "a.md"):
        cli("export", out, exports / name)
    for form in ("kaldi", "audio"):
        cli("export", out, exports / form, "--format", form)
    assert {path.name for path in exports.iterdir()} == {"a.csv", "a.nc", "a.md", "kaldi", "audio"}
    cli(*run, "--system", "gmm-ubm", "--system", "huge", status=1)
    assert files_in(out / "previous.zarr") == whole
    assert "Removed 0 artefacts" in cli("store", "clean", "--store", store)
    assert "Nothing is damaged" in cli("store", "verify", "--store", store)
    assert list(Path().iterdir()) == [project]
    assert len(list(project.iterdir())) == 7


def test_results_are_not_taken_from_a_folder_that_the_name_matches(experiment, evaluate):
    experiment["system"] = {"huge": {"base": "gmm-ubm", "ubm": {"components": 8192}}}
    own = evaluate(experiment, out="p[1]/o")
    shutil.copytree("p[1]", "p1")
    Path("p1/o/results.zarr/theirs").touch()
    with pytest.warns(SystemFailedWarning):
        evaluate(experiment, systems=["gmm-ubm", "huge"], out="p[1]/o")
    assert not Path("p[1]/o/previous.zarr/theirs").exists()
    xr.testing.assert_identical(open_results("p[1]/o/previous.zarr"), own)
    with pytest.raises(DaskspkError, match="this machine's disk"):
        daskspk.export("p[1]/o", "memory://folder/table.csv")


def delete(path, random):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def truncate(path, random):
    path.write_bytes(path.read_bytes()[: random.integers(path.stat().st_size)])


def flip(path, random):
    content = bytearray(path.read_bytes())
    content[random.integers(len(content))] ^= 1 << random.integers(8)
    path.write_bytes(content)


def test_each_part_of_the_results_is_missed_and_a_rerun_mends_it(experiment, evaluate, cli, random):
    evaluate(experiment, out="out")
    results, whole = Path("out/results.zarr"), files_in("out/results.zarr")
    parts = sorted(results.rglob("*"))
    cases = [(part, delete) for part in parts]
    cases += [(part, random.choice([flip, truncate])) for part in parts[::4] if part.is_file()]
    shown = cli("show", "out")
    for part, damage in cases:
        damage(part, random)
        with pytest.raises(DaskspkError, match=r"is damaged.*run the experiment again"):
            daskspk.export("out", "kaldi", "kaldi")
        assert not Path("kaldi").exists()
        if damage is not flip and part.parent == results:
            assert "is damaged" in cli("show", "out", status=1)
        if part.parent == results and part.name in ("zarr.json", "checksums", "scores", "eer"):
            evaluate(experiment, out="out")
            assert not evaluate.computed
            assert files_in(results) == whole
        for name in (name for name in whole if (results / name).is_relative_to(part)):
            (results / name).parent.mkdir(parents=True, exist_ok=True)
            (results / name).write_bytes(whole[name])
    assert cli("show", "out") == shown
    assert not list(Path("out").glob("previous*"))

    for name in ("report.html", "status.json"):
        for damage in (delete, lambda path, _: path.write_bytes(b"")):
            damage(Path("out", name), random)
            assert cli("show", "out") == shown
            evaluate(experiment, out="out")
            assert b"daskspk" in Path("out", name).read_bytes()


def test_a_flipped_bit_is_refused_by_whatever_reads_it(experiment, evaluate, cli, random):
    evaluate(experiment, out="out")
    flip(Path("out/results.zarr/scores/score/c/0/0/0"), random)
    with pytest.raises(DaskspkError, match="is damaged"):
        open_results("out", "scores").load()
    flip(next(Path("out/results.zarr/draws/eer/c").rglob("*/0/0/0")), random)
    for command in ("show", "report"):
        assert "is damaged" in cli(command, "out", status=1)
    with pytest.raises(ValueError, match="checksum"):
        xr.open_zarr("out/results.zarr", group="draws").load()


def test_damaged_results_that_the_store_cannot_mend_are_kept(experiment, evaluate, cli):
    evaluate(experiment, systems=["gmm-ubm", "pitch"], out="out")
    shutil.rmtree("out/results.zarr/draws")
    damaged = files_in("out/results.zarr")
    for mark in Path("store/marks").iterdir():
        if b'"stage": "cell"' in mark.read_bytes():
            mark.unlink()
    evaluate(experiment, out="out")
    assert daskspk.open_cube("out").eer.notnull().all()
    assert files_in("out/previous.zarr") == damaged

    next(Path("store/kept").iterdir()).write_text("{")
    assert "is damaged" in cli("store", "clean", "--store", "store", status=1)
