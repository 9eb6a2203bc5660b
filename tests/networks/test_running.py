"""Networks in experiments. ONNX stands for all the libraries where it can, as it loads at once."""

import json
import os
import re
import shutil
import signal
import tomllib
import tracemalloc
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import soundfile

import daskspk
from daskspk import DaskspkError
from daskspk.api import SystemFailedWarning, runs
from daskspk.engine.dask import cluster
from daskspk.engine.preparation import Request
from daskspk.networks import Network, network
from daskspk.settings import load
from daskspk.store import Store
from daskspk.store.results import open_results
from daskspk.systems.catalogue import resolve
from daskspk.systems.recipes import NETWORKS

RATE = 16000


@pytest.fixture
def mine(experiment, onnx_model):
    Path("model").mkdir()
    onnx_model("model/speaker.onnx")
    return experiment | {"systems": ["mine"], "system": {"mine": {"embedder": {"model": "model"}}}}


def recorded(cube):
    return json.loads(cube.settings.values[0])


def test_the_revision_is_recorded_and_in_the_key(mine, evaluate, onnx_model):
    first = recorded(evaluate(mine))["embedder"]
    assert (first["library"], first["file"], first["sample_rate"]) == (
        "wespeaker",
        "speaker.onnx",
        RATE,
    )
    shutil.copytree("model", "copy")
    mine["system"]["mine"]["embedder"] = Network(model="copy", revision=first["revision"])
    evaluate(mine)
    assert not evaluate.computed
    onnx_model("copy/speaker.onnx", seed=1)
    with pytest.raises(DaskspkError, match=f"and not {first['revision']}"):
        evaluate(mine)
    mine["system"]["mine"]["embedder"] = {"model": "copy"}
    assert recorded(evaluate(mine))["embedder"]["revision"] != first["revision"]
    assert evaluate.computed["embed"]


def test_scores_are_those_of_the_recorded_description(mine, evaluate, voices):
    mine |= {"task": "verification", "protocol": {"speakers": 10, "enrol": 1, "order": "name"}}
    alone = Network(**recorded(evaluate(mine | {"noise": {}}, out="out"))["embedder"])
    vectors = np.array([alone(*soundfile.read(file)) for file in sorted(voices.glob("*/*"))])
    units = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).reshape(10, 6, -1)
    expected = units[:, 1:].reshape(50, -1) @ units[:, 0].T
    np.testing.assert_allclose(
        open_results("out", "scores").score.values.ravel(), expected.ravel(), atol=1e-5
    )


def test_models_on_the_command_line(mine, voices, cli, transformers):
    Path("sub").mkdir()
    Path("sub/a.toml").write_text(
        f"task = 'verification'\nsystems = ['robust']\ncorpus.path = '{voices}'"
    )
    cli(
        "run",
        "sub/a.toml",
        "--model",
        "whisper",
        "--model",
        "model",
        "--system",
        "pitch",
        "--workers",
        1,
    )
    cube = daskspk.open_cube("results/a")
    assert cube.system.values.tolist() == ["pitch", "whisper", "model"]
    assert re.fullmatch(
        "[0-9a-f]{40}", recorded(cube.sel(system=["whisper"]))["embedder"]["revision"]
    )
    assert cube.eer.sel(system="whisper") < 0.35
    assert 'did you mean "ecapa"' in cli("run", "sub/a.toml", "--model", "ecpa", status=1)


def test_built_in_names_and_changes_to_them(experiment, cli):
    assert [s.name for s in resolve(load(experiment, systems=list(NETWORKS)))] == list(NETWORKS)
    assert 'embedder.model = "speechbrain/spkrec-ecapa-voxceleb"' in cli("systems", "ecapa")
    experiment["system"] = {
        "late": {"base": "whisper", "embedder": {"layers": [3, 4]}},
        "ecapa": {"embedder": {"model": "me/mine"}},
        "sweep": {"embedder": [{"model": "a/b", "layers": [n], "pad": False} for n in (1, 2)]},
    }
    late, *others = resolve(load(experiment, systems=list(experiment["system"])))
    assert late.name == "late"
    assert late.settings()["embedder"].items() >= {"layers": [3, 4], "pad": False}.items()
    assert [s.name for s in others] == [
        "ecapa[embedder=me/mine]",
        *(f"sweep[embedder=a/b{{'layers': [{n}]}}]" for n in (1, 2)),
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"model": "nowhere"}, "no such file or folder"),
        ({"model": "empty"}, "export it to ONNX"),
        ({"model": "model", "library": "wespeker"}, "'wespeaker'"),
        ({"model": "model", "layers": [1]}, "it has no layers"),
        ({"model": "model", "file": "other.onnx"}, "set file to one of speaker.onnx"),
        ({"model": "model/speaker.onnx", "layer": 1}, 'unknown key "embedder.layer"'),
        ({"library": "nemo"}, '"embedder.model" is missing'),
        ({"model": "sub/unknown.onnx"}, "takes features, and does not say which"),
        ({"model": "sub/tagged.onnx", "library": "wespeaker"}, 'set library = "3d-speaker"'),
        ({"model": "sub/broken.onnx"}, "cannot use the model .*broken.onnx"),
    ],
)
def test_what_cannot_be_had_is_said_before_any_work(table, message, mine, evaluate, onnx_model):
    for name in ("sub", "empty"):
        Path(name).mkdir()
    sub = Path("sub")
    onnx_model(sub / "unknown.onnx", names=("x", "y"))
    onnx_model(sub / "tagged.onnx", framework="3d-speaker")
    (sub / "broken.onnx").write_text("version https://git-lfs")
    mine["system"]["mine"]["embedder"] = table
    with pytest.raises(DaskspkError, match=message):
        evaluate(mine)
    assert not Path("store").exists()


