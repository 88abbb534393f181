"""Bound a row's scores against all of a screen's classes, in 16-bit integers.

A row's values are taken in *groups*. Each group has a step, as fine as 16 bits allow for the peaks
of its columns, and a line that counts the steps by which it lowers each class's score.
"""

from typing import Any, NamedTuple

import numpy as np

from .._utils.sizes import BATCH_ROWS, BATCH_VALUES, BYTE_LANES, LINE, SCREEN_CLASSES
from .arrays import Csr
from .jit import inlined, inner
from .open_class import span
from .screens import BYTE_LEVELS, COLUMN, DENSE, SHORT_LEVELS, Screen, peak
from .simd import line_aligned, multiply_add_bytes, prefetch, store_lanes, zero_shorts

_GROUP = 128  # values. More would leave each too few of the 16 bits
_LARGE_GROUP = 12  # with fewer dense columns, it reads less than its line takes to store and load
_SUMS = 2**21
_AHEAD = 4  # lists are fetched so many before their turn
# In steps: a group's sum, with room for its rounding; and one term, whose factor must fit in int16.
_MOST_SUM, _MOST_TERM = 32_000, 16_000
_LIST_BITS = 32  # of a list's factor, after the point

_SCALE = np.dtype([("step", "f8"), ("offset", "f8"), ("excess", "f8")])  # its Scale


class Scale(NamedTuple):
    """How to read a line: class c scores at most `offset − step * line[c]`."""

    step: float
    offset: float
    excess: float  # the most that the dense columns' rounding adds. The lists' is far less


class _Terms(NamedTuple):
    """A batch's values in the columns of one kind, dense or listed."""

    indptr: np.ndarray  # int64 (groups + 1,)
    columns: np.ndarray  # COLUMN (values,)
    values: np.ndarray  # float32 (values,)
    factors: np.ndarray  # integers (values,): by which to multiply their columns' levels


