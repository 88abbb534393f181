"""What goes into a job's task, and what comes out.

The state is divided among *owners*, such as the blocks. A job belongs to one: its task takes that
owner's parcels and returns their next version, as one Dask value, a *bundle*. So a block's duals
stay on the worker that last stepped them, and Dask frees each version once it is replaced.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from dask.task_spec import TaskRef

from .._io.parcels import Held, Stored
from .._utils.memory import tidy_heap
from .keys import Key
from .resident import Resident
from .task_state import Pages, Room, TaskState


class Entry(NamedTuple):
    """What the client knows of a value."""

    nbytes: int
    pages: tuple[Held | Stored | None, ...]  # None for one that is only in its owner's bundle

    @property
    def safe(self) -> tuple[Held | Stored, ...]:
        """The pages, if none of them needs a worker's memory."""
        pages = tuple(page for page in self.pages if page is not None)
        return pages if len(pages) == len(self.pages) else ()

    @property
    def files(self) -> list[Stored]:
        """The pages that are stored."""
        return [page for page in self.pages if isinstance(page, Stored)]


class Receipt(NamedTuple):
    """What the client learns from a task."""

    result: Any
    changes: dict[Key[Any], Entry | None]


class Bundle:
    """An owner's parcels, or some of them."""

    def __init__(self, parcels: dict[Key[Any], Pages], receipt: Receipt | None = None) -> None:
        self.parcels, self.receipt = parcels, receipt

    def __sizeof__(self) -> int:
        """By which Dask decides what to move, and what to leave where it is."""
        pages = (page for pages in self.parcels.values() for page in pages)
        return 200 + sum(page.nbytes for page in pages if not isinstance(page, Stored))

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
    return Bundle(
        {key: tuple(Resident(p.load()) for p in pages) for key, pages in bundle.parcels.items()}
    )


def do(work: Work, room: Room, own: Bundle, *others: Any) -> Bundle:
    """A job's task. `others` are a bundle for each source, and then any chunks of arrays."""
    parcels = own.only(work.kept).parcels
    given = {key: parcels.get(key, ()) for key in work.reads}
    for keys, bundle in zip(work.sources, others, strict=False):
        given.update(bundle.only(keys).parcels)
    state = TaskState(given, work.writes, room)
    result = work.call(state, *others[len(work.sources) :])
    changes: dict[Key[Any], Entry | None] = dict.fromkeys(state.changes)
    for key, pages in state.changes.items():
        parcels.pop(key, None)
        if pages:
            parcels[key] = pages
            files = tuple(page if isinstance(page, Stored) else None for page in pages)
            changes[key] = Entry(sum(page.nbytes for page in pages), files)
    has_spilled = any(entry and entry.files for entry in changes.values())
    if has_spilled or room.staying.is_filling or room.on_workers:
        tidy_heap(room.slack)
    return Bundle(parcels, Receipt(result, changes))


def receipt_of(bundle: Bundle) -> Receipt:
    """Of the task that made it."""
    assert bundle.receipt is not None
    return bundle.receipt