def test_a_missing_extra_and_an_unreachable_hub(experiment, evaluate, monkeypatch, transformers):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(Path("cache").absolute()))
    with pytest.raises(DaskspkError, match="hf download openai/whisper-tiny --local-dir"):
        evaluate(experiment, models=["whisper"])
    monkeypatch.setattr(network, "find_spec", lambda _: None)
    with pytest.raises(DaskspkError, match=r"pip install 'daskspk\[speechbrain\]'"):
        evaluate(experiment, models=["ecapa"])
    assert not Path("store").exists()


def test_a_model_that_was_fetched_needs_no_network(monkeypatch, transformers):
    from huggingface_hub import constants

    online = Network(model="openai/whisper-tiny").pinned()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert Network(model="openai/whisper-tiny").identity == online.identity


def test_weights_reach_workers_through_the_store(mine, client, evaluate, monkeypatch, onnx_model):
    onnx_model("model/speaker.onnx", seed=7)  # which no worker has loaded
    shutil.copytree("model", "copy")
    upload = cluster.upload

    def upload_and_hide(files, store):
        upload(files, store)
        shutil.rmtree("model", ignore_errors=True)

    monkeypatch.setattr(cluster, "upload", upload_and_hide)
    remote = evaluate(mine)
    mine["system"]["mine"]["embedder"] = {"model": "copy"}
    np.testing.assert_array_equal(evaluate(mine, store="other").eer, remote.eer)
    assert remote.eer.notnull().all()


def test_no_more_workers_start_than_fit_in_memory(mine, monkeypatch):
    monkeypatch.setattr(cluster, "CPU_COUNT", 16)
    for memory, count in ((1e9, 1), (8e9, 5), (64e9, 16)):
        monkeypatch.setattr("distributed.system.MEMORY_LIMIT", memory)
        assert cluster.workers_for([Network(model="model")]) == count


def test_an_onnx_enhancer(mine, evaluate, onnx_model, speech):
    onnx_model("halve.onnx", "halve", sample_rate=8000)
    halve = Network(model="halve.onnx", window=1)
    np.testing.assert_allclose(halve.enhance(speech[3], 8000), speech[3] / 2, atol=1e-7)
    mine["system"]["halved"] = {"base": "mine", "enhancer": {"model": "halve.onnx"}}
    cube = evaluate(mine, systems=["halved", "mine"])
    assert recorded(cube)["enhancer"]["revision"] == halve.pinned().revision
    assert evaluate.computed["enhance"]
    np.testing.assert_allclose(*cube.eer, atol=0.03)
    mine["system"]["halved"]["enhancer"] = {"model": "model"}
    with pytest.raises(DaskspkError, match="is no enhancer"):
        evaluate(mine, systems=["halved"])


