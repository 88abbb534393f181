"""Take rows through screens, to list the few classes whose scores may be over a floor."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._utils import interrupts
from .._utils.sizes import BATCH_ROWS, BATCH_VALUES, BYTE_LANES, LANES, LINE, SCREEN_CLASSES
from .arrays import Csr
from .jit import inlined, inner, kernel
from .open_class import span
from .panels import COLUMN, DENSE
from .screens import Screen
from .selection import NO_CLASS, replace_least
from .simd import (
    above,
    add_shorts,
    line_aligned,
    load_shorts,
    lowest_bit,
    multiply_add_bytes,
    prefetch,
    store_lanes,
    zero_lanes,
    zero_shorts,
)

_GROUP = 64  # dense columns that are added up in 16 bits. More would leave each too few
_LARGE_GROUP = 12  # a smaller one reads fewer bytes than its sums would take to store and load
_SUMS = 2**21
_AHEAD = 6  # lists are fetched so many before their turn
_MOST_FACTORS, _MOST_FACTOR = 64_000, 32_767  # their sum, and each: 127 / 256 of it fits in int16


class Shortlists(NamedTuple):
    """For each row, the classes with the highest bounds, of those whose bound is over its floor."""

    lists: Csr  # classes and bounds. A line is filled from its end, and is a min-heap once full
    room: np.ndarray  # int64 (rows,): the places still free, which hold NO_CLASS
    ceilings: np.ndarray  # float32 (rows,): no class that is not listed scores more
    slack: np.ndarray  # float32 (rows,): the most that rounding has added to a bound


class _Groups(NamedTuple):
    """A batch's values in dense columns, as groups of up to _GROUP from one row."""

    firsts: np.ndarray  # int64 (rows + 1,): each row's first group
    indptr: np.ndarray  # int64 (groups + 1,)
    steps: np.ndarray  # float32 (groups,): what 1 stands for in a group's sums
    starts: np.ndarray  # int64 (values,): of the columns' levels
    factors: np.ndarray  # float32 (values,): the values, times their columns' units
    shorts: np.ndarray  # int16 (values,): the same, rounded


class _Lists(NamedTuple):
    """A batch's values in the columns that have a list."""

    indptr: np.ndarray  # int64 (rows + 1,)
    columns: np.ndarray  # COLUMN (values,)
    values: np.ndarray  # float32 (values,)


class _Work(NamedTuple):
    groups: _Groups
    lists: _Lists
    slack: np.ndarray  # float32 (rows,): the most that rounding can take from a row's score
    sums: np.ndarray  # int16 (_SUMS,): a line for each of the first groups, if that is large
    scores: np.ndarray  # float32 (SCREEN_CLASSES,): all zero between rows


