"""A calibration from an evaluation's scores, and the errors that a threshold makes on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from daskspk.arrays import Array
from daskspk.metrics import eer
from daskspk.metrics.fusion import SCALE_RIDGE, regress
from daskspk.seeding import generator

MAX_FITTED = 500_000  # trials of each kind


@dataclass(frozen=True)
class Measured:
    """The group `scores` of some results, cut down to one system and one fold's trials."""

    raw: xr.Dataset

    @cached_property
    def is_target(self) -> Array:
        return np.asarray(self.raw.is_target, bool)

    def cells(self) -> Iterator[tuple[int, Array, Array]]:
        """Each condition's place, scores and labels, if it has both kinds of trial."""
        for place in range(self.raw.sizes["condition"]):
            scores = self.raw.score[place].values
            labels = self.is_target[kept := np.isfinite(scores)]
            if labels.any() and not labels.all():
                yield place, scores[kept], labels

    def calibration(self) -> Array:
        """The slope and offset that suit all conditions together."""
        most, random = MAX_FITTED // self.raw.sizes["condition"] + 1, generator(0, "calibration")
        sides: tuple[list[Array], list[Array]] = [], []
        for _, scores, labels in self.cells():
            for side, own in zip(sides, (scores[labels], scores[~labels]), strict=True):
                side.append(own if len(own) <= most else random.choice(own, most, replace=False))
        targets, others = map(np.concatenate, sides)
        tests = np.unique(self.raw.trial_test.values[self.is_target])
        terms = np.r_[targets, others].astype(float)[:, None]
        speakers = len(set(self.raw.test_speaker.values[tests]))
        return regress(terms, np.arange(len(terms)) < len(targets), speakers, SCALE_RIDGE)

    def rates(self, slope: float, offset: float, threshold: float) -> list[dict[str, Any]]:
        """For each condition: its labels, and its errors."""
        axes = {
            str(name): each.values.tolist()
            for name, each in self.raw.coords.items()
            if each.dims == ("condition",)
        }
        order, rows = sorted(axes, key=lambda n: (n != "noise", n != "snr", n)), []
        for place, scores, labels in self.cells():
            accepted = slope * scores.astype(float) + offset >= threshold
            figures = {
                "eer": eer(scores, labels),
                "miss": float(1 - accepted[labels].mean()),
                "false_alarm": float(accepted[~labels].mean()),
                "n_target": int(labels.sum()),
                "n_nontarget": int((~labels).sum()),
            }
            rows.append({"condition": {name: axes[name][place] for name in order}} | figures)
        return rows
