"""Change a block's sparse weights one class at a time, through a dense copy of that class.

The dense copy stays in the cache while all of the class's rows stream past, which is several
times faster than updating a row's classes where they lie. Writing the classes out to new arrays
also keeps the old weights untouched, as a Dask task must.
"""

from typing import NamedTuple

import numpy as np

from .._utils.sizes import LINE
from .arrays import Csr, Lines, Weights
from .jit import inlined, inner, kernel
from .simd import prefetch

# A sum this small beside its last term is the rounding left by a dual that went back to zero.
_CANCELLED = np.float32(2**-14)
_NO_VECTOR = np.empty(0, "f4")


class OpenClass(NamedTuple):
    """The class being changed."""

    w: np.ndarray  # float32 (columns,): all zero while no class is open
    fresh: np.ndarray  # uint32: the columns that have become non-zero since it was opened

    @classmethod
    def allocate(cls, n_columns: int) -> "OpenClass":
        """Room for any class."""
        return cls(np.zeros(n_columns, "f4"), np.empty(2 * n_columns + 1, "u4"))


def successor(weights: Weights, n_entries: int) -> Weights:
    """Room for the next version of the weights. What is never written to takes no memory."""
    room = Csr.empty(len(weights.lines), max(len(weights.data), n_entries) + 1)
    return Weights(*room, np.empty_like(weights.lines))


@inner
def span(matrix: Lines, line: int) -> tuple[np.uint64, np.uint64]:
    """Where a line's entries begin and end. Unsigned, so that numba adds no check for -1."""
    return np.uint64(matrix.indptr[line]), np.uint64(matrix.indptr[line + 1])


@inlined
def fetch(rows: Lines, i: int) -> None:
    """Start loading row i into the cache."""
    for k in range(rows.indptr[i], min(rows.indptr[i + 1], rows.indptr[i] + 8 * LINE), LINE):
        prefetch(rows.indices, k)
        prefetch(rows.data, k)


@inlined
def dot(w: np.ndarray, rows: Lines, i: int) -> np.float32:
    """w·x_i."""
    k, end = span(rows, i)
    even = odd = np.float32(0)  # two sums, so that one need not wait for the other
    one = np.uint64(1)
    while k + one < end:
        even += w[rows.indices[k]] * rows.data[k]
        odd += w[rows.indices[k + one]] * rows.data[k + one]
        k += one + one
    if k < end:
        even += w[rows.indices[k]] * rows.data[k]
    return even + odd


@inlined
def add(vector: OpenClass, n_fresh: int, factor: np.float32, rows: Lines, i: int) -> int:
    """w += factor * x_i. Returns the new count of fresh columns."""
    at = np.uint64(n_fresh)
    for k in range(*span(rows, i)):
        column = rows.indices[k]
        before = vector.w[column]
        vector.fresh[at] = column
        at += np.uint64(before == 0)
        vector.w[column] = before + factor * rows.data[k]
    if at <= len(vector.w):
        return int(np.int64(at))
    for j in range(len(vector.w)):  # cancellations have listed some columns twice
        vector.fresh[j] = j
    return len(vector.w)


@inlined
def clear_residue(w: np.ndarray, factor: np.float32, rows: Lines, i: int) -> None:
    """Zero what adding factor * x_i has all but cancelled, so that the weights stay sparse."""
    for k in range(*span(rows, i)):
        value = w[rows.indices[k]]
        w[rows.indices[k]] = value * (abs(value) > abs(factor * rows.data[k]) * _CANCELLED)


@inner
def open_class(vector: OpenClass, weights: Weights, c: int) -> int:
    """Make w the weights of class c. Returns how many there are."""
    for k in range(*span(weights, weights.lines[c])):
        vector.w[weights.indices[k]] = weights.data[k]
    return weights.indptr[weights.lines[c] + 1] - weights.indptr[weights.lines[c]]


