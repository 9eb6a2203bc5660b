"""The lasso, or basis pursuit denoising, for many frames at once.

In each round, one matrix product correlates every unfinished frame's residual with every atom,
and a compiled loop solves exactly on the few atoms that violate optimality most. Speech atoms
lie close to a small subspace, so most rounds run in that subspace alone. The last ones use it
only to rule atoms out, which it can do safely, so the answer is that of the full problem.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from daskspk.arrays import Array, row_energy
from daskspk.sparse._active_set import LANES, factorise, refine, sharpen, subtract
from daskspk.sparse._codes import checked, compress

BLOCK = 512
MAX_ROUNDS = 500
# Optimality holds to this share of the penalty, which bounds the duality gap by the same share.
TOLERANCE = 5e-4
# A draft is left once a round starts with every violation below this share.
NEAR = 0.2
ROUNDING = 2e-6
# The energy of an atom that a sketch may miss, as a share of the penalty.
SKETCH_LOSS = 0.018
FEWEST_FRAMES_TO_SKETCH = 100
DIVERGES = "the lasso does not converge at penalty {}; raise it"


@dataclass(frozen=True)
class Sketch:
    """Atoms as seen in a small subspace."""

    basis: Array  # (bins, rank), orthonormal
    heads: Array  # (atoms, rank)
    tails: Array  # (atoms,): the length of what the subspace misses

    @classmethod
    def of(cls, rows: Array, basis: Array) -> Sketch:
        heads, energy = rows @ basis, row_energy(rows)
        missed = np.maximum(energy - row_energy(heads), 0) + ROUNDING * energy
        return cls(basis, heads, np.sqrt(missed))


@dataclass(frozen=True)
class Coder:
    """Atoms and a penalty, prepared once for any number of calls."""

    atoms: Array
    penalty: float
    longest: float
    sketch: Sketch | None

    @classmethod
    def prepare(cls, atoms: Array, penalty: float, frame_length: float | None = 1.0) -> Coder:
        """`frame_length`, a typical frame's, sizes the sketch; with None, none is made."""
        longest = float(np.sqrt(row_energy(atoms).max()))
        sketch = None
        if frame_length and len(atoms) > 2 * atoms.shape[1]:
            energy, directions = np.linalg.eigh((atoms.T @ atoms) / len(atoms))
            spare = np.searchsorted(energy.cumsum(), SKETCH_LOSS * penalty * longest / frame_length)
            rank = max(1, round((len(energy) - spare) / 16)) * 16
            if rank <= 0.6 * len(energy):
                sketch = Sketch.of(atoms, np.ascontiguousarray(directions[:, -rank:]))
        return cls(atoms, penalty, longest, sketch)

    def with_atoms(self, atoms: Array) -> Coder:
        """For other atoms that are no longer, and lie near the same subspace."""
        sketch = self.sketch and Sketch.of(atoms, self.sketch.basis)
        return Coder(atoms, self.penalty, self.longest, sketch)

    def extended(self, extra: Array) -> Coder:
        """The same with a few more atoms at the end."""
        if not len(extra):
            return self
        if sketch := self.sketch:
            new = Sketch.of(extra, sketch.basis)
            heads, tails = np.vstack([sketch.heads, new.heads]), np.r_[sketch.tails, new.tails]
            sketch = Sketch(sketch.basis, heads, tails)
        longest = max(self.longest, float(np.sqrt(row_energy(extra).max(initial=0))))
        return Coder(np.vstack([self.atoms, extra]), self.penalty, longest, sketch)

    def code(self, frames: Array) -> csr_array:
        """The (frames, atoms) codes of contiguous float32 frames."""
        parts = [sets.nonzeros() for _, sets in self._solved(frames)]
        values, indices, counts = map(np.concatenate, zip(*parts, strict=True))
        return compress(values, indices, counts, len(self.atoms))

    def masses(self, frames: Array, extras: Array) -> Array:
        """Code the frames over these atoms and each of (sets, atoms, bins) `extras` in turn.

        Returns (sets, 2): the L1 mass on that set's atoms, and on all atoms. Each coding starts
        from the one over these atoms alone, and only for the frames that the set can improve.
        """
        first, found = len(self.atoms), np.zeros((len(extras), 2))
        atoms = np.vstack([self.atoms, extras[0]])
        for block, sets in self._solved(frames):
            residuals = subtract(block, self.atoms, sets.supports, sets.codes, sets.sizes)
            before, tight = sets.masses(), self._tolerances(block)
            for i, extra in enumerate(extras):
                improved = np.abs(extra @ residuals.T).max(axis=0) > self.penalty + tight
                atoms[first:], own = extra, sets.of(improved)
                if not own.solve(block[improved], atoms, None, self.penalty, tight[improved]):
                    raise ValueError(DIVERGES.format(self.penalty))
                found[i] += own.masses(first).sum(), own.masses().sum() + before[~improved].sum()
        return found

    def _solved(self, frames: Array) -> Iterator[tuple[Array, _ActiveSets]]:
        """Each block of frames, and its codes, which last until the next block."""
        blocks = np.array_split(frames, max(1, round(len(frames) / BLOCK)))
        sets = _ActiveSets(len(blocks[0]))
        for block in blocks:
            sets.clear(len(block))
            if self.sketch:
                draft, loose = block @ self.sketch.basis, self._tolerances(block, 10)
                sets.solve(draft, self.sketch.heads, None, self.penalty, loose, NEAR * self.penalty)
            if not sets.solve(
                block, self.atoms, self.sketch, self.penalty, self._tolerances(block)
            ):
                raise ValueError(DIVERGES.format(self.penalty))
            yield block, sets

    def _tolerances(self, frames: Array, slack: float = 1) -> Array:
        floor = ROUNDING * self.longest * np.sqrt(row_energy(frames), dtype=float)
        tolerances: Array = slack * TOLERANCE * self.penalty + floor
        return tolerances


