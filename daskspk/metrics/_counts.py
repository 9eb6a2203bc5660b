"""The compiled loops of the metrics."""

import numpy as np

from daskspk.arrays import Array
from daskspk.jit import jit


@jit
def hull_corners(miss: Array, false_alarm: Array) -> Array:
    """Which points of an ROC, in order of threshold, lie on its convex hull."""
    kept, size = np.empty(len(miss), np.int64), 0
    for i in range(len(miss)):
        while size > 1:
            a, b = kept[size - 2], kept[size - 1]
            rise, fall = miss[b] - miss[a], false_alarm[a] - false_alarm[b]
            if fall * (miss[i] - miss[b]) > rise * (false_alarm[b] - false_alarm[i]):
                break
            size -= 1
        kept[size] = i
        size += 1
    return kept[:size]


@jit
def weigh(bins: Array, tests: Array, models: Array, weights: Array, totals: Array) -> None:
    """Add each trial to its bin, in every draw. A speaker on both sides counts once."""
    for i in range(len(bins)):
        total, left, right = totals[bins[i]], weights[tests[i]], weights[models[i]]
        if tests[i] == models[i]:
            for draw in range(len(total)):
                total[draw] += left[draw]
        else:
            for draw in range(len(total)):
                total[draw] += left[draw] * right[draw]
