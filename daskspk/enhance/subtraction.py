"""Spectral subtraction."""

from typing import Annotated

import numpy as np
from pydantic import Field

from daskspk.arrays import TINY, Array
from daskspk.enhance.base import Floor, SpectralEnhancer, noise_power, power_ratio
from daskspk.features.spectra import Analysis
from daskspk.settings.section import Share


class Subtraction(SpectralEnhancer):
    """Power spectral subtraction, with Berouti's over-subtraction and floor."""

    name = "ss"

    quiet: Share = 0.2
    over: Annotated[float, Field(ge=1)] = 2.0
    floor: Floor = -15.0

    def enhance(self, magnitudes: Array, analysis: Analysis) -> Array:
        power = np.square(magnitudes)
        noise = noise_power(power, self.quiet)
        snr = 10 * np.log10(power.sum(axis=1, keepdims=True) / noise.sum() + TINY)
        factor = 1 + (self.over - 1) * (1 - np.clip(snr, -5, 20) / 20)
        enhanced: Array = np.sqrt(
            np.maximum(power - factor * noise, power_ratio(self.floor) * noise)
        )
        return enhanced
