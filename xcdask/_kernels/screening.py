"""Take rows through screens, to list the few classes whose scores may be over a floor."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._utils import interrupts
from .._utils.sizes import BYTE_LANES, LANES, SCREEN_CLASSES
from .arrays import Csr
from .bounding import RowBatch, Scale, bound_row, line_width, read_batch
from .jit import inlined, inner, kernel
from .open_class import span
from .screens import PackedScreen, Screen
from .selection import NO_CLASS, replace_least
from .simd import load_tile, lowest_bit
from .slab_sets import SlabSets

_MARKS = 64  # bits in a word
_HIDDEN = 2**15 - 1  # in a line: no limit is over this


class Shortlists(NamedTuple):
    """For each row, the classes with the highest bounds, of those whose bound is over its floor."""

    lists: Csr  # classes and bounds. A line is filled from its end, and is a min-heap once full
    room: np.ndarray  # int64 (rows,): the places still free, which hold NO_CLASS
    ceilings: np.ndarray  # float32 (rows,): no class that is not listed scores more
    slack: np.ndarray  # float32 (rows,): the most that weights of one byte add to a bound


def screened(
    rows: Csr, screens: Iterable[PackedScreen], sizes: np.ndarray, floors: np.ndarray, own: SlabSets
) -> Shortlists:
    """List up to `sizes[i]` classes for each row, which is at least 1, but none of its `own`."""
    indptr = np.concatenate([[0], np.cumsum(sizes, dtype="i8")])
    lists = Csr(indptr, np.full(indptr[-1], NO_CLASS, "u4"), np.empty(indptr[-1], "f4"))
    found = Shortlists(lists, sizes.astype("i8"), floors.astype("f4"), np.zeros(len(sizes), "f4"))
    batch = RowBatch.allocate(int(np.diff(rows.indptr).max(initial=0)))
    minima = np.empty(SCREEN_CLASSES, "i2")
    for packed in screens:
        screen, done = packed.unpacked(), 0
        while done < len(sizes):
            interrupts.check()
            done = _screen(rows, own, done, screen, batch, minima, found)
        del screen, packed  # before the next one is read
    return found


@kernel
def _screen(
    rows: Csr,
    own: SlabSets,
    begin: int,
    screen: Screen,
    batch: RowBatch,
    minima: np.ndarray,
    found: Shortlists,
) -> int:
    """Take a batch of rows from this one on, and return where it ends."""
    first, n_classes = screen.span[0], screen.span[1] - screen.span[0]
    n_rows, line = read_batch(rows, begin, screen, batch), batch.line[: line_width(screen)]
    for r in range(n_rows):
        i, scale = begin + r, bound_row(batch, r, screen)
        found.slack[i] = max(found.slack[i], scale.excess)
        for c in range(np.uint64(n_classes), np.uint64(len(line))):
            line[c] = _HIDDEN
        for at in range(*span(own, i)):
            if 0 <= own.indices[at] - first < n_classes:
                line[own.indices[at] - first] = _HIDDEN
        limit = _limit(scale, found.ceilings[i])
        if first == 0:
            limit = _enough(line, limit, found.room[i], minima)
        _offer_line(found, i, first, line, scale, limit)
    return begin + n_rows


@inlined
def _limit(scale: Scale, floor: float) -> np.int16:
    """A class's bound is over the floor if its steps are under this."""
    return np.int16(min(max(np.ceil((scale.offset - floor) / scale.step), -_HIDDEN), _HIDDEN))


@inner
def _enough(line: np.ndarray, limit: np.int16, size: int, minima: np.ndarray) -> np.int16:
    """A lower limit that still fills an empty list, to spare it classes that would be replaced."""
    stride = (2 * size // BYTE_LANES + 1) * BYTE_LANES
    if 2 * stride > len(line):
        return limit
    minima = minima[:stride]
    for c in range(stride):
        minima[c] = _HIDDEN
    for at in range(0, len(line), stride):
        part = line[at : at + stride]
        for c in range(len(part)):
            minima[c] = min(minima[c], part[c])
    low, high = -_HIDDEN, int(limit)
    while low < high:  # each of the minima stands for another class
        middle, count = np.int16((low + high) >> 1), np.int32(0)
        for c in range(stride):
            count = np.int32(count + (minima[c] < middle))
        low, high = (low, int(middle)) if count >= size else (int(middle) + 1, high)
    return np.int16(high)


@inlined
def _offer_line(
    found: Shortlists, i: int, first: int, line: np.ndarray, scale: Scale, limit: np.int16
) -> None:
    for start in range(0, len(line), _MARKS * LANES):
        # Of the tiles to look into: a branch for each would often be misjudged.
        marks = np.uint64(0)
        for tile in range(min(_MARKS, (len(line) - start) // LANES)):
            lanes = load_tile(line, start + LANES * tile) < limit
            marks |= np.uint64(lanes != 0) << np.uint64(tile)
        while marks:
            first_lane = start + LANES * lowest_bit(marks)
            marks &= marks - np.uint64(1)
            lanes = load_tile(line, first_lane) < limit
            while lanes:
                c = first_lane + lowest_bit(lanes)
                lanes &= lanes - np.uint64(1)
                bound = np.float32(scale.offset - scale.step * line[c])
                if bound > found.ceilings[i]:
                    _offer(found, i, first + c, bound)
        limit = min(limit, _limit(scale, found.ceilings[i]))


@inlined
def _offer(found: Shortlists, i: int, c: int, bound: np.float32) -> None:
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
    replace_least(bounds, classes, 0, float(bound), c)
    found.ceilings[i] = bounds[0]
