"""What users' code must return."""

from typing import Any

import numpy as np

from daskspk.arrays import Array, Hertz, Seconds
from daskspk.errors import DaskspkError

MAX_DIMENSIONS = 4096
LENGTH_SLACK: Seconds = 0.1  # framing may cost this much


def checked_waveform(name: str, returned: Any, given: Array, rate: Hertz) -> Array:
    """With the length of the waveform that was given."""
    result = _checked_row(name, returned)
    if abs(len(result) - len(given)) > LENGTH_SLACK * rate:
        raise DaskspkError(
            f"{name} returned {len(result):,} samples for {len(given):,}; "
            "an enhancer or a degradation keeps the length and the rate"
        )
    return np.pad(result[: len(given)], (0, max(0, len(given) - len(result))))


def checked_vector(name: str, returned: Any) -> Array:
    result = _checked_row(name, returned)
    if not 2 <= len(result) <= MAX_DIMENSIONS:
        raise DaskspkError(
            f"{name} returned {len(result):,} values; an embedder returns one vector of 2 to "
            f"{MAX_DIMENSIONS:,}"
        )
    return result


def _checked_row(name: str, returned: Any) -> Array:
    try:
        result = np.asarray(returned)
    except (TypeError, ValueError, RuntimeError) as error:
        raise DaskspkError(f"{name} returned what NumPy cannot read: {error}") from None
    if result.dtype.kind not in "fiu" or result.squeeze().ndim != 1:
        raise DaskspkError(
            f"{name} returned {result.dtype} of shape {result.shape}; "
            "it must return one row of real numbers"
        )
    if not (np.abs(result) < 1e18).all():
        raise DaskspkError(f"{name} returned NaN or infinity")
    if not result.any():
        raise DaskspkError(f"{name} returned nothing but zeros")
    return result.ravel().astype(np.float32)
