"""A task's view of the fit's state."""

from collections.abc import Collection
from typing import Any, NamedTuple

from .._io.folders import Folder
from .._io.parcels import Held, Stored, discard, store
from .._utils import interrupts
from .keys import Key, T
from .resident import Allowance, Resident

Parcel = Held | Resident | Stored
Parcels = dict[Key[Any], Parcel]


class UndeclaredKeyError(LookupError):
    """A job used state that it had not declared, which would otherwise pass for absent."""


class Room(NamedTuple):
    """Where new values go: to memory while their allowance lasts, and then to the folder."""

    folder: Folder
    staying: Allowance
    travelling: Allowance


class TaskState:
    """What a job declared that it reads, and what it has put."""

    def __init__(
        self,
        given: dict[Key[Any], Parcel | None],
        writes: Collection[Key[Any]] | None,
        room: Room,
    ) -> None:
        self._given, self._writes, self._room = given, writes, room
        self.changes: dict[Key[Any], Parcel | None] = {}

    def __contains__(self, key: Key[Any]) -> bool:
        return self._find(key) is not None

    def __getitem__(self, key: Key[T]) -> T:
        return key.kind.decode(self.parcel(key).load())

    def get(self, key: Key[T]) -> T | None:
        """A value, or None if there is none."""
        return None if (parcel := self._find(key)) is None else key.kind.decode(parcel.load())

    def parcel(self, key: Key[Any]) -> Parcel:
        """A value as it is kept, unread."""
        if (parcel := self._find(key)) is None:
            raise KeyError(str(key))
        return parcel

    def put(self, key: Key[T], value: T | None, *, in_memory: bool | None = None) -> None:
        """Replace a value, or remove it. By default it stays in memory if there is room."""
        interrupts.check()
        if self._writes is not None and key not in self._writes:
            raise UndeclaredKeyError(f"A job wrote {key}, which it had not declared")
        if isinstance(earlier := self.changes.pop(key, None), Stored):
            discard(self._room.folder, [earlier])
        del earlier  # which frees its share of the allowance
        if value is None:
            self.changes[key] = None
            return
        arrays, room = key.kind.encode(value), self._room
        held = Resident(arrays) if in_memory else None
        if in_memory is None:
            held = (room.travelling if key.kind.travels else room.staying).hold(arrays)
        self.changes[key] = held or store(room.folder, str(key), arrays)

    def _find(self, key: Key[Any]) -> Parcel | None:
        interrupts.check()
        if key in self.changes:
            return self.changes[key]
        try:
            return self._given[key]
        except KeyError:
            raise UndeclaredKeyError(f"A job read {key}, which it had not declared") from None
