"""Parcels that stay in a process's memory between tasks, and the count that limits them."""

import threading
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from .._io.parcels import Arrays, empty_on_a_line


class _Count:
    def __init__(self) -> None:
        self.nbytes, self.lock = 0, threading.RLock()  # a collection may come while it is held


_COUNTS: WeakValueDictionary[str, _Count] = WeakValueDictionary()
_MAKING = threading.Lock()


class Resident:
    """A parcel in memory, counted for as long as it lives. Its arrays must not be changed."""

    def __init__(self, arrays: Arrays, count: _Count | None = None) -> None:
        self._arrays, self._count = arrays, count
        self.nbytes = sum(array.nbytes for array in arrays)

    def load(self) -> Arrays:
        """The arrays."""
        return self._arrays

    def __del__(self) -> None:
        if self._count:
            with self._count.lock:
                self._count.nbytes -= self.nbytes

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (tuple(self._arrays),)


class Allowance(NamedTuple):
    """How much each process may keep in memory, of the parcels that it made under this name."""

    name: str
    nbytes: int

    @property
    def is_filling(self) -> bool:
        """Whether the holes that replaced parcels leave in the heap could use up the rest."""
        count = _COUNTS.get(self.name)
        return count is not None and 3 * count.nbytes > self.nbytes

    def hold(self, arrays: Arrays) -> Resident | None:
        """The arrays as a parcel, if there is room for them."""
        nbytes = sum(array.nbytes for array in arrays)
        with _MAKING:
            count = _COUNTS.get(self.name) or _COUNTS.setdefault(self.name, _Count())
        with count.lock:
            if count.nbytes + nbytes > self.nbytes:
                return None
            count.nbytes += nbytes
        return Resident(arrays, count)


def _received(arrays: Arrays) -> Resident:
    """Copies, since what a worker receives may be read-only and lies anywhere in a buffer."""
    copies = [empty_on_a_line(len(array), array.dtype) for array in arrays]
    for copy, array in zip(copies, arrays, strict=True):
        copy.view("u1")[:] = np.ascontiguousarray(array).view("u1")
    return Resident(copies)
