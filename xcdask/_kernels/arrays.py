"""The named bundles of arrays that kernels work on."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

# What the solver knows of each label of a row. See `steps` for the notation.
ROW_STATE = np.dtype([("total", "f8"), ("own", "f4"), ("multiplier", "f4"), ("least", "f4")])


def csr_view(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, width: int) -> csr_array:
    """Wrap buffers as they are: SciPy's constructor copies a small slice of a large array."""
    rows = csr_array((len(indptr) - 1, width), dtype=np.float32)
    index_type = np.int32 if max(width, len(indptr), int(indptr[-1])) < 2**31 else np.int64
    if indices.dtype == np.int64:
        index_type = np.int64
    rows.indptr = np.ascontiguousarray(indptr, dtype=index_type)
    rows.indices = np.ascontiguousarray(indices[: indptr[-1]], dtype=index_type)
    rows.data = np.ascontiguousarray(data[: indptr[-1]])
    return rows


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
    def of_dense(cls, matrix: np.ndarray) -> "Csr":
        """With every entry, zeros and all."""
        n_lines, width = matrix.shape
        indices = np.tile(np.arange(width, dtype="u4"), n_lines)
        return cls(np.arange(n_lines + 1, dtype="i8") * width, indices, matrix.ravel())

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
        return csr_view(self.data, self.indices.view("i4"), self.indptr, width)

    def scaled(self, factor: float) -> "Csr":
        """A copy with every value times the factor."""
        return self._replace(data=self.data * np.float32(factor))

    def take(self, lines: np.ndarray) -> "Csr":
        """A copy of some lines, in the order given."""
        return Csr.of(self.matrix(2**31 - 1)[lines])

    def between(self, begin: int, end: int) -> "Csr":
        """Some consecutive lines, on the same entries."""
        first, last = self.indptr[begin], self.indptr[end]
        return Csr(
            self.indptr[begin : end + 1] - first, self.indices[first:last], self.data[first:last]
        )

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

    def take(self, rows: np.ndarray) -> "Slab":
        """A copy of some rows, in the order given."""
        return Slab(*self.rows.take(rows), *(array[rows] for array in self[3:]))

    @property
    def rows(self) -> Csr:
        """The matrix alone."""
        return Csr(self.indptr, self.indices, self.data)


class Weights(NamedTuple):
    """The weight vectors of consecutive classes, in lines of any order."""

    indptr: np.ndarray  # as in Csr
    indices: np.ndarray
    data: np.ndarray
    lines: np.ndarray  # int32 (classes,): the line that holds each class

    @classmethod
    def of(cls, by_class: Csr) -> "Weights":
        """From lines that are in order of class."""
        return cls(*by_class, np.arange(len(by_class.indptr) - 1, dtype="i4"))

    def matrix(self, n_columns: int, classes: slice = slice(None)) -> csr_array:
        """A copy, as classes by columns."""
        return Csr(*self[:3]).matrix(n_columns)[self.lines[classes]]


Lines = Csr | Slab | Weights
