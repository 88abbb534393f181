"""Turn a round of jobs into a layer of Dask tasks, and run it on the scheduler in force.

Jobs never see each other. Each reads parcels by key and puts new ones; the `Ledger` knows which
parcel is current for every key. So a task is pure, and one whose worker is lost just runs again
from parcels that still exist: no chain of futures ever has to be replayed.
"""

import ctypes
import importlib.util
import platform
import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import dask
import dask.array as da
import dask.multiprocessing
from dask.base import get_scheduler
from dask.core import flatten
from dask.system import CPU_COUNT
from dask.task_spec import Task, TaskRef
from dask.utils import parse_bytes

from ._plan import Plan, Workers
from ._storage.parcels import Arrays, Held, Parcel, Stored
from ._storage.workspace import Folder

Key = tuple[Any, ...]  # a kind of parcel, then numbers
_AUTO_SHARE = 0.5  # of a process's memory: Dask's workers begin to spill and pause above this
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_KEPT: WeakKeyDictionary[Any, set[Any]] = WeakKeyDictionary()


class Desk:
    """A task's view of the parcels: those that it was given, and those that it has put."""

    def __init__(self, given: dict[Key, Parcel], folder: Folder, room: int) -> None:
        self._given, self._folder, self._room = given, folder, room
        self.changes: dict[Key, Parcel | None] = {}

    def __contains__(self, key: Key) -> bool:
        return self.changes.get(key, self._given.get(key)) is not None

    def __getitem__(self, key: Key) -> Arrays:
        return (self.changes.get(key) or self._given[key]).load()

    def nbytes(self, key: Key) -> int:
        """The size of a parcel, without reading it."""
        return (self.changes.get(key) or self._given[key]).nbytes

    def put(self, key: Key, arrays: Arrays | None, *, spill: bool = False) -> None:
        """Replace a parcel, or remove it. It stays in memory if the task's share has room."""
        if earlier := self.changes.pop(key, None):
            self._room += _held_bytes([earlier])
            self._folder.discard([earlier])
        if arrays is None:
            self.changes[key] = None
        elif not spill and Held(arrays).nbytes <= self._room:
            self._room -= Held(arrays).nbytes
            self.changes[key] = Held(arrays)
        else:
            self.changes[key] = self._folder.put("-".join(map(str, key)), arrays)

    def spill(self) -> None:
        """Store every new parcel that is in memory."""
        for key, parcel in list(self.changes.items()):
            if isinstance(parcel, Held):
                self.put(key, parcel.arrays, spill=True)


class Job(NamedTuple):
    """`call(desk, *chunks)`, which may read these keys."""

    call: Callable[..., Any]
    keys: Iterable[Key]


class Ledger:
    """The current parcels of a fit, and the means to run jobs on them."""

    def __init__(self, folder: Folder, plan: Plan) -> None:
        self.folder, self._plan = folder, plan
        self.parcels: dict[Key, Parcel] = {}
        self._held_bytes = 0

    def run(self, name: str, jobs: Sequence[Job], arrays: Sequence[da.Array] = ()) -> list[Any]:
        """Run jobs as one layer, keyed `name-…`. Job i also gets chunk i of each of the arrays."""
        if not jobs:
            return []
        # Our own threads hand parcels on in memory. A worker holds them only until its task ends.
        keeps = self._plan.shared_memory
        sharers = len(jobs) if keeps else self._plan.concurrency
        room = (self._plan.spare_bytes - self._held_bytes) // sharers
        calls = []
        for job in jobs:
            given = {key: self.parcels[key] for key in job.keys if key in self.parcels}
            calls.append(partial(_do, job.call, given, self.folder, room, keeps))
        graph, keys = _layer(name, calls, arrays)
        outcomes = _compute(graph, keys, self._plan.concurrency)
        for _, changes in outcomes:
            self.update(changes)
        return [result for result, _ in outcomes]

    def read(self, key: Key) -> Arrays:
        """Bring a small parcel to the client."""
        return self.parcels[key].load()

    def put(self, key: Key, arrays: Arrays) -> None:
        """Send a small parcel from the client."""
        stored = not self._plan.shared_memory
        self.update({key: self.folder.put(key[0], arrays) if stored else Held(arrays)})

    def forget(self, *kinds: str) -> None:
        """Delete every parcel of these kinds."""
        self.update({key: None for key in self.parcels if key[0] in kinds})

    def clear(self) -> None:
        """Delete every parcel."""
        self.update(dict.fromkeys(self.parcels))

    def update(self, changes: dict[Key, Any]) -> None:
        """Make these parcels current, and delete those that they replace."""
        replaced = [self.parcels.pop(key) for key in changes if key in self.parcels]
        self.parcels.update({key: new for key, new in changes.items() if new is not None})
        self._held_bytes += _held_bytes(changes.values()) - _held_bytes(replaced)
        self.folder.discard(replaced)


