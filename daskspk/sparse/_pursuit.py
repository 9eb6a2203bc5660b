"""The compiled loops of orthogonal matching pursuit and of K-SVD's atom update."""

import numpy as np

from daskspk.arrays import Array
from daskspk.jit import jit

# Shares of energy that float32 cannot tell from none.
DEPENDENT = np.float32(1e-5)
EXPLAINED = np.float32(1e-10)


@jit
def pursue(correlations: Array, gram: Array, supports: Array, codes: Array) -> None:
    """Fill each frame's support and code by order-recursive pursuit on unit atoms.

    Each step takes the atom that lowers the residual most. Unused places keep a code of zero.
    """
    n_atoms, n_nonzero = len(gram), supports.shape[1]
    basis = np.empty((n_nonzero, n_atoms), np.float32)  # the atoms in the chosen directions
    unspanned, gains = np.empty(n_atoms, np.float32), np.empty(n_atoms, np.float32)
    # Floats that are not negative sort like their bits, and an integer maximum vectorises.
    bits = gains.view(np.int32)
    for frame in range(len(correlations)):
        correlation, support, code = correlations[frame], supports[frame], codes[frame]
        for j in range(n_atoms):
            unspanned[j], gains[j] = gram[j, j], correlation[j] * correlation[j]
        size, negligible = 0, np.float32(0)
        while True:
            top, best = np.int32(0), np.int32(n_atoms)
            for j in range(n_atoms):
                top = max(top, bits[j])
            for j in range(n_atoms):
                best = min(best, np.int32(j) if bits[j] == top else np.int32(n_atoms))
            if gains[best] <= negligible:
                break
            negligible = max(negligible, EXPLAINED * gains[best])
            length = np.sqrt(unspanned[best])
            weight = correlation[best] / length
            support[size], code[size] = best, weight
            direction, products = basis[size], gram[best]
            size += 1
            if size == n_nonzero:
                direction[best] = length
                break
            for j in range(n_atoms):
                direction[j] = products[j]
            for i in range(size - 1):
                earlier = basis[i]
                overlap = earlier[best]
                for j in range(n_atoms):
                    direction[j] -= overlap * earlier[j]
            scale = np.float32(1) / length
            for j in range(n_atoms):
                part = direction[j] * scale
                left, rest = unspanned[j] - part * part, correlation[j] - weight * part
                direction[j], unspanned[j], correlation[j] = part, left, rest
                gains[j] = rest * rest / left if left > DEPENDENT else np.float32(0)
        for i in range(size - 1, -1, -1):
            for k in range(i + 1, size):
                code[i] -= basis[i, support[k]] * code[k]
            code[i] /= basis[i, support[i]]


@jit
def sweep(residuals: Array, atoms: Array, starts: Array, users: Array, codes: Array) -> Array:
    """Refit each atom in turn, and its coefficients, to the frames that use it.

    The codes come in compressed columns. `residuals` is kept up to date. Returns the new atoms
    before scaling, whose length grows with the energy that they explain.
    """
    width = atoms.shape[1]
    pulls = np.zeros_like(atoms)
    for k in range(len(atoms)):
        atom, pull, energy = atoms[k], pulls[k], np.float32(0)
        for i in range(starts[k], starts[k + 1]):
            residual, code = residuals[users[i]], codes[i]
            for j in range(width):
                residual[j] += code * atom[j]
                pull[j] += code * residual[j]
        for j in range(width):
            energy += pull[j] * pull[j]
        if energy == 0:
            continue
        for i in range(starts[k], starts[k + 1]):
            residual, code = residuals[users[i]], np.float32(0)
            for j in range(width):
                code += residual[j] * pull[j]
            code /= energy
            for j in range(width):
                residual[j] -= code * pull[j]
    return pulls
