"""Change a block's sparse weights one class at a time, through a dense copy of that class.

The dense copy stays in the cache while all of the class's rows stream past, which is several
times faster than updating a row's classes where they lie. Writing the classes out to new arrays
also keeps the old weights untouched, as a Dask task must.
"""

from typing import NamedTuple

import numpy as np

from .._utils import interrupts
from .._utils.sizes import LINE
from .arrays import Compressed, Csr, Lines, Weights
from .jit import inlined, inner, kernel
from .simd import prefetch

# A sum this small beside its last term is the rounding left by a dual that went back to zero.
_CANCELLED = np.float32(2**-14)
_CLASSES_AT_ONCE = 256  # between two looks for an interrupt
_NO_VECTOR, _EVERY_COLUMN = np.empty(0, "f4"), np.empty(0, bool)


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
def span(matrix: Compressed, line: int) -> tuple[np.uint64, np.uint64]:
    """Where a line's entries begin and end. Unsigned, so that numba adds no check for -1."""
    return np.uint64(matrix.indptr[line]), np.uint64(matrix.indptr[line + 1])


@inlined
def fetch(rows: Lines, i: int) -> None:
    """Start loading row i into the cache."""
    begin, last = rows.indptr[i], rows.indptr[i + 1] - 1
    for k in (begin, min(begin + LINE, last), last):  # all of a short row, without a branch
        prefetch(rows.indices, k)
        prefetch(rows.data, k)
    for k in range(begin + 2 * LINE, min(last, begin + 8 * LINE), LINE):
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
    weights: Weights, rows: Csr, factors: Csr, more: Csr, n_columns: int, hint: int
) -> Weights:
    """weights + (factors + more) @ rows, which is likely to have no more than `hint` entries."""
    vector, n_classes = OpenClass.allocate(n_columns), len(weights.lines)
    new, done = successor(weights, hint), 0
    while done < n_classes:
        interrupts.check()
        end = min(done + _CLASSES_AT_ONCE, n_classes)
        if _add_rows(weights, new, rows, (factors, more), vector, done, end):
            done = end
        else:
            new, done = successor(weights, 2 * len(new.data)), 0
            vector = OpenClass.allocate(n_columns)
    Csr(*new[:3]).trim()
    return new


@kernel
def _add_rows(
    old: Weights,
    new: Weights,
    rows: Csr,
    terms: tuple[Csr, Csr],
    vector: OpenClass,
    first: int,
    last: int,
) -> bool:
    for c in range(first, last):
        n_old, n_fresh = open_class(vector, old, c), 0
        for factors in terms:
            end = factors.indptr[c + 1]
            for k in range(factors.indptr[c], end):
                fetch(rows, factors.indices[min(k + 2, end - 1)])
                if factors.data[k] != 0:
                    n_fresh = add(vector, n_fresh, factors.data[k], rows, factors.indices[k])
        if new.indptr[c] + n_old + n_fresh >= len(new.data):
            return False
        close_class(vector, n_fresh, old, c, new, c)
    return True


def pruned(weights: Weights, least: np.ndarray, columns: np.ndarray = _EVERY_COLUMN) -> Weights:
    """Each class's weights that are at least its `least` in size, and in the marked columns."""
    kept = Csr.empty(len(weights.lines), len(weights.data) + 1)
    _prune(weights, least, columns, kept)
    kept.trim()
    return Weights.of(kept)


@kernel
def _prune(weights: Weights, least: np.ndarray, columns: np.ndarray, kept: Csr) -> None:
    at = np.uint64(0)
    for c in range(len(weights.lines)):
        for k in range(*span(weights, weights.lines[c])):
            kept.indices[at], kept.data[at] = weights.indices[k], weights.data[k]
            marked = len(columns) == 0 or columns[weights.indices[k]]
            at += np.uint64((abs(weights.data[k]) >= least[c]) & marked)
        kept.indptr[c + 1] = at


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
