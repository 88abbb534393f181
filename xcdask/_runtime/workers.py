"""What the Dask scheduler in force runs on: its threads, its workers and their memory."""

import ctypes
import importlib.util
import platform
from typing import Any
from weakref import WeakKeyDictionary

import dask
import dask.array as da
import dask.multiprocessing
from dask.base import get_scheduler
from dask.system import CPU_COUNT
from dask.utils import parse_bytes

from .._io.folders import Folder
from .._planning.plan import Workers, reading_concurrency
from .._utils.messages import Argument, Message

_AUTO_SHARE = 0.5  # of a process's memory: Dask's workers begin to spill and pause above this
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_KEPT: WeakKeyDictionary[Any, set[Any]] = WeakKeyDictionary()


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


def keep_while_connected(owner: Any) -> None:
    """Keep an object from being collected while the current client, if there is one, lives."""
    if owner is not None and (client := current_client()):
        _KEPT.setdefault(client, set()).add(owner)


def local_threads() -> int:
    """How many threads Dask may use in this process."""
    if scheduler() is dask.local.get_sync:
        return 1
    return dask.config.get("num_workers", None) or CPU_COUNT


def release_memory() -> None:
    """Have glibc return freed memory, which it otherwise keeps for the thread that freed it."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def parse_memory_limit(limit: Any) -> int | None:
    """Bytes, or None for "auto"."""
    if limit == "auto":
        return None
    try:
        return parse_bytes(limit)
    except (ValueError, AttributeError, OverflowError):
        raise ValueError(
            Message(Argument("memory_limit"), f" must be 'auto' or a size such as '2GB': {limit!r}")
        ) from None


def local_workers(memory_limit: int | str) -> Workers:
    """The threads of this process."""
    in_process = scheduler() in (dask.local.get_sync, dask.threaded.get) or bool(current_client())
    limit = _limit(memory_limit, _machine_memory())
    return Workers(local_threads(), local_threads(), limit, in_process)


def reading_threads(memory_limit: int | str = "auto") -> int:
    """How many of this process's threads have the memory to read a chunk of rows."""
    return reading_concurrency(local_workers(memory_limit))


def find_workers(memory_limit: int | str, folder: Folder) -> Workers:
    """What the scheduler in force runs on. Raises if a worker could not take part."""
    client = current_client()
    if client is None:
        return local_workers(memory_limit)
    client.wait_for_workers(1)
    found = client.run(importlib.util.find_spec, "xcdask")
    found["the scheduler"] = client.run_on_scheduler(importlib.util.find_spec, "xcdask")
    if lacking := [address for address, spec in found.items() if spec is None]:
        raise ModuleNotFoundError(
            f"xcdask is not installed on {', '.join(lacking)}. Install it in the environment of "
            "the scheduler and of every worker, then restart them."
        )
    check_visible(folder)
    threads, memory = zip(*client.run(_describe_worker).values(), strict=True)
    limit = _limit(memory_limit, min(memory))
    return Workers(sum(threads), max(threads), limit, shared_memory=False)


def check_visible(folder: Folder) -> None:
    """Raise unless every worker sees the folder."""
    if client := current_client():
        client.run(Folder.check_visible, folder)


def _limit(memory_limit: int | str, memory: int) -> int:
    given = parse_memory_limit(memory_limit)
    return int(_AUTO_SHARE * memory) if given is None else given


def _describe_worker(dask_worker: Any) -> tuple[int, int]:
    return dask_worker.state.nthreads, dask_worker.memory_manager.memory_limit or _machine_memory()


def _machine_memory() -> int:
    from distributed.system import memory_limit  # slow to import; knows of cgroups

    return memory_limit()
