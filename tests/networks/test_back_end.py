"""The back end for embeddings, against its formulas, on planted vectors."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy

import daskspk
from daskspk.api.runs import planning
from daskspk.engine.estimates import demands
from daskspk.metrics import cllr
from daskspk.metrics.base import ScoredTrials
from daskspk.metrics.bootstrap import Bootstrap, speaker_weights
from daskspk.metrics.intervals import interval
from daskspk.results.metrics import built_in_metrics
from daskspk.store.results import open_results
from daskspk.systems import dataset, vector_scores, vector_stages

WIDTH = 16
# A file's first samples are its vector.
PLANTED = f"""
def embed(waveform, rate):
    return 100 * waveform[:{WIDTH}]
"""


@pytest.fixture
def plant(write_audio, random):
    """Writes speakers whose vectors share an offset, and whose short files' vectors are noisier."""
    Path("planted.py").write_text(PLANTED)

    def write(folder, speakers, each):
        found = {}
        for speaker in range(speakers):
            voice = 1 + random.normal(size=WIDTH)
            for take in range(each):
                seconds = random.choice([0.11, 0.4])
                vector = (voice + random.normal(0, 0.15 / seconds, WIDTH)).astype("f")
                samples = np.r_[vector / 100, random.normal(0, 0.02, round(8000 * seconds))]
                write_audio(f"{folder}/{folder}{speaker:03}/{take}.wav", samples, subtype="FLOAT")
                found[f"{folder}{speaker:03}/{take}"] = vector
        return found

    return write


def listed(names, count, random):
    """As VoxCeleb's: each file is a model, with some target and non-target trials."""
    names, pairs = sorted(names), set()
    for model in names:
        same = [name for name in names if name[:-2] == model[:-2] and name != model]
        others = [name for name in random.choice(names, count) if name != model]
        pairs |= {(str(test), model) for test in (random.choice(same), *others)}
    Path("trials.txt").write_text("".join(f"{int(m[:-2] == t[:-2])} {m} {t}\n" for t, m in pairs))
    return sorted(pairs)


def config(**system):
    return {
        "task": "verification",
        "systems": ["mine"],
        "sample_rate": 8000,
        "corpus": {"path": "own", "background": "other"},
        "protocol": {"trials": "trials.txt"},
        "system": {"mine": {"embedder": "planted:embed"} | system},
    }


@pytest.fixture
def small_blocks(monkeypatch):
    """Several batches, blocks of models, blocks of tests and products, as in a long list."""
    monkeypatch.setattr(dataset, "MAX_IN_BATCH", 12)
    monkeypatch.setattr(vector_stages, "BLOCK_BYTES", 4096 * 40)
    monkeypatch.setattr(vector_scores, "MODELS_PER_TEST", 2)


def test_as_norm_with_speaker_means_on_a_list(plant, evaluate, random, small_blocks):
    own, others = plant("own", 20, 4), plant("other", 12, 3)
    pairs = listed(own, 1, random)
    evaluate(
        config(subtract_mean=True, speaker_means=True, norm={"kind": "as", "top": 5}), out="out"
    )
    mean = np.mean(list(others.values()), axis=0)

    def unit(rows):
        return (rows - mean) / np.linalg.norm(rows - mean, axis=1, keepdims=True)

    cohort = unit(np.reshape(list(others.values()), (12, 3, -1)).mean(axis=1))
    tests, models = (
        unit(np.array([own[name] for name in side])) for side in zip(*pairs, strict=True)
    )
    raw, best = (
        (tests * models).sum(axis=1),
        [np.sort(s @ cohort.T)[:, -5:] for s in (tests, models)],
    )
    expected = np.mean([(raw - top.mean(axis=1)) / top.std(axis=1) for top in best], axis=0)
    np.testing.assert_allclose(
        open_results("out", "scores").score.values.ravel(), expected, atol=2e-4
    )


def test_plda_scores_a_list_as_it_scores_every_pair(plant, evaluate, random, small_blocks):
    own, _ = plant("own", 8, 4), plant("other", 12, 3)
    pairs, given = listed(own, 2, random), config(scoring="plda", norm={"kind": "s"})
    evaluate(given, out="some")
    evaluate(given | {"protocol": {"enrol": "each"}}, out="all")
    every = [(t, m) for t in sorted(own) for m in sorted(own) if t != m]
    scores = dict(zip(every, open_results("all", "scores").score.values.ravel(), strict=True))
    np.testing.assert_allclose(
        open_results("some", "scores").score.values.ravel(),
        [scores[pair] for pair in pairs],
        atol=1e-4,
    )


