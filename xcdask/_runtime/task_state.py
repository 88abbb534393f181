"""A task's view of the fit's state.

Most values are one parcel. One that may be too large to hold is several, its *pages*.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from .._io.folders import Folder
from .._io.parcels import Held, Stored, discard, store
from .._utils import interrupts
from .keys import Key, T
from .resident import Allowance, Resident

Parcel = Held | Resident | Stored
Pages = tuple[Parcel, ...]  # of one value. There are none if it is absent


class UndeclaredKeyError(LookupError):
    """A job used state that it had not declared, which would otherwise pass for absent."""


class Room(NamedTuple):
    """Where new values go: to memory while their allowance lasts, and then to the folder."""

    folder: Folder
    staying: Allowance
    travelling: Allowance
    favoured: Allowance
    slack: int  # freed bytes that a thread may keep for its next task
    on_workers: bool  # which Dask starts with an allocator that keeps nothing


class TaskState:
    """What a job declared that it reads, and what it has put."""

    def __init__(
        self, given: dict[Key[Any], Pages], writes: Collection[Key[Any]] | None, room: Room
    ) -> None:
        self._given, self._writes, self._room = given, writes, room
        self.changes: dict[Key[Any], Pages] = {}

    def __contains__(self, key: Key[Any]) -> bool:
        return bool(self.pages(key))

    def __getitem__(self, key: Key[T]) -> T:
        if (value := self.get(key)) is None:
            raise KeyError(str(key))
        return value

    def get(self, key: Key[T]) -> T | None:
        """A value of one page, or None if there is none."""
        if not (pages := self.pages(key)):
            return None
        (only,) = pages
        return key.kind.decode(only.load())

    def each(self, key: Key[T]) -> Iterator[T]:
        """A value's pages, read one at a time."""
        return (key.kind.decode(page.load()) for page in self.pages(key))

    def pages(self, key: Key[Any]) -> Pages:
        """A value as it is kept, unread."""
        interrupts.check()
        if key in self.changes:
            return self.changes[key]
        try:
            return self._given[key]
        except KeyError:
            raise UndeclaredKeyError(f"A job read {key}, which it had not declared") from None

    def put(self, key: Key[T], value: T | None, *, in_memory: bool | None = None) -> None:
        """Replace a value, or remove it. By default it stays in memory if there is room."""
        self.put_pages(key, ())  # first, to free its share of the allowance
        if value is not None:
            self.changes[key] = (self.page(key, value, in_memory),)

    def page(self, key: Key[T], value: T, in_memory: bool | None = None) -> Parcel:
        """Keep a part of a key's next value, for `put_pages`."""
        interrupts.check()
        arrays, room = key.kind.encode(value), self._room
        held = Resident(arrays) if in_memory else None
        if in_memory is None:
            allowance = room.travelling if key.kind.travels else room.staying
            held = (room.favoured if key.kind.favoured else allowance).hold(arrays)
        return held or store(room.folder, str(key), arrays)

    def put_pages(self, key: Key[Any], pages: Sequence[Parcel]) -> None:
        """Replace a value."""
        if self._writes is not None and key not in self._writes:
            raise UndeclaredKeyError(f"A job wrote {key}, which it had not declared")
        if earlier := self.changes.get(key):
            kept = set(map(id, pages))
            discard(self._room.folder, [page for page in earlier if id(page) not in kept])
        self.changes[key] = tuple(pages)

    def spill(self, keys: Collection[Key[Any]]) -> None:
        """Move to files what these values have in memory."""
        for key in keys:
            pages = [
                page
                if isinstance(page, Stored)
                else store(self._room.folder, str(key), page.load())
                for page in self.pages(key)
            ]
            self.put_pages(key, pages)
