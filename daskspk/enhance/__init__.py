"""Enhancers: functions from a (frames, bins) magnitude spectrogram to a cleaner one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from daskspk.arrays import TINY, Array
from daskspk.enhance.classical import mmse, subtraction, tracking, wiener
from daskspk.enhance.factorisation import nmf
from daskspk.enhance.perceptual import perceptual_wiener
from daskspk.enhance.pursuit import rpca, sparse_part
from daskspk.enhance.representation import lrr
from daskspk.features.spectra import Analysis
from daskspk.settings.enhancers import Enhancer

__all__ = ["ENHANCERS", "enhance", "rpca"]

ENHANCERS: dict[str, Callable[[Array, Analysis, Any], Array]] = {
    "rpca": sparse_part,
    "ss": subtraction,
    "wiener": wiener,
    "mmse": mmse,
    "nmf": nmf,
    "lrr": lrr,
    "pwf": perceptual_wiener,
    "nne": tracking,
}


def enhance(magnitudes: Array, analysis: Analysis, name: str, params: Enhancer) -> Array:
    """Run an enhancer. A long utterance goes in equal blocks of about `params.block`."""
    duration = len(magnitudes) * analysis.hop / analysis.rate
    blocks = np.array_split(magnitudes, max(1, round(duration / params.block)))
    return np.vstack([ENHANCERS[name](block, analysis, params) for block in blocks])


def restore(
    waveform: Array, analysis: Analysis, name: str, params: Enhancer
) -> tuple[Array, Array, Array]:
    """The enhanced waveform, which keeps the noisy phase; and the magnitudes before and after."""
    # Mirrored, and not zeros, which would pass for the quietest frames.
    spectrum = analysis.transform(np.pad(waveform, (0, analysis.hop), mode="reflect"))
    before = np.abs(spectrum)
    after = enhance(before, analysis, name, params)
    return analysis.synthesise(spectrum * (after / (before + TINY)))[: len(waveform)], before, after
