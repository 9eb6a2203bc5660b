"""The classical ways to take the channel out of an utterance's cepstra."""

from typing import Literal

import numpy as np
import scipy

from daskspk.arrays import Array

type Normalisation = Literal["none", "cmn", "cmvn", "warp"]

WARP_FRAMES = 301


def normalise(frames: Array, kind: Normalisation) -> Array:
    """Normalise (frames, coefficients). Even "none" centres c0, or gain would be a feature."""
    if kind == "warp":
        return _warp(frames)
    mean = frames.mean(axis=0)
    if kind == "none":
        mean[1:] = 0
    centred: Array = frames - mean
    if kind == "cmvn":
        centred /= np.maximum(np.sqrt(np.square(centred).mean(axis=0)), 1e-3)
    return centred


def _warp(frames: Array) -> Array:
    """Give each coefficient the normal quantile of its rank in a sliding window of 3 s."""
    width = min(WARP_FRAMES, len(frames))
    starts = np.clip(np.arange(len(frames)) - width // 2, 0, len(frames) - width)
    ranks = np.zeros(frames.shape, np.int16)
    for offset in range(width):
        others = frames[starts + offset] if width < len(frames) else frames[offset]
        ranks += others < frames
    quantiles: Array = scipy.special.ndtri((np.arange(width) + 0.5) / width).astype(np.float32)
    return quantiles[ranks]