@inner
def _move_out(w: np.ndarray, columns: np.ndarray, new: Weights, at: np.uint64) -> np.uint64:
    for column in columns:
        value = w[column]
        new.indices[at], new.data[at], w[column] = column, value, 0
        at += np.uint64(value != 0)
    return at


@inner
def close_class(
    vector: OpenClass, n_fresh: int, old: Weights, c: int, new: Weights, line: int
) -> None:
    """Write w to the next line of `new`, as class c, and make it zero again."""
    begin, end = span(old, old.lines[c])
    at = _move_out(vector.w, old.indices[begin:end], new, np.uint64(new.indptr[line]))
    new.indptr[line + 1] = _move_out(vector.w, vector.fresh[:n_fresh], new, at)
    new.lines[c] = line


def with_rows_added(
    weights: Weights, rows: Csr, factors: Csr, n_columns: int, hint: int
) -> Weights:
    """weights + factors @ rows, which is likely to have no more than `hint` entries."""
    vector = OpenClass.allocate(n_columns)
    while not _add_rows(weights, new := successor(weights, hint), rows, factors, vector):
        hint, vector = 2 * len(new.data), OpenClass.allocate(n_columns)
    Csr(*new[:3]).trim()
    return new


@kernel
def _add_rows(old: Weights, new: Weights, rows: Csr, factors: Csr, vector: OpenClass) -> bool:
    for c in range(len(old.lines)):
        n_old = open_class(vector, old, c)
        n_fresh, end = 0, factors.indptr[c + 1]
        for k in range(factors.indptr[c], end):
            fetch(rows, factors.indices[min(k + 2, end - 1)])
            if factors.data[k] != 0:
                n_fresh = add(vector, n_fresh, factors.data[k], rows, factors.indices[k])
        if new.indptr[c] + n_old + n_fresh >= len(new.data):
            return False
        close_class(vector, n_fresh, old, c, new, c)
    return True


@kernel
def own_scores(
    weights: Weights, rows: Csr, starts: np.ndarray, w: np.ndarray, scores: np.ndarray
) -> None:
    """scores[i] = w_c·x_i for the rows starts[c] to starts[c + 1]. `w` is all zero."""
    for c in range(len(weights.lines)):
        if starts[c] < starts[c + 1]:
            begin, end = span(weights, weights.lines[c])
            for k in range(begin, end):
                w[weights.indices[k]] = weights.data[k]
            for i in range(starts[c], starts[c + 1]):
                scores[i] = dot(w, rows, i)
            for k in range(begin, end):
                w[weights.indices[k]] = 0


@kernel
def squared_norm(values: np.ndarray) -> float:
    """The sum of squares, in float64."""
    total = 0.0
    for k in range(len(values)):
        total += np.float64(values[k]) ** 2
    return total


def class_squares(weights: Weights, shared: np.ndarray = _NO_VECTOR) -> np.ndarray:
    """‖w_c + shared‖² for every class."""
    squares = np.empty(len(weights.lines))
    _square_classes(weights, shared, squares)
    return np.maximum(squares + squared_norm(shared), 0)


@kernel
def _square_classes(weights: Weights, shared: np.ndarray, squares: np.ndarray) -> None:
    for c in range(len(squares)):
        begin, end = span(weights, weights.lines[c])
        squares[c] = squared_norm(weights.data[begin:end])
        for k in range(begin, end if len(shared) else begin):
            squares[c] += 2.0 * weights.data[k] * shared[weights.indices[k]]


def squared_lengths(rows: Csr) -> np.ndarray:
    """‖x_i‖² for every row, as float32."""
    squares = np.empty(len(rows.indptr) - 1, "f4")
    _square_rows(rows, squares)
    return squares


@kernel
def _square_rows(rows: Csr, squares: np.ndarray) -> None:
    for i in range(len(squares)):
        squares[i] = squared_norm(rows.data[rows.indptr[i] : rows.indptr[i + 1]])
