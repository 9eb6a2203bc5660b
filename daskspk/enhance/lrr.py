"""Low-rank representation (Liu, Lin and Yu, 2010)."""

from typing import Literal

import numpy as np

from daskspk import simd
from daskspk.arrays import Array, row_energy
from daskspk.enhance._shrink import shrink_step
from daskspk.enhance.base import Block, SpectralEnhancer
from daskspk.enhance.subspace import SingularValueShrinker
from daskspk.features.spectra import Analysis
from daskspk.settings.section import Positive

FIRST_STEP, GROWTH = 0.2, 1.2
TIE = 3.0  # the weight that ties Z to its low-rank copy. If it grew too, Z would stop short
TOLERANCE = 5e-4
MAX_ITERATIONS = 100
FAINTEST = 0.2  # the least that a direction must be able to save, for each unit that it costs


def represent(data: Array, penalty: float) -> tuple[Array, Array]:
    """Solve data = Z @ data + E for the least ‖Z‖_* + penalty ‖E‖₁, by inexact ALM.

    Returns Z @ data and E. Z's rows lie in the span of the data's left singular vectors, so
    the work is done in that basis, where the one linear system is diagonal. A vector with the
    value s can save at most s × penalty × √size, so the faint ones are left out.
    """
    (frames, bins), padded = data.shape, simd.padded(data)
    basis = SingularValueShrinker(padded, bins)
    least = max(FAINTEST / (penalty * data.size**0.5), 1e-3 * basis.largest)
    values, atoms = basis.above(padded, least)
    if not (rank := len(atoms)):
        return np.zeros_like(data), data.copy()
    step = FIRST_STEP * penalty / float(np.abs(data).mean())
    energy, columns = simd.padded(np.square(values)), simd.padded(atoms.T)
    codes, copy, tie_dual = (simd.zeros(frames, rank) for _ in range(3))
    fitted, target, fit_dual = (simd.zeros(frames, bins) for _ in range(3))
    simd.multiply(padded, columns, codes)
    codes /= energy + TIE / step
    shrinker = SingularValueShrinker(codes, rank)
    flat = (padded.ravel(), fitted.ravel(), target.ravel(), fit_dual.ravel())
    enough = TOLERANCE**2 * float(np.vdot(data, data))
    for _ in range(MAX_ITERATIONS):
        simd.multiply(codes, atoms, fitted)
        shrinker.shrink(codes + tie_dual, 1 / TIE, out=copy)
        misfit, slack = shrink_step(*flat, penalty / step, GROWTH)[0], codes - copy
        if misfit + TIE / step * np.vdot(slack, slack) < enough:
            break
        tie_dual, step = tie_dual + slack, step * GROWTH
        simd.multiply(target, columns, codes)
        codes = (codes + TIE / step * (copy - tie_dual)) / (energy + TIE / step)
    simd.multiply(copy, atoms, fitted)
    return fitted[:, :bins], data - fitted[:, :bins]


class Lrr(SpectralEnhancer):
    """Noise is what the other frames predict; speech is the error. Or the reverse, on request."""

    name = "lrr"
    seconds_per_second = 1.5e-3

    block: Block = 3.0
    penalty: Positive = 0.25
    speech: Literal["error", "prediction"] = "error"

    def enhance(self, magnitudes: Array, analysis: Analysis) -> Array:
        # The problem depends on scale and on length, and the penalty should depend on neither.
        scale = np.sqrt(row_energy(magnitudes).mean()) or np.float32(1)
        predicted, error = represent(
            np.ascontiguousarray(magnitudes / scale), self.penalty / len(magnitudes)
        )
        enhanced: Array = scale * np.abs(error if self.speech == "error" else predicted)
        return enhanced
