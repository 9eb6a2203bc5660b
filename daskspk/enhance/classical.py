"""Enhancers that weigh each bin by its power against an estimate of the noise."""

from functools import cache

import numpy as np
import scipy

from daskspk.arrays import TINY, Array, Decibels
from daskspk.enhance._recursions import TABLE_STEP, decision_directed, track_minima
from daskspk.features.activity import quietest
from daskspk.features.spectra import Analysis
from daskspk.settings import enhancers as settings


def noise_power(power: Array, share: float) -> Array:
    """The mean (bins,) power of the quietest frames; never zero."""
    quiet = power[quietest(power.sum(axis=1), share)]
    noise: Array = quiet.mean(axis=0) + np.float32(1e-10 * power.mean() + TINY)
    return noise


def subtraction(magnitudes: Array, analysis: Analysis, params: settings.Subtraction) -> Array:
    """Power spectral subtraction, with Berouti's over-subtraction and floor."""
    power = np.square(magnitudes)
    noise = noise_power(power, params.quiet)
    snr = 10 * np.log10(power.sum(axis=1, keepdims=True) / noise.sum() + TINY)
    factor = 1 + (params.over - 1) * (1 - np.clip(snr, -5, 20) / 20)
    enhanced: Array = np.sqrt(np.maximum(power - factor * noise, _ratio(params.floor) * noise))
    return enhanced


def wiener(magnitudes: Array, analysis: Analysis, params: settings.Wiener) -> Array:
    """The Wiener filter, with a decision-directed a priori SNR."""
    power = np.square(magnitudes)
    return _estimate(power, noise_power(power, params.quiet), params, np.zeros(2))


def mmse(magnitudes: Array, analysis: Analysis, params: settings.Mmse) -> Array:
    """Ephraim and Malah's minimum mean-square error estimate of the spectral amplitude."""
    power = np.square(magnitudes)
    return _estimate(power, noise_power(power, params.quiet), params, _amplitude_excess())


def tracking(magnitudes: Array, analysis: Analysis, params: settings.Nne) -> Array:
    """A Wiener filter on Rangachari and Loizou's estimate of non-stationary noise."""
    power = np.square(magnitudes)
    start = noise_power(power, params.quiet)
    thresholds = np.where(analysis.frequencies < 3000, 2.0, 5.0)
    noise = np.maximum(track_minima(power, start, thresholds, params.noise_memory), 1e-6 * start)
    return _estimate(power, noise, params, np.zeros(2))


def _estimate(power: Array, noise: Array, params: settings.Wiener, excess: Array) -> Array:
    clean = decision_directed(power / noise, params.memory, _ratio(params.floor), excess)
    enhanced: Array = np.sqrt(clean * noise)
    return enhanced


@cache
def _amplitude_excess() -> Array:
    """The Bessel functions come scaled by e**(−v/2); unscaled, they overflow."""
    v = np.arange(0, 64, TABLE_STEP)
    bessel = (1 + v) * scipy.special.i0e(v / 2) + v * scipy.special.i1e(v / 2)
    excess: Array = np.pi / 4 * bessel**2 - v
    return excess


def _ratio(level: Decibels) -> float:
    return float(10 ** (level / 10))
