"""The label sets of a slab's rows, by row and by class."""

from typing import NamedTuple

import numpy as np

from .arrays import Csr
from .jit import inlined, kernel
from .open_class import span
from .scan import Scores


class SlabSets(NamedTuple):
    """Each label of each row has a *place*, and a row's places are consecutive.

    In order of class, they are the slab's *pulls*: each adds its row to its class.
    """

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

    @classmethod
    def single(cls, labels: np.ndarray) -> "SlabSets":
        """For rows of one label each, which are in order of class."""
        numbers = np.arange(len(labels), dtype="i4")
        return cls(
            np.arange(len(labels) + 1, dtype="i8"), labels, numbers, numbers.view("u4"), labels
        )

    def by_place(self, of_pulls: np.ndarray) -> np.ndarray:
        """Values in order of class, put in order of place."""
        values = np.empty(len(of_pulls), of_pulls.dtype)
        values[self.places] = of_pulls
        return values

    def row_sums(self, of_pulls: np.ndarray) -> np.ndarray:
        """Of values in order of class."""
        return np.bincount(self.rows, of_pulls, len(self.indptr) - 1)

    @property
    def place_rows(self) -> np.ndarray:
        """The row of each place."""
        return np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.indptr))

    def starts(self, first: int, n_classes: int) -> np.ndarray:
        """Where some classes begin in the order of class, and where the last one ends."""
        return np.searchsorted(self.labels, np.arange(first, first + n_classes + 1, dtype="i4"))


class SlabFacts(NamedTuple):
    """All of a slab but its values."""

    sets: SlabSets
    sample_weights: np.ndarray  # as in Slab
    squares: np.ndarray

    @classmethod
    def empty(cls) -> "SlabFacts":
        """Of no rows."""
        return cls(SlabSets.single(np.empty(0, "i4")), np.empty(0, "f4"), np.empty(0, "f4"))

    @property
    def label_weights(self) -> np.ndarray:
        """s_i / |Y_i|, as float64."""
        return self.sample_weights / np.maximum(np.diff(self.sets.indptr), 1)


@inlined
def has_label(sets: SlabSets, i: int, c: int) -> bool:
    """Whether row i has class c."""
    found = False
    for at in range(*span(sets, i)):
        found |= sets.indices[at] == c
    return found


@kernel
def count_own_pairs(pairs: Csr, first: int, sets: SlabSets) -> int:
    """How many pairs, of the classes from `first` on, are of a row and one of its own labels."""
    count = 0
    for c in range(len(pairs.indptr) - 1):
        for k in range(*span(pairs, c)):
            count += has_label(sets, pairs.indices[k], first + c)
    return count


@kernel
def hide_labels(scores: Scores, rows: np.ndarray, first: int, sets: SlabSets) -> None:
    """Leave only rivals among the scores of these rows, against the classes from `first` on."""
    for r in range(len(scores.values)):
        for at in range(*span(sets, rows[scores.first_row + r])):
            c = sets.indices[at] - first - scores.first_class
            if 0 <= c < scores.n_classes:
                scores.values[r, c] = -np.inf
