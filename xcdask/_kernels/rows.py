"""Measure and reorder rows, on their way into slabs."""

from collections.abc import Iterable

import numpy as np

from .arrays import Csr, Slab
from .jit import inlined, kernel
from .open_class import span, squared_norm

_ODD = np.uint64(0x9E3779B97F4A7C15)


def squared_lengths(rows: Csr) -> np.ndarray:
    """‖x_i‖² for every row, as float32."""
    squares = np.empty(len(rows.indptr) - 1, "f4")
    _square_rows(rows, squares)
    return squares


@kernel
def _square_rows(rows: Csr, squares: np.ndarray) -> None:
    for i in range(len(squares)):
        squares[i] = squared_norm(rows.data[rows.indptr[i] : rows.indptr[i + 1]])


def interleaved(parts: Iterable[Csr], lengths: np.ndarray, order: np.ndarray) -> Csr:
    """The rows of all the parts, which are numbered in turn and are so long, in this order."""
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
def fingerprint(slab: Slab, numbers: np.ndarray) -> np.uint64:
    """The sum of a hash of each row with its number, and so the same however rows are dealt."""
    total, values, weights = np.uint64(0), slab.data.view(np.uint32), slab[4].view(np.uint32)
    for i in range(len(numbers)):
        hashed = _mixed(
            _mixed(np.uint64(0), numbers[i] >> 32, numbers[i]), slab.labels[i], weights[i]
        )
        for k in range(*span(slab, i)):
            hashed = _mixed(hashed, slab.indices[k], values[k])
        total += _mixed(hashed, 0, 0)
    return total


@inlined
def _mixed(hashed: np.uint64, high: int, low: int) -> np.uint64:
    hashed = (hashed ^ (np.uint64(high) << np.uint64(32)) ^ np.uint64(low)) * _ODD + _ODD
    return hashed ^ (hashed >> np.uint64(29))


@kernel
def add_column_squares(rows: Csr, squares: np.ndarray) -> None:
    """Add the square of each value to its column's sum."""
    for k in range(len(rows.data)):
        squares[rows.indices[k]] += rows.data[k] ** 2
