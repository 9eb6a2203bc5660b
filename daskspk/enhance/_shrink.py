"""The element-wise half of an inexact ALM iteration, in one pass over memory."""

import numpy as np

from daskspk.arrays import Array
from daskspk.jit import jit


@jit
def shrink_step(
    data: Array, low_rank: Array, target: Array, dual: Array, level: float, growth: float
) -> float:
    """Update the sparse part and the scaled dual; write what the low-rank part must fit next.

    All arrays are flat. Returns the squared violation of data = low rank + sparse.
    """
    limit, decay, violation = np.float32(level), np.float32(1 / growth), np.float32(0)
    for i in range(len(data)):
        clipped = min(max(data[i] - low_rank[i] + dual[i], -limit), limit)
        gap = clipped - dual[i]
        violation += gap * gap
        dual[i] = clipped * decay
        target[i] = low_rank[i] + gap + clipped * decay
    return float(violation)
