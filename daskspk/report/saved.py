"""What a saved system says of itself, as text."""

import math
from collections.abc import Iterator
from typing import Any

from daskspk.report.tables import Table

RATES = {"eer": "EER", "miss": "misses", "false_alarm": "false alarms"}
FITTED_ON = {
    "development": "development trials, which are not these",
    "evaluation": "these same trials, so misses and false alarms may be a little optimistic",
}


def saved_table(about: dict[str, Any]) -> Table:
    """The errors in each condition. An axis with one label is left out, unless it is the first."""
    rates = about["rates"]
    axes = [
        name
        for i, name in enumerate(rates[0]["condition"])
        if not i or len({row["condition"][name] for row in rates}) > 1
    ]
    rows = [
        [_label(row["condition"][name]) for name in axes] + [f"{100 * row[k]:.1f}" for k in RATES]
        for row in rates
    ]
    title = f"{about['system']} at its threshold (%); {about['heard_rate'] / 1000:g} kHz"
    return Table.plain(title, [*axes, *RATES.values()], rows, len(axes))


def saved_notes(about: dict[str, Any]) -> Iterator[str]:
    costs = ", ".join(f"{name} = {value:g}" for name, value in about["costs"].items())
    yield (
        f"Measured on {about['n_speakers']:,} speakers (seed {about['seed']}, fold {about['fold']})"
        f", with enrolments of about {about['enrolment_seconds']:.1f} s and tests of "
        f"{about['test_seconds']:.1f} s."
    )
    yield f"The llr was fitted on {FITTED_ON[about['calibration']['fitted_on']]}."
    yield f"The threshold, {about['threshold']:.2f}, is Bayes' for {costs}."
    if min(row["miss"] for row in about["rates"]) > 0.9:
        yield "It is too weak for those costs, and accepts almost nobody; lower the threshold."
    if about["trained_on_them"]:
        yield "The system was trained on these speakers too, so new ones may fare worse."
    if (shared := about["shared_recording"]) is None:
        yield "Enrolment and tests may have shared a recording; across two, expect more misses."
    elif shared:
        yield f"{shared:.0%} of target trials shared a recording; across two, expect more misses."


def _label(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g}" if math.isfinite(value) else ""
    return str(value)
