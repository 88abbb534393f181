"""What goes into a job's task, and what comes out.

The state is divided among *owners*, such as the blocks. A job belongs to one: its task takes that
owner's parcels and returns their next version, as one Dask value, a *bundle*. So an owner's weights
stay on the worker that last stepped them, and Dask frees each version once it is replaced.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from dask.task_spec import TaskRef

from .._io.parcels import Held, Stored
from .._utils.memory import release_memory
from .keys import Key
from .resident import Resident
from .task_state import Parcels, Room, TaskState


class Entry(NamedTuple):
    """What the client knows of a value."""

    nbytes: int
    parcel: Held | Stored | None  # None if it is only in its owner's bundle


class Receipt(NamedTuple):
    """What the client learns from a task."""

    result: Any
    changes: dict[Key[Any], Entry | None]


class Bundle:
    """An owner's parcels, or some of them."""

    def __init__(self, parcels: Parcels, receipt: Receipt | None = None) -> None:
        self.parcels, self.receipt = parcels, receipt

    def __sizeof__(self) -> int:
        """By which Dask decides what to move, and what to leave where it is."""
        return 200 + sum(p.nbytes for p in self.parcels.values() if not isinstance(p, Stored))

    def only(self, keys: Collection[Key[Any]]) -> "Bundle":
        """These parcels, if it has them."""
        return Bundle({key: self.parcels[key] for key in keys if key in self.parcels})


Version = Bundle | TaskRef  # here; or to come from a task, or on a worker


class Work(NamedTuple):
    """A job, as its task needs it."""

    call: Callable[..., Any]
    reads: Collection[Key[Any]]
    writes: Collection[Key[Any]] | None
    kept: Collection[Key[Any]]  # of the owner's bundle: the rest has been forgotten since
    sources: list[Collection[Key[Any]]]  # what to take from each of the other bundles


def loaded(bundle: Bundle) -> Bundle:
    """The same parcels, in memory."""
    return Bundle({key: Resident(parcel.load()) for key, parcel in bundle.parcels.items()})


def do(work: Work, room: Room, own: Bundle, *others: Any) -> Bundle:
    """A job's task. `others` are a bundle for each source, and then any chunks of arrays."""
    parcels = own.only(work.kept).parcels
    given = {key: parcels.get(key) for key in work.reads}
    for keys, bundle in zip(work.sources, others, strict=False):
        given.update(bundle.only(keys).parcels)
    state = TaskState(given, work.writes, room)
    result = work.call(state, *others[len(work.sources) :])
    changes: dict[Key[Any], Entry | None] = dict.fromkeys(state.changes)
    for key, parcel in state.changes.items():
        parcels.pop(key, None)
        if parcel is not None:
            parcels[key] = parcel
            changes[key] = Entry(parcel.nbytes, parcel if isinstance(parcel, Stored) else None)
    spilled = any(isinstance(parcel, Stored) for parcel in state.changes.values())
    if spilled or room.staying.is_filling:
        release_memory()  # it is short, and what was freed may not suit the next task's sizes
    return Bundle(parcels, Receipt(result, changes))


def receipt_of(bundle: Bundle) -> Receipt:
    """Of the task that made it."""
    assert bundle.receipt is not None
    return bundle.receipt
