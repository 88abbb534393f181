"""Counts of terms as TF-IDF weights."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .._io.csr import as_csr
from .._kernels.arrays import csr_view
from .._utils.messages import Argument, Either, Message


class IdfTable(NamedTuple):
    """The inverse document frequency of every column, stored for those that training used."""

    columns: np.ndarray  # int64, sorted
    idf: np.ndarray  # float64, one for each of `columns`
    unseen: float  # that of any other column

    def look_up(self, columns: np.ndarray) -> np.ndarray:
        """The IDF of each of these columns."""
        if not len(self.columns):
            return np.full(len(columns), self.unseen)
        at = np.searchsorted(self.columns[:-1], columns)
        return np.where(self.columns[at] == columns, self.idf[at], self.unseen)


def weigh(rows: sp.csr_array, table: IdfTable, sublinear: bool, norm: str | None) -> sp.csr_array:
    """The rows weighted, and scaled to length 1 in that norm."""
    values = rows.data.astype("f8")  # the squares of float32 values may overflow it
    if sublinear:
        if (values < 0).any():
            raise ValueError(
                Message(
                    Argument("sublinear_tf"),
                    " takes the logarithm of counts, but the rows have negative values.",
                    Either(" If they are hashed, hash them with alternate_sign=False.", ""),
                )
            )
        values = 1 + np.log(values)
    values *= table.look_up(rows.indices)
    if norm is not None:
        power = 1 if norm == "l1" else 2
        row_of = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
        lengths = np.bincount(row_of, np.abs(values) ** power) ** (1 / power)
        values /= np.where(lengths > 0, lengths, 1)[row_of]
    # Copies, since the caller may change the result in place.
    return as_csr(csr_view(values, rows.indices.copy(), rows.indptr.copy(), rows.shape[1]))
