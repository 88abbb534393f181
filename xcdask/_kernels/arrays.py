"""The named bundles of arrays that kernels work on."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

# What the solver knows of a row, besides its duals. See `steps` for the notation.
ROW_STATE = np.dtype([("total", "f8"), ("own", "f4"), ("multiplier", "f4"), ("least", "f4")])


class Compressed(Protocol):
    """Anything whose entries are in lines."""

    @property
    def indptr(self) -> np.ndarray:
        """Where each line begins, and where the last one ends."""


class Csr(NamedTuple):
    """A compressed sparse matrix. A line names an index at most once, in any order.

    Rows are lines of columns. Duals are lines of rows, one line for each class of a block.
    """

    indptr: np.ndarray  # int64 (lines + 1,)
    indices: np.ndarray  # uint32 (entries,)
    data: np.ndarray  # float32 (entries,)

    @classmethod
    def empty(cls, n_lines: int, n_entries: int = 0) -> "Csr":
        """Lines that are all empty, with room for some entries."""
        return cls(
            np.zeros(n_lines + 1, "i8"), np.empty(n_entries, "u4"), np.empty(n_entries, "f4")
        )

    @classmethod
    def of(cls, matrix: csr_array) -> "Csr":
        """From SciPy."""
        indices = matrix.indices.astype("i4", copy=False).view("u4")
        return cls(matrix.indptr.astype("i8"), indices, matrix.data)

    @classmethod
    def stacked(cls, parts: Sequence["Csr"]) -> "Csr":
        """The lines of each part in turn."""
        if len(parts) == 1:
            return parts[0]
        indptr = np.cumsum(np.concatenate([[0], *(np.diff(part.indptr) for part in parts)]))
        return cls(
            indptr,
            np.concatenate([p.indices for p in parts]),
            np.concatenate([p.data for p in parts]),
        )

    def matrix(self, width: int) -> csr_array:
        """To SciPy, sharing the entries."""
        indptr = self.indptr.astype("i4" if self.indptr[-1] < 2**31 else "i8")
        return csr_array((self.data, self.indices.view("i4"), indptr), (len(indptr) - 1, width))

    def scaled(self, factor: float) -> "Csr":
        """A copy with every value times the factor."""
        return self._replace(data=self.data * np.float32(factor))

    def trim(self) -> None:
        """Give back the room past the last line."""
        for array in (self.indices, self.data):
            array.resize(self.indptr[-1], refcheck=False)


class Slab(NamedTuple):
    """Training rows of one team, in order of class."""

    indptr: np.ndarray  # as in Csr
    indices: np.ndarray
    data: np.ndarray
    labels: np.ndarray  # int32 (rows,): the class, counted over all blocks
    sample_weights: np.ndarray  # float32 (rows,): s_i, positive
    squares: np.ndarray  # float32 (rows,): q_i = ‖x_i‖², positive

    @classmethod
    def empty(cls) -> "Slab":
        """One without rows."""
        return cls(*Csr.empty(0), np.empty(0, "i4"), np.empty(0, "f4"), np.empty(0, "f4"))

    def take(self, rows: np.ndarray) -> "Slab":
        """A copy of some rows, in the order given."""
        return Slab(
            *Csr.of(self.rows.matrix(2**31 - 1)[rows]), *(array[rows] for array in self[3:])
        )

    def between(self, begin: int, end: int) -> "Slab":
        """Some consecutive rows, on the same entries."""
        first, last = self.indptr[begin], self.indptr[end]
        entries = self.indices[first:last], self.data[first:last]
        return Slab(
            self.indptr[begin : end + 1] - first, *entries, *(a[begin:end] for a in self[3:])
        )

    @property
    def rows(self) -> Csr:
        """The matrix alone."""
        return Csr(self.indptr, self.indices, self.data)


class Weights(NamedTuple):
    """The weight vectors of a block's classes, stored in the order of their last update."""

    indptr: np.ndarray  # as in Csr
    indices: np.ndarray
    data: np.ndarray
    lines: np.ndarray  # int32 (classes,): the line that holds each class

    @classmethod
    def of(cls, by_class: Csr) -> "Weights":
        """From lines that are in order of class."""
        return cls(*by_class, np.arange(len(by_class.indptr) - 1, dtype="i4"))

    @classmethod
    def of_dense(cls, matrix: np.ndarray) -> "Weights":
        """From classes by columns, zeros and all."""
        n_classes, n_columns = matrix.shape
        indices = np.tile(np.arange(n_columns, dtype="u4"), n_classes)
        return cls.of(
            Csr(np.arange(n_classes + 1, dtype="i8") * n_columns, indices, matrix.ravel())
        )

    def scaled(self, factor: float) -> "Weights":
        """A copy with every weight times the factor."""
        return self._replace(data=self.data * np.float32(factor))

    def dense(self, n_columns: int) -> np.ndarray:
        """As classes by columns."""
        return Csr(*self[:3]).matrix(n_columns).toarray()[self.lines]

    def matrix(self, n_columns: int, classes: slice = slice(None)) -> csr_array:
        """A copy, as classes by columns."""
        return Csr(*self[:3]).matrix(n_columns)[self.lines[classes]]


Lines = Csr | Slab | Weights
