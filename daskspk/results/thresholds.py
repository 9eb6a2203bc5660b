"""Thresholds for wanted false alarm rates, and the rates that they really give in a cell."""

from collections.abc import Sequence

import numpy as np

from daskspk.graph.cost import Cost, joined
from daskspk.graph.node import Values, stage
from daskspk.metrics.groups import FALSE_ALARM, MISS, Group
from daskspk.metrics.intervals import interval
from daskspk.results.cells import scored_trials
from daskspk.results.trials import IS_TARGET
from daskspk.store import SCORES, Artefact, arrays_of

COUNTS = "n_target", "n_nontarget"


@stage("calibrate", cost=lambda scores: Cost({}, 16 * joined(scores).length(SCORES)))
def set_thresholds(scores: Sequence[Artefact], trials: Artefact, rates: Sequence[float]) -> Values:
    """From the development trials, in one or more conditions. None if those are too few."""
    others = ~trials[IS_TARGET]
    ranked = np.sort(
        np.concatenate([*arrays_of(scores, SCORES)]).reshape(-1, len(others))[:, others], None
    )
    return {
        "thresholds": [
            float(np.quantile(ranked, 1 - rate)) if rate * others.sum() >= 1 else None
            for rate in rates
        ]
    }


@stage("figures", cost=lambda trials: Cost({}, 80 * trials.length(IS_TARGET) + 2**23))
def at_thresholds(cell: Artefact, trials: Artefact, thresholds: Sequence[Artefact]) -> Values:
    """Each fold has its own thresholds. Each figure is a list, with a value for each rate."""
    group, notes = Group.of(scored_trials(list, trials, {}, None), slice(None)), trials.notes
    by_rate = np.array([fold.notes["thresholds"] for fold in thresholds], float).T
    found = np.full((2, 3, len(by_rate)), np.nan)
    for place in np.flatnonzero(np.isfinite(by_rate).all(axis=1)):
        rates = group.rates(cell[SCORES], np.repeat(by_rate[place], notes["folds"]))
        for own, (value, *draws), count in zip(found, rates.values(), COUNTS, strict=True):
            ends = interval(value, np.array(draws), notes["n_speakers"], notes[count])
            own[:, place] = value, *ends
    figures = {"threshold": by_rate.mean(axis=1)} | {
        name + end: values
        for name, own in zip((MISS, FALSE_ALARM), found, strict=True)
        for end, values in zip(("", "_low", "_high"), own, strict=True)
    }
    return {name: [v if v == v else None for v in own.tolist()] for name, own in figures.items()}