def screened(
    rows: Csr, screens: Iterable[Screen], sizes: np.ndarray, floors: np.ndarray, own: np.ndarray
) -> Shortlists:
    """List up to `sizes[i]` classes for each row, which is at least 1, but never its `own`."""
    indptr = np.concatenate([[0], np.cumsum(sizes, dtype="i8")])
    lists = Csr(indptr, np.full(indptr[-1], NO_CLASS, "u4"), np.empty(indptr[-1], "f4"))
    found = Shortlists(lists, sizes.astype("i8"), floors.astype("f4"), np.zeros(len(sizes), "f4"))
    room = max(BATCH_VALUES, int(np.diff(rows.indptr).max(initial=0))) + 1
    n_groups = BATCH_ROWS + room // _GROUP + 1
    groups = _Groups(
        np.zeros(BATCH_ROWS + 1, "i8"),
        np.zeros(n_groups + 1, "i8"),
        np.empty(n_groups, "f4"),
        *(np.empty(room, kind) for kind in ("i8", "f4", "i2")),
    )
    sums, scores = line_aligned(np.empty, 1, _SUMS // 2), line_aligned(np.zeros, 1, SCREEN_CLASSES)
    listed = _Lists(
        np.zeros(BATCH_ROWS + 1, "i8"), np.zeros(room + _AHEAD, COLUMN), np.empty(room, "f4")
    )
    work = _Work(groups, listed, np.empty(BATCH_ROWS, "f4"), sums[0].view("i2"), scores[0])
    for screen in screens:
        done = 0
        while done < len(sizes):
            interrupts.check()
            done = _screen(rows, own, done, screen, work, found)
        del screen  # before the next one is read
    return found


@kernel
def _screen(
    rows: Csr, own: np.ndarray, begin: int, screen: Screen, work: _Work, found: Shortlists
) -> int:
    """Take a batch of rows from this one on, and return where it ends."""
    first, n_classes, groups = screen.span[0], screen.span[1] - screen.span[0], work.groups
    width = -(-n_classes // BYTE_LANES) * BYTE_LANES
    n_rows = _group(rows, begin, screen, width, work)
    n_lines = min(groups.firsts[n_rows], len(work.sums) // width)
    _sum_large_groups(screen, n_lines, width, work)
    for r in range(n_rows):
        i, slack = begin + r, work.slack[r]
        for g in range(groups.firsts[r], groups.firsts[r + 1]):
            summed = g < n_lines and groups.indptr[g + 1] - groups.indptr[g] >= _LARGE_GROUP
            for lane in range(0, n_classes, BYTE_LANES):
                if summed:
                    sums = load_shorts(work.sums, g * width + lane)
                else:
                    sums = _sum(groups, g, screen, lane)
                add_shorts(work.scores, lane, sums, groups.steps[g])
        _add_lists(work.lists, r, screen, work.scores)
        found.slack[i] = max(found.slack[i], 2 * slack)
        if 0 <= own[i] - first < n_classes:
            work.scores[own[i] - first] = -np.inf
        floor = found.ceilings[i] - slack
        for tile in range(0, n_classes, LANES):
            lanes = above(work.scores, tile, floor)
            while lanes:
                c = tile + lowest_bit(lanes)
                lanes &= lanes - np.uint64(1)
                if c < n_classes and work.scores[c] > floor:
                    _offer(found, i, first + c, work.scores[c] + slack)
                    floor = found.ceilings[i] - slack
            store_lanes(work.scores, tile, zero_lanes())
    return begin + n_rows


@inner
def _sum_large_groups(screen: Screen, n_lines: int, width: int, work: _Work) -> None:
    """One tile serves the whole batch while it is in the cache; the next is fetched meanwhile."""
    groups, tile_size = work.groups, screen.strides[1]
    worthwhile = groups.indptr[n_lines] >= max(len(screen.units), _LARGE_GROUP * n_lines)
    lines_a_group = (tile_size // (4 * LINE) // max(n_lines, 1) + 1) * worthwhile
    for lane in range(0, width, BYTE_LANES):
        ahead = (lane + BYTE_LANES) % width // BYTE_LANES * tile_size
        for g in range(n_lines):
            for _ in range(lines_a_group):
                prefetch(screen.levels, ahead)
                ahead += 4 * LINE
            if groups.indptr[g + 1] - groups.indptr[g] >= _LARGE_GROUP:
                for part in range(0, BYTE_LANES, 2 * LINE):
                    prefetch(work.sums, (g + 2) * width + lane + part)
                store_lanes(work.sums, g * width + lane, _sum(groups, g, screen, lane))


@inner
def _group(rows: Csr, begin: int, screen: Screen, width: int, work: _Work) -> int:
    """Fill the groups and lists, from as many rows as there is room for. Returns their count."""
    groups, lists, last = work.groups, work.lists, np.uint64(len(rows.indices) - 1)
    g = at = n_lists = 0
    for r in range(min(len(work.slack), len(rows.indptr) - 1 - begin)):
        full = r and (g + 1) * width > len(work.sums)
        if full or rows.indptr[begin + r + 1] - rows.indptr[begin] >= len(groups.starts):
            return r
        for k in range(*span(rows, begin + r)):
            prefetch(screen.columns, rows.indices[min(k + np.uint64(24), last)])
            column = screen.columns[rows.indices[k]]
            groups.starts[at], groups.factors[at] = column.start, rows.data[k]
            at += column.stop == DENSE
            lists.columns[n_lists], lists.values[n_lists] = column, rows.data[k]
            n_lists += (column.stop != DENSE) & (column.stop != column.start)
        work.slack[r], lists.indptr[r + 1] = 0, n_lists
        while groups.indptr[g] < at:
            groups.indptr[g + 1] = min(groups.indptr[g] + _GROUP, at)
            work.slack[r] += _round(groups, g, screen)
            g += 1
        groups.firsts[r + 1] = g
    return min(len(work.slack), len(rows.indptr) - 1 - begin)


@inlined
def _round(groups: _Groups, g: int, screen: Screen) -> float:
    """Set a group's shorts and step. Returns the most that rounding can take from its sums."""
    total, largest, (begin, end) = 0.0, 1e-300, span(groups, g)
    for k in range(begin, end):
        groups.factors[k] *= screen.units[groups.starts[k]]
        groups.starts[k] *= screen.strides[0]
        total, largest = total + abs(groups.factors[k]), max(largest, abs(groups.factors[k]))
    step = max(total / _MOST_FACTORS, largest / _MOST_FACTOR)
    for k in range(begin, end):
        groups.shorts[k] = np.int16(np.rint(groups.factors[k] * (1 / step)))
    groups.steps[g] = 256 * step
    # Half a level in each column; in each product, half a step of the factor and one of the sum.
    return 0.5 * total + (end - begin) * (64 + 256) * step


@inlined
def _sum(groups: _Groups, g: int, screen: Screen, lane: int) -> Any:
    sums, tile = zero_shorts(), lane // BYTE_LANES * screen.strides[1]
    for k in range(*span(groups, g)):
        sums = multiply_add_bytes(screen.levels, tile + groups.starts[k], groups.shorts[k], sums)
    return sums


@inlined
def _add_lists(lists: _Lists, r: int, screen: Screen, scores: np.ndarray) -> None:
    for k in range(*span(lists, r)):
        later = lists.columns[k + np.uint64(_AHEAD)].start
        for line in range(2):
            prefetch(screen.classes, later + 2 * LINE * line)
        for line in range(3):
            prefetch(screen.values, later + LINE * line)
        column, value = lists.columns[k], lists.values[k]
        for at in range(np.uint64(column.start), np.uint64(column.stop)):
            scores[screen.classes[at]] += screen.values[at] * value


@inlined
def _offer(found: Shortlists, i: int, c: int, bound: float) -> None:
    begin, end = span(found.lists, i)
    bounds, classes = found.lists.data[begin:end], found.lists.indices[begin:end]
    if found.room[i] > 1:
        found.room[i] -= 1
        bounds[found.room[i]], classes[found.room[i]] = bound, c
        return
    if found.room[i]:  # most lists never fill, and so are spared the heap
        found.room[i] = 0
        for at in range(len(bounds) // 2 - 1, 0, -1):
            replace_least(bounds, classes, at, bounds[at], classes[at])
    replace_least(bounds, classes, 0, bound, c)
    found.ceilings[i] = bounds[0]
