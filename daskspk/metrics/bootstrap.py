"""A bootstrap over speakers, in both of their roles: trials that share one are not independent.

Each draw gives each speaker an exponential weight (Rubin's Bayesian bootstrap), so no draw is
empty however few the speakers. The weights follow from names, so all systems, seeds and runs
share their draws, and differences between them are paired.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from daskspk.arrays import Array
from daskspk.metrics._counts import weigh
from daskspk.metrics.detection import Roc
from daskspk.seeding import generator

DRAWS = 500
MAX_LEVELS = 200
BLOCK = 2**18  # trials that float32 can add up


def speaker_weights(names: Sequence[str]) -> Array:
    """(speakers, draws)"""
    return np.array([generator("bootstrap", n).standard_exponential(DRAWS, "f") for n in names])


@dataclass(frozen=True)
class Bootstrap:
    weights: Array
    tests: Array  # (trials,): the speaker of each trial's test
    models: Array  # (trials,): the speaker of its model

    def roc(self, cells: Iterable[Array], targets: Array) -> Roc:
        """An ROC for each draw, of the cells' scores under one threshold.

        Its thresholds are a sample of the target scores: enough for the spread of a figure.
        """
        levels = np.unique(targets)
        levels = levels[np.linspace(0, len(levels) - 1, min(len(levels), MAX_LEVELS), dtype=int)]
        edges = np.column_stack([levels, np.nextafter(levels, np.inf)]).ravel()
        totals = np.zeros((2, len(edges) + 1, DRAWS))
        for scores in cells:
            for start in range(0, len(scores), BLOCK):
                rows = slice(start, start + BLOCK)
                tests, models = self.tests[rows], self.models[rows]
                bins = np.searchsorted(edges, scores[rows], "right")
                part = np.zeros((2 * (len(edges) + 1), DRAWS), np.float32)
                weigh(
                    bins + (tests == models) * (len(edges) + 1), tests, models, self.weights, part
                )
                totals += part.reshape(totals.shape)
        below = np.pad(totals, ((0, 0), (1, 0), (0, 0))).cumsum(axis=1)
        rejected, missed = below / below[:, -1:]
        return Roc(missed.T, 1 - rejected.T, np.r_[-np.inf, edges, np.inf])

    def total(self, chosen: Array) -> Array:
        """For each draw, the weight of the chosen trials."""
        rows, total = np.flatnonzero(chosen), np.zeros(DRAWS)
        for block in np.array_split(rows, 1 + len(rows) // BLOCK):
            part = np.zeros((1, DRAWS), np.float32)
            weigh(
                np.zeros(len(block), int), self.tests[block], self.models[block], self.weights, part
            )
            total += part[0]
        return total

    def mean(self, values: Array, speakers: Array) -> Array:
        """For each draw, the mean of values that each belong to a speaker. NaNs are left out."""
        known, size = ~np.isnan(values), len(self.weights)
        sums = np.bincount(speakers[known], values[known], size)
        counts = np.bincount(speakers[known], minlength=size)
        means: Array = (sums @ self.weights) / (counts @ self.weights)
        return means
