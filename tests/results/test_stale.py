"""A result is used again only while all that made it is unchanged."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import daskspk
from daskspk import DaskspkError
from daskspk.api import SystemFailedWarning
from daskspk.corpus.synthetic import write_voices
from daskspk.store.results import open_results

# Each plug-in gets a number of bands in its own way, and the test then changes that number.
EMBED = """
import numpy as np

def embed(waveform, rate, **args):
    power = np.abs(np.fft.rfft(waveform, 2**14))[:-1].reshape(int(bands(**args)), -1).mean(axis=1)
    return np.log(power) - np.log(power).mean()
"""
C_READ = """
import ctypes
def read(path):
    c, number = ctypes.CDLL(None), ctypes.c_int()
    c.fopen.restype = ctypes.c_void_p
    file = ctypes.c_void_p(c.fopen(path.encode(), b"r"))
    c.fscanf(file, b"%d", ctypes.byref(number))
    c.fclose(file)
    return number.value
"""
WAYS = {
    "sys.path": ("import sys; sys.path.append('{far}')\nimport sizes\nbands = lambda: sizes.BANDS", "sizes.py", "BANDS = {}"),
    "a late import": ("import sys; sys.path.append('{far}')\ndef bands():\n    from sizes import BANDS\n    return BANDS", "sizes.py", "BANDS = {}"),
    "runpy": ("import runpy\nN = runpy.run_path('{far}/sizes.py')['BANDS']\nbands = lambda: N", "sizes.py", "BANDS = {}"),
    "weights": ("N = open('{far}/weights.txt').read()\nbands = lambda: N", "weights.txt", "{}"),
    "a folder in args": ("bands = lambda folder: open(folder + '/model/weights').read()", "model/weights", "{}"),
    "the latest checkpoint": ("import glob\nN = max(glob.glob('{far}/*.pt'))[-5:-3]\nbands = lambda: N", "{}.pt", ""),
    "compiled code": (C_READ + "bands = lambda: read('{far}/' + 'weights.bin')", "weights.bin", "{}"),
    "compiled code and a folder": (C_READ + "import os\nbands = lambda folder: read(folder + os.sep + 'w')", "w", "{}"),
    "a program": ("import subprocess\nN = subprocess.check_output(['cat', '{far}/weights.txt'])\nbands = lambda: N", "weights.txt", "{}"),
    "a thread": ("from concurrent.futures import ThreadPoolExecutor as T\nN = T().submit(lambda: open('{far}/w' + 't').read()).result()\nbands = lambda: N", "wt", "{}"),
}  # fmt: skip


@pytest.fixture
def far(tmp_path_factory):
    """A folder that is not the experiment's."""
    return tmp_path_factory.mktemp("far")


@pytest.fixture
def experiment(experiment):
    return experiment | {
        "systems": ["mine"],
        "noise": {},
        "system": {"mine": {"embedder": "mine:embed"}},
    }


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("way", WAYS)
def test_a_changed_model_is_run_again_however_it_is_loaded(way, far, experiment, evaluate):
    source, name, content = WAYS[way]
    Path("mine.py").write_text(EMBED + source.replace("{far}", str(far)))
    if "folder" in way:
        experiment["system"]["mine"]["embedder"] = {
            "call": "mine:embed",
            "args": {"folder": str(far)},
        }
    write(far / name.format(16), content.format(16))
    before = evaluate(experiment).cllr.item()
    assert evaluate(experiment).cllr.item() == before
    assert not evaluate.computed
    write(far / name.format(64), content.format(64))
    after = evaluate(experiment).cllr.item()
    assert after != before
    assert after == evaluate(experiment, store="new").cllr.item()


