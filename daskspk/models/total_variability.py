"""The total variability space: its training by EM, and i-vectors.

Statistics come centred and whitened, as `gmm.baum_welch` gives them. Symmetric matrices are
packed.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from daskspk.arrays import Array
from daskspk.models import symmetric

BLOCK = 384
STRIP = 2**21  # entries of a product that are made, and added, while in the cache
RIDGE = 1e-3  # keeps a component that no frame visits solvable


@dataclass(frozen=True)
class TotalVariability:
    loadings: Array  # (components, dimensions, rank)

    @classmethod
    def start(cls, shape: tuple[int, int, int], random: np.random.Generator) -> TotalVariability:
        return cls(random.standard_normal(shape, np.float32) * np.float32(0.2 / shape[2] ** 0.5))

    @property
    def rank(self) -> int:
        return int(self.loadings.shape[2])

    @cached_property
    def products(self) -> Array:
        """Each component's TᵀT, packed."""
        products = np.empty((len(self.loadings), symmetric.packed_size(self.rank)), np.float32)
        for some in symmetric.stacks(len(products), self.rank):
            loadings = self.loadings[some]
            # Given one array twice, NumPy would call syrk, and be slow to mirror its result.
            symmetric.pack(loadings.mT @ loadings.copy(), products[some])
        return products


@dataclass(frozen=True)
class VariabilitySums:
    weighted: Array  # (components, packed): second moments of the i-vectors, by occupancy
    projected: Array  # (components, dimensions, rank): first-order statistics times i-vectors
    second_moment: Array  # (packed,)
    utterances: int

    def __add__(self, other: Self) -> VariabilitySums:
        return VariabilitySums(
            self.weighted + other.weighted,
            self.projected + other.projected,
            self.second_moment + other.second_moment,
            self.utterances + other.utterances,
        )

    def part(self, components: slice) -> VariabilitySums:
        """What the M-step needs for some of the components."""
        weighted, projected = self.weighted[components], self.projected[components]
        return VariabilitySums(weighted, projected, self.second_moment, self.utterances)


def extract(model: TotalVariability, zeroth_order: Array, first_order: Array) -> Array:
    """(utterances, rank) i-vectors from (utterances, components[, dimensions]) statistics."""
    blocks = _posteriors(model, [(zeroth_order, first_order)], with_moments=False)
    return np.vstack([means for *_, means in blocks])


def accumulate(model: TotalVariability, batches: Iterable[tuple[Array, Array]]) -> VariabilitySums:
    """The E-step over batches of zeroth- and first-order statistics."""
    weighted = np.empty_like(model.products)
    projected = np.empty_like(model.loadings)
    second_moment, utterances = np.zeros(model.products.shape[1]), 0
    for zeroth, first, moments, means in _posteriors(model, batches, with_moments=True):
        _add_product(weighted, zeroth, moments, anew=not utterances)
        _add_product(projected.reshape(-1, model.rank), first, means, anew=not utterances)
        second_moment += moments.sum(axis=0)
        utterances += len(means)
    return VariabilitySums(weighted, projected, second_moment, utterances)


def estimate(sums: VariabilitySums) -> Array:
    """The M-step, then the minimum-divergence step that keeps the prior a standard normal."""
    rank, loadings = sums.projected.shape[2], np.empty_like(sums.projected)
    for some in symmetric.stacks(len(loadings), rank):
        loadings[some] = _factors(sums.weighted[some], RIDGE).solve(sums.projected[some])
    root = symmetric.root(sums.second_moment / sums.utterances)
    rotated: Array = loadings.reshape(-1, rank) @ root
    return rotated.reshape(loadings.shape)


def _posteriors(
    model: TotalVariability, batches: Iterable[tuple[Array, Array]], *, with_moments: bool
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """By blocks: the statistics, the packed second moments if wanted, and the means."""
    buffer = np.empty((BLOCK, model.products.shape[1]), np.float32)
    for batch in batches:
        count = -(-len(batch[0]) // BLOCK)
        flat = (np.array_split(order.reshape(len(order), -1), count) for order in batch)
        for zeroth, first in zip(*flat, strict=True):
            packed = np.matmul(zeroth, model.products, out=buffer[: len(zeroth)])
            means = first @ model.loadings.reshape(-1, model.rank)
            for some in symmetric.stacks(len(means), model.rank):
                precisions = _factors(packed[some], 1)
                means[some] = precisions.solve(means[some, None])[:, 0]
                if with_moments:
                    symmetric.pack(precisions.into_inverses(), packed[some], outer=means[some])
            yield zeroth, first, packed, means


def _factors(packed: Array, ridge: float) -> symmetric.Factors:
    try:
        return symmetric.Factors.of(packed, ridge)
    except np.linalg.LinAlgError:
        remedy = "lower ivector.rank or ubm.components"
        raise ValueError(f"the statistics are degenerate; {remedy}") from None


def _add_product(total: Array, left: Array, right: Array, *, anew: bool) -> None:
    """total += leftᵀ right, with no temporary of its size. SciPy's sgemm would hold the GIL."""
    if anew:
        np.matmul(left.T, right, out=total)
        return
    step = max(128, STRIP // len(total))
    for start in range(0, total.shape[1], step):
        total[:, start : start + step] += left.T @ right[:, start : start + step]
