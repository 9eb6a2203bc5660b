"""The signal quality of each cell: its mean over the tests, with a bootstrap over speakers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from daskspk.graph.cost import Cost
from daskspk.graph.node import Values, stage
from daskspk.metrics.bootstrap import DRAWS, Bootstrap
from daskspk.metrics.intervals import differences
from daskspk.metrics.signal import SignalMetric
from daskspk.results.cells import DRAWN
from daskspk.results.trials import SPEAKER_WEIGHTS, TEST_SPEAKER
from daskspk.store import Artefact, Variable, arrays_of


def _cost(trials: Cost, measures: Sequence[Variable]) -> Cost:
    working = 60 * trials.length(TEST_SPEAKER) + 3 * 4 * DRAWS * trials.length(SPEAKER_WEIGHTS)
    return Cost({DRAWN: (len(measures), DRAWS)}, working, streams=True)


@stage("figures", cost=_cost)
def quality_cell(
    parts: Sequence[Artefact], trials: Artefact, measures: Sequence[Variable]
) -> Values:
    """Tests whose figure is undefined are left out. `parts` are the batches of tests, in order."""
    speakers = trials[TEST_SPEAKER]
    bootstrap = Bootstrap(trials[SPEAKER_WEIGHTS], speakers, speakers)
    figures: Values = {DRAWN: (drawn := np.full((len(measures), DRAWS), np.nan))}
    for name, draws in zip(measures, drawn, strict=True):
        if np.isfinite(values := np.concatenate([*arrays_of(parts, name)])).any():
            draws[:], mean = bootstrap.mean(values, speakers), np.nanmean(values)
            low, high, _ = differences(np.array([[mean]]), draws[None], trials.notes["n_speakers"])
            ends = {f"{name}_low": low.item(), f"{name}_high": high.item()}
            figures |= {str(name): float(mean)} | ends
    return figures


def attributes_of(metric: SignalMetric) -> dict[str, Any]:
    """What the cube says of it."""
    return {
        "long_name": metric.meaning,
        "title": metric.title,
        "shown_as": metric.unit,
        "better": "higher" if metric.higher_is_better else "lower",
        "reads": "audio",
    }
