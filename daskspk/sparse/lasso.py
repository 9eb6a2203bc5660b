"""The lasso, or basis pursuit denoising, for many frames at once.

In each round, a matrix product correlates every unfinished frame's residual with every atom, and a
compiled loop solves exactly on the atoms that violate optimality most. Speech atoms lie close to a
small subspace, so the product is taken there: a sketch. It only nominates atoms, or rules them out
where it safely can, so the answer is that of the full problem. A draft, solved in a still smaller
subspace, gives the rounds their start.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from daskspk import simd
from daskspk.arrays import Array, row_energy
from daskspk.sparse._codes import checked, compress
from daskspk.sparse._rounds import ROUNDING, Atoms, Buffers, Codes, solve

BLOCK = 512
# Optimality holds to this share of the penalty, which bounds the duality gap by the same share.
TOLERANCE = 5e-4
# The energy of an atom that a sketch may miss, as a share of the penalty.
SKETCH_LOSS = 0.018
DRAFT_RANK, LEAST_RANK = 32, 48
FEWEST_FRAMES_TO_SKETCH = 100
NO_BASIS = np.empty((0, 0, simd.LANES), np.float32)


@dataclass(frozen=True)
class Coder:
    """Atoms and a penalty, prepared once for any number of calls."""

    penalty: float
    longest: float
    basis: Array  # the sketch's, orthonormal and in panels
    shape: tuple[int, int]
    full: Atoms
    draft: Atoms | None

    @classmethod
    def prepare(cls, atoms: Array, penalty: float, frame_length: float | None = 1.0) -> Coder:
        """`frame_length`, a typical frame's, sizes the sketch; with None, none is made."""
        longest, basis = float(np.sqrt(row_energy(atoms).max())), NO_BASIS
        if frame_length and len(atoms) > 2 * atoms.shape[1]:
            energy, directions = np.linalg.eigh((atoms.T @ atoms) / len(atoms))
            spare = np.searchsorted(energy.cumsum(), SKETCH_LOSS * penalty * longest / frame_length)
            rank = max(LEAST_RANK, round((len(energy) - spare) / simd.LANES) * simd.LANES)
            if rank <= 0.6 * len(energy):
                basis = simd.panels(simd.padded(directions.T[::-1][:rank]))
        return cls(penalty, longest, basis, atoms.shape, *_laid_out(atoms, basis))

    @property
    def atoms(self) -> Array:
        return self.full.rows[: self.shape[0], : self.shape[1]]

    def with_atoms(self, atoms: Array) -> Coder:
        """For other atoms that are no longer, and lie near the same subspace."""
        full, draft = _laid_out(atoms, self.basis)
        return replace(self, shape=atoms.shape, full=full, draft=draft)

    def extended(self, extra: Array) -> Coder:
        """The same with a few more atoms at the end, perhaps after some that are zero."""
        if not len(extra):
            return self
        full, draft = _laid_out(extra, self.basis)
        return replace(
            self,
            longest=max(self.longest, float(np.sqrt(row_energy(extra).max()))),
            shape=(len(self.full.rows) + len(extra), self.shape[1]),
            full=self.full.joined(full),
            draft=self.draft and draft and self.draft.joined(draft),
        )

    def code(self, frames: Array) -> csr_array:
        """The (frames, atoms) codes of float32 frames."""
        parts = [codes.nonzeros() for _, _, codes in self._solved(frames)]
        values, indices, counts = map(np.concatenate, zip(*parts, strict=True))
        return compress(values, indices, counts, len(self.atoms))

    def masses(self, frames: Array, extras: Array) -> Array:
        """Code the frames over these atoms and each of (sets, atoms, bins) `extras` in turn.

        Returns (sets, 2): the L1 mass on that set's atoms, and on all atoms. Each coding starts
        from the one over these atoms alone.
        """
        first, found = len(self.full.rows), np.zeros((len(extras), 2))
        if spare := -extras.shape[1] % simd.LANES:
            extras = np.pad(extras, ((0, 0), (0, spare), (0, 0)))
        laid_out = Atoms.of(extras.reshape(-1, extras.shape[2]), self.basis)[0]
        sets = [*map(Atoms, *(np.split(part, len(extras)) for part in laid_out), strict=True)]
        atoms = self.full.joined(sets[0])
        for block, tolerances, start in self._solved(frames):
            buffers = Buffers.of(atoms, start)
            for masses, own in zip(found, sets, strict=True):
                for whole, part in zip(atoms, own, strict=True):
                    whole[-len(part) :] = part
                codes = Codes(*map(np.copy, start))
                self._solve(block, atoms, tolerances, codes, buffers)
                values, used, _ = codes.nonzeros()
                masses += np.abs(values[used >= first]).sum(), np.abs(values).sum()
        return found

    def _solved(self, frames: Array) -> Iterator[tuple[Array, Array, Codes]]:
        """Each block of frames, their tolerances and their codes."""
        for block in map(simd.padded, np.array_split(frames, max(1, round(len(frames) / BLOCK)))):
            floor = ROUNDING * self.longest * np.sqrt(row_energy(block), dtype=float)
            tolerances = TOLERANCE * self.penalty + floor
            codes = Codes.empty(len(block), min(self.shape) + simd.LANES)
            if draft := self.draft:
                simd.multiply_panels(
                    block,
                    self.basis[: DRAFT_RANK // simd.LANES],
                    seen := simd.zeros(len(block), DRAFT_RANK),
                )
                pending, buffers = np.arange(len(block)), Buffers.of(draft, codes)
                loose, near = 10 * tolerances, self.penalty
                solve(seen, draft, NO_BASIS, self.penalty, loose, near, codes, pending, buffers)
            self._solve(block, self.full, tolerances, codes, Buffers.of(self.full, codes))
            yield block, tolerances, codes

    def _solve(
        self, block: Array, atoms: Atoms, tolerances: Array, codes: Codes, buffers: Buffers
    ) -> None:
        pending = np.arange(len(block))
        if not solve(
            block, atoms, self.basis, self.penalty, tolerances, 0.0, codes, pending, buffers
        ):
            raise ValueError(f"the lasso does not converge at penalty {self.penalty}; raise it")


def _laid_out(atoms: Array, basis: Array) -> tuple[Atoms, Atoms | None]:
    full, heads = Atoms.of(atoms, basis)
    return full, Atoms.of(heads[:, :DRAFT_RANK], NO_BASIS)[0] if len(basis) else None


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
