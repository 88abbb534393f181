"""Work on sparse weights one class at a time, through a dense copy of that class.

The dense copy stays in the cache while all of the class's rows stream past, which is several
times faster than updating a row's classes where they lie. A class is opened from stored weights,
or built from the rows that it is a sum of, or both.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._utils import interrupts
from .._utils.sizes import LINE
from .arrays import Compressed, Csr, Lines, Weights
from .jit import inlined, inner, kernel
from .simd import prefetch

# A sum this small beside its last term is the rounding left by a dual that went back to zero.
_CANCELLED = np.float32(2**-14)
_CLASSES_AT_ONCE = 256  # between two looks for an interrupt
_ONE, _LEAST_RUN, _RUN_STEP = np.array([1, 48, 16], "u8")
_NO_VECTOR, _EVERY_COLUMN = np.empty(0, "f4"), np.empty(0, bool)


class OpenClass(NamedTuple):
    """The class being changed."""

    w: np.ndarray  # float32 (columns,): all zero while no class is open
    fresh: np.ndarray  # uint32: the columns that have become non-zero since it was opened

    @classmethod
    def allocate(cls, n_columns: int) -> "OpenClass":
        """Room for any class."""
        return cls(np.zeros(n_columns, "f4"), np.empty(2 * n_columns + 1, "u4"))


class Term(NamedTuple):
    """What a slab's rows add to some classes. The factors are a line of rows for each class."""

    rows: Csr
    pulls: Csr  # added
    pushes: Csr  # taken away

    @classmethod
    def empty(cls, n_classes: int) -> "Term":
        """One that adds nothing."""
        return cls(Csr.empty(0), *[Csr.empty(n_classes)] * 2)


class Summands(NamedTuple):
    """What the vectors of some consecutive classes are the sum of."""

    stored: Csr
    terms: tuple[Term, Term]


@inner
def span(matrix: Compressed, line: int) -> tuple[np.uint64, np.uint64]:
    """Where a line's entries begin and end. Unsigned, so that numba adds no check for -1."""
    return np.uint64(matrix.indptr[line]), np.uint64(matrix.indptr[line + 1])


@inlined
def fetch(rows: Lines, i: Any) -> None:
    """Start loading row i into the cache."""
    begin, last = rows.indptr[i], rows.indptr[i + 1] - 1
    for k in (begin, min(begin + LINE, last), last):  # all of a short row, without a branch
        prefetch(rows.indices, k)
        prefetch(rows.data, k)
    for k in range(begin + 2 * LINE, min(last, begin + 8 * LINE), LINE):
        prefetch(rows.indices, k)
        prefetch(rows.data, k)


@inlined
def _dense_run(rows: Lines, begin: np.uint64, end: np.uint64) -> np.uint64:
    """Where the run of consecutive columns begins that ends before the row's last value.

    An encoder's vector is such a run, and can do without its indices. The last value may be the
    intercept's. Without a run, this is `end`.
    """
    start = last = end - _ONE
    if (
        end - begin <= _LEAST_RUN
        or rows.indices[last - _LEAST_RUN] + _LEAST_RUN != rows.indices[last - _ONE] + _ONE
    ):
        return end
    offset, differences = np.uint32(rows.indices[last - _ONE] - (last - _ONE)), np.uint32(0)
    while start >= begin + _RUN_STEP and rows.indices[start - _RUN_STEP] == np.uint32(
        start - _RUN_STEP + offset
    ):
        start -= _RUN_STEP
    for k in range(start, last):
        differences = np.uint32(differences | (rows.indices[k] ^ np.uint32(k + offset)))
    return end if differences else start


@inlined
def dot(w: np.ndarray, rows: Lines, i: int) -> np.float32:
    """w·x_i."""
    k, stop = span(rows, i)
    even = odd = np.float32(0)  # two sums, so that one need not wait for the other
    one, end = _ONE, _dense_run(rows, k, stop)
    if end < stop:
        first, odd = (
            np.uint64(rows.indices[end]),
            w[rows.indices[stop - one]] * rows.data[stop - one],
        )
        for j in range(stop - one - end):
            even += w[first + j] * rows.data[end + j]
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
    begin, stop = span(rows, i)
    at, end = np.uint64(n_fresh), _dense_run(rows, begin, stop)
    if end < stop:
        first, length, n_zeros = np.uint64(rows.indices[end]), stop - _ONE - end, np.uint32(0)
        for j in range(length):
            n_zeros = np.uint32(n_zeros + (vector.w[first + j] == 0))
        if n_zeros:  # those must be listed
            end = stop
        else:
            for j in range(length):
                vector.w[first + j] += factor * rows.data[end + j]
            at = _add_value(vector, at, factor, rows, stop - _ONE)
    for k in range(begin, end):
        at = _add_value(vector, at, factor, rows, k)
    if at <= len(vector.w):
        return int(np.int64(at))
    for j in range(len(vector.w)):  # cancellations have listed some columns twice
        vector.fresh[j] = j
    return len(vector.w)


