"""The figures of each cell, and of all noisy cells together."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from daskspk.arrays import Array
from daskspk.graph.cost import Cost
from daskspk.graph.node import Values, stage
from daskspk.metrics.base import Metric, ScoredTrials
from daskspk.metrics.bootstrap import DRAWS, MAX_LEVELS, Bootstrap
from daskspk.metrics.identification import hits
from daskspk.metrics.intervals import interval
from daskspk.results.trials import (
    FUSION,
    IS_TARGET,
    MODEL_SPEAKER,
    SPEAKER_WEIGHTS,
    TEST_SPEAKER,
    TRIAL_MODEL,
    TRIAL_TEST,
)
from daskspk.store import SCORES, Artefact, Variable, arrays_of
from daskspk.store.cube_schema import FALSE_ALARMS

DRAWN = Variable("draws", "figure draw", "float32", "each metric that has intervals, in each draw")


def _figures_cost(trials: Cost, metrics: Sequence[Metric], cells: int) -> Cost:
    count, targets = trials.length(IS_TARGET), cells * trials.length(TEST_SPEAKER)
    shapes = {DRAWN: (sum(metric.has_intervals for metric in metrics), DRAWS)}
    working = 60 * count + 200 * targets + 200 * MAX_LEVELS * DRAWS
    return Cost(shapes, working, 1.5e-7 * count * cells, streams=True)


@stage(
    "figures",
    cost=lambda trials, metrics: (
        _figures_cost(trials, metrics, 1) + Cost({SCORES: trials[IS_TARGET]}, 0, 3e-3)
    ),
)
def cell(
    scores: Sequence[Artefact],
    trials: Artefact,
    metrics: tuple[Metric, ...],
    costs: Mapping[str, float],
    calibrations: Sequence[Artefact] | None,
) -> Values:
    """One system's scores and figures in one condition.

    There is a calibration for each fold, or none is needed, or with None none can be had.
    """
    joined, llrs = np.concatenate([*arrays_of(scores, SCORES)]), None
    if calibrations is not None:
        folds = np.split(joined, np.cumsum(trials.notes["folds"])[:-1])
        maps = [each[FUSION] for each in calibrations] or [np.array([1, 0])] * len(folds)
        llrs = np.concatenate([a * f + b for (a, b), f in zip(maps, folds, strict=True)])
    scored = scored_trials(lambda: [joined], trials, costs, llrs)
    has = {None: True, "calibration": llrs is not None, "every pair": trials.notes["full"]}
    usable = [metric for metric in metrics if has[metric.needs]]
    figures: Values = {metric.name: float(metric(scored)) for metric in usable}
    figures["det"] = scored.roc.miss_at(FALSE_ALARMS).tolist()
    draws = {metric.name: metric.draws(scored) for metric in usable if metric.has_intervals}
    arrays = {SCORES: joined, DRAWN: _stacked(draws, metrics)}
    return _with_intervals(figures, draws, trials, 1) | arrays


@stage("figures", cost=lambda cells, trials, metrics: _figures_cost(trials, metrics, len(cells)))
def pool(
    cells: Sequence[Artefact],
    trials: Artefact,
    metrics: tuple[Metric, ...],
    costs: Mapping[str, float],
) -> Values:
    """Figures of several cells: their means, and their trials under one threshold."""
    scored = scored_trials(lambda: (each[SCORES] for each in cells), trials, costs, None)
    figures: Values = {"det_pooled": scored.roc.miss_at(FALSE_ALARMS).tolist()}
    means, draws, pooled = iter(np.mean([each[DRAWN] for each in cells], axis=0)), {}, {}
    for metric in metrics:
        name = metric.name
        mean = float(np.mean([each.notes.get(name, np.nan) for each in cells]))
        figures[f"{name}_mean"] = mean
        if metric.has_intervals:
            draws[f"{name}_mean"] = next(means)
        if metric.pooling == "trials" and not np.isnan(mean):
            figures[f"{name}_pooled"] = float(metric(scored))
            if metric.has_intervals:
                draws[f"{name}_pooled"] = pooled[name] = metric.draws(scored)
        elif metric.pooling:
            figures[f"{name}_pooled"] = mean
    figures |= _speaker_errors(scored, len(cells), trials)
    return _with_intervals(figures, draws, trials, len(cells)) | {DRAWN: _stacked(pooled, metrics)}


def scored_trials(
    cells: Callable[[], Iterable[Array]],
    trials: Artefact,
    costs: Mapping[str, float],
    llrs: Array | None,
) -> ScoredTrials:
    tests, speakers = trials[TRIAL_TEST], trials[TEST_SPEAKER]
    sides = speakers[tests], trials[MODEL_SPEAKER][trials[TRIAL_MODEL]]
    bootstrap = Bootstrap(trials[SPEAKER_WEIGHTS], *sides)
    return ScoredTrials(cells, trials[IS_TARGET], tests, speakers, bootstrap, costs, llrs)


def _speaker_errors(scored: ScoredTrials, cells: int, trials: Artefact) -> Values:
    """At the threshold of the pooled EER."""
    is_target, threshold = scored.labels, scored.roc.eer_threshold()
    names, accepted = trials.notes["speakers"], np.zeros(len(is_target))
    for each in scored.cells():
        accepted += np.heaviside(each - threshold, 0.5) / cells
    errors = {
        "speaker_miss": (scored.bootstrap.tests, 1 - accepted, is_target),
        "speaker_false_alarm": (scored.bootstrap.models, accepted, ~is_target),
    }
    if trials.notes["full"]:
        right = np.mean([hits(each, is_target, scored.tests) for each in scored.cells()], axis=0)
        errors["speaker_error"] = (scored.test_speakers, 1 - right, ~np.isnan(right))
    figures: Values = {}
    for name, (speakers, values, counted) in errors.items():
        sums, counts = (np.bincount(speakers[counted], w) for w in (values[counted], None))
        figures[name] = {names[i]: sums[i] / counts[i] for i in np.flatnonzero(counts)}
    return figures


def _with_intervals(
    figures: Values, draws: dict[str, Array], trials: Artefact, cells: int
) -> Values:
    for name, values in draws.items():
        # Cells repeat the same utterances, so no errors in any of them says no more than in one.
        targets = trials.notes["n_target"] * (cells if 0 < figures[name] < 1 else 1)
        ends = interval(figures[name], values, trials.notes["n_speakers"], targets)
        figures |= dict(zip((f"{name}_low", f"{name}_high"), ends, strict=True))
    return figures


def _stacked(draws: dict[str, Array], metrics: Sequence[Metric]) -> Array:
    return np.array([draws.get(m.name, np.full(DRAWS, np.nan)) for m in metrics if m.has_intervals])
