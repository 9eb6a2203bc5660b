import json
from pathlib import Path

import numpy as np
import pytest

from daskspk import DaskspkError
from daskspk.corpus.synthetic import write_voices
from daskspk.store.results import open_results


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    write_voices(folder := tmp_path_factory.mktemp("crowd"), 36, 6, 1.2)
    return folder


def test_robust_needs_no_settings_and_is_calibrated(crowd, evaluate):
    experiment = {
        "task": "verification",
        "systems": ["gmm-ubm", "robust"],
        "corpus": {"path": str(crowd)},
        "protocol": {"speakers": 12, "enrol": 3},
        "noise": {"test": ["white"], "snr": [5]},
    }
    cube = evaluate(experiment).squeeze()
    plain, robust = cube.eer.sel(snr=5).values
    assert robust < 0.7 * plain
    assert ((cube.cllr - cube.min_cllr).sel(system="robust") < 0.25).all()
    assert not cube.closed_set.any()
    # Nothing is learnt from a test noise, and the members' scores are there to be used.
    experiment["noise"]["test"] = ["pink"]
    evaluate(experiment)
    assert not evaluate.computed.keys() & {"UBM", "enrol", "calibrate"}
    evaluate(experiment, systems=["gmm-vts", "exemplar", "pitch", "mmse-tvs", "mmse-plain"])
    assert evaluate.computed.keys() == {"figures"}


def test_robust_leaves_out_members_that_the_corpus_cannot_train(experiment, evaluate):
    """Of two utterances one is held back, and PLDA needs several."""
    experiment |= {"systems": ["robust"], "protocol": {"enrol": 2}, "noise": {}}
    experiment["params"] |= {"fusion": {"copies": 0}}
    members = json.loads(evaluate(experiment).settings.item())["members"]
    assert members == ["gmm-vts", "exemplar", "pitch", "sparse-b"]
    with pytest.raises(DaskspkError, match="several utterances"):
        evaluate(experiment | {"system": {"robust": {"fusion": {"leave_out": False}}}})


def test_a_fusion_is_linear_in_its_members_and_ignores_a_useless_one(
    experiment, crowd, evaluate, tmp_path
):
    (tmp_path / "dice.py").write_text(
        "import numpy as np\ndef roll(w, rate): return np.random.default_rng(len(w)).normal(size=9)"
    )
    experiment["system"] = {
        "dice": {"embedder": "dice:roll"},
        "both": {"members": ["exemplar", "dice"], "fusion": {"side_information": False}},
    }
    experiment |= {"task": "verification", "protocol": {"speakers": 10, "development": 0.5}}
    evaluate(experiment, systems=["exemplar", "dice", "both"], corpus=crowd, out="out")
    *members, fused = open_results("out", "scores").score.values.reshape(3, -1)
    terms = np.column_stack([*(m / m.std() for m in members), np.ones(len(fused))])
    weights = np.linalg.lstsq(terms, fused)[0]
    np.testing.assert_allclose(terms @ weights, fused, atol=1e-3)
    assert abs(weights[1]) < 0.25 * weights[0]


@pytest.mark.parametrize(
    ("members", "phrase"), [(["both"], "member of itself"), (["gmm-ubn"], "gmm-ubm")]
)
def test_bad_members_are_refused(members, phrase, experiment, evaluate):
    with pytest.raises(DaskspkError, match=phrase):
        evaluate(experiment | {"system": {"both": {"members": members}}}, systems=["both"])


def test_development_trials_are_enrolled_in_noise_when_the_real_ones_are(
    experiment, crowd, evaluate
):
    experiment |= {"task": "verification", "protocol": {"speakers": 10, "development": 0.5}}
    experiment["noise"] = {
        "test": "white",
        "snr": 0,
        "train": "white",
        "train_snr": 0,
        "applies_to": "both",
    }
    cube = evaluate(experiment, corpus=crowd).sel(snr=0).squeeze()
    assert cube.cllr_calibrated < cube.min_cllr + 0.15
    experiment["noise"]["applies_to"] = "test"
    evaluate(experiment, corpus=crowd)
    assert evaluate.computed["calibrate"]


def test_a_calibration_learnt_within_recordings_holds_across_them(evaluate, write_audio, random):
    """A spectrum is the sum of a speaker's, a recording's and its own. Few speakers have two."""
    Path("mine.py").write_text(
        "import numpy as np\nembed = lambda w, _: np.log(np.abs(np.fft.rfft(w))[20:660:20])"
    )
    for number in range(80):
        speaker = random.normal(size=32)
        for sitting in "ab" if number < 30 else "a":
            recording = speaker + random.normal(size=32)
            for take in range(4):
                spectrum = np.zeros(801)
                spectrum[20:660:20] = np.exp(0.3 * (recording + random.normal(size=32)))
                write_audio(
                    f"voices/{number}/{sitting}/{take}.wav", np.fft.irfft(spectrum), subtype="FLOAT"
                )
    experiment = {
        "task": "verification",
        "systems": ["mine"],
        "corpus": {"path": "voices"},
        "protocol": {"speakers": 25, "recordings": "different", "enrol": 2, "development": 0.9},
        "system": {"mine": {"embedder": "mine:embed"}},
    }
    cube = evaluate(experiment).squeeze()
    assert cube.cllr_calibrated < cube.min_cllr + 0.15
