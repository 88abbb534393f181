"""Measure and reorder rows, on their way into slabs."""

from collections.abc import Sequence

import numpy as np

from .arrays import Csr
from .jit import kernel
from .open_class import span, squared_norm


def squared_lengths(rows: Csr) -> np.ndarray:
    """‖x_i‖² for every row, as float32."""
    squares = np.empty(len(rows.indptr) - 1, "f4")
    _square_rows(rows, squares)
    return squares


@kernel
def _square_rows(rows: Csr, squares: np.ndarray) -> None:
    for i in range(len(squares)):
        squares[i] = squared_norm(rows.data[rows.indptr[i] : rows.indptr[i + 1]])


def interleaved(parts: Sequence[Csr], order: np.ndarray) -> Csr:
    """The rows of all the parts, which are numbered in turn, in this order."""
    lengths = np.concatenate([np.diff(part.indptr) for part in parts])
    rows, starts = Csr.empty(len(order), lengths.sum()), np.empty_like(order)
    np.cumsum(lengths[order], out=rows.indptr[1:])
    starts[order] = rows.indptr[:-1]
    for part in parts:
        _copy_rows(part, starts, rows)
        starts = starts[len(part.indptr) - 1 :]
    return rows


@kernel
def _copy_rows(part: Csr, starts: np.ndarray, rows: Csr) -> None:
    for i in range(len(part.indptr) - 1):
        begin, end = span(part, i)
        at = np.uint64(starts[i]) - begin
        for k in range(begin, end):
            rows.indices[at + k], rows.data[at + k] = part.indices[k], part.data[k]


@kernel
def add_column_squares(rows: Csr, squares: np.ndarray) -> None:
    """Add the square of each value to its column's sum."""
    for k in range(len(rows.data)):
        squares[rows.indices[k]] += rows.data[k] ** 2
