"""LDA and Gaussian PLDA, both trained from sums over speakers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from daskspk.arrays import Array, unit_rows


@dataclass(frozen=True)
class SpeakerSums:
    counts: Array  # (speakers,)
    sums: Array  # (speakers, dimensions)
    scatter: Array  # (dimensions, dimensions): the sum of all outer products

    def __add__(self, other: Self) -> SpeakerSums:
        return SpeakerSums(
            self.counts + other.counts, self.sums + other.sums, self.scatter + other.scatter
        )

    def split(self) -> tuple[Array, Array, Array, Array]:
        """The mean of speakers; their counts and centred means; the scatter within them."""
        counts, sums = self.counts[self.counts > 0], self.sums[self.counts > 0]
        means = sums / counts[:, None]
        return means.mean(axis=0), counts, means - means.mean(axis=0), self.scatter - sums.T @ means


def accumulate(vectors: Array, speakers: Array, n_speakers: int) -> SpeakerSums:
    """Sums of (utterances, dimensions) vectors, whose speakers are numbered from zero."""
    precise, size = vectors.astype(float), len(vectors)
    members = scipy.sparse.csc_array(
        (np.ones(size), speakers, np.arange(size + 1)), shape=(n_speakers, size)
    )
    counts = np.bincount(speakers, minlength=n_speakers)
    return SpeakerSums(counts, members @ precise, precise.T @ precise)


@dataclass(frozen=True)
class Lda:
    centre: Array  # (dimensions,)
    directions: Array  # (kept, dimensions)

    def project(self, vectors: Array) -> Array:
        """Centre, project and normalise to length one."""
        return unit_rows((vectors - self.centre) @ self.directions.T)


def train_lda(sums: SpeakerSums, dimensions: int, smoothing: float) -> Lda:
    """The directions that part speakers best, scaled to unit variance within a speaker."""
    centre, counts, means, scatter = sums.split()
    between = means.T @ means / len(means)
    within = _smooth(scatter / max(counts.sum() - len(counts), 1), smoothing, between)
    directions = scipy.linalg.eigh(between, within)[1]
    return Lda(centre, np.ascontiguousarray(directions.T[::-1][:dimensions]))


@dataclass(frozen=True)
class Plda:
    """The two-covariance model, in the basis where within is I and between is diagonal."""

    centre: Array  # (dimensions,)
    directions: Array  # (dimensions, dimensions)
    between: Array  # (dimensions,)

    def enrol(self, means: Array, counts: Array) -> Array:
        """A row per model, from the mean of its vectors and their number."""
        posterior = self._posterior(counts)
        expected = counts[:, None] * posterior * self._whiten(means)
        linear = expected / (1 + posterior)
        constant = np.log((1 + self.between) / (1 + posterior)) - expected * linear
        return np.column_stack([linear, 0.5 * constant.sum(axis=1), counts]).astype(np.float32)

    def score(self, vectors: Array, models: Array) -> Array:
        """(vectors, models): log P(same speaker) − log P(different speakers)."""
        # Models of one size share their quadratic term, which halves the product.
        counts, sizes = np.unique(models[:, -1], return_inverse=True)
        curvatures = 0.5 * (1 / (1 + self.between) - 1 / (1 + self._posterior(counts)))
        white = self._whiten(vectors)
        terms = white, np.ones((len(white), 1)), white**2 @ curvatures.T
        weights = np.hstack([models[:, :-1], sizes[:, None] == np.arange(len(counts))])
        scores: Array = np.hstack(terms, dtype=np.float32) @ weights.T
        return scores

    def _posterior(self, counts: Array) -> Array:
        """The variances of a voice, once that many vectors of it are known."""
        variances: Array = self.between / (counts[:, None] * self.between + 1)
        return variances

    def _whiten(self, vectors: Array) -> Array:
        centred = (vectors - self.centre).astype(np.float32, copy=False)
        white: Array = centred @ self.directions.T.astype(np.float32)
        return white


def train_plda(sums: SpeakerSums, iterations: int, smoothing: float) -> Plda:
    """EM. Where both covariances are diagonal, no speaker needs a matrix inverse of its own."""
    centre, counts, means, scatter = sums.split()
    sizes, between = counts[:, None], means.T @ means / len(means)
    within = _smooth(scatter / max(counts.sum() - len(counts), 1), 0, between)
    for _ in range(iterations):
        spread, basis = scipy.linalg.eigh(between, within)
        spread, back, white = np.maximum(spread, 0), within @ basis, means @ basis
        variances = spread / (sizes * spread + 1)
        voices = sizes * variances * white
        misses = np.sqrt(sizes) * (white - voices)
        between = back @ (voices.T @ voices + np.diag(variances.sum(axis=0))) @ back.T / len(means)
        unsure = back @ (misses.T @ misses + np.diag(counts @ variances)) @ back.T
        within = _smooth((scatter + unsure) / counts.sum(), 0, between)
    spread, basis = scipy.linalg.eigh(between, within)
    spread = np.maximum(spread, 0)
    # Few training speakers span few directions, but new speakers differ in all of them.
    return Plda(centre, basis.T, (1 - smoothing) * spread + smoothing * spread.mean())


def _smooth(within: Array, share: float, between: Array) -> Array:
    """Shrink towards a sphere, always far enough to be positive definite."""
    size = len(within)
    sphere = share * np.trace(within) / size + 1e-6 * np.trace(within + between) / size + 1e-12
    smoothed: Array = (1 - share) * within + sphere * np.eye(size)
    return smoothed
