"""Speaker recognition by morphological component analysis (He, Chen and Han).

Dictionaries are kept at speech level: an atom's length is that of the frames that use it. Coding
uses atoms and frames of length one, so that one penalty suits any gain.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from daskspk.arrays import TINY, Array, row_energy, unit_rows
from daskspk.models._compression import compress_sums
from daskspk.sparse import ksvd, omp
from daskspk.sparse.lasso import Coder

type Pruning = Literal["usage", "coherence", "printed"]

CONVERGED = 0.01
QUIET_FRAMES_PER_ATOM = 5
LEAST_SPEECH = 0.05  # of an utterance's energy


def at_speech_level(atoms: Array, frames: Array, n_nonzero: int) -> Array:
    """Give each unit atom the geometric mean length of the frames that use it."""
    use = abs(omp(unit_rows(frames), atoms, n_nonzero))
    levels = 0.5 * np.log(row_energy(frames) + TINY)
    typical = (levels @ use + 1e-6 * levels.mean()) / (use.sum(axis=0) + 1e-6)
    # An atom and its negative code alike, but only one of them is a spectrum.
    scaled: Array = atoms * np.copysign(np.exp(typical), atoms.sum(axis=1))[:, None]
    return scaled.astype(np.float32)


def prune(
    atoms: Array, background: Array, frames: Array, size: int, rule: Pruning, n_nonzero: int
) -> Array:
    """Algorithm 1: cut a speaker's dictionary down to `size` atoms."""
    if rule == "usage":
        usage = abs(omp(frames, atoms, n_nonzero)).sum(axis=0)
        order = np.argsort(-usage, kind="stable")[: min(size, np.count_nonzero(usage))]
        return atoms[order]
    coherence = np.abs(atoms @ background.T)
    # As printed it ranks by the *least* like background atom, and its "<" keeps one too few.
    ranks = coherence.min(axis=1) if rule == "printed" else coherence.max(axis=1)
    return atoms[np.argsort(ranks, kind="stable")[: max(1, size - (rule == "printed"))]]


def learn_noise(
    coder: Coder, frames: Array, start: Array, size: int, rounds: int, threshold: float
) -> Array:
    """Algorithm 2: fit noise atoms, by K-SVD, to what the speech atoms leave of unit frames.

    As printed it loops until the mean L1 norm is under the threshold, which may never happen;
    this also stops when the norm settles, or after `rounds`.
    """
    noise, n_speech, before = start, len(coder.atoms), np.inf
    for _ in range(rounds):
        codes = coder.extended(noise).code(frames)
        norm = abs(codes).sum() / len(frames)
        if abs(before - norm) <= CONVERGED * norm:
            break
        residuals = frames - codes[:, :n_speech] @ coder.atoms
        if not len(noise):
            noise = residuals[np.linspace(0, len(frames) - 1, min(size, len(frames)), dtype=int)]
        noise, before = ksvd(residuals, noise, 1, 3, replace_idle=False), norm
        if norm < threshold:
            break
    return noise


def first_noise_atoms(quiet: Array, size: int) -> Array:
    """Averages of runs of the quietest frames. A short utterance supports only a few."""
    count = int(np.clip(len(quiet) // QUIET_FRAMES_PER_ATOM, 1, size))
    return unit_rows(np.array([run.mean(axis=0) for run in np.array_split(quiet, count)]))


@dataclass(frozen=True)
class Noise:
    """A test's noise as a power spectrum, at its level beside the speech."""

    power: Array
    exponent: float

    @classmethod
    def of(cls, frame: Array, share: float, exponent: float) -> Noise:
        """From a typical frame of a noise that has that share of an utterance's energy."""
        return cls(powers_of(frame, exponent) / np.float32(max(1 - share, LEAST_SPEECH)), exponent)

    def added_to(self, powers: Array) -> Array:
        """(atoms, features) powers as the unit atoms that they would be in this noise.

        Compressed spectra do not add, so noise atoms beside clean ones cannot explain a noisy
        frame. Powers do add. This step is not in the paper.
        """
        compress_sums(powers, self.power, self.exponent / 2, mixed := np.empty_like(powers))
        return mixed


def powers_of(atoms: Array, exponent: float) -> Array:
    powers: Array = np.maximum(atoms, 0) ** np.float32(2 / exponent)
    return powers


@dataclass(frozen=True)
class JointDictionary:
    """All speakers' atoms, if any, then the background's."""

    coder: Coder
    powers: Array  # (atoms, features): each atom as a power spectrum at speech level
    owners: Array  # (atoms,): the background counts as one more speaker
    n_speakers: int

    @classmethod
    def of(
        cls, speakers: Sequence[Array], background: Array, penalty: float, exponent: float
    ) -> JointDictionary:
        """Each speaker has (atoms, features), padded with zeros."""
        atoms = np.vstack(parts := [*speakers, background])
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        atoms, owners = atoms[real := atoms.any(axis=1)], owners[real]
        coder = Coder.prepare(unit_rows(atoms), penalty)
        return cls(coder, powers_of(atoms, exponent), owners, len(speakers))

    def shares(self, coder: Coder, frames: Array) -> Array:
        """Equation 6, over its sum: each speaker's share of the L1 mass on speakers' atoms."""
        codes = coder.code(unit_rows(frames))
        speech = codes.indices < len(self.owners)
        mass = np.bincount(
            self.owners[codes.indices[speech]], np.abs(codes.data[speech]), self.n_speakers + 1
        )
        shares: Array = mass[:-1] / (mass[:-1].sum() + TINY)
        return shares


@dataclass(frozen=True)
class Claims:
    """Speakers to verify. The paper only identifies, where each score rests on all the others."""

    units: Array  # (speakers, atoms, features), padded with zeros
    powers: Array
    padding: Array  # (speakers, atoms)

    @classmethod
    def of(cls, speakers: Array, exponent: float) -> Claims:
        units = unit_rows(speakers.reshape(-1, speakers.shape[2])).reshape(speakers.shape)
        return cls(units, powers_of(speakers, exponent), ~speakers.any(axis=2))

    def shares(self, background: Coder, frames: Array, noise: Noise | None, wanted: Array) -> Array:
        """Each wanted speaker's share of the L1 mass, coded with the background and no one else."""
        atoms = (self.powers if noise else self.units)[wanted]
        if noise:
            atoms = noise.added_to(atoms.reshape(-1, atoms.shape[2])).reshape(atoms.shape)
            atoms[self.padding[wanted]] = 0
        own, whole = background.masses(unit_rows(frames), atoms).T
        shares: Array = own / (whole + TINY)
        return shares
