"""The names of a fit's state: each kind has one type, and knows how that is stored."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NamedTuple, Self, TypeVar, cast

import numpy as np

from .._io.parcels import Arrays

T = TypeVar("T")


_KINDS: dict[tuple[Any, ...], Any] = {}


@dataclass(frozen=True, eq=False)
class Kind(Generic[T]):
    """One kind of state, such as the weights of a block. Call it with numbers to name one."""

    name: str  # on disk
    type: type[T]  # a float, a 1-D array, or a named tuple of those arrays
    numbers: tuple[str, ...] = ()  # what tells one from another, if there can be several
    travels: bool = False  # on a cluster, other workers than its maker get copies
    favoured: bool = False  # it may use the memory that the plan sets aside

    def __new__(cls, *fields: Any, **_: bool) -> Self:
        """There is one of each in a process, so that keys compare quickly, by identity."""
        return _KINDS.setdefault((cls, *fields), super().__new__(cls))

    def __reduce__(self) -> tuple[Any, ...]:
        fields = self.name, self.type, *([self.numbers] if self.numbers else [])
        return partial(type(self), travels=self.travels, favoured=self.favoured), fields

    def __call__(self, *numbers: int) -> "Key[T]":
        if len(numbers) != len(self.numbers):
            raise TypeError(f"{self.name} is numbered by {self.numbers}, not by {numbers}")
        return tuple.__new__(Key, (self, numbers))

    def encode(self, value: T) -> Arrays:
        """The arrays that are stored."""
        if not isinstance(value, self.type):
            raise TypeError(f"{self.name} holds {self.type.__name__}, not {type(value).__name__}")
        return value if isinstance(value, tuple) else [np.atleast_1d(cast(Any, value))]

    def decode(self, arrays: Arrays) -> T:
        """The value that they were made from."""
        if self.type is float:
            return cast(T, float(arrays[0][0]))
        return cast(T, arrays[0]) if self.type is np.ndarray else self.type(*arrays)


class Key(NamedTuple, Generic[T]):
    """The name of one value."""

    kind: Kind[T]
    numbers: tuple[int, ...]

    @property
    def on_disk(self) -> tuple[Any, ...]:
        """As a checkpoint lists it. One that is the only one of its kind has the number 0."""
        return self.kind.name, *(self.numbers or [0])

    def __str__(self) -> str:
        return "-".join(map(str, self.on_disk))


Keys = list[Key[Any]]
