"""End running tasks soon after Ctrl-C or SIGTERM, which only the main thread hears.

Long loops call `check` between kernels, each of which takes a fraction of a second.
"""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from .stop_button import spare_local_workers

_AFTER_A_FINALISER = 0.1  # seconds
_CHECK: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)


class Abandoned(Exception):
    """Nobody waits for this task any more."""


def check() -> None:
    """Raise if the work that this thread does is no longer wanted."""
    _CHECK.get()()


@contextmanager
def checking(function: Callable[[], None]) -> Iterator[None]:
    """Have `check` call this, here and in the tasks that Dask's threads run for this thread."""
    token = _CHECK.set(function)
    try:
        yield
    finally:
        _CHECK.reset(token)


@contextmanager
def interruptible() -> Iterator[None]:
    """Let SIGTERM unwind this block as Ctrl-C does, and abandon any tasks that outlive it.

    A program's own handler for SIGTERM is left alone.
    """
    spare_local_workers()
    over = threading.Event()

    def raise_if_over() -> None:
        if over.is_set():
            raise Abandoned

    in_main = threading.current_thread() is threading.main_thread()
    if handles := in_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _exit)
    try:
        with checking(raise_if_over), _no_signal_lost() if in_main else nullcontext():
            yield
    finally:
        over.set()
        if handles:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def _no_signal_lost() -> Iterator[None]:
    """Python ignores what is raised in a finaliser, so a signal that falls in one is sent again."""
    earlier, main = sys.unraisablehook, threading.get_ident()

    def hook(lost: Any) -> None:
        if isinstance(lost.exc_value, KeyboardInterrupt):
            number = signal.SIGINT
        elif isinstance(lost.exc_value, SystemExit) and lost.exc_value.code == 128 + signal.SIGTERM:
            number = signal.SIGTERM
        else:
            earlier(lost)
            return
        threading.Timer(_AFTER_A_FINALISER, signal.pthread_kill, [main, number]).start()

    sys.unraisablehook = hook if hasattr(signal, "pthread_kill") else earlier
    try:
        yield
    finally:
        sys.unraisablehook = earlier


def _exit(number: int, frame: Any) -> None:
    raise SystemExit(128 + number)
