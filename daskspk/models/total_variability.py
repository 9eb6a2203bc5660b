"""The total variability space: its training by EM, and i-vectors.

Statistics come centred and whitened, as `gmm.baum_welch` gives them. Symmetric matrices are
in LAPACK's rectangular full packed form: half the memory and half the products of a full
matrix, and it factorises as fast, with no unpacking.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from daskspk.arrays import Array

BLOCK = 384
FORM = {"uplo": "L"}  # the half that OpenBLAS factorises faster
RIDGE = 1e-3  # keeps a component that no frame visits solvable


@dataclass(frozen=True)
class TotalVariability:
    loadings: Array  # (components, dimensions, rank)

    @classmethod
    def start(cls, shape: tuple[int, int, int], random: np.random.Generator) -> "TotalVariability":
        return cls(random.standard_normal(shape, np.float32) * np.float32(0.2 / shape[2] ** 0.5))

    @property
    def rank(self) -> int:
        return int(self.loadings.shape[2])

    @cached_property
    def products(self) -> Array:
        """Each component's TᵀT, packed."""
        products = np.zeros((len(self.loadings), self.rank * (self.rank + 1) // 2), np.float32)
        for loading, product in zip(self.loadings, products, strict=True):
            lapack.ssfrk(
                self.rank, len(loading), 1.0, loading.T, 0.0, product, overwrite_c=True, **FORM
            )
        return products


@dataclass(frozen=True)
class VariabilitySums:
    weighted: Array  # (components, packed): second moments of the i-vectors, by occupancy
    projected: Array  # (components, dimensions, rank): first-order statistics times i-vectors
    second_moment: Array  # (packed,)
    utterances: int

    def __add__(self, other: Self) -> "VariabilitySums":
        return VariabilitySums(
            self.weighted + other.weighted,
            self.projected + other.projected,
            self.second_moment + other.second_moment,
            self.utterances + other.utterances,
        )

    def part(self, components: slice) -> "VariabilitySums":
        """What the M-step needs for some of the components."""
        weighted, projected = self.weighted[components], self.projected[components]
        return VariabilitySums(weighted, projected, self.second_moment, self.utterances)


def extract(model: TotalVariability, zeroth_order: Array, first_order: Array) -> Array:
    """(utterances, rank) i-vectors from (utterances, components[, dimensions]) statistics."""
    return np.vstack([means for *_, means in _posteriors(model, zeroth_order, first_order)])


def accumulate(model: TotalVariability, batches: Iterable[tuple[Array, Array]]) -> VariabilitySums:
    """The E-step over batches of zeroth- and first-order statistics."""
    rank, utterances = model.rank, 0
    weighted = np.zeros(model.products.shape, np.float32)  # zeros_like would write them all
    projected = np.zeros(model.loadings.shape, np.float32)
    second_moment = np.zeros(model.products.shape[1])
    for batch in batches:
        for zeroth_order, first_order, moments, means in _posteriors(model, *batch):
            for moment, mean in zip(moments, means, strict=True):
                lapack.spftri(rank, moment, overwrite_a=True, **FORM)
                lapack.ssfrk(rank, 1, 1.0, mean[:, None], 1.0, moment, overwrite_c=True, **FORM)
            _add_product(weighted, zeroth_order, moments)
            _add_product(projected.reshape(-1, rank), first_order, means)
            second_moment += moments.sum(axis=0)
            utterances += len(means)
    return VariabilitySums(weighted, projected, second_moment, utterances)


def estimate(sums: VariabilitySums) -> Array:
    """The M-step, then the minimum-divergence step that keeps the prior a standard normal."""
    rank = sums.projected.shape[2]
    ridge, loadings = RIDGE * _identity(rank), np.empty_like(sums.projected)
    for weighted, projected, loading in zip(sums.weighted, sums.projected, loadings, strict=True):
        factor = _factorise(weighted + ridge, rank)
        loading[:] = lapack.spftrs(rank, factor, projected.T, **FORM)[0].T
    lower = lapack.dtfttr(rank, sums.second_moment / sums.utterances, **FORM)[0]
    root = lapack.dpotrf(lower, lower=True)[0].astype(np.float32)
    rotated: Array = loadings.reshape(-1, rank) @ root
    return rotated.reshape(loadings.shape)


def _posteriors(
    model: TotalVariability, zeroth_order: Array, first_order: Array
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """By blocks: the statistics, the Cholesky factors of the precisions, and the means."""
    rank, identity = model.rank, _identity(model.rank)
    count = -(-len(zeroth_order) // BLOCK)
    flat = first_order.reshape(len(first_order), -1)
    buffer = np.empty((-(-len(flat) // count), len(identity)), np.float32)
    for zeroth, first in zip(
        *(np.array_split(s, count) for s in (zeroth_order, flat)), strict=True
    ):
        factors = np.matmul(zeroth, model.products, out=buffer[: len(zeroth)])
        means = first @ model.loadings.reshape(-1, rank)
        for factor, mean in zip(factors, means, strict=True):
            factor += identity
            mean[:] = lapack.spftrs(rank, _factorise(factor, rank), mean[:, None], **FORM)[0][:, 0]
        yield zeroth, first, factors, means


def _identity(rank: int) -> Array:
    packed: Array = lapack.strttf(np.eye(rank, dtype=np.float32), **FORM)[0]
    return packed


def _factorise(packed: Array, rank: int) -> Array:
    if lapack.spftrf(rank, packed, overwrite_a=True, **FORM)[1]:
        raise ValueError("the statistics are degenerate; lower ivector.rank or ubm.components")
    return packed


def _add_product(total: Array, left: Array, right: Array) -> None:
    """total += leftᵀ right, with no temporary of the size of `total`."""
    blas.sgemm(1.0, right.T, left.T, 1.0, total.T, trans_b=True, overwrite_c=True)
