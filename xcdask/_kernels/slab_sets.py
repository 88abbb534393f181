"""The label sets of a slab's rows, by row and by class."""

from typing import NamedTuple

import numpy as np

from .jit import kernel
from .scan import Scores


class SlabSets(NamedTuple):
    """Each label of each row has a *place*. A row's places are consecutive."""

    indptr: np.ndarray  # int64 (rows + 1,)
    indices: np.ndarray  # int32 (places,): the class at each place
    places: np.ndarray  # int32: all of them, in order of class
    rows: np.ndarray  # uint32: the row of each of those
    labels: np.ndarray  # int32: and its class

    @classmethod
    def of(cls, indptr: np.ndarray, classes: np.ndarray) -> "SlabSets":
        """From each row's classes."""
        classes = classes.astype("i4")
        places = np.argsort(classes, kind="stable").astype("i4")
        rows = np.repeat(np.arange(len(indptr) - 1, dtype="u4"), np.diff(indptr))
        return cls(indptr.astype("i8"), classes, places, rows[places], classes[places])

    @property
    def place_rows(self) -> np.ndarray:
        """The row of each place."""
        return np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.indptr))

    def starts(self, first: int, n_classes: int) -> np.ndarray:
        """Where some classes begin in the order of class, and where the last one ends."""
        return np.searchsorted(self.labels, np.arange(first, first + n_classes + 1, dtype="i4"))


@kernel
def hide_classes(scores: Scores, indptr: np.ndarray, classes: np.ndarray) -> None:
    """Take each row's listed classes out of the scores."""
    for r in range(len(scores.values)):
        i = scores.first_row + r
        for k in range(indptr[i], indptr[i + 1]):
            c = classes[k] - scores.first_class
            if 0 <= c < scores.n_classes:
                scores.values[r, c] = -np.inf
