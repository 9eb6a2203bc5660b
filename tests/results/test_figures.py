import numpy as np
import pytest
from llreval.pav_rocch import PAV, ROCCH
from llreval.quick_eval import scoreslabels_2_eer_cllr_mincllr
from scipy.special import expit, logit

import daskspk
from daskspk import DaskspkError, metrics
from daskspk.corpus.synthetic import write_voices
from daskspk.metrics.calibration import as_across_recordings, train_calibration
from daskspk.store.results import open_results


@pytest.mark.parametrize("decimals", [0, 1, 9])
@pytest.mark.parametrize("seed", range(4))
def test_figures_agree_with_llreval(seed, decimals):
    random = np.random.default_rng(seed)
    labels = random.random(3000) < random.uniform(0.02, 0.5)
    scores = np.round(random.normal(labels * seed * 1.5, 1 + labels), decimals)
    ours = [f(scores, labels) for f in (metrics.eer_rocch, metrics.cllr, metrics.min_cllr)]
    np.testing.assert_allclose(
        ours, scoreslabels_2_eer_cllr_mincllr(scores, labels.astype(int)), atol=1e-6
    )
    theirs = ROCCH(PAV(scores, labels.astype(int))).Bayes_error_rate(logit(0.05)) / 0.05
    assert metrics.min_dcf(scores, labels, 0.05, 1, 1) == pytest.approx(theirs, abs=1e-6)


def test_calibration_finds_the_true_ratio_of_two_gaussians(random):
    labels = random.random(200_000) < 0.1
    scores = 7 + random.normal(2.0 * labels)
    slope, offset = train_calibration(scores[:, None], labels, 0.01)
    np.testing.assert_allclose([slope, offset], [2, -16], rtol=0.03)
    ratios = slope * scores + offset
    assert metrics.actual_dcf(ratios, labels) == pytest.approx(
        metrics.min_dcf(scores, labels), abs=0.01
    )


def test_the_ridge_is_the_precision_of_a_prior(random):
    labels = np.arange(400) < 40
    scores = random.normal(2.0 * labels)
    slope, offset = train_calibration(scores[:, None], labels, 7.0)
    errors = (expit(slope * scores + offset) - labels) * np.where(labels, 1, 40 / 360)
    standard = (scores - scores.mean()) / scores.std()
    assert errors @ standard + 7.0 * slope * scores.std() == pytest.approx(0, abs=0.02)


def test_targets_within_a_recording_are_lowered_to_those_across(random):
    is_target, easier = np.arange(4000) < 2000, np.arange(2000) < 1000
    leads = np.array([[np.where(easier, 6.0, 2.0)], [np.full(2000, 3.0)]])  # the second is unmoved
    scores = random.normal(size=(2, 1, 4000)) + np.pad(leads, ((0, 0), (0, 0), (0, 2000)))
    lowered = as_across_recordings(scores, is_target, easier, np.arange(2000) // 10)
    np.testing.assert_allclose(lowered[:, 0, :1000].mean(axis=1), [2, 3], atol=0.15)
    np.testing.assert_array_equal(lowered[..., 1000:], scores[..., 1000:])


def test_the_cube_s_figures_follow_from_its_scores(experiment, evaluate):
    experiment["noise"]["snr"] = [-5, 0]
    cube, raw = evaluate(experiment, out="out").squeeze(), open_results("out", "scores").load()
    scores, labels = raw.score.values[0, 1:], np.tile(raw.is_target, (2, 1))
    for name in ("eer_rocch", "cllr", "min_cllr"):
        assert cube[name][0] == pytest.approx(getattr(metrics, name)(scores[0], labels[0]))
        assert cube[f"{name}_pooled"] == pytest.approx(getattr(metrics, name)(scores, labels))
    assert cube.min_dcf_voxceleb[0] == metrics.min_dcf(scores[0], labels[0], 0.05, 1, 1)
    assert cube.min_dcf_sre10.p_target == 0.001
    assert cube.accuracy_top5[0] == metrics.accuracy(
        scores[0].reshape(20, 10), labels[0].reshape(20, 10), 5
    )
    assert cube.speaker_error.mean() == pytest.approx(1 - cube.accuracy_mean.item())
    assert cube.speaker_miss.mean() == pytest.approx(cube.eer_pooled.item(), abs=0.03)
    assert cube.det[0].interp(false_alarm=cube.eer[0]) == pytest.approx(
        cube.eer[0].item(), abs=0.06
    )
    draws = open_results("out", "draws").squeeze()
    for name in ("eer", "accuracy", "eer_pooled"):
        # Ten speakers widen the interval beyond the draws' own 95%, but not by much.
        own = {"snr": 0} if "snr" in draws[name].dims else {}
        low, high = (cube[f"{name}_{end}"].sel(own).item() for end in ("low", "high"))
        first, last = np.percentile(draws[name].sel(own), [2.5, 97.5])
        assert low < (first + last) / 2 < high
        assert 0.9 < (high - low) / (last - first) < 2.2
    assert "act_dcf" not in cube
    assert open_results("out", "cost").cpu_seconds.sel(stage="UBM") > 0


@pytest.mark.parametrize("task", ["identification", "verification"])
def test_calibration_comes_from_the_development_role_alone(task, experiment, evaluate, tmp_path):
    write_voices(tmp_path / "many", 24, 8, 1.5)
    experiment |= {
        "task": task,
        "systems": ["exemplar"],
        "seed": [0, 2],
        "protocol": {"test": 3, "development": 0.4},
    }
    experiment["noise"] |= {"train": "pink", "train_snr": [5, 15]}
    cube = evaluate(experiment, corpus="many")
    assert (cube.act_dcf < 1).all()  # with five speakers to learn from, it is better than none
    assert (cube.cllr_calibrated_pooled - cube.min_cllr_pooled).mean() < 0.3
    experiment["noise"]["test"] = "brown"
    evaluate(experiment, corpus="many")
    assert "calibrate" not in evaluate.computed


@pytest.mark.slow
def test_compare_tells_a_worse_system_from_a_twin(experiment, evaluate, cli):
    experiment["system"] = {
        "twin": {"base": "gmm-ubm"},
        "poor": {"base": "gmm-ubm", "mfcc": {"cepstra": 1}},
    }
    experiment["params"]["mfcc"] = {"normalise": "none"}  # one-second voices need their mean
    experiment |= {
        "systems": ["gmm-ubm", "twin", "poor"],
        "seed": [0, 1, 2],
        "protocol": {"test": 3},
    }
    cube = evaluate(experiment, out="out")
    found = daskspk.compare("out", baseline="gmm-ubm", metric="eer")
    assert found.significant.values.tolist() == [False, True]
    means = cube.eer_mean.mean("seed")
    assert found.difference[1] == pytest.approx(float(means[2] - means[0]))
    assert daskspk.compare("out", metric="eer", by_condition=True).sizes["comparison"] == 6

    experiment["params"]["mfcc"] = {"cepstra": 1}
    experiment["noise"]["snr"] = [10, 20]
    evaluate(experiment, out="other", systems=["gmm-ubm"])
    assert "first is better" in cli("compare", "out", "other", "--metric", "eer")
    evaluate(experiment | {"seed": [3, 4, 5]}, out="other", systems=["gmm-ubm"])
    with pytest.raises(DaskspkError, match="different trials"):
        daskspk.compare("out", "other")
