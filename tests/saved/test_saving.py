"""A saved system is the one that was evaluated, and says truly how it was measured."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile
import xarray as xr

import daskspk
from daskspk import DaskspkError, metrics
from daskspk.saved.measuring import Measured
from daskspk.systems.recipes import RECIPES

SMALL = {
    "ubm": {"iterations": 1},
    "ivector": {"iterations": 1},
    "background_dictionary": {"iterations": 1},
    "fusion": {"copies": 0},
}


@pytest.fixture
def config(voices):
    protocol = {"speakers": 4, "enrol": 3}
    return {
        "task": "verification",
        "corpus": {"path": voices},
        "protocol": protocol,
        "params": SMALL,
    }


def test_every_system_gives_the_evaluation_s_scores_with_its_store_gone(
    config, evaluate, client, own_voices, raw, replay, monkeypatch
):
    config["protocol"]["speakers"] = 2
    config["system"] = {
        "frames": {"base": "gmm-ubm", "norm": {"kind": "s"}},
        "vectors": {"base": "multi-condition", "norm": {"kind": "as", "top": 3}},
        "resampled": {"base": "gmm-svm", "sample_rate": 11025, "norm": {"kind": "z"}},
        "nested": {"members": ["inner", "exemplar"]},
        "inner": {"members": ["pitch", "gmm-ubm"]},
    }
    names = [*RECIPES, *config["system"]]
    evaluate(config, systems=names, corpus=own_voices, out="out")
    expected = {name: raw("out", name) for name in names}
    for name in names:
        daskspk.save("out", name, f"files/{name}", client=client)
    for folder in ("store", "out", own_voices):
        shutil.rmtree(folder)
    monkeypatch.chdir(Path("files").rename("elsewhere"))
    for name in names:
        scores = replay(daskspk.load(name), expected[name], every=3)
        np.testing.assert_allclose(*scores, rtol=0, atol=1e-4, err_msg=name)
        assert scores[1].std() > 0.01
    assert len(list(Path().iterdir())) == len(names)


def test_identification(config, evaluate, client, raw, replay, takes):
    """Its cohorts hold the enrolled speakers, and its sparse systems score them all together."""
    config |= {"task": "identification", "protocol": {"enrol": 3}}
    config["system"] = {
        "frames": {"base": "gmm-svm", "norm": {"kind": "s"}},
        "audio": {"base": "exemplar", "norm": {"kind": "z"}},
    }
    evaluate(config, systems=["sparse-b", "frames", "audio"], out="out")
    for name in ("frames", "sparse-b"):
        daskspk.save("out", name, name, client=client)
        scores = replay(recogniser := daskspk.load(name), raw("out", name), every=3)
        np.testing.assert_allclose(*scores, rtol=0, atol=1e-4, err_msg=name)
        assert recogniser.about["trained_on_them"]
    # Alone, a speaker would get the whole share of anybody's recording.
    among_all = [recogniser.verify("voice003", takes[n][0]) for n in "35"]
    for name in set(recogniser.speakers) - {"voice003"}:
        recogniser.remove(name)
    assert [recogniser.verify("voice003", takes[n][0]) for n in "35"] == among_all
    assert [verdict.accepted for verdict in among_all] == [True, False]
    with pytest.raises(DaskspkError, match="Z-norm would need the cohort's audio"):
        daskspk.save("out", "audio", "audio", client=client)
    assert not Path("audio").exists()


def test_a_seed_and_a_fold_are_chosen(config, evaluate, client, raw, replay):
    config |= {"seed": [3, 5], "protocol": {"folds": 2, "enrol": 3}}
    evaluate(config, systems=["gmm-ubm"], out="out")
    daskspk.save("out", "gmm-ubm", "file", seed=5, fold=0, client=client)
    third = raw("out", "gmm-ubm").isel(trial=slice(150, 225))
    scores = replay(recogniser := daskspk.load("file"), third)
    np.testing.assert_allclose(*scores, rtol=0, atol=1e-4)
    assert recogniser.about["rates"][0]["eer"] == metrics.eer(third.score[0], third.is_target)
    with pytest.raises(DaskspkError, match=r"seeds are \[3, 5\], and the folds 0 to 1"):
        daskspk.save("out", "gmm-ubm", "other", seed=0)


def test_the_recorded_rates_are_those_of_its_verdicts(project, file, raw, replay, voices):
    replay(recogniser := daskspk.load(file), scores := raw(project / "out", "exemplar"))
    about, accepted = recogniser.about, {True: [], False: []}
    for test in scores.test_id.values:
        for verdict in recogniser.identify(voices / f"{test}.flac").ranking:
            accepted[test.startswith(verdict.speaker)].append(verdict.accepted)
    clean, noisy = about["rates"]
    assert (clean["condition"]["snr"], noisy["condition"]["noise"]) == (np.inf, "white")
    assert clean["miss"] == pytest.approx(1 - np.mean(accepted[True]))
    assert clean["false_alarm"] == pytest.approx(np.mean(accepted[False]))
    assert noisy["eer"] == daskspk.open_cube(project / "out").eer.sel(snr=30)
    assert about["threshold"] == pytest.approx(np.log(9.9))
    assert about["calibration"]["fitted_on"] == "evaluation"
    assert not about["trained_on_them"]


def test_a_calibration_recovers_planted_likelihood_ratios(random):
    """With normal scores of one variance, the true ratio is a line. A cell may be empty."""
    is_target = np.arange(1_200_000) % 60 == 0
    scores = 10 + 5 * (random.normal(size=(3, len(is_target))) + 2 * is_target)
    scores[1], scores[2, ::7] = np.nan, np.nan
    group = {
        "score": (("condition", "trial"), scores),
        "is_target": ("trial", is_target),
        "trial_test": ("trial", np.arange(len(is_target)) // 60),
        "test_speaker": ("test", np.arange(20_000) // 20),
    }
    measured = Measured(xr.Dataset(group, {"duration": ("condition", [1.0, 2.0, np.inf])}))
    slope, offset = measured.calibration()
    assert (slope, offset) == pytest.approx((2 / 5, -6), rel=0.02)
    rates = measured.rates(slope, offset, 0)
    assert [row["condition"] for row in rates] == [{"duration": 1}, {"duration": np.inf}]
    assert (rates[1]["miss"], rates[1]["false_alarm"]) == pytest.approx((0.1587,) * 2, abs=0.01)


def test_a_development_role_gives_the_evaluation_s_calibration(config, evaluate, client, raw):
    config["protocol"]["development"] = 0.5
    cube = evaluate(config, systems=["pitch"], out="out")
    daskspk.save("out", "pitch", "file", client=client)
    calibration, scores = daskspk.load("file").about["calibration"], raw("out", "pitch")
    llrs = calibration["slope"] * scores.score[0] + calibration["offset"]
    assert metrics.cllr(llrs, scores.is_target) == pytest.approx(
        cube.cllr_calibrated.item(), rel=1e-5
    )
    assert calibration["fitted_on"] == "development"


def test_a_lost_store_is_trained_again_but_only_from_the_same_speech(
    config, evaluate, client, own_voices, raw, replay
):
    evaluate(config, systems=["gmm-ubm"], corpus=own_voices, out="out")
    scores = raw("out", "gmm-ubm")
    shutil.rmtree("store")
    daskspk.save("out", "gmm-ubm", "file", client=client)
    np.testing.assert_allclose(*replay(daskspk.load("file"), scores), rtol=0, atol=1e-4)
    for path in own_voices.glob("*/*"):
        if path.parent.name not in scores.model_speaker:
            soundfile.write(path, np.diff(soundfile.read(path)[0]) / 2, 8000)
    with pytest.raises(DaskspkError, match="does not give the scores in the results"):
        daskspk.save("out", "gmm-ubm", "other", client=client)


def test_the_file_names_no_place_or_module_and_holds_no_audio(project, file, voices):
    content = file.read_bytes()
    for text in (str(project), str(voices), "daskspk.systems", "daskspk.saved", "'|O'", "samples"):
        assert text.encode() not in content
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)


def test_saving_loses_nothing(project, file, cli, takes):
    out = project / "out"
    assert 'did you mean "exemplar"' in cli("save", out, "exempla", "new", status=1)
    Path("notes.txt").write_text("mine")
    assert "would be lost" in cli("save", out, "exemplar", "notes.txt", status=1)
    loaded = daskspk.load(file)
    assert "false alarms" in cli("save", out, "exemplar", file)
    with pytest.raises(DaskspkError, match="holds another system now"):
        loaded.enrol("ann", takes["0"])
    daskspk.load(file).enrol("ann", takes["0"])
    assert "1 enrolled speaker" in cli("save", out, "exemplar", file, status=1)
    assert (daskspk.load(file).speakers, Path("notes.txt").read_text()) == (["ann"], "mine")
