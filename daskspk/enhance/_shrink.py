"""The element-wise half of an inexact ALM iteration, in one pass over memory."""

import numpy as np

from daskspk.arrays import Array
from daskspk.jit import in_place


@in_place
def shrink_step(
    data: Array, low_rank: Array, target: Array, dual: Array, level: float, growth: float
) -> tuple[float, float, float]:
    """Update the sparse part and the scaled dual; write what the low-rank part must fit next.

    All arrays are flat. Returns the squared violation of data = low rank + sparse; the L1 norm of
    data less low rank; and that norm over the entries where the sparse part is zero.
    """
    limit, decay = np.float32(level), np.float32(1 / growth)
    violation = norm = unexplained = np.float32(0)
    for i in range(len(data)):
        rest = data[i] - low_rank[i]
        clipped = min(max(rest + dual[i], -limit), limit)
        gap = clipped - dual[i]
        violation, norm = violation + gap * gap, norm + abs(rest)
        unexplained += abs(rest) * np.float32(abs(clipped) < limit)
        dual[i] = clipped * decay
        target[i] = low_rank[i] + gap + clipped * decay
    return float(violation), float(norm), float(unexplained)
