"""Call a user's function, and check what it returns."""

import numpy as np

from daskspk.arrays import Array, Hertz, Seconds
from daskspk.errors import DaskspkError
from daskspk.plugins.loading import Loaded
from daskspk.plugins.secrets import scrubbed

MOST_DIMENSIONS = 4096
LENGTH_SLACK: Seconds = 0.1  # framing may cost an enhancer this much


def enhanced(plugin: Loaded, waveform: Array, rate: Hertz) -> Array:
    code, result = plugin.code, _called(plugin, waveform, rate)
    if abs(len(result) - len(waveform)) > LENGTH_SLACK * rate:
        raise DaskspkError(
            f"{code.call} returned {len(result):,} samples for {len(waveform):,}; "
            "an enhancer keeps the length and the rate"
        )
    return np.pad(result[: len(waveform)], (0, max(0, len(waveform) - len(result))))


def embedded(plugin: Loaded, waveform: Array, rate: Hertz) -> Array:
    code, result = plugin.code, _called(plugin, waveform, rate)
    if not 2 <= len(result) <= MOST_DIMENSIONS:
        raise DaskspkError(
            f"{code.call} returned {len(result):,} values; an embedder returns one vector of 2 to "
            f"{MOST_DIMENSIONS:,}"
        )
    return result


def _called(plugin: Loaded, waveform: Array, rate: Hertz) -> Array:
    code = plugin.code
    try:
        result = np.asarray(plugin(waveform.copy(), rate))
    except (Exception, SystemExit) as error:
        cause = (
            ""
            if isinstance(error, DaskspkError)
            else f"{code.call} raised {type(error).__name__}: "
        )
        raise DaskspkError(cause + scrubbed(str(error), code.args, code.folder)) from None
    if result.dtype.kind not in "fiu" or result.squeeze().ndim != 1:
        raise DaskspkError(
            f"{code.call} returned {result.dtype} of shape {result.shape}; "
            "it must return one row of real numbers"
        )
    if not (np.abs(result) < 1e18).all():
        raise DaskspkError(f"{code.call} returned NaN or infinity")
    if not result.any():
        raise DaskspkError(f"{code.call} returned nothing but zeros")
    return result.ravel().astype(np.float32)
