"""The sizes of the x-vector network, its first weights and its filter banks, with no PyTorch."""

from math import prod

import numpy as np

from daskspk.arrays import TINY, Array, Hertz
from daskspk.features.cepstra import mel_edges
from daskspk.features.spectra import Analysis

BANDS, DIMENSIONS, ATTENTION = 64, 192, 48
DILATIONS = 1, 2, 3
LOWEST: Hertz = 40
HIGHEST, KNEE = 0.475, 0.4  # shares of the rate
FASTEST = 1.15  # and its inverse is the slowest

type Layout = dict[str, tuple[int, ...]]


def layout_of(channels: int) -> Layout:
    """The network's arrays, in the order in which they are stored end to end."""
    kernels = {
        "first": (channels, BANDS, 1, 5),
        **{f"block{step}": (channels, channels, 1, 3) for step in DILATIONS},
        "wide": (2 * channels, channels, 1, 1),
        "keys": (ATTENTION, 2 * channels, 1, 1),
        "output": (DIMENSIONS, 4 * channels),
    }
    widths = {"input": BANDS, "pooled": 4 * channels} | {n: s[0] for n, s in kernels.items()}
    # Each batch normalisation has a shift and a scale, and a running mean and variance.
    norms = {f"{n}.{part}": (2, w) for n, w in widths.items() for part in ("affine", "running")}
    return {**kernels, "attention": (2 * channels, ATTENTION, 1, 1), **norms}


def size_of(layout: Layout) -> int:
    return sum(map(prod, layout.values()))


def first_weights(layout: Layout, random: np.random.Generator) -> Array:
    def start(name: str, shape: tuple[int, ...]) -> Array:
        if "." in name:
            return np.repeat([0.0, 1.0], shape[1])
        return random.normal(0, (3 * prod(shape[1:])) ** -0.5, prod(shape))

    return np.concatenate([start(*each) for each in layout.items()], dtype=np.float32)


def speeds_of(count: int) -> Array:
    """Each makes another speaker of a voice.

    >>> speeds_of(3).round(2)
    array([0.87, 1.  , 1.15])
    """
    return np.geomspace(1 / FASTEST, FASTEST, count) if count > 1 else np.ones(1)


def band_filters(analysis: Analysis, speed: float = 1) -> Array:
    """(bins, bands): the mean power in each mel band, of speech that is played at that speed.

    Above a knee the warp bends back to the top of the band. An empty top would give the speed away.
    """
    rate, knee = analysis.rate, KNEE * analysis.rate / max(speed, 1)
    warped = np.interp(analysis.frequencies, [0, knee, rate / 2], [0, knee * speed, rate / 2])
    edges = mel_edges(BANDS, LOWEST, HIGHEST * rate)
    triangles = np.array([np.interp(warped, edges[i : i + 3], [0, 1, 0]) for i in range(BANDS)]).T
    filters: Array = (triangles / (triangles.sum(axis=0) + TINY)).astype(np.float32)
    return filters
