"""What stages declare that they cost, against what their tasks then use."""

import pickle
import tracemalloc
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from dask.sizeof import sizeof
from zict import LRU

from daskspk.api.runs import planning
from daskspk.engine.dask import task
from daskspk.engine.dask.driver import graph_of
from daskspk.engine.estimates import SLACK, SMALL_ARRAYS, costs_of, memory_bound, refuse_too_large
from daskspk.errors import DaskspkError
from daskspk.extend import Cost, stage
from daskspk.graph import local  # noqa: F401 - for its stage
from daskspk.graph.cost import unknown
from daskspk.graph.node import _STAGES, walk
from daskspk.store import Artefact, artefact
from daskspk.systems import ivector, sparse, ubm

PLUG_INS = """
import numpy as np

def quieter(waveform, rate):
    return waveform / 2

def spectrum(waveform, rate):
    return np.abs(np.fft.rfft(waveform[: len(waveform) // 510 * 510].reshape(-1, 510))).mean(axis=0)
"""
VARIABILITY = ("start_variability", "accumulate_variability", "take_components", "add_sums", "estimate_variability", "ivectors")  # fmt: skip
FIELD = {"subtract_mean": True, "speaker_means": True, "calibration": "quality", "norm": {"kind": "s"}}  # fmt: skip
BRIEF = {"ubm": {"iterations": 1}, "ivector": {"iterations": 1}, "background_dictionary": {"iterations": 1}}  # fmt: skip


@pytest.fixture
def measure(client):
    """Runs an experiment's tasks here, and checks their shapes and each stage's largest task.

    Returns the stages that it measured; and for those that use much memory, bound over peak.
    """

    def call(config):
        with planning(config, client, store="store") as (prepared, workers):
            plan, store = prepared.checked(), workers.store
        nodes = walk([*(n for n in prepared.ingested.packs if n.stage.cost is not unknown), *plan.nodes])  # fmt: skip
        graph = graph_of({node.key: node for node in nodes}, store)
        costs, results, largest, ratios = costs_of(nodes), {}, {}, {}
        for node, (name, (_, job, *awaited)) in zip(nodes, graph.items(), strict=True):
            inputs, bound = [results[each] for each in awaited], memory_bound(node, costs)
            result = results[name] = task.run(job, *inputs)
            assert not isinstance(result, task.Failure), result
            check_shapes(node, costs[node.key], result or Artefact(store, node.key))
            if bound > largest.get(node.stage.name, [0])[0]:
                largest[node.stage.name] = bound, job, inputs
        # These run a second time, so that imports and Numba's compiling are over.
        for name, (bound, job, inputs) in largest.items():
            ratio = bound / (peak := peak_of(job, inputs))
            print(f"{name}: bound {bound / 1e6:.1f} MB, {ratio:.2f} times the peak")
            assert costs[job.key].least <= peak <= bound, name
            if bound > 10 * SMALL_ARRAYS:
                assert ratio <= SLACK, name
                ratios[name] = ratio
        return largest.keys(), ratios

    return call


def check_shapes(node, cost, result):
    if isinstance(result, task.Sums):
        # Declarations leave out counts and totals.
        assert sizeof(result) <= 1.02 * cost.nbytes + 5000, node.stage.name
        return
    written = {name: tuple(own["shape"]) for name, own in result.mark["arrays"].items()}
    assert written.keys() == cost.shapes.keys(), node.stage.name
    for name, declared in cost.shapes.items():
        if name.dims[0] in ("frame", "sample", "atom"):  # their number depends on the audio
            assert declared[0] / 5 <= written[name][0] <= declared[0], node.stage.name
            declared = (written[name][0], *declared[1:])
        assert written[name] == declared, node.stage.name


def peak_of(job, inputs):
    ivector._load.cache_clear()
    sparse._joint.cache_clear()
    again = replace(job, key=f"again-{job.key}", served=(f"again-{job.key}",))
    with pytest.MonkeyPatch.context() as patch:
        # A worker's cache of chunks is no part of any task, so it holds just one chunk of audio.
        patch.setattr(artefact, "_cache", LRU(2**20, {}, weight=lambda _, chunk: chunk.nbytes))
        tracemalloc.start()
        result = task.run(again, *inputs)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert not isinstance(result, task.Failure), result
    return peak + sum(sizeof(each) for each in inputs if each)


@pytest.fixture
def recut(voices, write_audio):
    """A corpus of the same voices, in utterances of another number and length."""

    def call(speakers, utterances, seconds):
        for speaker in sorted(voices.iterdir())[:speakers]:
            speech = np.concatenate([soundfile.read(f)[0] for f in sorted(speaker.iterdir())])
            for i in range(utterances):
                samples = np.resize(np.roll(speech, 997 * i), round(8000 * seconds))
                write_audio(f"recut/{speaker.name}/{i}.wav", samples)
        return {"path": "recut"}

    return call


