"""What the sparse coders share: the check of their input and the form of their output."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from daskspk.arrays import Array, as_matrix


def checked(frames: ArrayLike, atoms: ArrayLike) -> tuple[Array, Array]:
    """Frames and atoms as float32 matrices of one width."""
    frames, atoms = as_matrix(frames, "frames"), as_matrix(atoms, "atoms")
    if frames.shape[1] != atoms.shape[1] or not len(atoms):
        raise ValueError(
            f"frames {frames.shape} and atoms {atoms.shape} must both be rows of one length; "
            "transpose a dictionary whose atoms are columns"
        )
    return frames, atoms


def compress(values: Array, indices: Array, counts: Array, n_atoms: int) -> csr_array:
    """Codes as a (frames, atoms) matrix, from each frame's `counts` entries laid end to end."""
    starts = np.concatenate([[0], np.cumsum(counts)])
    codes = csr_array((values, indices, starts), shape=(len(counts), n_atoms), dtype=np.float32)
    codes.eliminate_zeros()
    codes.sort_indices()
    return codes
