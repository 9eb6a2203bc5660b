"""K-SVD, as accumulate, add and estimate, so that it can be spread over frames."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from daskspk.arrays import Array, row_energy, unit_rows
from daskspk.sparse._codes import checked
from daskspk.sparse._pursuit import sweep
from daskspk.sparse.omp import omp

MAX_REPLACED = 32
TWINS = 0.999


@dataclass(frozen=True)
class KsvdSums:
    """What one pass over some frames says about the atoms."""

    pulls: Array  # (atoms, bins): the refitted atoms, weighted by the energy that they explain
    misfits: Array  # (few, bins): the frames that were coded worst, worst first
    errors: Array  # (few,): their squared residuals

    def __add__(self, other: Self) -> KsvdSums:
        errors = np.concatenate([self.errors, other.errors])
        worst = _worst(errors)
        misfits = np.concatenate([self.misfits, other.misfits])[worst]
        return KsvdSums(self.pulls + other.pulls, misfits, errors[worst])


def accumulate(frames: Array, atoms: Array, n_nonzero: int) -> KsvdSums:
    """Code the frames over unit atoms, then refit the atoms one after another.

    Each rank-one fit is one power step from the old atom (Rubinstein, Zibulevsky and Elad's
    approximate K-SVD), which is linear in the frames and so adds up over blocks of them.
    """
    codes = omp(frames, atoms, n_nonzero)
    residuals = codes @ atoms
    np.subtract(frames, residuals, out=residuals)
    columns = codes.tocsc()
    pulls = sweep(residuals, atoms, columns.indptr, columns.indices, columns.data)
    errors = row_energy(residuals)
    worst = _worst(errors)
    return KsvdSums(pulls, frames[worst], errors[worst])


def estimate(sums: KsvdSums, atoms: Array, *, replace_idle: bool = True) -> Array:
    """The next atoms. One that no frame used stays, or gives way to a badly coded frame."""
    idle = row_energy(sums.pulls) == 0
    updated = np.where(idle[:, None], atoms, unit_rows(sums.pulls))
    if replace_idle:
        fresh = unit_rows(sums.misfits[sums.errors > 0])
        fresh = fresh[~np.tril(np.abs(fresh @ fresh.T) > TWINS, -1).any(axis=1)]
        places = np.flatnonzero(idle)[: len(fresh)]
        updated[places] = fresh[: len(places)]
    return updated


def ksvd(
    frames: ArrayLike, atoms: ArrayLike, n_nonzero: int, n_iter: int, *, replace_idle: bool = True
) -> Array:
    """Learn a dictionary in which each frame needs `n_nonzero` atoms, starting from `atoms`.

    `frames` is (frames, bins); `atoms` and the result, whose rows have length one, are
    (atoms, bins). With `replace_idle`, unused atoms give way to the worst coded frames.

    >>> ksvd([[3.0, 4.0], [6.0, 8.0]], [[1.0, 0.0]], n_nonzero=1, n_iter=1).round(3)
    array([[0.6, 0.8]], dtype=float32)
    """
    frames, atoms = checked(frames, atoms)
    if n_iter < 0:
        raise ValueError(f"n_iter cannot be negative, and is {n_iter}")
    # The update squares energies, which would leave float32's range for very loud or quiet frames.
    frames = frames / (np.abs(frames).max(initial=0) or np.float32(1))
    learnt = unit_rows(atoms)
    for _ in range(n_iter):
        sums = accumulate(frames, learnt, n_nonzero)
        learnt = estimate(sums, learnt, replace_idle=replace_idle)
    return learnt


def _worst(errors: Array) -> Array:
    return np.argsort(-errors, kind="stable")[:MAX_REPLACED]
