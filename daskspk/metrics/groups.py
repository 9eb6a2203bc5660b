"""Error rates of groups of trials, and whether the groups differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from daskspk.arrays import Array
from daskspk.metrics.base import Metric, ScoredTrials
from daskspk.metrics.bootstrap import DRAWS, Bootstrap
from daskspk.metrics.intervals import differences

MISS, FALSE_ALARM = "miss_rate", "false_alarm_rate"
FEWEST_SPEAKERS, FEWEST_TARGETS = 5, 20


@dataclass(frozen=True)
class Group:
    """Some of a cell's trials. Each figure comes as its value, and then its draws."""

    rows: Array | slice
    trials: ScoredTrials  # those alone, with no scores

    @classmethod
    def of(cls, whole: ScoredTrials, rows: Array | slice) -> Group:
        bootstrap = whole.bootstrap
        own = Bootstrap(bootstrap.weights, bootstrap.tests[rows], bootstrap.models[rows])
        labels, tests = whole.labels[rows], whole.tests[rows]
        return cls(rows, replace(whole, labels=labels, tests=tests, bootstrap=own))

    @cached_property
    def counts(self) -> dict[str, int]:
        labels = self.trials.labels
        return {
            "n_speakers": len(np.unique(self.trials.bootstrap.tests[labels])),
            "n_target": int(labels.sum()),
            "n_nontarget": int((~labels).sum()),
        }

    @property
    def is_too_small(self) -> bool:
        speakers, targets, others = self.counts.values()
        return speakers < FEWEST_SPEAKERS or min(targets, others) < FEWEST_TARGETS

    def figures(self, scores: Array, metrics: Sequence[Metric]) -> dict[str, Array]:
        """At the group's own thresholds."""
        scored, found = replace(self.trials, cells=lambda: [scores[self.rows]]), {}
        for metric in metrics if all(self.counts.values()) else ():
            draws = metric.draws(scored) if metric.has_intervals else np.full(DRAWS, np.nan)
            found[metric.name] = np.r_[metric(scored), draws]
        return found

    def rates(self, scores: Array, threshold: Array | float) -> dict[str, Array]:
        """At one that is given. A trial is accepted if its score is higher; a tie counts half."""
        own, labels = scores[self.rows] - threshold, self.trials.labels
        found = {}
        for name, wrong, kind in ((MISS, own < 0, labels), (FALSE_ALARM, own > 0, ~labels)):
            if kind.any():
                errors = self._weight(wrong & kind) + self._weight((own == 0) & kind) / 2
                found[name] = errors / self._totals[name]
        return found

    @cached_property
    def _totals(self) -> Mapping[str, Array]:
        labels = self.trials.labels
        return {MISS: self._weight(labels), FALSE_ALARM: self._weight(~labels)}

    def _weight(self, chosen: Array) -> Array:
        return np.append(chosen.sum(), self.trials.bootstrap.total(chosen))


def p_value(figures: Array, speakers: Array) -> float:
    """Of the hypothesis that no two groups differ, from (groups, seeds, 1 + draws) figures."""
    known = np.flatnonzero(np.isfinite(figures).all(axis=(1, 2)))
    if len(known) < 2:
        return np.nan
    first, second = np.array(list(combinations(known, 2))).T
    gaps = figures[first] - figures[second]
    found = differences(gaps[..., 0], gaps[..., 1:].mean(axis=1), int(speakers[known].min()))
    return float(found.p_value.min())
