"""The metrics that every cube has, in the cube's order."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from daskspk.arrays import Array
from daskspk.metrics.base import Metric, ScoredTrials
from daskspk.metrics.calibration import actual_dcf, cllr
from daskspk.metrics.identification import hits
from daskspk.seeding import generator


class Accuracy(Metric):
    """Share of tests whose own speaker scores highest."""

    name, title, unit = "accuracy", "Accuracy", "%"
    higher_is_better, pooling, needs, has_intervals = True, None, "every pair", True
    top: ClassVar[int] = 1

    def __call__(self, trials: ScoredTrials) -> float:
        return float(np.nanmean(hits(trials.scores, trials.labels, trials.tests, self.top)))

    def draws(self, trials: ScoredTrials) -> Array:
        right = hits(trials.scores, trials.labels, trials.tests, self.top)
        return trials.bootstrap.mean(right, trials.test_speakers)


class Top5(Accuracy):
    """Share of tests whose own speaker is among the best five."""

    name, title, top, has_intervals = "accuracy_top5", "Top-5 accuracy", 5, False


class Eer(Metric):
    """Equal error rate, interpolated on the ROC."""

    name, title, unit, has_intervals = "eer", "EER", "%", True

    def __call__(self, trials: ScoredTrials) -> float:
        return float(trials.roc.eer())

    def draws(self, trials: ScoredTrials) -> Array:
        return np.asarray(trials.drawn_roc.eer())


class HullEer(Metric):
    """Equal error rate on the ROC's convex hull."""

    name, title, unit = "eer_rocch", "Convex-hull EER", "%"

    def __call__(self, trials: ScoredTrials) -> float:
        return float(trials.roc.hull.eer())


class MinDcf(Metric):
    """Minimum detection cost, normalised."""

    name, title, has_intervals = "min_dcf", "minDCF", True
    point: ClassVar[Mapping[str, float]] = {}  # if it is not the experiment's

    def __call__(self, trials: ScoredTrials) -> float:
        return float(trials.roc.min_dcf(**(self.point or trials.costs)))

    def draws(self, trials: ScoredTrials) -> Array:
        """With doubt of about one false alarm, which no weighting of the same trials can show.

        Where few non-target trials meet a low prior, the best threshold lies just above the
        highest of them, so the figure is too low. That bias is common to all systems and cells.
        """
        point = self.point or trials.costs
        miss, false_alarm = (
            point["c_miss"] * point["p_target"],
            point["c_fa"] * (1 - point["p_target"]),
        )
        one = false_alarm / min(miss, false_alarm) / np.count_nonzero(~trials.labels)
        drawn = np.asarray(trials.drawn_roc.min_dcf(**point))
        seeds = "common", round(self(trials), 4)
        doubt = sum(generator("false alarm", seed).normal(size=len(drawn)) for seed in seeds)
        return np.asarray(drawn + min(1.1 * one, 0.35) * doubt)

    def attributes(self, costs: Mapping[str, float]) -> dict[str, Any]:
        normaliser = "min(c_miss * p_target, c_fa * (1 - p_target))"
        return {**(self.point or costs), "normalised_by": normaliser}


class Sre08(MinDcf):
    """Normalised minDCF at the point of NIST SRE 2008."""

    name, title = "min_dcf_sre08", "minDCF, SRE08"
    point: ClassVar = {"p_target": 0.01, "c_miss": 10.0, "c_fa": 1.0}


class Sre10(MinDcf):
    """Normalised minDCF at the point of NIST SRE 2010."""

    name, title = "min_dcf_sre10", "minDCF, SRE10"
    point: ClassVar = {"p_target": 0.001, "c_miss": 1.0, "c_fa": 1.0}


class VoxCeleb(MinDcf):
    """Normalised minDCF at the point of the VoxCeleb challenges."""

    name, title = "min_dcf_voxceleb", "minDCF, VoxCeleb"
    point: ClassVar = {"p_target": 0.05, "c_miss": 1.0, "c_fa": 1.0}


class Kaldi(MinDcf):
    """Normalised minDCF at the point of Kaldi's and WeSpeaker's VoxCeleb recipes."""

    name, title = "min_dcf_kaldi", "minDCF, Kaldi"
    point: ClassVar = {"p_target": 0.01, "c_miss": 1.0, "c_fa": 1.0}


class MinCllr(Metric):
    """Cllr after the best rising map of the scores, in bits."""

    name, title = "min_cllr", "minCllr"

    def __call__(self, trials: ScoredTrials) -> float:
        return trials.roc.min_cllr()


class Cllr(Metric):
    """Cost of the raw scores as log-likelihood ratios, in bits."""

    name, title, pooling = "cllr", "Cllr", "mean"

    def __call__(self, trials: ScoredTrials) -> float:
        return cllr(trials.scores, trials.labels)


class CalibratedCllr(Metric):
    """Cllr after calibration on the development role."""

    name, title, pooling, needs = "cllr_calibrated", "Calibrated Cllr", "mean", "calibration"

    def __call__(self, trials: ScoredTrials) -> float:
        return cllr(np.asarray(trials.llrs), trials.labels)


class ActualDcf(MinDcf):
    """Detection cost at Bayes' threshold, after calibration on the development role."""

    name, title, has_intervals = "act_dcf", "Actual DCF", False
    pooling, needs = "mean", "calibration"

    def __call__(self, trials: ScoredTrials) -> float:
        return actual_dcf(np.asarray(trials.llrs), trials.labels, **trials.costs)
