"""Diagonal Gaussian mixtures: EM, Baum-Welch statistics, MAP adaptation and scoring."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from daskspk import simd
from daskspk.arrays import Array
from daskspk.models._mixture import exponentiate, shifted_ratios, strongest

BLOCK_SCORES = 2**17  # frames × components that stay in the processor's cache
VARIANCE_FLOOR = 0.01  # of the data's own variance
LEAST_OCCUPANCY = 1.0
SPLIT_ITERATIONS = 5


@dataclass(frozen=True)
class Gmm:
    weights: Array  # (components,)
    means: Array  # (components, dimensions)
    variances: Array  # (components, dimensions)

    @cached_property
    def natural(self) -> Array:
        """The matrix that takes [1, x, x²] to each component's weighted log density."""
        means, variances = self.means.astype(float), self.variances.astype(float)
        spread = (means**2 / variances + np.log(2 * np.pi * variances)).sum(axis=1)
        constant = np.log(self.weights) - 0.5 * spread
        return np.vstack([constant, (means / variances).T, -0.5 / variances.T], dtype=np.float32)

    @cached_property
    def scales(self) -> Array:
        """One over each standard deviation."""
        scales: Array = 1 / np.sqrt(self.variances)
        return scales


@dataclass(frozen=True)
class GmmSums:
    moments: Array  # (components, 1 + 2 × dimensions): posterior-weighted sums of [1, x, x²]
    log_likelihood: float

    def __add__(self, other: Self) -> GmmSums:
        return GmmSums(self.moments + other.moments, self.log_likelihood + other.log_likelihood)


def accumulate(gmm: Gmm, frames: Array, orders: int = 2) -> GmmSums:
    """The E-step on (frames, dimensions), for moments up to `orders`."""
    width = 1 + orders * frames.shape[1]
    moments, log_likelihood = np.zeros((width, len(gmm.weights))), 0.0
    for powers, scores in _densities(gmm, frames):
        totals, shares = np.empty(len(scores)), np.empty(len(scores), np.float32)
        exponentiate(scores, totals, shares)
        moments += (powers[:, :width] * shares[:, None]).T @ scores
        log_likelihood += totals.sum()
    return GmmSums(moments.T, float(log_likelihood))


def estimate(sums: GmmSums, previous: Gmm) -> Gmm:
    """The M-step. A component that has lost its frames keeps its place and shape."""
    occupancy = sums.moments[:, :1]
    means, squares = np.hsplit(sums.moments[:, 1:] / np.maximum(occupancy, 1e-10), 2)
    weights = np.maximum(occupancy[:, 0] / occupancy.sum(), 1e-10)
    overall = weights @ squares - (weights @ means) ** 2
    variances = np.maximum(squares - means**2, np.maximum(VARIANCE_FLOOR * overall, 1e-4))
    alive = occupancy >= LEAST_OCCUPANCY
    return Gmm(
        weights.astype(np.float32),
        np.where(alive, means, previous.means).astype(np.float32),
        np.where(alive, variances, previous.variances).astype(np.float32),
    )


def frames_to_grow(components: int) -> int:
    """How many are enough for a first mixture."""
    return max(100 * components, 20_000)


def grow(frames: Array, components: int, random: np.random.Generator) -> Gmm:
    """A first mixture: split the heaviest components, with a little EM after each round."""
    unit = np.ones((1, frames.shape[1]), np.float32)
    gmm = Gmm(unit[:, 0], 0 * unit, unit)
    gmm = estimate(accumulate(gmm, frames), gmm)
    while (size := len(gmm.weights)) < components:
        heavy = np.argsort(-gmm.weights, kind="stable")[: components - size]
        step = 0.2 * random.choice([-1, 1], gmm.means[heavy].shape) / gmm.scales[heavy]
        rows = np.r_[:size, heavy]
        weights, means = gmm.weights[rows] / np.bincount(rows)[rows], gmm.means[rows]
        means[heavy] -= step
        means[size:] += step
        gmm = Gmm(weights, means, gmm.variances[rows])
        some = frames[:: max(1, len(frames) // frames_to_grow(len(rows)))]
        for _ in range(SPLIT_ITERATIONS):
            gmm = estimate(accumulate(gmm, some), gmm)
    return gmm


def baum_welch(ubm: Gmm, frames: Array) -> tuple[Array, Array]:
    """Zeroth-order (components,) and first-order (components, dimensions) statistics.

    The first order is centred on the UBM's means and in its standard deviations, so that
    nothing downstream needs the UBM.
    """
    moments = accumulate(ubm, frames, orders=1).moments
    first_order = (moments[:, 1:] - moments[:, :1] * ubm.means) * ubm.scales
    return moments[:, 0].astype(np.float32), first_order.astype(np.float32)


def adapt(zeroth_order: Array, first_order: Array, relevance: float) -> Array:
    """MAP adaptation: how far each mean moves from the UBM's, in standard deviations."""
    shifts: Array = first_order / (zeroth_order[..., None] + np.float32(relevance))
    return shifts


class Packed(NamedTuple):
    """Some models, as `score` reads them."""

    panels: Array
    models: int


def pack(shifts: Array) -> Packed:
    """From (models, components, dimensions) shifts."""
    count, components, width = shifts.shape
    terms = np.zeros((count, components, width // 2 * 2 + 2), np.float32)
    terms[..., :width], terms[..., width] = shifts, -0.5 * np.square(shifts).sum(axis=2)
    panels = simd.panels(terms.reshape(count, -1))
    return Packed(panels.reshape(-1, *terms.shape[1:], simd.LANES), count)


def top_components(ubm: Gmm, frames: Array, top: int) -> tuple[Array, Array]:
    """Each frame's `top` best components, and their log densities."""
    shape = (len(frames), min(top, len(ubm.weights)))
    components, values, start = np.zeros(shape, np.int32), np.empty(shape, np.float32), 0
    for _, scores in _densities(ubm, frames):
        rows = slice(start, start + len(scores))
        strongest(scores, components[rows], values[rows])
        start += len(scores)
    return components, values


def score(ubm: Gmm, packed: Packed, frames: Array, best: tuple[Array, Array]) -> Array:
    """Each model's mean log-likelihood ratio against the UBM, on the `top_components` alone."""
    sums = shifted_ratios(frames, ubm.means, ubm.scales, *best, packed.panels)
    return sums[: packed.models] / len(frames)


def _densities(gmm: Gmm, frames: Array) -> Iterator[tuple[Array, Array]]:
    """Blocks of [1, x, x²] and of weighted log densities. Each block overwrites the last."""
    width, size = frames.shape[1], max(1, min(len(frames), BLOCK_SCORES // len(gmm.weights), 1024))
    powers = np.ones((size, 1 + 2 * width), np.float32)
    scores = np.empty((size, len(gmm.weights)), np.float32)
    for start in range(0, len(frames), size):
        block = frames[start : start + size]
        rows = powers[: len(block)]
        rows[:, 1 : 1 + width], rows[:, 1 + width :] = block, np.square(block)
        yield rows, np.matmul(rows, gmm.natural, out=scores[: len(block)])