class RowBatch(NamedTuple):
    """Some rows, as one screen sees them."""

    firsts: np.ndarray  # int64 (rows + 1,): each row's first group
    groups: np.ndarray  # _SCALE
    dense: _Terms
    listed: _Terms
    sums: np.ndarray  # int16 (_SUMS,): a line for each of the first groups, if that is large
    line: np.ndarray  # int16 (SCREEN_CLASSES,): that of the row at hand
    totals: np.ndarray  # float32 (SCREEN_CLASSES,): of a row with several groups

    @classmethod
    def allocate(cls, longest_row: int) -> "RowBatch":
        """Room for any batch."""
        room = max(BATCH_VALUES // 2, longest_row) + 1
        n_groups = BATCH_ROWS + room // _GROUP + 1
        dense, listed = (
            _Terms(
                np.zeros(n_groups + 1, "i8"),
                np.zeros(room + _AHEAD, COLUMN),
                np.empty(room, "f4"),
                np.empty(room, kind),
            )
            for kind in ("i2", "i8")
        )
        sums, line = (
            line_aligned(np.empty, 1, n // 2)[0].view("i2") for n in (_SUMS, SCREEN_CLASSES)
        )
        firsts, groups = np.zeros(BATCH_ROWS + 1, "i8"), np.empty(n_groups, _SCALE)
        return cls(firsts, groups, dense, listed, sums, line, np.empty(SCREEN_CLASSES, "f4"))


@inner
def read_batch(rows: Csr, begin: int, screen: Screen, batch: RowBatch) -> int:
    """Take as many rows from this one on as there is room for. Returns their count."""
    width, n_rows = line_width(screen), 0
    g: Any = np.int64(0)  # a plain 0 would compile the callees again, for that literal
    while n_rows < min(BATCH_ROWS, len(rows.indptr) - 1 - begin):
        first, end = rows.indptr[begin + n_rows], rows.indptr[begin + n_rows + 1]
        full = n_rows and (g + 1) * width > len(batch.sums)
        if full or end - rows.indptr[begin] >= len(batch.dense.values):
            break
        n_groups = max(-((first - end) // _GROUP), 1)
        for part in range(n_groups):
            size = end - first
            _sort_terms(
                rows,
                first + size * part // n_groups,
                first + size * (part + 1) // n_groups,
                screen,
                batch,
                g,
            )
            _set_factors(batch, g)
            g += 1
        n_rows += 1
        batch.firsts[n_rows] = g
    _sum_large_groups(screen, min(g, len(batch.sums) // width), batch)
    return n_rows


@inner
def bound_row(batch: RowBatch, r: int, screen: Screen) -> Scale:
    """Put the line of one of the batch's rows in `batch.line`."""
    first, end = batch.firsts[r], batch.firsts[r + 1]
    if end == first + 1:
        _sum_group(batch, first, screen)
        group = batch.groups[first]
        return Scale(group.step, group.offset, group.excess)
    totals, step, offset, excess = batch.totals[: line_width(screen)], 0.0, 0.0, 0.0
    for g in range(first, end):
        step += batch.groups[g].step
        offset, excess = offset + batch.groups[g].offset, excess + batch.groups[g].excess
    for c in range(len(totals)):
        totals[c] = 0
    for g in range(first, end):
        _sum_group(batch, g, screen)
        share = np.float32(batch.groups[g].step / step)
        for c in range(len(totals)):
            totals[c] += share * np.float32(batch.line[c])
    for c in range(len(totals)):
        batch.line[c] = np.int16(np.floor(totals[c]))
    return Scale(step, offset, excess)


@inlined
def line_width(screen: Screen) -> int:
    """Its classes, in whole tiles."""
    return -((screen.span[0] - screen.span[1]) // BYTE_LANES) * BYTE_LANES


@inlined
def _sort_terms(rows: Csr, begin: int, end: int, screen: Screen, batch: RowBatch, g: int) -> None:
    dense, listed, last = batch.dense, batch.listed, np.uint64(len(rows.indices) - 1)
    n_dense, n_listed = np.uint64(dense.indptr[g]), np.uint64(listed.indptr[g])
    for k in range(np.uint64(begin), np.uint64(end)):
        prefetch(screen.columns, rows.indices[min(k + np.uint64(48), last)])
        column = screen.columns[rows.indices[k]]
        dense.columns[n_dense], dense.values[n_dense] = column, rows.data[k]
        listed.columns[n_listed], listed.values[n_listed] = column, rows.data[k]
        n_dense += np.uint64(column.count == DENSE)
        n_listed += np.uint64((column.count != DENSE) & (column.count != 0))
    dense.indptr[g + 1], listed.indptr[g + 1] = n_dense, n_listed


@inlined
def _set_factors(batch: RowBatch, g: int) -> None:
    """And the group's facts."""
    dense, listed, group = batch.dense, batch.listed, batch.groups[g]
    (in_dense, largest, against), (in_lists, _, opposed) = _sizes(dense, g), _sizes(listed, g)
    step = max((in_dense + in_lists) / _MOST_SUM, largest / _MOST_TERM, 1e-100)
    _round(dense, g, 256 / BYTE_LEVELS / step)
    _round(listed, g, 2.0**_LIST_BITS / SHORT_LEVELS / step)
    # A level is rounded the wrong way for a negative value, and a factor either way.
    n_dense, n_listed = (
        dense.indptr[g + 1] - dense.indptr[g],
        listed.indptr[g + 1] - listed.indptr[g],
    )
    factors = (n_dense / 4 + n_listed / 2**17) * step
    group.step, group.offset = step, against / BYTE_LEVELS + opposed / SHORT_LEVELS + factors
    group.excess = in_dense / BYTE_LEVELS + 1.5 * n_dense * step


@inlined
def _sizes(terms: _Terms, g: int) -> tuple[float, float, float]:
    """Of the most that each term can be: the sum, the largest, and the sum for negative values."""
    total = largest = signed = 0.0
    for k in range(*span(terms, g)):
        most = np.float64(terms.values[k]) * peak(terms.columns[k])
        total, largest, signed = total + abs(most), max(largest, abs(most)), signed + min(most, 0)
    return total, largest, -signed


@inlined
def _round(terms: _Terms, g: int, scale: float) -> None:
    for k in range(*span(terms, g)):
        terms.factors[k] = np.rint(np.float64(terms.values[k]) * peak(terms.columns[k]) * scale)


@inlined
def _is_large(batch: RowBatch, g: int) -> bool:
    return batch.dense.indptr[g + 1] - batch.dense.indptr[g] >= _LARGE_GROUP


@inner
def _sum_large_groups(screen: Screen, n_lines: int, batch: RowBatch) -> None:
    """One tile serves the whole batch while it is in the cache; the next is fetched meanwhile."""
    width, tile_size = line_width(screen), screen.strides[1]
    worthwhile = batch.dense.indptr[n_lines] >= max(
        len(screen.levels) // width, _LARGE_GROUP * n_lines
    )
    lines_a_group = (tile_size // (4 * LINE) // max(n_lines, 1) + 1) * worthwhile
    for lane in range(0, width, BYTE_LANES):
        ahead = (lane + BYTE_LANES) % width // BYTE_LANES * tile_size
        for g in range(n_lines):
            for _ in range(lines_a_group):
                prefetch(screen.levels, ahead)
                ahead += 4 * LINE
            if _is_large(batch, g):
                for part in range(0, BYTE_LANES, 2 * LINE):
                    prefetch(batch.sums, (g + 2) * width + lane + part)
                _sum_tile(batch.dense, g, screen, lane, batch.sums[g * width :])


@inner
def _sum_group(batch: RowBatch, g: int, screen: Screen) -> None:
    width, listed = line_width(screen), batch.listed
    line = batch.line[:width]
    if _is_large(batch, g) and (g + 1) * width <= len(batch.sums):
        summed = batch.sums[g * width : (g + 1) * width]
        for c in range(width):  # read in order, it comes far sooner than entry by entry
            line[c] = summed[c]
    else:
        for lane in range(0, width, BYTE_LANES):
            _sum_tile(batch.dense, g, screen, lane, line)
    for k in range(*span(listed, g)):
        later = listed.columns[k + np.uint64(_AHEAD)]
        for at in range(0, min(later.count, 16 * LINE) + LINE - 1, LINE):
            prefetch(screen.entries, later.start + at)
        column, factor = listed.columns[k], listed.factors[k]
        for at in range(np.uint64(column.start), np.uint64(column.start + column.count)):
            entry = screen.entries[at]
            line[entry.rival] += (entry.level * factor) >> _LIST_BITS


@inlined
def _sum_tile(dense: _Terms, g: int, screen: Screen, lane: int, line: np.ndarray) -> None:
    sums, tile, stride = zero_shorts(), lane // BYTE_LANES * screen.strides[1], screen.strides[0]
    for k in range(*span(dense, g)):
        at = tile + np.int64(dense.columns[k].start) * stride
        sums = multiply_add_bytes(screen.levels, at, dense.factors[k], sums)
    store_lanes(line, lane, sums)
