"""Mel-frequency cepstra and their deltas."""

from functools import cache

import numpy as np

from daskspk.arrays import TINY, Array, Decibels, Hertz
from daskspk.jit import jit


def mel_edges(bands: int, low: float, high: float) -> Array:
    """Band i rises from edge i to edge i + 1, and falls to edge i + 2."""
    edges: Array = 700 * np.expm1(np.linspace(np.log1p(low / 700), np.log1p(high / 700), bands + 2))
    return edges


@cache
def mel_filters(rate: Hertz, fft: int, bands: int, low: float, high: float) -> Array:
    """(bands, bins) triangles of height one, evenly spaced on HTK's mel scale.

    They equal librosa's, whose import would cost each worker seconds of compiling.
    """
    edges, frequencies = mel_edges(bands, low, high), np.fft.rfftfreq(fft, 1 / rate)
    triangles = [np.interp(frequencies, edges[i : i + 3], [0, 1, 0]) for i in range(bands)]
    return np.array(triangles, np.float32, order="F")  # it is always used transposed


@cache
def cosine_basis(cepstra: int, bands: int) -> Array:
    """The first (cepstra, bands) rows of the orthonormal DCT-II."""
    basis = np.cos(np.outer(np.arange(cepstra), np.arange(bands) + 0.5) * np.pi / bands)
    basis[0] /= np.sqrt(2)
    scaled: Array = (basis * np.sqrt(2 / bands)).astype(np.float32, order="F")
    return scaled


def cepstra(band_power: Array, count: int, floor: Decibels) -> Array:
    """(frames, count) cepstra, from c0, of (frames, bands) powers.

    A power `floor` below the utterance's mean is added first: enhancers leave exact zeros.
    """
    pedestal = np.float32(band_power.mean() * 10 ** (-floor / 10) + TINY)
    result: Array = np.log(band_power + pedestal) @ cosine_basis(count, band_power.shape[1]).T
    return result


def with_deltas(static: Array, orders: int) -> Array:
    """Append `orders` derivatives, each a regression over five frames.

    >>> with_deltas(np.arange(7.0)[:, None], 1)[3]
    array([3., 1.])
    """
    frames = np.empty((len(static), 1 + orders, static.shape[1]), static.dtype)
    frames[:, 0] = static
    _fill_slopes(frames)
    return frames.reshape(len(static), -1)


@jit
def _fill_slopes(frames: Array) -> None:
    """Each order from the one before. The first and last frames stand for those beyond the ends."""
    last = len(frames) - 1
    for k in range(frames.shape[1] - 1):
        for t in range(len(frames)):
            before, after = frames[max(t - 1, 0), k], frames[min(t + 1, last), k]
            earlier, later = frames[max(t - 2, 0), k], frames[min(t + 2, last), k]
            slopes = frames[t, k + 1]
            for i in range(len(slopes)):
                slopes[i] = 0.1 * (after[i] - before[i]) + 0.2 * (later[i] - earlier[i])
