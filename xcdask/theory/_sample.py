"""One look at the rows, for all that the bounds need to know of them."""

from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from scipy.sparse import csr_array

from .._io.chunks import row_chunks
from .._runtime.reductions import reduce_chunks

_Totals = tuple[int, float, np.ndarray, float]


class Sample(NamedTuple):
    """The rows, and their totals."""

    rows: da.Array
    n_values: int
    squares: float  # Σ‖x_i‖²
    columns: np.ndarray  # those used, sorted
    longest: float  # max ‖x_i‖

    @classmethod
    def of(cls, X: Any) -> "Sample":
        """Read X once."""
        rows = row_chunks(X)
        if not rows.shape[0]:
            raise ValueError("X has no rows")
        return cls(rows, *reduce_chunks("row-totals", _totals, _merge, [rows]))

    @property
    def n_rows(self) -> int:
        """n."""
        return self.rows.shape[0]

    @property
    def unit(self) -> float:
        """√(Σ‖x_i‖²) / n, which bounds the complexity of one class at radius 1."""
        return self.squares**0.5 / self.n_rows


def _totals(rows: csr_array) -> _Totals:
    squares = rows.astype("f8").power(2).sum(axis=1)
    return rows.nnz, float(squares.sum()), np.unique(rows.indices), squares.max(initial=0) ** 0.5


def _merge(one: _Totals, other: _Totals) -> _Totals:
    return one[0] + other[0], one[1] + other[1], np.union1d(one[2], other[2]), max(one[3], other[3])
