"""Enhancement by non-negative matrix factorisation."""

from typing import Annotated

import numpy as np
from pydantic import Field

from daskspk import simd
from daskspk.arrays import Array, row_energy
from daskspk.enhance.base import Block, Floor, SpectralEnhancer
from daskspk.features.activity import quietest
from daskspk.features.spectra import Analysis
from daskspk.jit import in_place
from daskspk.settings.section import Count, Share

SMALL = np.float32(1e-9)
CHUNK = 18  # frames whose ratios stay in the fastest cache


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
    rows, padded = simd.padded(data), simd.padded(bases)
    ratios, sums = simd.zeros(CHUNK, data.shape[1]), simd.zeros(2, *bases.shape)
    pulls = np.empty((CHUNK, len(bases)), np.float32)
    for _ in range(iterations):
        _update(rows, weights, padded, known, cost, ratios, pulls, *sums)
    return weights, padded[:, : data.shape[1]]


@in_place
def _update(
    data: Array,
    weights: Array,
    bases: Array,
    known: int,
    cost: Array,
    ratios: Array,
    pulls: Array,
    part: Array,
    sums: Array,
) -> None:
    """One E-step serves both updates, as in PLCA, and the divergence still never rises."""
    sums[:] = 0
    for start in range(0, len(data), CHUNK):
        own, rows = weights[start : start + CHUNK], data[start : start + CHUNK]
        simd.multiply(own, bases, ratios)
        for t in range(len(rows)):
            for j in range(rows.shape[1]):
                ratios[t, j] = rows[t, j] / (ratios[t, j] + SMALL)
        simd.multiply(own.T, ratios[: len(rows)], part)
        simd.inner(ratios[: len(rows)], bases, pulls)
        for k in range(len(bases)):
            for j in range(bases.shape[1]):
                sums[k, j] += part[k, j]
        for t in range(len(rows)):
            for k in range(len(bases)):
                own[t, k] = own[t, k] * pulls[t, k] / cost[k] + SMALL
    for k in range(known, len(bases)):
        total = np.float32(0)
        for j in range(bases.shape[1]):
            bases[k, j] = bases[k, j] * sums[k, j] + SMALL
            total += bases[k, j]
        for j in range(bases.shape[1]):
            bases[k, j] /= total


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
