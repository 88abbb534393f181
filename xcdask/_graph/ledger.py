"""Run a round of jobs as one layer of tasks, and keep track of what they put.

Jobs never see each other. Each reads parcels by key and puts new ones; the `Ledger` knows which
parcel is current for every key. So a task is pure, and one whose worker is lost just runs again
from parcels that still exist: no chain of futures ever has to be replayed.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask.array as da

from .._plan import Plan
from .._storage.folders import Folder
from .._storage.parcels import Arrays, Held, Parcel, Stored, discard, store
from .layers import run_layer
from .workers import release_memory

Key = tuple[Any, ...]  # a kind of parcel, then numbers


class Desk:
    """A task's view of the parcels: those that it was given, and those that it has put."""

    def __init__(self, given: dict[Key, Parcel], folder: Folder, room: int) -> None:
        self._given, self._folder, self._room = given, folder, room
        self.changes: dict[Key, Parcel | None] = {}

    def __contains__(self, key: Key) -> bool:
        return self.changes.get(key, self._given.get(key)) is not None

    def __getitem__(self, key: Key) -> Arrays:
        return (self.changes.get(key) or self._given[key]).load()

    def take(self, key: Key) -> Arrays:
        """Read a parcel, and remove it."""
        arrays = self[key]
        self.put(key, None)
        return arrays

    def nbytes(self, key: Key) -> int:
        """The size of a parcel, without reading it."""
        return (self.changes.get(key) or self._given[key]).nbytes

    def put(self, key: Key, arrays: Arrays | None, *, spill: bool = False) -> None:
        """Replace a parcel, or remove it. It stays in memory if the task's share has room."""
        if earlier := self.changes.pop(key, None):
            self._room += _held_bytes([earlier])
            discard(self._folder, [earlier])
        if arrays is None:
            self.changes[key] = None
        elif not spill and Held(arrays).nbytes <= self._room:
            self._room -= Held(arrays).nbytes
            self.changes[key] = Held(arrays)
        else:
            self.changes[key] = store(self._folder, "-".join(map(str, key)), arrays)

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
        outcomes = run_layer(name, calls, arrays, self._plan.concurrency)
        for _, changes in outcomes:
            self.update(changes)
        return [result for result, _ in outcomes]

    def run_each(self, name: str, task: Callable[..., Any], keys: Iterable[Key]) -> None:
        """Run `task(desk, key)` for each of these parcels."""
        self.run(name, [Job(partial(task, key=key), [key]) for key in keys])

    def keys_of(self, *kinds: str) -> list[Key]:
        """The keys of every parcel of these kinds."""
        return [key for key in self.parcels if key[0] in kinds]

    def read(self, key: Key) -> Arrays:
        """Bring a small parcel to the client."""
        return self.parcels[key].load()

    def put(self, key: Key, arrays: Arrays) -> None:
        """Send a small parcel from the client."""
        stored = not self._plan.shared_memory
        self.update({key: store(self.folder, key[0], arrays) if stored else Held(arrays)})

    def forget(self, *kinds: str) -> None:
        """Delete every parcel of these kinds."""
        self.update(dict.fromkeys(self.keys_of(*kinds)))

    def clear(self) -> None:
        """Delete every parcel."""
        self.update(dict.fromkeys(self.parcels))

    def update(self, changes: dict[Key, Any]) -> None:
        """Make these parcels current, and delete those that they replace."""
        replaced = [self.parcels.pop(key) for key in changes if key in self.parcels]
        self.parcels.update({key: new for key, new in changes.items() if new is not None})
        self._held_bytes += _held_bytes(changes.values()) - _held_bytes(replaced)
        discard(self.folder, replaced)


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
    folder.check_visible()
    desk = Desk(given, folder, room)
    result = call(desk, *chunks)
    if not keeps:
        desk.spill()
    if any(isinstance(parcel, Stored) for parcel in desk.changes.values()):
        release_memory()  # it is short, and what was freed may not suit the next task's sizes
    return result, desk.changes
