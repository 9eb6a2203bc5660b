"""Every variable of the result cube. `channel` and `seed` are there only when given as lists."""

from daskspk.store.schema import Variable

CUBE_FORMAT = 1

CELL = ("system", "noise", "snr", "channel", "seed")
POOLED = ("system", "channel", "seed")

CUBE_SCHEMA = {
    "accuracy": Variable(CELL, "float64", "share of tests whose own speaker scores highest"),
    "eer": Variable(CELL, "float64", "equal error rate, interpolated on the ROC"),
    "min_dcf": Variable(CELL, "float64", "minimum detection cost, normalised"),
    "eer_pooled": Variable(POOLED, "float64", "EER of all noisy trials under one threshold"),
    "min_dcf_pooled": Variable(POOLED, "float64", "minDCF of all noisy trials under one threshold"),
    "n_tests": Variable(("seed",), "int64", "test utterances in each cell"),
    "n_target": Variable(("seed",), "int64", "target trials in each cell"),
    "n_nontarget": Variable(("seed",), "int64", "non-target trials in each cell"),
    "shared_recording": Variable(
        ("seed",), "float64", "share of target trials within one recording; NaN if unknown"
    ),
}
