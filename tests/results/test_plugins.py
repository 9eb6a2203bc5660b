import importlib
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import xarray as xr

import daskspk
from daskspk import DaskspkError
from daskspk.api import SystemFailedWarning
from daskspk.store.results import open_results

MODULE = """
import os
import numpy as np
from helpers import BANDS

def note(what):
    with open(os.path.join(os.path.dirname(__file__), what), "a") as file:
        print(os.getpid(), file=file)

def spectrum(waveform, rate):
    power = np.abs(np.fft.rfft(waveform, 2**14))[:-1].reshape(BANDS, -1).mean(axis=1)
    return np.log(power) - np.log(power).mean()

class Louder:
    def __init__(self, gain):
        note("loads")
        self.gain = float(open(gain).read())

    def __call__(self, waveform, rate):
        note("calls")
        return self.gain * waveform

nan = lambda waveform, rate: waveform * np.nan
short = lambda waveform, rate: waveform[::2]
square = lambda waveform, rate: np.eye(3)
nothing = lambda waveform, rate: None
ragged = lambda waveform, rate: waveform[: len(waveform) % 50 + 200]
missing = lambda waveform, rate: open("weights.pt")
"""


@pytest.fixture(autouse=True)
def _module(_elsewhere):
    Path("mine.py").write_text(MODULE)
    Path("helpers.py").write_text("BANDS = 64")


def test_an_enhancer_runs_once_for_all_back_ends_and_loads_once_a_worker(experiment, evaluate, two_workers):  # fmt: skip
    Path("gain.txt").write_text("2")
    experiment["systems"] = ["gmm-ubm", "gmm-svm", "sparse-a", "multi-condition"]
    plain = evaluate(experiment)
    experiment["params"]["enhancer"] = {"call": "mine:Louder", "args": {"gain": "gain.txt"}}
    np.testing.assert_allclose(evaluate(experiment, two_workers).eer, plain.eer, atol=1e-9)
    assert len(Path("calls").read_text().split()) == 60 + 20
    assert len(loads := Path("loads").read_text().split()) == len(set(loads))
    evaluate(experiment)
    assert not evaluate.computed
    Path("gain.txt").write_text("4")
    evaluate(experiment, systems=["gmm-ubm"])
    assert evaluate.computed["enhance"]


def test_an_edit_reaches_workers_that_have_the_old_module(experiment, evaluate):
    experiment["system"] = {
        "a": {"embedder": "mine:spectrum"},
        "b": {"base": "a", "scoring": "plda", "enhancer": "wiener"},
    }
    before = evaluate(experiment, systems=["a", "b"], out="before")
    assert (before.eer.sel(snr=np.inf) < 0.35).all()
    Path("helpers.py").write_text("BANDS = 32")
    evaluate(experiment, systems=["a"], out="after")
    assert not np.allclose(*(open_results(out, "scores").score[0] for out in ("before", "after")))


def test_faults_name_the_function_and_the_utterance_and_spare_other_systems(experiment, evaluate):
    faults = {
        "nan": ("enhancer", "NaN"),
        "short": ("enhancer", "keeps the length"),
        "square": ("embedder", r"shape \(3, 3\)"),
        "nothing": ("embedder", "one row of real numbers"),
        "ragged": ("embedder", "one length"),
        "missing": ("embedder", "raised FileNotFoundError"),
    }
    experiment["system"] = {
        name: {"base": "gmm-ubm", kind: f"mine:{name}"} for name, (kind, _) in faults.items()
    }
    with pytest.warns(SystemFailedWarning):
        cube = evaluate(experiment, systems=["gmm-ubm", *faults])
    assert cube.eer[0].notnull().all()
    for name, (_, message) in faults.items():
        assert re.search(
            rf"of voice\d+/take\d+: mine:{name} .*{message}", cube.failure.sel(system=name).item()
        )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("nowhere:f", "no module nowhere"),
        ("rcpa", 'did you mean "rpca"'),
        ({"call": "mine:nan", "files": "w.pt"}, "no file"),
    ],
)
def test_what_cannot_be_found_is_refused_at_once(given, message, experiment, evaluate):
    experiment["params"]["enhancer"] = given
    with pytest.raises(DaskspkError, match=message):
        evaluate(experiment)


def test_entry_points_and_resources(experiment, evaluate, monkeypatch):
    (about := Path("site/mine-1.dist-info")).mkdir(parents=True)
    (about / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[daskspk.embedders]\nlong-term = mine:spectrum\n")
    monkeypatch.syspath_prepend("site")
    experiment |= {
        "systems": ["a"],
        "system": {"a": {"embedder": {"call": "long-term", "resources": {"GPU": 1}}}},
    }
    with pytest.raises(DaskspkError, match="--resources GPU=1"):
        evaluate(experiment)
    with Path("mine.py").open("a") as file:
        file.write("plain = spectrum\nspectrum = lambda *given: note('calls') or plain(*given)\n")
    experiment["noise"]["snr"] = [0, 5, 10, 15]
    assert daskspk.evaluate(experiment, workers=2).eer.notnull().all()
    assert len(set(Path("calls").read_text().split())) == 1


def test_an_onnx_model(experiment, evaluate):
    if sys.version_info >= (3, 15):
        pytest.importorskip("onnxruntime", reason="onnxruntime has no build for this Python")
    from onnx import TensorProto, helper, numpy_helper, save

    nodes = [
        helper.make_node("Mul", ["x", "x"], ["squares"]),
        helper.make_node("ReduceMean", ["squares", "axes"], ["y"]),
    ]
    ends = [
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, s)]
        for n, s in (("x", [1, None, 24]), ("y", [1, 1, 24]))
    ]
    graph = helper.make_graph(
        nodes, "variance", *ends, [numpy_helper.from_array(np.array([1]), "axes")]
    )
    save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9),
        "model.onnx",
    )
    embedder = {"call": "daskspk.onnx:Embedder", "args": {"model": "model.onnx", "bands": 24}}
    cube = evaluate(experiment | {"systems": ["a"], "system": {"a": {"embedder": embedder}}})
    assert cube.eer.sel(snr=np.inf) < 0.4


def test_scoring_the_exported_audio_outside_equals_the_plug_in(
    experiment, evaluate, client, cli, monkeypatch, random
):
    experiment |= {
        "task": "verification",
        "systems": ["inside"],
        "system": {"inside": {"embedder": "mine:spectrum"}},
    }
    evaluate(experiment, out="out")
    cli("export", "out", "audio", "--format", "audio")
    monkeypatch.syspath_prepend(".")
    embed = importlib.import_module("mine").spectrum

    def table(path):
        return [line.split() for line in Path("audio", path).read_text().splitlines()]

    def units(folder):
        vectors = {
            name: embed(*soundfile.read(path, dtype="float32"))
            for name, path in table(f"{folder}/wav.scp")
        }
        return {name: vector / np.linalg.norm(vector) for name, vector in vectors.items()}

    enrolled = units("enrol")
    models = {model: sum(enrolled[name] for name in names) for model, *names in table("models")}
    assert "white_10dB/scores" in cli("score", "out", "outside", "audio", status=1)
    for condition in ("clean", "white_10dB"):
        tests = units(condition)
        lines = [
            f"{m} {t} {models[m] @ tests[t] / np.linalg.norm(models[m])}"
            for m, t, _ in table(f"{condition}/trials")
        ]
        Path("audio", condition, "scores").write_text(
            "\r\n".join(["model test score", *random.permutation(lines)])
        )
    cube = daskspk.score("out", "outside", "audio", client=client)
    xr.testing.assert_identical(cube, open_results("out"))
    for name in ("eer", "eer_low", "min_dcf", "accuracy", "min_cllr"):
        np.testing.assert_allclose(*cube[name])
    Path("audio/clean/scores").write_text("\n".join(lines[1:]))
    assert "no score for" in cli("score", "out", "outside", "audio", status=1)
    again = f"{lines[0].rpartition(' ')[0]} 7"
    Path("audio/clean/scores").write_text("\n".join([*lines, lines[1], "who what 1", again]))
    refusal = cli("score", "out", "outside", "audio", status=1)
    assert refusal.count("second score") == 1
    assert f"line {len(lines) + 3} gives" in refusal
    Path("audio/clean/scores").write_text("who what 1")
    assert "no score for" in cli("score", "out", "outside", "audio", status=1)
