"""The map from the user's columns to the model's, so that cost follows the columns used."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .arrays import Csr
from .jit import inner, kernel

_FREE = 0xFFFFFFFF


class ColumnMap(NamedTuple):
    """The model's column j is the user's `originals[j]`; an intercept's column comes after."""

    originals: np.ndarray  # int64 (columns used,)
    table: np.ndarray  # uint32 (a power of two,): a hash table of places in `originals`
    intercept: bool

    @classmethod
    def of(cls, originals: np.ndarray, intercept: bool) -> "ColumnMap":
        """The map that numbers these columns in the order given."""
        table = np.full(2 << len(originals).bit_length(), _FREE, "u4")
        columns = cls(originals.astype("i8"), table, bool(intercept))
        _fill(columns)
        return columns

    @property
    def n_columns(self) -> int:
        """How many columns the model has."""
        return len(self.originals) + self.intercept

    def encode(self, X: csr_array) -> Csr:
        """A canonical float32 matrix in the model's columns. Unknown columns are left out."""
        rows = Csr.empty(X.shape[0], X.nnz + X.shape[0] * self.intercept)
        # One type for each argument, writable and aligned, so that numba compiles one version.
        indptr, indices = (
            np.require(array, "i8", ["C", "A", "W"]) for array in (X.indptr, X.indices)
        )
        _encode(self, indptr, indices, np.require(X.data, "f4", ["C", "A", "W"]), rows)
        rows.trim()
        return rows


@inner
def _place(columns: ColumnMap, original: int) -> np.uint64:
    """Where a column is in the table, or would go."""
    mask = np.uint64(len(columns.table) - 1)
    mixed = np.uint64(original) * np.uint64(0x9E3779B97F4A7C15)
    at = (
        (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    ) & mask
    while columns.table[at] != _FREE and columns.originals[columns.table[at]] != original:
        at = (at + np.uint64(1)) & mask
    return at


@kernel
def _fill(columns: ColumnMap) -> None:
    for j in range(len(columns.originals)):
        columns.table[_place(columns, columns.originals[j])] = j


@kernel
def _encode(
    columns: ColumnMap, indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, rows: Csr
) -> None:
    at = 0
    for i in range(len(indptr) - 1):
        for k in range(indptr[i], indptr[i + 1]):
            j = columns.table[_place(columns, indices[k])]
            if j != _FREE:
                rows.indices[at], rows.data[at] = j, data[k]
                at += 1
        if columns.intercept:
            rows.indices[at], rows.data[at] = len(columns.originals), 1
            at += 1
        rows.indptr[i + 1] = at