@inlined
def _add_value(vector: OpenClass, at: np.uint64, factor: np.float32, rows: Lines, k: Any) -> Any:
    column = rows.indices[k]
    before = vector.w[column]
    vector.fresh[at], vector.w[column] = column, before + factor * rows.data[k]
    return at + np.uint64(before == 0)


@inlined
def clear_residue(w: np.ndarray, factor: np.float32, rows: Lines, i: int) -> None:
    """Zero what adding factor * x_i has all but cancelled, so that the weights stay sparse."""
    for k in range(*span(rows, i)):
        value = w[rows.indices[k]]
        w[rows.indices[k]] = value * (abs(value) > abs(factor * rows.data[k]) * _CANCELLED)


@inner
def open_class(vector: OpenClass, summands: Summands, c: int) -> int:
    """Make w the vector of class c. Returns the count of fresh columns."""
    for k in range(*span(summands.stored, c)):
        vector.w[summands.stored.indices[k]] = summands.stored.data[k]
    n_fresh: Any = np.int64(0)  # a plain 0 would compile the callees again, for that literal
    for term in summands.terms:
        n_fresh = _add_line(vector, n_fresh, term.rows, term.pulls, c, np.float32(1))
        n_fresh = _add_line(vector, n_fresh, term.rows, term.pushes, c, np.float32(-1))
    return n_fresh


@inner
def _add_line(
    vector: OpenClass, n_fresh: int, rows: Csr, factors: Csr, c: int, sign: np.float32
) -> int:
    begin, end = factors.indptr[c], factors.indptr[c + 1]
    for k in range(begin, min(begin + 12, end)):
        prefetch(rows.indptr, factors.indices[k])
    for k in range(begin, min(begin + 6, end)):
        fetch(rows, factors.indices[k])
    for k in range(begin, end):
        prefetch(rows.indptr, factors.indices[min(k + 12, end - 1)])
        fetch(rows, factors.indices[min(k + 6, end - 1)])
        if factors.data[k] != 0:
            n_fresh = add(vector, n_fresh, sign * factors.data[k], rows, factors.indices[k])
    return n_fresh


@inner
def _move_out(w: np.ndarray, columns: np.ndarray, new: Csr, at: np.uint64) -> np.uint64:
    for column in columns:
        value = w[column]
        new.indices[at], new.data[at], w[column] = column, value, 0
        at += np.uint64(value != 0)
    return at


@inner
def close_class(
    vector: OpenClass, n_fresh: int, summands: Summands, c: int, new: Csr, at: int
) -> int:
    """Write w to `new` from an entry on, and make it zero again. Returns where it ends."""
    begin, end = span(summands.stored, c)
    stop = _move_out(vector.w, summands.stored.indices[begin:end], new, np.uint64(at))
    return int(np.int64(_move_out(vector.w, vector.fresh[:n_fresh], new, stop)))


@inner
def discard_class(vector: OpenClass, n_fresh: int) -> float:
    """Make w zero again, where all of it is fresh. Returns what its squared norm was."""
    total = 0.0
    for column in vector.fresh[:n_fresh]:
        total += np.float64(vector.w[column]) ** 2
        vector.w[column] = 0
    return total


def built(summands: Summands, vector: OpenClass, room: int) -> Iterator[Csr]:
    """The vectors in order, as many at a time as have no more than `room` entries, or one."""
    done, n_classes, n_columns = 0, len(summands.stored.indptr) - 1, len(vector.w)
    while done < n_classes:
        left = n_classes - done
        new, count, end = Csr.empty(left, min(room, left * n_columns) + n_columns + 1), 0, 0
        while count == end < left:
            interrupts.check()
            end = min(count + _CLASSES_AT_ONCE, left)
            count = _build(summands, vector, done, count, end, room, new)
        new, done = new._replace(indptr=new.indptr[: count + 1].copy()), done + count
        new.trim()
        yield new
        del new  # before the next ones are built


@kernel
def _build(
    summands: Summands, vector: OpenClass, first: int, begin: int, end: int, room: int, new: Csr
) -> int:
    for line in range(begin, end):
        c, at = first + line, new.indptr[line]
        new.indptr[line + 1] = close_class(
            vector, open_class(vector, summands, c), summands, c, new, at
        )
        if new.indptr[line + 1] > room:
            return max(line, 1)
    return end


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