def test_long_audio_goes_in_windows(mine, random):
    long, network = random.normal(0, 0.1, 119 * RATE).astype("f"), Network(model="model", window=2)
    pieces = network.embed(np.split(long[: 6 * RATE], 3), RATE)
    np.testing.assert_allclose(network(long[: 6 * RATE], RATE), pieces.mean(axis=0), rtol=1e-5)
    tracemalloc.start()
    network(long, RATE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < long.nbytes / 2


def test_one_worker_feeds_a_gpu_while_the_others_mix(mine, evaluate, monkeypatch):
    """The GPU is only claimed, so this tests where tasks run, and not CUDA."""
    mine["noise"]["snr"] = [0, 5, 10, 15, 20, 25]
    expected = evaluate(mine)
    monkeypatch.setattr(cluster, "gpu_names", lambda: ["3"])
    monkeypatch.setattr(cluster, "sees_gpu", bool)
    request, to = Request.of(load(mine)), runs.destination(load(mine), "other", None)
    with (
        runs.Journal(to.store, None, runs.Progress()) as journal,
        cluster.Workers(to.store, journal, None, 2) as workers,
    ):
        client = workers.client()
        client.get_task_stream()
        cube = runs.engine.run(request, to, workers, journal)
        places = [(task["key"][0], task["worker"]) for task in client.get_task_stream()]
        visible = client.run(os.getenv, "CUDA_VISIBLE_DEVICES")
        (feeder,) = {worker for stage, worker in places if stage == "network_embeddings"}
        assert visible[feeder] == "3"
        assert {worker for stage, worker in places if stage == "mixed_audio"} - {feeder}
        os.kill(client.run(os.getpid)[feeder], signal.SIGKILL)
        again = client.submit(os.getenv, "CUDA_VISIBLE_DEVICES", resources={"GPU": 1})
        assert again.result(timeout=60) == "3"
    np.testing.assert_array_equal(cube.eer, expected.eer)
    assert to.store.finished() <= Store.open("store").finished()


BATCHES = """
import numpy as np

def one(waveform, rate):
    return np.log(np.abs(np.fft.rfft(waveform, 2**15))[1:].reshape(32, -1).mean(axis=1) / len(waveform))

def many(waveforms, rate):
    assert len(waveforms) <= 8 and max(map(len, waveforms)) <= rate
    return np.array([one(each, rate) for each in waveforms])

def padded(waveforms, rate):
    return [np.r_[one(each, rate), max(map(len, waveforms)) - len(each)] for each in waveforms]

fewer = lambda waveforms, rate: many(waveforms[:1], 10**6)
"""


def test_plug_ins_take_batches(experiment, evaluate):
    Path("batches.py").write_text(BATCHES)
    experiment["system"] = {
        name: {
            "embedder": {
                "call": f"batches:{name}",
                "window": 1,
                "batch": None if name == "one" else 8,
            }
        }
        for name in ("one", "many", "padded", "fewer")
    }
    with pytest.warns(SystemFailedWarning):
        cube = evaluate(experiment, systems=list(experiment["system"]), out="out")
    np.testing.assert_array_equal(*open_results("out", "scores").score[:2])
    assert not cube.failure.values[1]
    assert "another vector in a batch than alone" in cube.failure.values[2]
    assert "must return a vector for each" in cube.failure.values[3]


def test_the_page_s_examples(root, experiment, speech, transformers, capsys):
    page = (root / "docs/networks.md").read_text()
    tables = tomllib.loads("\n".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)))
    assert len(resolve(load(experiment | tables, systems=list(tables["system"])))) == 4
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], found := {"waveform": speech[0]})
    assert capsys.readouterr().out == "16000 768 160\n"
    again = Network(**json.loads(json.dumps(found["description"])))
    np.testing.assert_allclose(again(speech[0], RATE), found["vectors"][0], atol=1e-5)
    assert all(f"`{name}`" in page for name in [*NETWORKS, *Network.model_fields])


def test_the_voxceleb_configs(root, evaluate, onnx_model, write_audio, random):
    """On a stand-in with VoxCeleb's and MUSAN's layouts."""
    shutil.copytree(root / "configs", "configs")
    onnx_model("model.onnx")
    names = [f"id1000{speaker}/video{take}/00001.wav" for speaker in range(3) for take in "ab"]
    for name in names:
        write_audio(f"data/voxceleb1/wav/{name}", random.normal(0, 0.1, 8000), RATE)
    for kind in ("noise", "music", "speech"):
        write_audio(
            f"data/musan/{kind}/source/{kind}-0000.wav", random.normal(0, 0.1, 40_000), RATE
        )
    trials = "".join(f"{int(a[:7] == b[:7])} {a} {b}\n" for a, b in combinations(names, 2))
    for name in ("veri_test2", "list_test_all2", "list_test_hard2"):
        Path(f"data/voxceleb1/{name}.txt").write_text(trials)
    for letter in "oeh":
        cube = evaluate(f"configs/voxceleb1-{letter}.toml", models=["model.onnx"])
        assert (cube.n_target, cube.n_nontarget, cube.sizes["noise"]) == (3, 12, 3)
        np.testing.assert_array_equal(cube.min_dcf, cube.min_dcf_kaldi)
