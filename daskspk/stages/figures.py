"""Where scores meet labels: the figures of each cell, and of all noisy cells together."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from daskspk.arrays import Array
from daskspk.metrics import Roc, actual_dcf, cllr
from daskspk.metrics.bootstrap import DRAWS, Bootstrap
from daskspk.metrics.identification import hits
from daskspk.metrics.intervals import interval
from daskspk.settings.experiment import Metrics
from daskspk.stages.node import Values, stage
from daskspk.store import Artefact, arrays_of
from daskspk.store.cube_schema import CALIBRATED, DRAWN, FALSE_ALARMS, OPERATING_POINTS


@stage("figures")
def cell(
    scores: Sequence[Artefact],
    trials: Artefact,
    metrics: Metrics,
    calibrations: Sequence[Artefact] | None,
) -> Values:
    """One system's scores and figures in one condition.

    There is a calibration for each fold, or none is needed, or with None none can be had.
    """
    joined, is_target = np.concatenate([*arrays_of(scores, "scores")]), trials["is_target"]
    bootstrap = _bootstrap(trials)
    figures, draws, _ = _detection(lambda: [joined], is_target, bootstrap, metrics)
    figures["cllr"] = cllr(joined, is_target)
    if calibrations is not None:
        folds = np.split(joined, np.cumsum(trials.notes["folds"])[:-1])
        maps = [each["fusion"] for each in calibrations] or [np.array([1, 0])] * len(folds)
        ratios = np.concatenate([a * f + b for (a, b), f in zip(maps, folds, strict=True)])
        figures["cllr_calibrated"] = cllr(ratios, is_target)
        figures["act_dcf"] = actual_dcf(ratios, is_target, **metrics.model_dump())
    if trials.notes["full"]:
        first, fifth = (hits(joined, is_target, trials["trial_test"], top) for top in (1, 5))
        figures |= {"accuracy": float(np.nanmean(first)), "accuracy_top5": float(np.nanmean(fifth))}
        draws["accuracy"] = bootstrap.mean(first, trials["test_speaker"])
    return {"scores": joined, "draws": _stacked(draws)} | _with_intervals(figures, draws, trials, 1)


@stage("figures")
def pool(cells: Sequence[Artefact], trials: Artefact, metrics: Metrics) -> Values:
    """Figures of several cells: their means, and their trials under one threshold."""
    is_target, bootstrap = trials["is_target"], _bootstrap(trials)

    def scores() -> Iterable[Array]:
        return (each["scores"] for each in cells)

    def mean(name: str) -> float:
        return float(np.mean([each.notes.get(name, np.nan) for each in cells]))

    found, drawn, threshold = _detection(scores, is_target, bootstrap, metrics)
    found |= {name: mean(name) for name in ("cllr", *CALIBRATED)}  # these are means over trials
    figures = {f"{name}_pooled": value for name, value in found.items()}
    figures |= {f"{name}_mean": mean(name) for name in DRAWN}
    draws = {f"{name}_pooled": values for name, values in drawn.items()}
    means = np.mean([each["draws"] for each in cells], axis=0)
    draws |= {f"{name}_mean": values for name, values in zip(DRAWN, means, strict=True)}

    names, accepted = trials.notes["speakers"], np.zeros(len(is_target))
    for each in scores():
        accepted += np.heaviside(each - threshold, 0.5) / len(cells)
    errors = {
        "speaker_miss": (bootstrap.tests, 1 - accepted, is_target),
        "speaker_false_alarm": (bootstrap.models, accepted, ~is_target),
    }
    if trials.notes["full"]:
        right = np.mean([hits(each, is_target, trials["trial_test"]) for each in scores()], axis=0)
        errors["speaker_error"] = (trials["test_speaker"], 1 - right, ~np.isnan(right))
    for name, (speakers, values, counted) in errors.items():
        sums, counts = (np.bincount(speakers[counted], w) for w in (values[counted], None))
        figures[name] = {names[i]: sums[i] / counts[i] for i in np.flatnonzero(counts)}
    return {"draws": _stacked(drawn)} | _with_intervals(figures, draws, trials, len(cells))


def _bootstrap(trials: Artefact) -> Bootstrap:
    sides = (trials[f"{side}_speaker"][trials[f"trial_{side}"]] for side in ("test", "model"))
    return Bootstrap(trials["speaker_weights"], *sides)


def _detection(
    cells: Callable[[], Iterable[Array]], is_target: Array, bootstrap: Bootstrap, metrics: Metrics
) -> tuple[Values, dict[str, Array], float]:
    """The figures that an ROC gives, the draws of two of them, and the EER's threshold."""
    targets, costs = np.concatenate([each[is_target] for each in cells()]), metrics.model_dump()
    roc = Roc.pooled(targets, (each[~is_target] for each in cells()))
    drawn = bootstrap.roc(cells(), targets)
    figures = {
        "eer": roc.eer(),
        "eer_rocch": roc.hull.eer(),
        "min_dcf": roc.min_dcf(**costs),
        **{f"min_dcf_{name}": roc.min_dcf(**point) for name, point in OPERATING_POINTS.items()},
        "min_cllr": roc.min_cllr(),
        "det": roc.miss_at(FALSE_ALARMS).tolist(),
    }
    return figures, {"eer": drawn.eer(), "min_dcf": drawn.min_dcf(**costs)}, roc.eer_threshold()


def _with_intervals(
    figures: Values, draws: dict[str, Array], trials: Artefact, cells: int
) -> Values:
    for name, values in draws.items():
        # Cells repeat the same utterances, so no errors in any of them says no more than in one.
        targets = trials.notes["n_target"] * (cells if 0 < figures[name] < 1 else 1)
        ends = interval(figures[name], values, trials.notes["n_speakers"], targets)
        figures |= dict(zip((f"{name}_low", f"{name}_high"), ends, strict=True))
    return figures


def _stacked(draws: dict[str, Array]) -> Array:
    return np.array([draws.get(name, np.full(DRAWS, np.nan)) for name in DRAWN])
