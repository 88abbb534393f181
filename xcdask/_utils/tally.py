"""Sums by label or by column, which chunks of rows add up."""

from typing import NamedTuple

import numpy as np

from .labels import alike
from .messages import Argument, Message

_STEP = 2**16  # keys at a time, so that a sum takes little more than its terms and its result
# To read a chunk, and to count a column. A fit's floor is above both.
_READING_BYTES, _COLUMN_BYTES = 50 * 10**6, 50


class Tally(NamedTuple):
    """Sums for each of some sorted keys."""

    keys: np.ndarray
    sums: np.ndarray  # (quantities, keys)

    @classmethod
    def of_columns(cls, indices: np.ndarray) -> "Tally":
        """How often each column occurs."""
        columns, counts = np.unique(indices, return_counts=True)
        return cls(columns.astype("i8"), counts[None])

    def plus(self, other: "Tally") -> "Tally":
        """The sums of both."""
        if not len(self.keys) or not len(other.keys):  # an empty chunk's type means nothing
            return self if len(self.keys) else other
        if (self.keys.dtype.kind == "U") != (other.keys.dtype.kind == "U"):
            raise ValueError("y must hold numbers or strings, not a mixture")
        keys = _union(*(terms := alike(self.keys, other.keys)))
        sums = np.zeros((len(self.sums), len(keys)), self.sums.dtype)
        for own_keys, own_sums in zip(terms, (self.sums, other.sums), strict=True):
            for step in _steps(own_keys):
                sums[:, np.searchsorted(keys, own_keys[step])] += own_sums[:, step]
        return Tally(keys, sums)


def check_room(columns: Tally, memory_limit: int) -> None:
    """Raise if counting so many columns is more than the limit allows."""
    if (needed := _READING_BYTES + _COLUMN_BYTES * len(columns.keys)) > memory_limit:
        raise ValueError(
            Message(
                Argument("memory_limit"),
                f" is {memory_limit / 1e6:,.0f} MB, but X uses {len(columns.keys):,} columns or "
                f"more. They take {_COLUMN_BYTES} bytes each, so the floor is over "
                f"{needed / 1e6:,.0f} MB. Raise the limit, or hash the columns into fewer.",
            )
        )


def _union(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    parts = (other[step] for step in _steps(other))
    new = (part[one.take(np.searchsorted(one, part), mode="clip") != part] for part in parts)
    keys = np.concatenate([one, *new])
    keys.sort(kind="stable")  # which only merges two sorted runs
    return keys


def _steps(keys: np.ndarray) -> list[slice]:
    return [slice(start, start + _STEP) for start in range(0, len(keys), _STEP)]
