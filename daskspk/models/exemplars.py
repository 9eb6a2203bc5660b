"""Speakers as examples of their spectra, to which each test's own noise is added.

Each frame of a test is matched with the nearest example of a speaker. A frame that is no nearer
to that speaker than to a cohort of others is left out, as the enrolment may lack its sound.
"""

import numpy as np

from daskspk.arrays import TINY, Array, row_energy, unit_rows

ITERATIONS = 4
BLOCK_PRODUCTS = 2**19  # frames × examples that stay in the processor's cache
MAX_MODELS = 64


def cluster(spectra: Array, size: int, exponent: float) -> Array:
    """`size` typical rows of (frames, bands) powers, by k-means on their compressed values."""
    if len(spectra) <= size:
        return spectra[np.arange(size) % len(spectra)]
    rows = compressed(spectra, exponent)
    centres = rows[np.linspace(0, len(rows) - 1, size, dtype=int)]
    for _ in range(ITERATIONS):
        nearest = (rows @ centres.T - 0.5 * row_energy(centres)).argmax(axis=1)
        counts = np.bincount(nearest, minlength=size)[:, None]
        sums = np.column_stack([np.bincount(nearest, band, size) for band in rows.T])
        centres = np.where(counts, sums / np.maximum(counts, 1), centres).astype(np.float32)
    return compressed(centres, 1 / exponent)


def compressed(power: Array, exponent: float) -> Array:
    """The power function, in a form that NumPy vectorises."""
    values: Array = power + np.float32(TINY)
    np.log(values, out=values)
    values *= np.float32(exponent)
    np.exp(values, out=values)
    return values


def closeness(spectra: Array, examples: Array, noise: Array, exponent: float) -> Array:
    """(frames, models): minus the log cosine distance to each model's nearest example in noise.

    `examples` is (models, size, bands), and `noise` is (models, bands).
    """
    frames, found = unit_rows(compressed(spectra, exponent)), []
    for first in range(0, len(examples), MAX_MODELS):
        some = slice(first, first + MAX_MODELS)
        # With the models inside, the search for the nearest runs along whole rows.
        mixed = np.add(examples[some].swapaxes(0, 1), noise[some], order="C")
        units = unit_rows(compressed(mixed.reshape(-1, frames.shape[1]), exponent))
        rows = max(16, BLOCK_PRODUCTS // len(units))
        blocks = np.split(frames, range(rows, len(frames), rows))
        cosines = ((block @ units.T).reshape(len(block), *mixed.shape[:2]) for block in blocks)
        found.append(np.vstack([each.max(axis=1) for each in cosines]))
    result: Array = -np.log(np.maximum(1 - np.hstack(found), 1e-6))
    return result


def score(own: Array, cohort: Array) -> Array:
    """From the `closeness` of some models and of the cohort, each model's T-normalised score."""
    usual = cohort.mean(axis=1, keepdims=True)
    ours, theirs = (np.square(np.maximum(each - usual, 0)).mean(axis=0) for each in (own, cohort))
    scores: Array = (ours - theirs.mean()) / (theirs.std() + 1e-6)
    return scores
