"""The lasso's rounds: correlate residuals with all atoms, then solve on the strongest."""

from typing import NamedTuple

import numpy as np

from daskspk import simd
from daskspk.arrays import Array, row_energy
from daskspk.jit import in_place
from daskspk.simd import LANES, above, load, lowest_bit, multiply_panels
from daskspk.sparse._active_set import Code, Workspace, descend, strongest_few, subtract

TOGETHER = 2 * simd.ROWS  # frames whose correlations stay in the processor's cache
MAX_ROUNDS = 500
ROUNDING = 2e-6
POOL = 0.03  # groups of `strongest_few`, for each square root of the number of atoms
# A sketch's error is seldom more than this share of its bound for a typical atom.
USUAL_ERROR = 0.3


class Atoms(NamedTuple):
    """Laid out for `solve`, with zeros up to whole vectors and whole panels."""

    rows: Array
    heads: Array  # what a sketch's subspace holds of them, or else all of them; in panels
    tails: Array  # the length of what it misses

    @classmethod
    def of(cls, atoms: Array, basis: Array) -> tuple[Atoms, Array]:
        """Also returns the heads as rows. `basis` is in panels, and empty for no sketch."""
        heads = rows = simd.zeros(simd.whole(len(atoms)), atoms.shape[1])
        rows[: len(atoms), : atoms.shape[1]] = atoms
        if len(basis):
            heads = rows @ np.hstack([*basis])
        energy = row_energy(rows)
        missed = np.maximum(energy - row_energy(heads), 0) + ROUNDING * energy
        return cls(rows, simd.panels(heads), np.sqrt(missed)), heads

    def joined(self, other: Atoms) -> Atoms:
        return Atoms(*map(simd.stacked, zip(self, other, strict=True)))


class Codes(NamedTuple):
    """The atoms in use by each frame, and their coefficients."""

    supports: Array
    values: Array
    sizes: Array

    @classmethod
    def empty(cls, frames: int, capacity: int) -> Codes:
        shape = frames, capacity
        return cls(np.zeros(shape, np.int32), np.zeros(shape), np.zeros(frames, np.int64))

    def nonzeros(self) -> tuple[Array, Array, Array]:
        """Their values and atoms, end to end, and how many each frame has."""
        most = self.sizes.max(initial=0)
        used = np.arange(most) < self.sizes[:, None]
        return self.values[:, :most][used], self.supports[:, :most][used], self.sizes


class Buffers(NamedTuple):
    """A few frames' residuals, their heads and their correlations, and the solver's own."""

    residuals: Array
    heads: Array
    correlations: Array
    work: Workspace

    @classmethod
    def of(cls, atoms: Atoms, codes: Codes) -> Buffers:
        (count, width), rank = atoms.rows.shape, atoms.heads.shape[1]
        residuals, heads, correlations = (simd.zeros(TOGETHER, n) for n in (width, rank, count))
        return cls(residuals, heads, correlations, Workspace.of(count, codes.values.shape[1]))


@in_place
def _collect(correlations: Array, tails: Array, slack: float, level: float, pool: Array) -> int:
    count = 0
    for j in range(0, len(correlations), LANES):
        bits = above(abs(load(correlations, j)) + slack * load(tails, j), level)
        while bits:
            pool[count], bits = j + lowest_bit(bits), bits & bits - 1
            count += 1
    return count


@in_place
def solve(
    frames: Array,
    atoms: Atoms,
    basis: Array,
    penalty: float,
    tolerances: Array,
    near: float,
    codes: Codes,
    pending: Array,
    buffers: Buffers,
) -> bool:
    """Move the pending frames' codes to the optimum, and say whether it was reached.

    A frame whose worst violation is below `near` is trusted to be solved by that round.
    """
    (residuals, heads, correlations, work), (supports, values, sizes) = buffers, codes
    groups, count = max(1, round(POOL * len(atoms.rows) ** 0.5)), len(pending)
    seen, typical = (
        heads if len(basis) else residuals,
        np.sqrt(simd.energy(atoms.tails) / len(atoms.rows)),
    )
    for _ in range(MAX_ROUNDS):
        unfinished = 0
        for start in range(0, count, TOGETHER):
            rows = min(TOGETHER, count - start)
            for row in range(rows):
                i = pending[start + row]
                subtract(frames[i], atoms.rows, supports[i], values[i], sizes[i], residuals[row])
            multiply_panels(residuals[:rows], basis, heads)
            multiply_panels(seen[:rows], atoms.heads, correlations)
            for row in range(rows):
                i, own = pending[start + row], correlations[row]
                code = Code(frames[i], supports[i], values[i], residuals[row])
                for atom in supports[i, : sizes[i]]:
                    own[atom] = 0
                energy = simd.energy(code.residual)
                unseen = np.sqrt(max(energy - simd.energy(seen[row]), 0) + ROUNDING * energy)
                bar, top = strongest_few(own, len(own), groups)
                excess, error = top - penalty, USUAL_ERROR * unseen * typical
                # First the atoms that seem strongest. If none of them can enter, then all that
                # might, by Cauchy-Schwarz.
                for safe in range(excess < error + tolerances[i], 2):
                    level = penalty if safe else max(bar, penalty - error - excess)
                    found = _collect(own, atoms.tails, safe * unseen, level, work.pool)
                    sizes[i], worst = descend(
                        atoms.rows, penalty, tolerances[i], found, code, sizes[i], work
                    )
                    if worst > tolerances[i]:
                        pending[unfinished] = i
                        unfinished += worst > near
                        break
        count = unfinished
        if not count:
            return True
    return False
