"""Orthogonal matching pursuit."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from daskspk.arrays import row_energy, unit_rows
from daskspk.sparse._codes import checked, compress
from daskspk.sparse._pursuit import pursue

BLOCK = 512


def omp(frames: ArrayLike, atoms: ArrayLike, n_nonzero: int) -> csr_array:
    """Orthogonal matching pursuit, order-recursive, with at most `n_nonzero` atoms per frame.

    `frames` is (frames, bins) and `atoms` is (atoms, bins); the codes are (frames, atoms).

    >>> omp([[3.0, 0.5]], [[2.0, 0.0], [0.0, 1.0]], n_nonzero=1).toarray()
    array([[1.5, 0. ]], dtype=float32)
    """
    frames, atoms = checked(frames, atoms)
    if n_nonzero < 1:
        raise ValueError(f"n_nonzero must be at least 1, not {n_nonzero}")
    shape = (len(frames), min(n_nonzero, *atoms.shape))
    supports, codes = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    units = unit_rows(atoms)
    gram = units @ units.T
    for start in range(0, len(frames), BLOCK):
        rows = slice(start, start + BLOCK)
        pursue(frames[rows] @ units.T, gram, supports[rows], codes[rows])
    np.divide(codes, np.sqrt(row_energy(atoms))[supports], out=codes, where=codes != 0)
    return compress(codes.ravel(), supports.ravel(), np.full(*shape), len(atoms))
