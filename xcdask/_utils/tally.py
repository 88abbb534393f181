"""Sums by label or by column, which chunks of rows add up."""

from typing import NamedTuple

import numpy as np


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
        keys = np.sort(np.concatenate([self.keys, other.keys]), kind="stable")
        keys = keys[np.concatenate([[True], keys[1:] != keys[:-1]])]
        sums = np.zeros((len(self.sums), len(keys)), self.sums.dtype)
        for part in (self, other):
            sums[:, np.searchsorted(keys, part.keys)] += part.sums
        return Tally(keys, sums)
