"""A task's view of the fit's state."""

from typing import Any

from .._io.folders import Folder
from .._io.parcels import Held, Parcel, discard, store
from .keys import Key, T

Parcels = dict[Key[Any], Parcel | None]


class UndeclaredKeyError(LookupError):
    """A job used state that it had not declared, which would otherwise pass for absent."""


class TaskState:
    """What a job declared that it reads, and what it has put."""

    def __init__(self, given: Parcels, folder: Folder, room: int) -> None:
        self._given, self._folder, self._room = given, folder, room
        self.changes: Parcels = {}

    def __contains__(self, key: Key[Any]) -> bool:
        return self._find(key) is not None

    def __getitem__(self, key: Key[T]) -> T:
        return key.kind.decode(self.parcel(key).load())

    def get(self, key: Key[T]) -> T | None:
        """A value, or None if there is none."""
        return None if self._find(key) is None else self[key]

    def take(self, key: Key[T]) -> T:
        """Read a value, and remove it."""
        value = self[key]
        self.put(key, None)
        return value

    def parcel(self, key: Key[Any]) -> Parcel:
        """A value as it is kept, unread."""
        if (parcel := self._find(key)) is None:
            raise KeyError(str(key))
        return parcel

    def put(self, key: Key[T], value: T | None, *, spill: bool = False) -> None:
        """Replace a value, or remove it. It stays in memory if the task's share has room."""
        if earlier := self.changes.pop(key, None):
            self._room += earlier.nbytes * isinstance(earlier, Held)
            discard(self._folder, [earlier])
        if value is None:
            self.changes[key] = None
            return
        held = Held(key.kind.encode(value))
        if not spill and held.nbytes <= self._room:
            self._room -= held.nbytes
            self.changes[key] = held
        else:
            self.changes[key] = store(self._folder, str(key), held.arrays)

    def spill(self) -> None:
        """Store every new value that is in memory."""
        for key, parcel in list(self.changes.items()):
            if isinstance(parcel, Held):
                self.put(key, self[key], spill=True)

    def _find(self, key: Key[Any]) -> Parcel | None:
        if key not in self.changes and key not in self._given:
            raise UndeclaredKeyError(f"A job read {key}, which it had not declared")
        return self.changes[key] if key in self.changes else self._given[key]
