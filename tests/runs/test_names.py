"""A name means one system."""

import json

import numpy as np
import pytest

from daskspk.corpus.synthetic import write_voices
from daskspk.settings import load
from daskspk.store.results import open_results
from daskspk.systems.catalogue import resolve


@pytest.mark.parametrize(
    ("name", "params", "own", "label"),
    [
        ("rpca-tvs", {"enhancer": "mmse"}, {}, "[enhancer=mmse]"),
        ("rpca-tvs", {}, {"enhancer": "none"}, "[enhancer=none]"),
        ("rpca-tvs", {"enhancer": "rpca", "rpca": {"penalty": 0.1}}, {}, ""),
        ("gmm-ubm", {"back_end": "ivector"}, {}, "[back_end=ivector]"),
        ("gmm-vts", {"compensation": "none"}, {}, "[compensation=none]"),
        ("multi-condition", {"multi_condition": False}, {}, "[multi_condition=False]"),
        ("sparse-b", {"noise_dictionary": {"atoms": 0}}, {}, "[noise_dictionary.atoms=0]"),
        ("sparse-b", {"noise_dictionary": {"atoms": 8}}, {}, ""),
        ("sparse-a", {}, {"noise_dictionary": {"atoms": 8}}, "[noise_dictionary.atoms=8]"),
        ("robust", {}, {"members": ["pitch", "exemplar"]}, "[members=pitch+exemplar]"),
        ("robust", {"compensation": "none"}, {}, "[gmm-vts[compensation=none]]"),
        ("mine", {}, {"base": "rpca-tvs", "enhancer": "mmse"}, ""),
        ("mine", {"enhancer": "mmse"}, {"base": "rpca-tvs"}, "[enhancer=mmse]"),
    ],
)
def test_another_method_gets_another_name(name, params, own, label, experiment):
    experiment |= {"systems": [name], "params": params, "system": {name: own}}
    assert [system.name for system in resolve(load(experiment))] == [name + label]


def test_the_size_of_a_noise_dictionary_gives_sparse_a_none(experiment):
    experiment |= {
        "systems": ["sparse-a", "sparse-b"],
        "params": {"noise_dictionary": {"atoms": 8}},
    }
    found = {s.name: s.settings()["noise_dictionary.atoms"] for s in resolve(load(experiment))}
    assert found == {"sparse-a": 0, "sparse-b": 8}


def test_a_member_of_a_fusion_is_the_system_that_it_is_alone(experiment, evaluate, tmp_path):
    write_voices(tmp_path / "many", 16, 6, 1.0)
    experiment["system"] = {
        "one": {"members": ["multi-condition"], "fusion": {"side_information": False}}
    }
    experiment |= {"task": "verification", "systems": ["multi-condition", "one"]}
    cube = evaluate(experiment, corpus="many", out="out")
    alone, fused = open_results("out", "scores").score.values.reshape(2, -1)
    np.testing.assert_allclose(np.polyval(np.polyfit(alone, fused, 1), alone), fused, atol=1e-3)
    assert json.loads(cube.departures.values[0])["multi_condition"] is False