class _ActiveSets:
    """The atoms in use by each frame of a block, and their coefficients."""

    def __init__(self, frames: int, capacity: int = 64) -> None:
        self.sizes = np.zeros(frames, np.int64)
        self.supports = np.zeros((frames, capacity), np.int32)
        self.codes = np.zeros((frames, capacity))
        self.factors = np.empty((frames, capacity * (capacity + 1) // 2))

    def clear(self, frames: int) -> None:
        """Start on a block that is no larger, with the room that the last one needed."""
        self.sizes = np.zeros(frames, np.int64)
        self.supports, self.codes = self.supports[:frames], self.codes[:frames]

    def of(self, chosen: Array) -> _ActiveSets:
        """A copy of the frames that a mask picks."""
        part = _ActiveSets(int(chosen.sum()), self.codes.shape[1])
        part.sizes, part.supports = self.sizes[chosen], self.supports[chosen]
        part.codes = self.codes[chosen]
        return part

    def nonzeros(self) -> tuple[Array, Array, Array]:
        """Their values and atoms, end to end, and how many each frame has."""
        used = self._used()
        return self.codes[used], self.supports[used], self.sizes

    def masses(self, first: int = 0) -> Array:
        """Each frame's L1 mass on the atoms from `first` on."""
        masses: Array = np.abs(self.codes).sum(
            axis=1, where=self._used() & (self.supports >= first)
        )
        return masses

    def _used(self) -> Array:
        used: Array = np.arange(self.codes.shape[1]) < self.sizes[:, None]
        return used

    def solve(
        self,
        frames: Array,
        atoms: Array,
        sketch: Sketch | None,
        penalty: float,
        tolerances: Array,
        near: float = 0.0,
    ) -> bool:
        """Move from the present codes to the optimum, and say whether it was reached."""
        factorise(atoms, self.supports, self.sizes, self.factors)
        residuals = subtract(frames, atoms, self.supports, self.codes, self.sizes)
        pending, count = np.arange(len(frames)), len(frames)
        buffer = np.empty((count, -(-len(atoms) // LANES) * LANES), np.float32)
        buffer[:, len(atoms) :] = 0
        for _ in range(MAX_ROUNDS):
            if not count:
                break
            left, found = residuals[:count], buffer[:count]
            if sketch:
                seen = Sketch.of(left, sketch.basis)
                np.matmul(seen.heads, sketch.heads.T, out=found[:, : len(atoms)])
                level = penalty - tolerances.max()
                sharpen(found, left, seen.tails, atoms, sketch.tails, level)
            else:
                np.matmul(left, atoms.T, out=found[:, : len(atoms)])
            if self.sizes.max() == self.codes.shape[1]:
                self._widen(atoms)
            state = (self.supports, self.codes, self.sizes, self.factors)
            count = refine(
                frames, atoms, penalty, tolerances, near, pending, found, residuals, *state
            )
        return not count

    def _widen(self, atoms: Array) -> None:
        capacity = 2 * self.codes.shape[1]
        room = ((0, 0), (0, capacity // 2))
        self.supports, self.codes = np.pad(self.supports, room), np.pad(self.codes, room)
        self.factors = np.empty((len(self.sizes), capacity * (capacity + 1) // 2))
        factorise(atoms, self.supports, self.sizes, self.factors)


def lasso(frames: ArrayLike, atoms: ArrayLike, penalty: float) -> csr_array:
    """Minimise ½‖frame − code @ atoms‖² + penalty ‖code‖₁ for each frame.

    `frames` is (frames, bins) and `atoms` is (atoms, bins); the codes are (frames, atoms).

    >>> lasso([[3.0, 0.5]], [[1.0, 0.0], [0.0, 1.0]], penalty=1.0).toarray()
    array([[2., 0.]], dtype=float32)
    """
    frames, atoms = checked(frames, atoms)
    if not 0 < penalty < np.inf:
        raise ValueError(f"penalty must be above zero, not {penalty}")
    many = len(frames) >= FEWEST_FRAMES_TO_SKETCH
    length = float(np.sqrt(row_energy(frames).mean())) if many else None
    return Coder.prepare(atoms, float(penalty), length).code(frames)
