"""What a second run computes, and what it must not."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import xarray as xr

import daskspk
from daskspk.api.runs import planning
from daskspk.store import Artefact, Store
from daskspk.store.results import open_results

TRAINING = {"UBM", "total variability", "LDA, PLDA", "background dictionary", "enrol", "calibrate"}


@pytest.fixture
def experiment(experiment):
    experiment["systems"] = ["gmm-ubm", "sparse-b", "rpca-tvs"]
    experiment["noise"] |= {"train": ["pink"], "train_snr": [10]}
    return experiment


def scores(out):
    return open_results(out, "scores").load()


def test_one_worker_and_two_agree_to_the_bit(experiment, evaluate, two_workers):
    two = evaluate(experiment, two_workers, out="two")
    one = evaluate(experiment, store="another", out="one")
    xr.testing.assert_identical(one, two)
    xr.testing.assert_identical(scores("one"), scores("two"))


def test_only_what_changed_is_computed(experiment, evaluate):
    first = evaluate(experiment)
    xr.testing.assert_identical(evaluate(experiment), first)
    assert not evaluate.computed

    experiment["systems"].reverse()
    xr.testing.assert_equal(evaluate(experiment).sel(system=first.system), first)
    assert not evaluate.computed

    experiment["noise"]["snr"] = [0, 10]
    wider = evaluate(experiment)
    xr.testing.assert_equal(wider.eer.sel(system=first.system, snr=first.snr), first.eer)
    assert evaluate.computed["score"] == 3
    assert not evaluate.computed.keys() & {"decode", *TRAINING}

    experiment["params"]["plda"] = {"iterations": 3}
    evaluate(experiment)
    assert evaluate.computed.keys() == {"LDA, PLDA", "enrol", "score", "figures"}
    assert (evaluate.computed["LDA, PLDA"], evaluate.computed["score"]) == (1, 3)


def test_a_cached_run_needs_no_workers(experiment, evaluate):
    experiment["systems"] = ["gmm-ubm"]
    first = evaluate(experiment)
    xr.testing.assert_identical(
        daskspk.evaluate(experiment, "tcp://127.0.0.1:1", store="store"), first
    )


@pytest.mark.parametrize("task", [pytest.param("identification", marks=pytest.mark.slow), "verification"])  # fmt: skip
def test_test_audio_and_noise_never_reach_training(task, experiment, evaluate, own_voices, random):
    experiment |= {"task": task, "corpus": {"path": str(own_voices)}}
    experiment["systems"] += ["gmm-svm", "robust"]
    experiment["params"] |= {"norm": {"kind": "s"}, "fusion": {"copies": 1}}
    evaluate(experiment, out="before")
    for name in scores("before").test_id.values:
        soundfile.write(
            own_voices / f"{name}.flac", random.normal(0, 0.1, random.integers(4000, 9000)), 8000
        )
    experiment["noise"]["test"] = ["pink"]
    evaluate(experiment, out="after")
    assert evaluate.computed["decode"]
    assert not evaluate.computed.keys() & TRAINING
    assert not np.allclose(scores("before").score[:, 0], scores("after").score[:, 0])


@pytest.mark.slow
def test_one_changed_test_file_costs_its_own_batches_and_moves_no_other_score(
    experiment, evaluate, own_voices, monkeypatch
):
    monkeypatch.setattr("daskspk.systems.dataset.LONGEST_BATCH", 12)
    experiment["corpus"]["path"] = str(own_voices)
    evaluate(experiment, out="before")
    before, everything = scores("before"), evaluate.computed["score"]
    path = own_voices / f"{before.test_id.values[3]}.flac"
    samples = soundfile.read(path)[0]
    soundfile.write(path, 1.9 * samples[::-1], 8000)
    evaluate(experiment, out="after")
    assert evaluate.computed["score"] == 3 * 2 < everything / 2
    assert not evaluate.computed.keys() & TRAINING
    others = before.trial_test.values != 3
    np.testing.assert_array_equal(scores("after").score[..., others], before.score[..., others])


def test_a_moved_corpus_is_decoded_again_and_nothing_more(experiment, evaluate, own_voices):
    experiment["systems"] = ["gmm-ubm"]
    evaluate(experiment)
    evaluate(experiment, corpus=own_voices)
    assert evaluate.computed.keys() == {"decode"}


@pytest.mark.parametrize("stage", ["decode_pack", "estimate_ubm", "gather", "cell", "trial_list"])
def test_a_run_mends_damage(stage, experiment, evaluate, client):
    experiment["systems"] = ["gmm-ubm"]
    evaluate(experiment)
    experiment["noise"]["snr"] = [0, 10]
    # The copy has other attempt names, so no worker remembers its chunks.
    store = Store.open("copy")
    for key in Store.open("store").finished():
        old = Artefact(Store.open("store"), key)
        store.write(key, old.mark["stage"], {name: old[name] for name in old.names} | old.notes)
    expected = evaluate(experiment, out="whole")
    for chunks in Path("copy", stage).glob("*/*/c"):
        shutil.rmtree(chunks)
    xr.testing.assert_equal(evaluate(experiment, store="copy", out="mended").eer, expected.eer)
    xr.testing.assert_identical(scores("mended"), scores("whole"))


def test_systems_share_a_slow_codecs_audio_and_hear_the_same(experiment, evaluate, monkeypatch):
    experiment |= {"systems": ["gmm-ubm"], "channel": {"test": "g726", "applies_to": "both"}}
    evaluate(experiment)
    first = evaluate.computed["mix"]
    experiment["systems"] += ["pwf", "sparse-a"]
    evaluate(experiment, out="shared")
    assert not evaluate.computed["mix"]
    monkeypatch.setattr("daskspk.systems.dataset.MAX_STORED", 0)
    evaluate(experiment, store="another", out="apart")
    assert 0 < evaluate.computed["mix"] < first
    xr.testing.assert_equal(scores("shared"), scores("apart"))


def test_the_graph_holds_one_copy_of_the_trials_for_all_cells(experiment, client):
    def copies(systems, snrs):
        config = experiment | {"task": "verification", "systems": systems}
        config |= {"protocol": {"speakers": 3, "enrol": "each"}, "noise": {"test": "white", "snr": snrs}}  # fmt: skip
        with planning(config, client, store="store") as (prepared, _):
            nodes = prepared.checked().nodes
        return len({id(n.params["pairs"]) for n in nodes if n.params.get("pairs")})

    assert copies(["rpca-tvs", "ss-tvs"], [0, 5, 10]) == copies(["rpca-tvs"], [0]) > 0