def test_packages_on_the_path_and_upgraded_libraries(far, experiment, monkeypatch):
    """With new workers each time, as the command has."""
    site = far / "site-packages"
    write(far / "one/tool/__init__.py", "")
    write(
        far / "one/tool/model.py",
        EMBED + "import library\nfrom tool.sizes import BANDS\nbands = lambda: BANDS",
    )
    write(far / "one/tool/sizes.py", "BANDS = 16")
    write(site / "library.py", "")
    write(site / "library-1.dist-info/METADATA", "Name: library\nVersion: 1\n")
    write(site / "library-1.dist-info/RECORD", "library.py,,\n")
    for folder in (site, far / "one"):
        monkeypatch.syspath_prepend(folder)
    experiment["system"]["mine"]["embedder"] = "tool.model:embed"

    def embeds():
        stages = daskspk.plan(experiment, workers=1).stages
        return stages["embed"].tasks > stages["embed"].cached

    daskspk.evaluate(experiment, workers=1)
    assert not embeds()
    changes = {
        far / "one/tool/sizes.py": "BANDS = 64",
        site / "library.py": "fixed = 1",
        site / "library-1.dist-info/METADATA": "Name: library\nVersion: 2\n",
    }
    for path, text in changes.items():
        old = path.read_text()
        path.write_text(text)
        assert embeds()
        path.write_text(old)
        assert not embeds()
    shutil.copytree(far / "one", far / "two")
    (far / "two/tool/sizes.py").write_text("BANDS = 64")
    monkeypatch.syspath_prepend(far / "two")
    assert embeds()
    del sys.modules["tool"]


@pytest.mark.slow
def test_plug_ins_that_share_a_module_both_follow_it_and_others_do_not(far, experiment, evaluate):
    write(
        far / "sizes.py",
        "import pathlib\nBANDS = pathlib.Path(__file__).with_name('n').read_text()",
    )
    write(far / "n", "16")
    for name in "ab":
        source = f"import sys; sys.path.append('{far}')\nimport sizes\nbands = lambda: sizes.BANDS"
        Path(f"{name}.py").write_text(EMBED + source)
    Path("c.py").write_text(EMBED + "bands = lambda: 8")
    experiment |= {"systems": list("abc"), "system": {n: {"embedder": f"{n}:embed"} for n in "abc"}}
    before, each = evaluate(experiment).cllr.values.ravel(), evaluate.computed["embed"] // 3
    write(far / "n", "64")
    assert (evaluate(experiment).cllr.values.ravel() != before).tolist() == [True, True, False]
    assert evaluate.computed["embed"] == 2 * each


def test_a_copied_project_checks_its_own_files(experiment, client, voices):
    write(
        Path("one/mine.py"),
        EMBED + "import os\nN = open(os.path.dirname(__file__) + '/n').read()\nbands = lambda: N",
    )
    write(Path("one/n"), "16")
    write(
        Path("one/e.toml"),
        f'task = "identification"\nsystems = ["a"]\ncorpus.path = "{voices}"\nsystem.a.embedder = "mine:embed"',
    )
    before = daskspk.evaluate("one/e.toml", client, store="one/store").cllr.item()
    shutil.copytree("one", "two")
    assert daskspk.plan("two/e.toml", client, store="two/store").cpu_seconds == 0
    write(Path("two/n"), "64")
    assert daskspk.evaluate("two/e.toml", client, store="two/store").cllr.item() != before


def test_redo_computes_a_system_again_and_no_other(experiment, evaluate):
    Path("mine.py").write_text(EMBED + "bands = lambda: 16")
    experiment["systems"] = ["mine", "gmm-ubm"]
    evaluate(experiment)
    evaluate(experiment, redo=["mine"])
    assert evaluate.computed["embed"]
    assert not evaluate.computed.keys() & {"UBM", "decode"}
    evaluate(experiment, redo=["gmm-ubm"])
    assert evaluate.computed["UBM"]
    assert not evaluate.computed.keys() & {"embed", "decode"}
    with pytest.raises(DaskspkError, match='did you mean "mine"'):
        evaluate(experiment, redo=["min"])


