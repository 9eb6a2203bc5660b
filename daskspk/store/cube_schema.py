"""Every variable of the result cube. `channel` and `seed` are there only when given as lists."""

import numpy as np
from scipy.special import ndtr

from daskspk.store.schema import Variable

CUBE_FORMAT = 1

CELL = ("system", "noise", "snr", "channel", "seed")
POOLED = ("system", "channel", "seed")

OPERATING_POINTS = {
    "sre08": {"p_target": 0.01, "c_miss": 10.0, "c_fa": 1.0},
    "sre10": {"p_target": 0.001, "c_miss": 1.0, "c_fa": 1.0},
    "voxceleb": {"p_target": 0.05, "c_miss": 1.0, "c_fa": 1.0},
}
FALSE_ALARMS = ndtr(np.linspace(-3.5, 1, 46))  # where DET curves are read

# Figures of any set of trials: a cell's, and those of all noisy cells under one threshold.
DETECTION = {
    "eer": "equal error rate, interpolated on the ROC",
    "eer_rocch": "equal error rate on the ROC's convex hull",
    "min_dcf": "minimum detection cost, normalised",
    **{f"min_dcf_{name}": f"minDCF at the {name} point, normalised" for name in OPERATING_POINTS},
    "min_cllr": "Cllr after the best rising map of the scores, in bits",
    "cllr": "cost of the raw scores as log-likelihood ratios, in bits",
    "cllr_calibrated": "Cllr after calibration on the development role",
    "act_dcf": "detection cost at Bayes' threshold, after that calibration",
}
CALIBRATED = ("cllr_calibrated", "act_dcf")
RANKS = {
    "accuracy": "share of tests whose own speaker scores highest",
    "accuracy_top5": "share of tests whose own speaker is among the best five",
}
# These have intervals, and the bootstrap's draws are kept for them.
DRAWN = ("eer", "min_dcf", "accuracy")
SPEAKER_ERRORS = {
    "speaker_miss": "share of the speaker's noisy target trials missed, at the pooled EER",
    "speaker_false_alarm": "share of impostors accepted as the speaker, at the pooled EER",
    "speaker_error": "share of the speaker's noisy tests that go to someone else",
}


def _figures() -> dict[str, Variable]:
    found = {name: Variable(CELL, "float64", text) for name, text in (RANKS | DETECTION).items()}
    for name in DETECTION:
        found[f"{name}_pooled"] = Variable(POOLED, "float64", f"{name} of all noisy trials")
    for name in DRAWN:
        found[f"{name}_mean"] = Variable(POOLED, "float64", f"mean {name} of the noisy cells")
    for name in [n + kind for n in DRAWN for kind in ("", "_mean", "_pooled") if n + kind in found]:
        for end in ("low", "high"):
            meaning = f"{end} end of the 95% interval of {name}"
            found[f"{name}_{end}"] = found[name]._replace(meaning=meaning)
    return found


CUBE_SCHEMA = {
    **_figures(),
    "det": Variable((*CELL, "false_alarm"), "float64", "miss rate at each false alarm rate"),
    "det_pooled": Variable((*POOLED, "false_alarm"), "float64", "det of all noisy trials"),
    **{n: Variable((*POOLED, "speaker"), "float64", text) for n, text in SPEAKER_ERRORS.items()},
    "n_speakers": Variable(("seed",), "int64", "speakers on either side of a trial"),
    "n_tests": Variable(("seed",), "int64", "test utterances in each cell"),
    "n_target": Variable(("seed",), "int64", "target trials in each cell"),
    "n_nontarget": Variable(("seed",), "int64", "non-target trials in each cell"),
    "shared_recording": Variable(
        ("seed",), "float64", "share of target trials within one recording; NaN if unknown"
    ),
}
