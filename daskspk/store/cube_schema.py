"""The variables of the result cube. It has the `OPTIONAL` axes only when an experiment asks."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

# Format 2 may have the axis `duration`, untested cells and signal quality. It reads format 1 as is.
CUBE_FORMAT = 2

CONDITION = ("noise", "snr", "channel", "duration")
OPTIONAL = ("channel", "duration", "seed")
CELL = ("system", *CONDITION, "seed")
POOLED = ("system", *OPTIONAL)

UNDEGRADED, COMBINED = "none", "combined"  # the families of channels with no steps, or with several
UNPROCESSED = "_unprocessed"  # ends the name of a signal quality before any enhancer
FALSE_ALARMS = ndtr(np.linspace(-3.5, 1, 46))  # where DET curves are read
SPEAKER_ERRORS = {
    "speaker_miss": "share of the speaker's noisy target trials missed, at the pooled EER",
    "speaker_false_alarm": "share of impostors accepted as the speaker, at the pooled EER",
    "speaker_error": "share of the speaker's noisy tests that go to someone else",
}
COUNTS = {
    "n_speakers": "speakers on either side of a trial",
    "n_tests": "test utterances in each cell",
    "n_target": "target trials in each cell",
    "n_nontarget": "non-target trials in each cell",
}


class Figure(NamedTuple):
    dims: tuple[str, ...]
    attributes: dict[str, Any]
    source: str = ""  # which of a layout's keys hold it, if its dimensions do not say


def cube_variables(metrics: Mapping[str, Mapping[str, Any]]) -> dict[str, Figure]:
    """From each metric's `attributes`, and whether it is `pooled` and has `intervals`."""

    def figure(dims: tuple[str, ...], meaning: str, metric: str = "") -> Figure:
        return Figure(
            dims, (metrics[metric]["attributes"] if metric else {}) | {"long_name": meaning}
        )

    pooled, drawn = ([n for n in metrics if metrics[n][key]] for key in ("pooled", "intervals"))
    found = {name: Figure(CELL, each["attributes"]) for name, each in metrics.items()}
    found |= {f"{n}_pooled": figure(POOLED, f"{n} of all noisy trials", n) for n in pooled}
    found |= {f"{n}_mean": figure(POOLED, f"mean {n} of the noisy cells", n) for n in drawn}
    for metric in drawn:
        for name in (n for kind in ("", "_mean", "_pooled") if (n := metric + kind) in found):
            for end in ("low", "high"):
                meaning = f"{end} end of the 95% interval of {name}"
                found[f"{name}_{end}"] = figure(found[name].dims, meaning, metric)
    return found | {
        "det": figure((*CELL, "false_alarm"), "miss rate at each false alarm rate"),
        "det_pooled": figure((*POOLED, "false_alarm"), "det of all noisy trials"),
        **{name: figure((*POOLED, "speaker"), text) for name, text in SPEAKER_ERRORS.items()},
        **{name: figure(("seed",), text) for name, text in COUNTS.items()},
        "shared_recording": figure(
            ("seed",), "share of target trials within one recording; NaN if unknown"
        ),
    }


def quality_variables(measures: Mapping[str, dict[str, Any]]) -> dict[str, Figure]:
    """From each measure's attributes."""
    found = {}
    for name, attributes in measures.items():
        before = {"long_name": f"{name} before any enhancer"}
        for own, figure in (
            (name, Figure(CELL, attributes, "quality")),
            (name + UNPROCESSED, Figure(CELL[1:], before, "unprocessed")),
        ):
            found[own] = figure
            for end in ("low", "high"):
                meaning = {"long_name": f"{end} end of the 95% interval of {own}"}
                found[f"{own}_{end}"] = figure._replace(attributes=figure.attributes | meaning)
    return found


def threshold_variables() -> dict[str, Figure]:
    """Along the `wanted` false alarm rates."""
    meaning = {"long_name": "the score that gives that rate on development trials; a mean of folds"}
    found = {"threshold": Figure(("system", "seed", "wanted"), meaning, "thresholds")}
    for name in ("miss_rate", "false_alarm_rate"):
        meanings = {name + f"_{end}": f"{end} end of its 95% interval" for end in ("low", "high")}
        for own, text in ({name: f"{name} at that threshold"} | meanings).items():
            found[own] = Figure((*CELL, "wanted"), {"long_name": text}, "decisions")
    return found