@pytest.mark.parametrize("folder", ["audio", "elsewhere"])
def test_imported_scores_are_tied_to_their_audio(
    folder, experiment, evaluate, client, write_audio, random
):
    write_audio("noise/hiss.wav", random.normal(0, 0.1, 30_000))
    experiment |= {
        "systems": ["pitch"],
        "system": {},
        "noise": {"path": "noise", "test": "hiss", "snr": 5},
    }
    evaluate(experiment, out="out")
    daskspk.export("out", "audio", "audio", client=client)
    for condition in ("clean", "hiss_5dB"):
        trials = map(str.split, Path("audio", condition, "trials").read_text().splitlines())
        write(
            Path(folder, condition, "scores"),
            "".join(f"{m} {t} {random.normal()}\n" for m, t, _ in trials),
        )
    experiment |= {"systems": ["theirs"], "system": {"theirs": {"scores": folder}}}
    assert evaluate(experiment).eer.notnull().all()
    write_audio("noise/hiss.wav", random.normal(0, 0.1, 30_000))
    with pytest.raises(DaskspkError, match="hiss_5dB/scores was made from other audio"):
        evaluate(experiment)


def test_no_credential_is_published(experiment, evaluate, cli):
    secrets = {
        "token": "s3cr3t-one",
        "licence": "s3cr3t-two",
        "server": {"url": "https://me:s3cr3t-three@host/x"},
    }
    Path("mine.py").write_text(
        EMBED
        + "bands = lambda n, **_: n\ndef bad(w, r, **args): raise OSError(f'{args} s3cr3t-three')"
    )
    experiment["system"] = {
        "mine": {
            "embedder": [{"call": "mine:embed", "args": secrets | {"n": n}} for n in (16, 32)]
        },
        "bad": {"embedder": {"call": "mine:bad", "args": secrets}},
        "both": {"members": ["bad", "pitch"]},
    }
    with pytest.warns(SystemFailedWarning) as said:
        cube = evaluate(experiment, systems=["mine", "bad", "both"], out="out")
    assert "'n': 32" in cube.system.values[1]
    cli("export", "out", "out/cube.nc")
    texts = [str(warning.message).encode() for warning in said]
    texts += [
        file.read_bytes()
        for folder in ("out", "store")
        for file in Path(folder).rglob("*")
        if file.is_file()
    ]
    texts += [str(each.values.tolist()).encode() for each in open_results("out").coords.values()]
    assert not [text[:100] for text in texts if b"s3cr3t" in text]
    experiment["system"]["bad"]["embedder"] = [[{"call": "mine:bad", "args": secrets}]]
    with pytest.raises(DaskspkError) as refusal:
        evaluate(experiment)
    assert "s3cr3t" not in str(refusal.value)


def test_a_changed_kernel_changes_the_keys_that_rest_on_it(root, experiment, evaluate):
    experiment |= {"systems": ["gmm-ubm"], "system": {}}
    evaluate(experiment)
    shutil.copytree(root / "daskspk", "code/daskspk")
    kernel = Path("code/daskspk/models/gmm.py")
    kernel.write_text(kernel.read_text() + "\nCHANGED = True\n")
    script = f"import daskspk; print({{n: s.tasks - s.cached for n, s in daskspk.plan({experiment}, store='store').stages.items()}})"
    left = ast.literal_eval(
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": "code"}, text=True
        )
    )
    assert left["UBM"] > 0 == left["features"]


def test_keys_follow_every_import(root):
    from daskspk.sources import modules_behind

    for file in root.glob("daskspk/**/*.py"):
        module = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and (
                node.level or node.module.startswith("daskspk")
            ):
                named = {f"{node.module}.{alias.name}" for alias in node.names}
                modules = {
                    n for n in named if (root / n.replace(".", "/")).with_suffix(".py").exists()
                }
                assert (modules or {node.module}) <= modules_behind(module)


@pytest.mark.slow
def test_a_setting_that_changes_no_frame_does_not_redraw_the_ubm(experiment, evaluate):
    """The two differ in their keys alone: 0.475 of the rate is the default upper edge."""
    experiment |= {"systems": ["gmm-ubm", "same"], "params": {}}
    experiment["system"] = {"same": {"base": "gmm-ubm", "mfcc": {"high": 3800}}}
    write_voices(Path("long"), 6, 6, 20.0)
    evaluate(experiment, corpus="long", out="out")
    np.testing.assert_array_equal(*open_results("out", "scores").score.values)
