"""Enhancers, a file for each method.

Each is also a function of a waveform, whose keywords are its settings:

>>> import numpy as np
>>> wiener(np.random.default_rng(0).normal(size=8000), 8000, floor=-10).shape
(8000,)
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from daskspk.arrays import Array, Hertz
from daskspk.audio.signal import Signal
from daskspk.enhance.base import Enhancer, SpectralEnhancer
from daskspk.enhance.lrr import Lrr
from daskspk.enhance.nmf import Nmf
from daskspk.enhance.pwf import Pwf
from daskspk.enhance.rpca import rpca
from daskspk.enhance.subtraction import Subtraction
from daskspk.enhance.wiener import Mmse, Nne, Wiener

__all__ = [
    "Enhancer",
    "SpectralEnhancer",
    "lrr",
    "mmse",
    "nmf",
    "nne",
    "pwf",
    "rpca",
    "ss",
    "wiener",
]


def _of_waveform(enhancer: Any) -> Callable[..., Array]:
    def enhance(waveform: ArrayLike, rate: Hertz, **settings: float | str) -> Array:
        signal = Signal.of(waveform, rate)
        if (
            signal.samples.ndim != 1
            or len(signal.samples) < rate / 10
            or not np.isfinite(signal.samples).all()
        ):
            raise ValueError("the waveform must be mono, finite, and last 0.1 s or more")
        enhanced: Signal = enhancer.read(settings, "these settings are not valid")(signal)
        return enhanced.samples

    enhance.__name__, enhance.__doc__ = enhancer.name, enhancer.__doc__
    return enhance


lrr, mmse, nmf, nne, pwf, ss, wiener = map(
    _of_waveform, (Lrr, Mmse, Nmf, Nne, Pwf, Subtraction, Wiener)
)
