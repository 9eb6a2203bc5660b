"""What sparse coding sees: compressed magnitude spectra, with their neighbours in time."""

from dataclasses import dataclass

import numpy as np

from daskspk.arrays import TINY, Array, row_energy

GAP = 2  # frames between the spectra of a patch


@dataclass(frozen=True)
class Patches:
    frames: Array  # (frames, context × bands), from a spectrogram whose mean energy is one
    energy: Array  # (frames,), of the middle spectrum

    @classmethod
    def of(cls, magnitudes: Array, filters: Array | None, exponent: float, context: int) -> Patches:
        """With no filters, an exponent of one and a context of one, these are plain spectra."""
        if filters is not None:
            magnitudes = magnitudes * filters.any(axis=0)
        energy = row_energy(magnitudes)
        scale = np.float32(1 / (energy.mean() + TINY))
        power = np.square(magnitudes) * scale
        spectra = (power if filters is None else power @ filters.T) ** np.float32(exponent / 2)
        rows = np.arange(len(spectra))[:, None] + GAP * (np.arange(context) - context // 2)
        return cls(
            spectra[np.clip(rows, 0, len(spectra) - 1)].reshape(len(rows), -1), energy * scale
        )

    def surrounding_energy(self, context: int) -> Array:
        """The energy of all that each patch covers."""
        width = min(GAP * (context - 1) + 1, len(self.energy))
        padded = np.pad(self.energy, (width // 2, (width - 1) // 2), mode="edge")
        return np.convolve(padded, np.ones(width), "valid")
