"""A forked child has none of its parent's threads, so what they held or served must start anew."""

import os

from .._internals.of_dask import forget_pools
from .._internals.of_numba import compiler_lock
from .._internals.of_python import unlock


def _in_the_child() -> None:
    compiler_lock.release()
    forget_pools()
    unlock("dask", "xcdask")


def register() -> None:
    """A fork then waits until no thread is compiling or loading a kernel."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=compiler_lock.acquire,
            after_in_parent=compiler_lock.release,
            after_in_child=_in_the_child,
        )
