"""The compiled loop that moves atoms into a test's noise."""

import numpy as np

from daskspk.arrays import Array
from daskspk.elementary import exp, log
from daskspk.jit import in_place

SMALLEST = np.float32(1e-37)


@in_place
def compress_sums(powers: Array, noise: Array, exponent: float, out: Array) -> None:
    """Each row plus the noise, raised to the exponent and scaled to length one."""
    for i in range(len(powers)):
        row, found, energy = powers[i], out[i], np.float32(0)
        for j in range(len(row)):  # two short loops run faster than one long chain
            found[j] = np.float32(exponent) * log(max(row[j] + noise[j], SMALLEST))
        for j in range(len(row)):
            found[j] = exp(found[j])
            energy += found[j] * found[j]
        scale = np.float32(1) / np.sqrt(energy)
        for j in range(len(row)):
            found[j] *= scale
