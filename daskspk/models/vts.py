"""A clean speech model, moved into one utterance's noise by a vector Taylor series.

Features are log band powers and their deltas. In that domain noise acts on each band alone, and
full covariances let the bands that it spares speak for those that it drowns. The result is
Baum-Welch statistics as if of clean speech, so any back end that takes statistics can follow.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from daskspk.arrays import Array
from daskspk.models._mixture import exponentiate
from daskspk.models.gmm import Gmm

BLOCK = 256
FAINTEST = 0.01  # a posterior below this adds nothing to a covariance
POOLED_FRAMES = 50  # the pull of each covariance towards the mean one
NOISE_FRAMES = 20  # the pull of the noise's covariance towards its diagonal
LEAST_VARIANCE = 2e-4
# Speech and noise of like power add up with a random phase. This scales that variance.
PHASE, DELTA_PHASE = 0.4, 0.06
# The deviations, in nepers, of the error in each band's noise level and in the speech level.
NOISE_DOUBT, LEVEL_DOUBT = 0.5, 0.7


@dataclass(frozen=True)
class FullGmm:
    weights: Array  # (components,)
    means: Array  # (components, dimensions)
    covariances: Array  # (components, dimensions, dimensions)

    @classmethod
    def rotated(cls, gmm: Gmm, basis: Array) -> FullGmm:
        """From a diagonal mixture of `frames @ basis.T`, for an orthonormal basis."""
        return cls(gmm.weights, gmm.means @ basis, (basis.T * gmm.variances[:, None]) @ basis)

    @cached_property
    def roots(self) -> Array:
        return np.linalg.cholesky(self.covariances)

    @cached_property
    def whiteners(self) -> Array:
        return np.array([scipy.linalg.lapack.strtri(root, lower=1)[0] for root in self.roots])

    def posteriors(self, frames: Array, temperature: float = 1.0) -> Array:
        """(frames, components)."""
        whiteners, (size, width) = self.whiteners, self.means.shape
        centres = whiteners @ self.means[..., None]
        affine = np.concatenate([whiteners, -centres], axis=2).reshape(size * width, -1)
        scores = np.empty((len(frames), size), np.float32)
        for start in range(0, len(frames), BLOCK):
            block = np.pad(frames[start : start + BLOCK], ((0, 0), (0, 1)), constant_values=1)
            white = (block @ affine.T).reshape(-1, size, width)
            scores[start : start + BLOCK] = np.einsum("tcd,tcd->tc", white, white)
        constants = np.log(self.weights) + np.log(whiteners.diagonal(0, 1, 2)).sum(axis=1)
        scores = (constants - 0.5 * scores) / np.float32(temperature)
        shares = np.empty(len(scores), np.float32)
        exponentiate(scores, np.empty(len(scores)), shares)
        posteriors: Array = scores * shares[:, None]
        return posteriors


@dataclass(frozen=True)
class FullSums:
    moments: Array  # (components, 1 + dimensions, 1 + dimensions): outer products of [1, x]

    def __add__(self, other: Self) -> FullSums:
        return FullSums(self.moments + other.moments)


def accumulate(gmm: FullGmm, frames: Array) -> FullSums:
    rows, moments = np.pad(frames.astype(float), ((0, 0), (1, 0)), constant_values=1), []
    for weights in gmm.posteriors(frames).T:
        own = np.flatnonzero(weights > FAINTEST)
        moments.append((rows[own].T * weights[own]) @ rows[own])
    return FullSums(np.array(moments))


def estimate(sums: FullSums) -> FullGmm:
    counts = sums.moments[:, :1, :1] + 1e-9
    means = sums.moments[:, :1, 1:] / counts
    scatters = sums.moments[:, 1:, 1:] - counts * means.mT * means
    pooled = scatters.sum(axis=0) / counts.sum()
    covariances = (scatters + POOLED_FRAMES * pooled) / (counts + POOLED_FRAMES)
    covariances += LEAST_VARIANCE * np.eye(len(pooled))
    parts = counts.ravel() / counts.sum(), means[:, 0], covariances
    return FullGmm(*(part.astype(np.float32) for part in parts))


def in_noise(clean: FullGmm, noise: Array, passed: Array) -> tuple[FullGmm, Array]:
    """The mixture over the `passed` features, and the slope of each on its clean self.

    `noise` is (frames, features) of noise alone.
    """
    means, covariances, noise = clean.means[:, passed], clean.covariances, noise[:, passed]
    if not passed.all():
        covariances = covariances[:, passed][:, :, passed]
    bands = means.shape[1] // 2
    level = noise[:, :bands].mean(axis=0)
    centred = noise - np.r_[level, 0 * level]
    spread = centred.T @ centred / (len(noise) + NOISE_FRAMES)
    np.fill_diagonal(spread, np.square(centred).mean(axis=0) + 5 * LEAST_VARIANCE)

    static = np.logaddexp(means[:, :bands], level)
    slopes = np.tile(np.exp(means[:, :bands] - static), 2)
    rest = 1 - slopes
    mixed = covariances * slopes[:, None] * slopes[..., None]
    mixed += spread * rest[:, None] * rest[..., None]
    diagonal = np.arange(2 * bands)
    mixed[:, diagonal, diagonal] += slopes * rest * np.repeat([PHASE, DELTA_PHASE], bands)
    moved = np.hstack([static, (slopes * means)[:, bands:]])
    return FullGmm(clean.weights, moved, mixed), slopes


def statistics(
    clean: FullGmm, frames: Array, noise: Array, passed: Array, temperature: float, most: float
) -> tuple[Array, Array]:
    """Zeroth and first orders, centred and whitened like those of `gmm.baum_welch`.

    A frame counts for the share of its information that the noise leaves. Frames of one sound
    in one utterance are alike, so no component counts for more than `most` of them.
    """
    noisy, slopes = in_noise(clean, noise, passed)
    frames, bands = frames[:, passed], slopes.shape[1] // 2
    posteriors = noisy.posteriors(frames, temperature)
    posteriors /= 1 + posteriors.sum(axis=0) / np.float32(most)
    counts = posteriors.sum(axis=0)[:, None]
    whiteners = noisy.whiteners
    errors = whiteners @ (posteriors.T @ frames - counts * noisy.means)[..., None]

    # What a wrong noise spectrum or speech level would explain says nothing of the speaker.
    statics, speech = whiteners[:, :, :bands], slopes[:, :bands]
    by_noise = statics * (NOISE_DOUBT * (1 - speech[:, None]))
    doubts = np.concatenate([by_noise, statics @ (LEVEL_DOUBT * speech[..., None])], axis=2)
    weighed, flat = doubts * counts[..., None], doubts.reshape(-1, bands + 1)
    precision = flat.T @ weighed.reshape(flat.shape) + np.eye(bands + 1)
    errors[..., 0] -= weighed @ np.linalg.solve(precision, flat.T @ errors.ravel()).astype("f4")

    # From a whitened shift of the clean mean to the whitened shift that it makes in the noise.
    gains = (whiteners * slopes[:, None]) @ clean.roots[:, passed]
    kept = np.einsum("cij,cij->c", gains, gains) / clean.means.shape[1]
    return counts[:, 0] * kept, (errors.mT @ gains)[:, 0]


def score(zeroth_order: Array, first_order: Array, shifts: Array) -> Array:
    """(tests, models): how far each test leans along each model's shift, in standard errors.

    A likelihood ratio would also charge for the shift's length, and did far worse in noise.
    """
    leaning = first_order.reshape(len(first_order), -1) @ shifts.reshape(len(shifts), -1).T
    scores: Array = leaning / np.sqrt(zeroth_order @ np.square(shifts).sum(axis=2).T + 1e-12)
    return scores