def test_each_file_is_embedded_once_and_work_follows_the_trials(
    plant, client, random, small_blocks
):
    own, _ = plant("own", 120, 4), plant("other", 12, 3)
    read = []
    for share in (4, 1):
        listed(names := list(own)[: len(own) // share], 1, random)
        with planning(config(norm={"kind": "as"}), client, store="store") as (prepared, _):
            plan = prepared.checked()
        heard = [
            clip.id
            for node in plan.nodes
            if node.stage.label == "embed"
            for clip in node.params["audio"].batch.clips
        ]
        assert sorted(name for name in heard if name in set(names)) == names
        sizes = zip(plan.nodes, demands(plan), strict=True)
        read.append(
            sum(sum(own.inputs) for node, own in sizes if node.stage.name == "score_vectors")
        )
    assert read[1] < 6.5 * read[0]  # four times the list; models × tests would be sixteen


def test_plain_cosine_needs_no_background(plant, evaluate, random):
    listed(plant("own", 6, 3), 2, random)
    given = config() | {"corpus": {"path": "own"}}
    assert evaluate(given).eer.notnull().all()
    given["system"]["mine"]["subtract_mean"] = True
    with pytest.raises(daskspk.DaskspkError, match="no background speakers"):
        evaluate(given)


def test_calibration_by_quality_beats_any_linear_one(plant, evaluate):
    plant("own", 40, 7), plant("other", 120, 6)
    given = config(subtract_mean=True, calibration=["none", "quality"])
    cube = evaluate(given | {"protocol": {"enrol": 1}}, out="out").squeeze()
    raw = open_results("out", "scores")
    plain, is_target = raw.score.values[0].ravel(), raw.is_target.values
    best = scipy.optimize.minimize(lambda w: cllr(w[0] * plain + w[1], is_target), [1, 0]).fun
    assert cube.cllr[1] < best - 0.005
    assert cube.cllr_calibrated[1] == cube.cllr[1]
    assert np.isnan(cube.cllr_calibrated[0])


def test_every_named_min_dcf_has_intervals_and_compares(plant, evaluate, cli):
    plant("own", 12, 5), plant("other", 6, 2)
    given = config(subtract_mean=[False, True]) | {"protocol": {"enrol": 2}}
    cube = evaluate(given | {"metrics": {"p_target": 0.01, "c_miss": 1}}, out="out")
    for end in ("", "_low", "_high", "_pooled_low"):
        np.testing.assert_array_equal(cube[f"min_dcf_kaldi{end}"], cube[f"min_dcf{end}"])
    for name in (f"min_dcf_{point}" for point in ("sre08", "sre10", "voxceleb", "kaldi")):
        assert ((cube[f"{name}_low"] < cube[name]) & (cube[name] <= cube[f"{name}_high"])).all()
        found = daskspk.compare("out", metric=name)
        assert found.difference.item() == pytest.approx(-np.diff(cube[name].values.ravel())[0])
        conclusion = cli("show", "out", "--metric", name, "--intervals").splitlines()[-1]
        assert cube[name].attrs["title"] in conclusion


@pytest.mark.parametrize("name", ["min_dcf_kaldi", "min_dcf_sre10"])
def test_intervals_hold_where_one_false_alarm_is_costly(name, random):
    """Normal scores, whose true minDCF is known. The bootstrap alone often misses it."""
    metric, levels, covered = built_in_metrics()[name], np.linspace(-5, 12, 5000), 0
    odds = (1 - metric.point["p_target"]) / metric.point["p_target"]
    truth = (scipy.special.ndtr(levels - 3) + odds * scipy.special.ndtr(-levels)).min()
    tests, models = np.repeat(np.arange(20), 100), np.tile(np.arange(20), 100)
    bootstrap = Bootstrap(speaker_weights(list(map(str, range(20)))), tests, models)
    for _ in range(60):
        scores = [random.normal(size=len(tests)) + 3 * (tests == models)]
        trials = ScoredTrials(scores.copy, tests == models, tests, np.arange(20), bootstrap, {})
        low, high = interval(metric(trials), metric.draws(trials), speakers=20, targets=100)
        covered += low <= truth <= high
    assert covered >= 54


def test_a_saved_network_scores_as_it_was_evaluated(evaluate, client, voices, ecapa, onnx_model):
    shutil.copytree(ecapa, "ecapa")
    onnx_model("halve.onnx", "halve")
    field = {"subtract_mean": True, "speaker_means": True, "calibration": "quality", "norm": {"kind": "as", "top": 3}}  # fmt: skip
    own = {"embedder": {"model": "ecapa", "trust_code": True}, "enhancer": {"model": "halve.onnx"}}
    config = {"task": "verification", "systems": ["net"], "system": {"net": own | field}}
    evaluate(config | {"protocol": {"speakers": 2, "enrol": 4, "order": "name"}}, corpus=voices, out="out")  # fmt: skip
    daskspk.save("out", "net", "file", client=client)
    with pytest.raises(daskspk.DaskspkError, match=r"runs the code of .*ecapa"):
        daskspk.load("file")
    Path("ecapa").rename("moved")
    Path("other").mkdir()
    Path("halve.onnx").move_into("other")
    named = [{"model": "moved", "trust_code": True}, '{ model = "other/halve.onnx" }']
    with pytest.raises(daskspk.DaskspkError, match=r"halve\.onnx; say where it is now"):
        daskspk.load("file", named[:1])
    recogniser, table = daskspk.load("file", named), daskspk.trials("out", "net")
    for name in table.model.unique():
        recogniser.enrol(name, sorted((voices / name).iterdir())[:4])
    verdicts = [recogniser.verify(t.model, voices / f"{t.test}.flac") for t in table.itertuples()]
    np.testing.assert_allclose([each.score for each in verdicts], table.score, atol=1e-4)
    np.testing.assert_allclose([each.llr for each in verdicts], table.score, atol=1e-4)