def _held_bytes(parcels: Iterable[Parcel | None]) -> int:
    return sum(parcel.nbytes for parcel in parcels if isinstance(parcel, Held))


def _do(
    call: Callable[..., Any],
    given: dict[Key, Parcel],
    folder: Folder,
    room: int,
    keeps: bool,
    *chunks: Any,
) -> tuple[Any, dict[Key, Parcel | None]]:
    folder.check()
    desk = Desk(given, folder, room)
    result = call(desk, *chunks)
    if not keeps:
        desk.spill()
    if any(isinstance(parcel, Stored) for parcel in desk.changes.values()):
        release_memory()  # it is short, and what was freed may not suit the next task's sizes
    return result, desk.changes


def reduce_chunks(
    name: str,
    summarise: Callable[..., Any],
    merge: Callable[..., Any],
    arrays: Sequence[da.Array],
    concurrency: int,
) -> Any:
    """Summarise matching chunks of the arrays, and merge the summaries in pairs down to one."""
    graph, keys = _layer(name, [summarise] * arrays[0].numblocks[0], arrays)
    while len(keys) > 1:
        pairs, keys = zip(keys[::2], keys[1::2], strict=False), keys[len(keys) // 2 * 2 :]
        for at, pair in enumerate(pairs):
            key = (f"{name}-merge-{pair[0][0].rpartition('-')[2]}", len(graph))
            graph[key] = Task(key, merge, *map(TaskRef, pair))
            keys.insert(at, key)
    return _compute(graph, keys, concurrency)[0]


def _layer(
    name: str, calls: Sequence[Callable[..., Any]], arrays: Sequence[da.Array]
) -> tuple[dict[Any, Any], list[Any]]:
    graph: dict[Any, Any] = {}
    for array in arrays:
        graph.update(array.__dask_graph__())
    chunks = [list(flatten(array.__dask_keys__())) for array in arrays]
    layer = f"{name}-{uuid.uuid4().hex}"
    for i, call in enumerate(calls):
        graph[layer, i] = Task((layer, i), call, *(TaskRef(keys[i]) for keys in chunks))
    return graph, [(layer, i) for i in range(len(calls))]


def _scheduler() -> Any:
    return get_scheduler(cls=da.Array)


def current_client() -> Any:
    """The client of the scheduler in force, if it has one."""
    return getattr(_scheduler(), "__self__", None)


def _compute(graph: dict[Any, Any], keys: list[Any], concurrency: int) -> Sequence[Any]:
    return _scheduler()(graph, keys, **at_most(concurrency))


def at_most(concurrency: int) -> dict[str, int]:
    """The options of `compute` that keep local threads to so many."""
    if _scheduler() not in (dask.threaded.get, dask.multiprocessing.get):
        return {}
    return {"num_workers": min(concurrency, _local_threads())}


def keep_while_connected(owner: Any) -> None:
    """Keep an object from being collected while the current client, if there is one, lives."""
    if owner is not None and (client := current_client()):
        _KEPT.setdefault(client, set()).add(owner)


def _local_threads() -> int:
    if _scheduler() is dask.local.get_sync:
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
            f"memory_limit must be 'auto' or a size such as '2GB': {limit!r}"
        ) from None


def local_workers(memory_limit: int | None) -> Workers:
    """The threads of this process."""
    in_process = _scheduler() in (dask.local.get_sync, dask.threaded.get) or bool(current_client())
    limit = int(_AUTO_SHARE * _machine_memory()) if memory_limit is None else memory_limit
    return Workers(_local_threads(), _local_threads(), limit, in_process)


def find_workers(memory_limit: int | None, folder: Folder) -> Workers:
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
    limit = int(_AUTO_SHARE * min(memory)) if memory_limit is None else memory_limit
    return Workers(sum(threads), max(threads), limit, shared_memory=False)


def check_visible(folder: Folder) -> None:
    """Raise unless every worker sees the folder."""
    if client := current_client():
        client.run(Folder.check, folder)


def _describe_worker(dask_worker: Any) -> tuple[int, int]:
    return dask_worker.state.nthreads, dask_worker.memory_manager.memory_limit or _machine_memory()


def _machine_memory() -> int:
    from distributed.system import memory_limit  # slow to import; knows of cgroups

    return memory_limit()