def test_every_stage_stays_within_its_bound(experiment, measure):
    Path("costed.py").write_text(PLUG_INS)
    experiment |= {
        "task": "verification",
        "systems": ["normalised", "gmm-svm", "sparse-b", "embedded", "robust"],
        "protocol": {"speakers": 3, "test": 2},
        "noise": {"test": ["babble"], "snr": [10]},
        "channel": {"test": "hall", "steps": {"hall": [{"kind": "room", "rooms": 2}, "g726"]}},
        "params": BRIEF,
        "system": {
            "normalised": {"base": "gmm-ubm", "norm": {"kind": "s"}, "enhancer": "costed:quieter"},
            "embedded": {"embedder": "costed:spectrum", "scoring": "plda", **FIELD},
            "robust": {"fusion": {"copies": 0}},
        },
    }
    metrics = {
        "systems": ["pitch"],
        "noise": {},
        "channel": {},
        "metrics": {"signal": ["stoi"], "false_alarm": [0.1]},
    }
    measured = {*measure(experiment)[0], *measure(experiment | metrics)[0]}
    unsized = {name for name, each in _STAGES.items() if each.cost is unknown}
    assert unsized == {"decode_pack", "probe_rates", "given_scores", "mixed_audio", "held_values"}
    others = {
        "take_components",
        "add_sums",
        "join_samples",
        "score_sparse",
        "some_scores",
        "network_embeddings",
    }
    # These come with PyTorch, whose memory tracemalloc does not see.
    others |= {"training_spectra", "noise_bands", "start_network", "train_network", "finish_network", "xvectors"}  # fmt: skip
    assert _STAGES.keys() - measured - unsized == others


def test_bounds_are_close_for_large_models(experiment, measure, recut, monkeypatch):
    # So little work would not be cut into tasks, whose sums are then added.
    monkeypatch.setattr(ubm, "SECONDS_PER_GAUSSIAN", 1e-5)
    monkeypatch.setattr(ivector, "E_STEP_FLOPS", 2e10)
    experiment |= {
        "task": "verification",
        "corpus": recut(10, 25, 0.2),
        "systems": ["multi-condition", "gmm-svm"],
        "protocol": {"speakers": 2, "test": 2},
        "noise": {"train": ["white"], "train_snr": [20]},
        "params": {
            "multi_condition": True,
            "mfcc": {"floor": 15.0},
            "ubm": {"components": 512, "iterations": 1},
            "ivector": {"rank": 160, "iterations": 1},
        },
    }  # fmt: skip
    measured, ratios = measure(experiment)
    assert "join_samples" in measured
    for name in (*VARIABILITY, "statistics", "svm_impostors", "train_machines"):
        assert ratios[name] < 2, name


@pytest.mark.parametrize(("kind", "name"), [("identification", "score_sparse"), ("verification", "verify_sparse")])  # fmt: skip
def test_bounds_are_close_for_large_dictionaries(kind, name, experiment, measure):
    experiment |= {
        "task": kind,
        "systems": ["sparse-b"],
        "protocol": {"speakers": 4, "test": 1},
        "noise": {},
        "params": {
            "patch": {"bands": 128},
            "background_dictionary": {"atoms": 1024, "iterations": 1},
            "dictionary": {"speaker_atoms": 1024, "prune": "coherence", "iterations": 1, "refits": 1},
        },
    }  # fmt: skip
    assert measure(experiment)[1][name] < 2


def test_bounds_are_close_for_long_utterances(experiment, measure, recut):
    experiment |= {
        "corpus": recut(2, 2, 100),
        "systems": ["pwf", "gmm-vts", "pitch"],
        "protocol": {"test": 1},
        "channel": {"test": ["telephone"]},
        "params": BRIEF | {"ubm": {"components": 8, "iterations": 1}, "norm": {"kind": "none"}},
    }
    assert measure(experiment)[1].keys() >= {"mfccs", "compensated_statistics", "pitch_histograms"}


EXTENSION = """
from daskspk.extend import Cost, Recogniser, stage
from daskspk.systems.pitch import TrainedPitch, pitch_histograms
from daskspk.systems.trained import FORMS, VECTORS

@stage("between", cost={between})
def between(vectors): ...

@stage("mine", cost=lambda vectors: Cost({{FORMS: vectors[VECTORS]}}, working=1e12))
def mine(vectors): ...

class TrainedMine(TrainedPitch):
    def enrol(self, enrolment):
        return mine(vectors=between(vectors=pitch_histograms(audio=enrolment.audio)))

class Mine(Recogniser):
    name = "mine"

    def train(self, data):
        return TrainedMine()
"""


@pytest.mark.parametrize(
    ("between", "refusal"),
    [
        ("lambda vectors: Cost(vectors.shapes)", r'"mine" needs about 1000\.\d+ GB'),
        ("lambda: Cost({FORMS: (1, 1)})", "mine has a wrong input: it needs the array vectors, and got forms"),
        ("None", None),
    ],
)  # fmt: skip
def test_a_user_s_stage_is_checked_only_if_all_before_it_declare_a_cost(between, refusal, experiment, client):  # fmt: skip
    Path("mine.py").write_text(EXTENSION.format(between=between))
    experiment |= {"extensions": ["mine"], "systems": ["a"], "system": {"a": {"back_end": "mine"}}}
    with planning(experiment | {"params": {}}, client, store="store") as (prepared, _):
        plan = prepared.checked()
    pickle.dumps([node.stage for node in plan.nodes])  # a lambda must not keep it from the workers
    with pytest.raises(DaskspkError, match=refusal) if refusal else nullcontext():
        refuse_too_large(plan, plan.nodes, 1e9)


def test_a_wrong_argument_is_refused_when_the_node_or_the_stage_is_made():
    with pytest.raises(TypeError, match="statistics takes features, ubm; not feetures"):
        ubm.statistics(feetures=1, ubm=1)
    with pytest.raises(TypeError, match="has no feetures"):
        stage("mine", cost=lambda feetures: Cost())(lambda features: {})


def test_two_stages_of_one_name_are_refused():
    def statistics(): ...

    with pytest.raises(ValueError, match=r"statistics already, in daskspk\.systems\.ubm"):
        stage("mine")(statistics)
