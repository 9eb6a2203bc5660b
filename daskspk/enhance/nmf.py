"""Enhancement by non-negative matrix factorisation."""

from typing import Annotated

import numpy as np
from pydantic import Field

from daskspk.arrays import Array, row_energy
from daskspk.enhance.base import Block, Floor, SpectralEnhancer
from daskspk.features.activity import quietest
from daskspk.features.spectra import Analysis
from daskspk.settings.section import Count, Share

SMALL = np.float32(1e-9)


def factorise(
    data: Array, fixed: Array, free: int, sparsity: float, iterations: int
) -> tuple[Array, Array]:
    """Fit `weights @ bases` to (frames, bins) data, by Kullback-Leibler divergence.

    The bases are the `fixed` rows, then `free` learnt ones; each adds up to one. The weights of
    the learnt ones cost `sparsity` times their sum. scikit-learn cannot hold some bases fixed.
    """
    random, known = np.random.default_rng(0), len(fixed)
    jitter = random.uniform(0.5, 1.5, (free, data.shape[1])).astype(np.float32)
    bases = np.vstack([fixed, jitter * (data.mean(axis=0) + SMALL)])
    bases /= bases.sum(axis=1, keepdims=True)
    weights = np.repeat(data.sum(axis=1, keepdims=True) / len(bases), len(bases), axis=1)
    cost = np.float32(1) + np.float32(sparsity) * (np.arange(len(bases)) >= known)
    ratios = np.empty_like(data)
    for _ in range(iterations):
        # One E-step serves both updates, as in PLCA, and the divergence still never rises.
        np.matmul(weights, bases, out=ratios)
        ratios += SMALL
        np.divide(data, ratios, out=ratios)
        learnt = bases[known:] * (weights[:, known:].T @ ratios) + SMALL
        weights = weights * (ratios @ bases.T) / cost + SMALL
        bases[known:] = learnt / learnt.sum(axis=1, keepdims=True)
    return weights, bases


class Nmf(SpectralEnhancer):
    """Learn noise bases from the quietest frames, then speech bases for what those leave."""

    name = "nmf"
    seconds_per_second = 1.2e-3

    block: Block = 3.0
    quiet: Share = 0.2
    noise_bases: Annotated[Count, Field(le=256)] = 2
    speech_bases: Annotated[Count, Field(le=256)] = 16
    sparsity: Annotated[float, Field(ge=0)] = 0.05
    iterations: Annotated[Count, Field(le=1000)] = 30
    floor: Floor = -20.0

    def enhance(self, magnitudes: Array, analysis: Analysis) -> Array:
        scale = magnitudes.mean() or np.float32(1)
        data, known = magnitudes / scale, self.noise_bases
        quiet = data[np.sort(quietest(row_energy(data), self.quiet))]
        noise = factorise(quiet, quiet[:0], known, 0, self.iterations)[1]
        weights, bases = factorise(data, noise, self.speech_bases, self.sparsity, self.iterations)
        speech = np.square(weights[:, known:] @ bases[known:])
        gains = speech / (speech + np.square(weights[:, :known] @ noise) + SMALL)
        enhanced: Array = magnitudes * np.maximum(gains, np.float32(10 ** (self.floor / 20)))
        return enhanced
