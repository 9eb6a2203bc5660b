"""A system's worst misses and false alarms."""

import numpy as np
import pandas as pd

from daskspk.arrays import Array
from daskspk.conditions.base import Condition
from daskspk.errors import DaskspkError
from daskspk.metrics.detection import Roc
from daskspk.results.raw import RawScores


def worst_of(
    raw: RawScores, system: str, condition: Condition, top: int, against: str | None = None
) -> pd.DataFrame:
    """What `daskspk.worst_trials` returns."""
    if top < 1:
        raise DaskspkError("top must be at least 1")
    scores, margins = _margins(raw, system, condition)
    wrong, columns = margins < 0, {"margin": margins}
    if against is not None:
        theirs, their_margins = _margins(raw, against, condition)
        wrong &= their_margins > 0
        columns["other_score"] = theirs
    kinds = (np.flatnonzero(wrong & kind) for kind in (raw.is_target, ~raw.is_target))
    rows = np.concatenate([own[np.argsort(margins[own], kind="stable")[:top]] for own in kinds])
    table = raw.table(scores, rows)
    table.insert(0, "error", np.where(table.is_target, "miss", "false alarm"))
    for name, values in reversed(columns.items()):
        table.insert(table.columns.get_loc("score") + 1, name, values[rows])
    return table


def _margins(raw: RawScores, system: str, condition: Condition) -> tuple[Array, Array]:
    """The scores, and how far each lies on the right side of the threshold of the EER."""
    if np.isnan(scores := raw.scores(system, condition)).any():
        raise DaskspkError(f"{system} failed in that condition, so has no scores there")
    above = scores - Roc.of(scores, raw.is_target).eer_threshold()
    return scores, np.where(raw.is_target, above, -above)
