"""Ctrl-C always stops a run, even if a library swallows the `KeyboardInterrupt`.

Python drops an exception that is raised in a finaliser or a C callback, and an import may turn it
into another. So the signal is also recorded, and `check` raises it again.
"""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

SIGNALS = (signal.SIGINT, signal.SIGTERM)


@dataclass
class _State:
    received: bool = False
    deferring: bool = False


_state = _State()


@contextmanager
def noticed(*also: signal.Signals) -> Iterator[None]:
    """The block ends in `KeyboardInterrupt` if Ctrl-C, or one of these signals, comes during it.

    A signal that the program ignores, or handles itself, is left alone.
    """
    usual = [(signal.SIGINT, signal.default_int_handler), *((n, signal.SIG_DFL) for n in also)]
    with ExitStack() as stack:
        stack.callback(_end, outermost=_record not in map(signal.getsignal, SIGNALS))
        for number, handler in usual:
            if _in_main_thread() and signal.getsignal(number) == handler:
                stack.enter_context(_recording(number))
        yield


@contextmanager
def deferred() -> Iterator[None]:
    """Ctrl-C takes effect once the block is done. A second one does not wait."""
    with noticed(), ExitStack() as stack:
        if _in_main_thread():
            stack.callback(setattr, _state, "deferring", _state.deferring)
            _state.deferring = True
        yield


@contextmanager
def handler_kept() -> Iterator[None]:
    """Undo whatever the block does to the handler of Ctrl-C."""
    before = signal.getsignal(signal.SIGINT)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGINT) != before:
            signal.signal(signal.SIGINT, before)


def check() -> None:
    if _state.received and _in_main_thread():
        raise KeyboardInterrupt


def _end(*, outermost: bool) -> None:
    try:
        check()
    finally:
        if outermost and _in_main_thread():
            _state.received = _state.deferring = False


@contextmanager
def _recording(number: signal.Signals) -> Iterator[None]:
    def unless_interrupt(dropped: sys.UnraisableHookArgs) -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            hook(dropped)

    hook, sys.unraisablehook = sys.unraisablehook, unless_interrupt
    before = signal.signal(number, _record)
    try:
        yield
    finally:
        signal.signal(number, before)
        sys.unraisablehook = hook


def _record(*_: object) -> None:
    wait, _state.deferring, _state.received = _state.deferring, False, True
    if not wait:
        raise KeyboardInterrupt


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def blocked() -> Iterator[None]:
    """Threads and processes started here keep Ctrl-C blocked, and so do any that they start.

    So it is the client that stops the workers, and they print no tracebacks.
    """
    with ExitStack() as stack:
        if os.name == "posix":
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield
