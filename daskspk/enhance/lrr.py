"""Low-rank representation (Liu, Lin and Yu, 2010)."""

from typing import Literal

import numpy as np

from daskspk.arrays import Array, row_energy
from daskspk.enhance.base import Block, SpectralEnhancer
from daskspk.enhance.rpca import SingularValueShrinker
from daskspk.features.spectra import Analysis
from daskspk.settings.section import Positive

GROWTH = 1.1
TOLERANCE = 1e-3
MAX_ITERATIONS = 150


def represent(data: Array, penalty: float) -> tuple[Array, Array]:
    """Solve data = Z @ data + E for the least ‖Z‖_* + penalty ‖E‖₁, by inexact ALM.

    Returns Z @ data and E. Z's rows lie in the span of the data's left singular vectors, so
    the work is done in that basis, where the one linear system is diagonal.
    """
    energy, directions = np.linalg.eigh(data.T.astype(float) @ data)
    kept = energy > 1e-6 * energy[-1]
    if not kept.any():
        return np.zeros_like(data), np.zeros_like(data)
    energy = energy[kept].astype(np.float32)
    atoms = np.sqrt(energy)[:, None] * directions.T[kept].astype(np.float32)
    # The two constraints are weighed so that each threshold starts at the size of what it cuts.
    step = penalty / float(np.abs(data).mean())
    tie = np.float32(1 / step)
    solver, blend = atoms.T / (energy + tie), tie / (energy + tie)
    codes = data @ solver
    shrinker, copy = SingularValueShrinker(codes), np.zeros_like(codes)
    fit_dual, tie_dual = np.zeros_like(data), np.zeros_like(codes)
    unexplained, enough = data - codes @ atoms, TOLERANCE**2 * float(energy.sum())
    for _ in range(MAX_ITERATIONS):
        shrinker.shrink(codes + tie_dual, 1 / (step * float(tie)), out=copy)
        wanted = unexplained + fit_dual
        clipped = np.clip(wanted, -penalty / step, penalty / step)
        error = wanted - clipped
        codes = (data - error + fit_dual) @ solver + (copy - tie_dual) * blend
        unexplained = data - codes @ atoms
        misfit, slack = unexplained - error, codes - copy
        if np.vdot(misfit, misfit) + tie * np.vdot(slack, slack) < enough:
            break
        fit_dual, tie_dual = (fit_dual + misfit) / GROWTH, (tie_dual + slack) / GROWTH
        step *= GROWTH
    predicted = copy @ atoms
    return predicted, data - predicted


class Lrr(SpectralEnhancer):
    """Noise is what the other frames predict; speech is the error. Or the reverse, on request."""

    name = "lrr"
    seconds_per_second = 6e-3

    block: Block = 3.0
    penalty: Positive = 0.25
    speech: Literal["error", "prediction"] = "error"

    def enhance(self, magnitudes: Array, analysis: Analysis) -> Array:
        # The problem depends on scale and on length, and the penalty should depend on neither.
        scale = np.sqrt(row_energy(magnitudes).mean()) or np.float32(1)
        predicted, error = represent(magnitudes / scale, self.penalty / len(magnitudes))
        enhanced: Array = scale * np.abs(error if self.speech == "error" else predicted)
        return enhanced
