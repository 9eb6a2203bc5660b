"""The one way in which loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba


def jit[F: Callable[..., Any]](function: F) -> F:
    """Compile a single-threaded loop that releases the GIL. Its input must be finite."""
    # A helper that is not inlined exists twice, and each copy rounds in its own way. Which one
    # runs would depend on whether the cache was warm.
    compiler = partial(numba.njit, nogil=True, fastmath=True, forceinline=True, error_model="numpy")
    try:
        return cast(F, compiler(cache=True)(function))
    except RuntimeError:  # numba has nowhere to write, as in a read-only container
        return cast(F, compiler()(function))
