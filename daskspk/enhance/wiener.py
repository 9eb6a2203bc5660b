"""Enhancers with a decision-directed a priori SNR."""

from functools import cache

import numpy as np
import scipy

from daskspk.arrays import Array
from daskspk.enhance._recursions import TABLE_STEP, decision_directed, track_minima
from daskspk.enhance.base import Floor, SpectralEnhancer, noise_power, power_ratio
from daskspk.features.spectra import Analysis
from daskspk.settings.section import Share


class Wiener(SpectralEnhancer):
    """The Wiener filter."""

    name = "wiener"

    quiet: Share = 0.2
    memory: Share = 0.98
    floor: Floor = -5.0

    def enhance(self, magnitudes: Array, analysis: Analysis) -> Array:
        power = np.square(magnitudes)
        noise, floor = self._noise(power, analysis), power_ratio(self.floor)
        enhanced: Array = np.sqrt(
            decision_directed(power / noise, self.memory, floor, self._excess()) * noise
        )
        return enhanced

    def _noise(self, power: Array, analysis: Analysis) -> Array:
        return noise_power(power, self.quiet)

    def _excess(self) -> Array:
        """A table of what the estimate adds to the Wiener filter's."""
        return np.zeros(2, np.float32)


class Mmse(Wiener):
    """Ephraim and Malah's minimum mean-square error estimate of the spectral amplitude."""

    name = "mmse"

    floor: Floor = -25.0

    def _excess(self) -> Array:
        return _amplitude_excess()


class Nne(Wiener):
    """A Wiener filter on Rangachari and Loizou's estimate of non-stationary noise."""

    name = "nne"

    memory: Share = 0.9
    floor: Floor = -15.0
    noise_memory: Share = 0.85

    def _noise(self, power: Array, analysis: Analysis) -> Array:
        start = noise_power(power, self.quiet)
        thresholds = np.where(analysis.frequencies < 3000, 2.0, 5.0)
        noise: Array = np.maximum(
            track_minima(power, start, thresholds, self.noise_memory), 1e-6 * start
        )
        return noise


@cache
def _amplitude_excess() -> Array:
    """The Bessel functions come scaled by e**(−v/2); unscaled, they overflow."""
    v = np.arange(0, 64, TABLE_STEP)
    bessel = (1 + v) * scipy.special.i0e(v / 2) + v * scipy.special.i1e(v / 2)
    excess: Array = (np.pi / 4 * bessel**2 - v).astype(np.float32)
    return excess
