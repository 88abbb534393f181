"""Run a round of jobs as one layer of tasks, and keep track of what they put.

Jobs never see each other. Each reads values by key and puts new ones; `FitState` knows which
parcel is current for every key. So a task is pure, and one whose worker is lost just runs again.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask.array as da

from .._io.folders import Folder
from .._io.parcels import Held, Parcel, Stored, discard, store
from .._planning.plan import Plan
from .keys import Key, Kind, T
from .layers import run_layer
from .task_state import Parcels, TaskState
from .workers import release_memory


class Job(NamedTuple):
    """`call(state, *chunks)`, which may read these keys."""

    call: Callable[..., Any]
    reads: Iterable[Key[Any]]


class FitState:
    """The current state of a fit, and the means to run jobs on it."""

    def __init__(self, folder: Folder, plan: Plan) -> None:
        self.folder, self._plan = folder, plan
        self.parcels: dict[Key[Any], Parcel] = {}
        self._held_bytes = 0

    def __contains__(self, key: Key[Any]) -> bool:
        return key in self.parcels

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
            given = {key: self.parcels.get(key) for key in job.reads}
            calls.append(partial(_do, job.call, given, self.folder, room, keeps))
        outcomes = run_layer(name, calls, arrays, self._plan.concurrency)
        for _, changes in outcomes:
            self.update(changes)
        return [result for result, _ in outcomes]

    def change(self, name: str, kind: Kind[T], function: Callable[[T], T]) -> None:
        """Replace every value of a kind by a function of it."""
        change = partial(_change, function=function)
        self.run(name, [Job(partial(change, key=key), [key]) for key in self.keys(kind)])

    def keys(self, *kinds: Kind[Any]) -> list[Key[Any]]:
        """The keys of every value of these kinds, in order of their numbers."""
        return sorted((key for key in self.parcels if key.kind in kinds), key=lambda k: k.numbers)

    def nbytes(self, key: Key[Any]) -> int:
        """The size of a value."""
        return self.parcels[key].nbytes

    def read(self, key: Key[T]) -> T:
        """Bring a small value to the client."""
        return key.kind.decode(self.parcels[key].load())

    def put(self, key: Key[T], value: T) -> None:
        """Send a small value from the client."""
        arrays, stored = key.kind.encode(value), not self._plan.shared_memory
        self.update({key: store(self.folder, str(key), arrays) if stored else Held(arrays)})

    def restore(self, parcels: Mapping[Key[Any], Parcel]) -> None:
        """Take copies of another fit's parcels, which may go before this one ends."""
        self.update(parcels)
        copy = partial(_change, function=_same)
        self.run("restore", [Job(partial(copy, key=key), [key]) for key in parcels])

    def forget(self, *kinds: Kind[Any]) -> None:
        """Delete every value of these kinds."""
        self.update(dict.fromkeys(self.keys(*kinds)))

    def keep_only(self, keys: Iterable[Key[Any]]) -> None:
        """Delete every value but these."""
        self.update(dict.fromkeys(self.parcels.keys() - set(keys)))

    def update(self, changes: Mapping[Key[Any], Parcel | None]) -> None:
        """Make these parcels current, and delete those that they replace."""
        replaced = [self.parcels.pop(key) for key in changes if key in self.parcels]
        self.parcels.update({key: new for key, new in changes.items() if new is not None})
        self._held_bytes += _held_bytes(changes.values()) - _held_bytes(replaced)
        discard(self.folder, replaced)


def _held_bytes(parcels: Iterable[Parcel | None]) -> int:
    return sum(parcel.nbytes for parcel in parcels if isinstance(parcel, Held))


def _same(value: T) -> T:
    return value


def _change(state: TaskState, key: Key[T], function: Callable[[T], T]) -> None:
    state.put(key, function(state[key]))


def _do(
    call: Callable[..., Any], given: Parcels, folder: Folder, room: int, keeps: bool, *chunks: Any
) -> tuple[Any, Parcels]:
    folder.check_visible()
    state = TaskState(given, folder, room)
    result = call(state, *chunks)
    if not keeps:
        state.spill()
    if any(isinstance(parcel, Stored) for parcel in state.changes.values()):
        release_memory()  # it is short, and what was freed may not suit the next task's sizes
    return result, state.changes
