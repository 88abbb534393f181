"""A forked child has none of its parent's threads, so what they held or served must start anew."""

import os
import threading

import dask.threaded
from numba.core.compiler_lock import global_compiler_lock


def _in_the_child() -> None:
    global_compiler_lock.release()
    # Dask's pools would wait for ever for threads that they believe to be idle.
    dask.threaded.default_pool, dask.threaded.pools_lock = None, threading.Lock()
    dask.threaded.pools.clear()


def register() -> None:
    """A fork then waits until no thread is compiling or loading a kernel."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=global_compiler_lock.acquire,
            after_in_parent=global_compiler_lock.release,
            after_in_child=_in_the_child,
        )
