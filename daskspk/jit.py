"""The one way in which loops are compiled."""

from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from typing import Any, cast


def jit[F: Callable[..., Any]](function: F) -> F:
    """Compile a single-threaded loop that releases the GIL. Its input must be finite."""
    return cast(F, update_wrapper(_Loop(function), function))


class _Loop:
    """Imports numba on first use, since most commands run no loop."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """numba asks for this when one loop calls another."""
        return self._compiled._numba_type_

    @cached_property
    def _compiled(self) -> Any:
        import numba

        # A helper that is not inlined exists twice, and each copy rounds in its own way. Which one
        # runs would depend on whether the cache was warm.
        njit = partial(numba.njit, nogil=True, fastmath=True, forceinline=True, error_model="numpy")
        try:
            return njit(cache=True)(self._function)
        except RuntimeError:  # numba has nowhere to write, as in a read-only container
            return njit()(self._function)
