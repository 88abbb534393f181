"""Several labels a row. A chunk of them is an indicator matrix, or an array of lists."""

from itertools import chain, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.sparse as sp

from .labels import coded, coded_classes, comparable

Form = Literal["lists", "matrix"]

LIST_TYPES = (list, tuple, set, frozenset, np.ndarray)
UNEVEN = "Unknown label type: some rows of y are lists of labels, so all must be; write [] for none"


class LabelSets(NamedTuple):
    """Row i has the labels `names[codes[indptr[i] : indptr[i + 1]]]`, in order, each once."""

    names: np.ndarray  # sorted and distinct: numbers, or text of fixed width
    codes: np.ndarray
    indptr: np.ndarray

    @classmethod
    def of(cls, chunk: Any) -> "LabelSets":
        """From a chunk in either form, or from one with a plain label for each row."""
        if sp.issparse(chunk):
            return cls.of_flat(chunk.indices.astype("i8"), np.diff(chunk.indptr))
        if not form_of(chunk):
            return cls(*coded(chunk), np.arange(len(chunk) + 1))
        if not all(isinstance(row, LIST_TYPES) for row in chunk):
            raise ValueError(UNEVEN)
        sizes = np.fromiter(map(len, chunk), "i8", len(chunk))
        return cls.of_flat(np.fromiter(chain.from_iterable(chunk), object, sizes.sum()), sizes)

    @classmethod
    def of_flat(cls, labels: np.ndarray, sizes: np.ndarray) -> "LabelSets":
        """From the labels of all the rows, end to end, and how many each row has."""
        names, codes = coded(labels if len(labels) else np.empty(0, "i8"))
        indptr = np.concatenate([[0], np.cumsum(sizes, dtype="i8")])
        marks = sp.csr_array((np.ones(len(codes), bool), codes, indptr), (len(sizes), len(names)))
        marks.sum_duplicates()
        return cls(names, marks.indices, marks.indptr)

    @property
    def sizes(self) -> np.ndarray:
        """How many labels each row has."""
        return np.diff(self.indptr)

    @property
    def rows(self) -> np.ndarray:
        """The row of each of the codes."""
        return np.repeat(np.arange(len(self.indptr) - 1), self.sizes)

    def lists(self) -> np.ndarray:
        """A tuple for each row. Equal labels share one object."""
        labels = self.names.astype(object)[self.codes].tolist()
        rows = (tuple(labels[begin:end]) for begin, end in pairwise(self.indptr.tolist()))
        return np.fromiter(rows, object, len(self.indptr) - 1)

    def matrix(self, columns: np.ndarray, width: int) -> sp.csr_array:
        """As an indicator matrix, given the column of each name."""
        index = "i4" if max(width, len(self.codes)) < 2**31 else "i8"
        places = columns[self.codes].astype(index), self.indptr.astype(index)
        return sp.csr_array((np.ones(len(self.codes), "f4"), *places), (len(self.sizes), width))


def with_same_names(*given: LabelSets) -> list[LabelSets]:
    """True labels and then predicted ones, as codes for the same names. All must name classes."""
    names = given[0].names
    for other in given[1:]:
        if len(other.names):  # or its type means nothing
            both = comparable(names, other.names) if len(names) else [other.names]
            names = np.unique(np.concatenate(both))
    coded_classes(names)
    places = (np.searchsorted(names, each.names.astype(names.dtype)) for each in given)
    return [
        LabelSets(names, at[each.codes], each.indptr)
        for at, each in zip(places, given, strict=True)
    ]


def hits(truth: LabelSets, guesses: LabelSets) -> np.ndarray:
    """For each of the guesses' codes, whether its row has that label."""
    if truth.names is not guesses.names:
        truth, guesses = with_same_names(truth, guesses)
    true, guessed = (each.rows * len(each.names) + each.codes for each in (truth, guesses))
    return np.append(true, -1)[np.searchsorted(true, guessed)] == guessed


def form_of(chunk: Any) -> Form | None:
    """How a chunk holds its sets. None if it has a plain label for each row, or no rows."""
    if sp.issparse(chunk):
        return "matrix"
    return "lists" if chunk.size and isinstance(chunk.flat[0], LIST_TYPES) else None
