"""What the Dask scheduler in force runs on: its threads, its workers and their memory."""

from typing import Any

import dask
import dask.array as da
import dask.multiprocessing
from dask.base import get_scheduler
from dask.system import CPU_COUNT

from .._planning.plan import Workers
from .._planning.planner import reading_concurrency
from .._utils.memory import limit_for


def scheduler() -> Any:
    """The `get` function that Dask would compute an array with."""
    return get_scheduler(cls=da.Array)


def current_client() -> Any:
    """The client of the scheduler in force, if it has one."""
    return getattr(scheduler(), "__self__", None)


def at_most(concurrency: int) -> dict[str, int]:
    """The options of `compute` that keep local threads to so many."""
    if scheduler() not in (dask.threaded.get, dask.multiprocessing.get):
        return {}
    return {"num_workers": min(concurrency, local_threads())}


def local_threads() -> int:
    """How many threads Dask may use in this process."""
    if scheduler() is dask.local.get_sync:
        return 1
    return dask.config.get("num_workers", None) or CPU_COUNT


def total_threads() -> int:
    """How many tasks can run at once, here or on the cluster as it is now."""
    return (
        max(sum(client.nthreads().values()), 1) if (client := current_client()) else local_threads()
    )


def local_workers(memory_limit: int | str) -> Workers:
    """The threads of this process."""
    in_process = scheduler() in (dask.local.get_sync, dask.threaded.get) or bool(current_client())
    limit = limit_for(memory_limit)
    return Workers(local_threads(), local_threads(), limit, in_process)


def reading_threads(memory_limit: int | str = "auto") -> int:
    """How many of this process's threads have the memory to read a chunk of rows."""
    return reading_concurrency(local_workers(memory_limit))
