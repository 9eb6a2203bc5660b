"""The one way in which loops are compiled."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property, partial, update_wrapper
from pathlib import Path
from typing import Any, cast

from daskspk.sources import source_digest


def jit[F: Callable[..., Any]](function: F) -> F:
    """Compile a single-threaded loop that releases the GIL. Its input must be finite."""
    return cast(F, update_wrapper(_Loop(function), function))


def in_place[F: Callable[..., Any]](function: F) -> F:
    """The same for a loop that makes no array, and so need not count references to any."""
    return cast(F, update_wrapper(_Loop(function, _nrt=False), function))


class _Loop:
    """Imports numba on first use, since most commands run no loop."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        self._function, self._options, self._ready = function, options, False

    def __call__(self, *arguments: Any) -> Any:
        if not self._ready:
            self._compile_once(arguments)
        return self._compiled(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """numba asks for this when one loop calls another."""
        return self._compiled._numba_type_

    def _compile_once(self, arguments: tuple[Any, ...]) -> None:
        """One process compiles. Any others wait for it, and then find the code in the cache."""
        import locket

        loop = self._compiled
        with ExitStack() as stack:
            if folder := loop.stats.cache_path:
                with suppress(OSError):  # some file systems have no locks
                    stack.enter_context(locket.lock_file(Path(folder, f"{loop.__name__}.lock")))
            loop.compile(tuple(map(loop.typeof_pyval, arguments)))
        self._ready = True

    @cached_property
    def _compiled(self) -> Any:
        import numba

        import daskspk._lanes  # noqa: F401

        function = self._function
        # numba's cache goes by this name, and would miss a change to a helper in another file.
        function.__qualname__ = f"{function.__name__}_{source_digest(function.__module__)[:8]}"
        # A helper that is not inlined exists twice, and each copy rounds in its own way. Which one
        # runs would depend on whether the cache was warm.
        options = {"nogil": True, "fastmath": True, "forceinline": True} | self._options
        njit = partial(numba.njit, error_model="numpy", **options)
        try:
            return njit(cache=True)(function)
        except RuntimeError:  # numba has nowhere to write, as in a read-only container
            return njit()(function)
