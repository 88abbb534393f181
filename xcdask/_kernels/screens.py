"""A *screen*: a small share of some classes' weights, by column, that bounds their scores above.

Most weights are what rivals' rows have pushed down, and so have the opposite sign to every value
of their column. Leaving such a weight out can only raise a score. A screen keeps the others, and
the largest of those.

A weight is stored as a *level*: a share of its column's peak, negated and rounded down. Integer
products round down too, so every error raises a bound, and a weight of zero makes none. A common
column is dense, with a byte for each class. A rare one lists its classes, with 16 bits each.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._utils import interrupts
from .._utils.sizes import BYTE_LANES, SCREEN_CLASSES
from .arrays import Csr
from .jit import inlined, kernel
from .open_class import span
from .simd import line_aligned, prefetch
from .slab_sets import SlabSets

POSITIVE, NEGATIVE, COMMON = 1, 2, 4  # a column's traits: the signs of its values, and its use
# `peak` is the upper half of a float32. A dense column starts at its number among those.
COLUMN = np.dtype([("start", "u4"), ("count", "u2"), ("peak", "u2")])
ENTRY = np.dtype([("rival", "u2"), ("level", "i2")])  # the class is counted from the screen's first
DENSE = 2**16 - 1  # as a count
BYTE_LEVELS, SHORT_LEVELS = 127, 32_767
_LIST_COST = 14  # a list entry takes as long to score as about this many dense ones
# With more dense columns, rows have many, and a batch takes them tile by tile. With fewer, each
# row reads its one or two from end to end. The levels are laid out in the order of reading.
_FEW_DENSE = 700
_AHEAD = 24  # columns are fetched so many weights before their turn
_COMMON_SHARE = 0.2  # a common column is likely to be dense, where a weight costs nothing to keep


class Screen(NamedTuple):
    """Of the classes from `span[0]` to `span[1]`."""

    span: np.ndarray  # int64 (2,)
    columns: np.ndarray  # COLUMN (columns,)
    strides: np.ndarray  # int64 (2,): in the levels, from column to column and from tile to tile
    levels: np.ndarray  # int8 (tiles * dense columns * BYTE_LANES,)
    entries: np.ndarray  # ENTRY: the lists


class PackedScreen(NamedTuple):
    """A screen as it is kept: with only the columns that it uses, which are mostly few."""

    span: np.ndarray
    columns: np.ndarray
    strides: np.ndarray
    levels: np.ndarray
    entries: np.ndarray
    used: np.ndarray  # uint32: the number of each of `columns`; and last, how many there can be

    @classmethod
    def of(cls, screen: Screen) -> "PackedScreen":
        """The same screen."""
        used = np.flatnonzero(screen.columns["count"] > 0).astype("u4")
        screen, n_columns = screen._replace(columns=screen.columns.view("u8")[used]), len(screen[1])
        return cls(*screen, np.append(used, np.uint32(n_columns)))

    def unpacked(self) -> Screen:
        """With a table of all the columns."""
        columns = np.zeros(self.used[-1], "u8")
        columns[self.used[:-1]] = self.columns
        return Screen(*self[:-1])._replace(columns=columns.view(COLUMN))


@inlined
def peak(column: Any) -> np.float32:
    """More than the size of any weight in a COLUMN."""
    return np.uint32(column.peak << 16).view(np.float32)


@kernel
def count_signs(rows: Csr, sets: SlabSets, last_class: np.ndarray, counts: np.ndarray) -> None:
    """Add the classes with a positive value in column j to `counts[2 j]`, and those with a negative
    one to the next. `last_class` is as long, and begins with none.
    """
    for pull in range(len(sets.rows)):
        for k in range(*span(rows, sets.rows[pull])):
            at = 2 * rows.indices[k] + (rows.data[k] < 0)
            counts[at] += last_class[at] != sets.labels[pull]
            last_class[at] = sets.labels[pull]


def outline(weights: Csr, scales: np.ndarray, traits: np.ndarray, least: np.ndarray) -> Csr:
    """The weights that a screen keeps, times their scales.

    One that cannot raise a score goes if it is under its class's `least` in size.
    """
    kept = Csr.empty(len(scales), len(weights.data) + 1)
    _outline(weights, scales, traits, least, kept)
    kept.trim()
    return kept


@kernel
def _outline(
    weights: Csr, scales: np.ndarray, traits: np.ndarray, least: np.ndarray, kept: Csr
) -> None:
    at = np.uint64(0)
    for c in range(len(scales)):
        rare, common = least[c], np.float32(_COMMON_SHARE * least[c])
        for k in range(*span(weights, c)):
            column, value = weights.indices[k], scales[c] * weights.data[k]
            kept.indices[at], kept.data[at] = column, value
            raises = (traits[column] >> np.uint8(value < 0)) & POSITIVE
            large = abs(value) > (common if traits[column] & COMMON else rare)
            at += np.uint64((raises != 0) | large)
        kept.indptr[c + 1] = at


def screens(kept: Csr, first: int, n_columns: int, max_bytes: int) -> Iterator[PackedScreen]:
    """From the outline of the classes from `first` on, built one by one."""
    done, n_classes = 0, len(kept.indptr) - 1
    count = -(-n_classes // -(-n_classes // SCREEN_CLASSES))
    while done < n_classes:
        interrupts.check()
        part = kept._replace(indptr=kept.indptr[done : done + count + 1])
        n_lines = len(part.indptr) - 1
        width, columns = -(-n_lines // BYTE_LANES) * BYTE_LANES, np.zeros(n_columns, COLUMN)
        n_dense, listed = _lay_out(part, width // _LIST_COST, columns)
        if n_dense * width + ENTRY.itemsize * listed > max_bytes and n_lines > 1:
            count = -(-n_lines // 2)
            continue
        screen = Screen(
            first + done + np.array([0, n_lines], "i8"),
            columns,
            np.array(
                [width, BYTE_LANES]
                if n_dense <= _FEW_DENSE
                else [BYTE_LANES, BYTE_LANES * n_dense],
                "i8",
            ),
            line_aligned(np.zeros, n_dense, width // 4).ravel().view("i1"),
            np.empty(listed, ENTRY),
        )
        _fill(part, screen)
        packed = PackedScreen.of(screen)
        del screen, columns
        yield packed
        del packed  # before the next one is allocated
        done += n_lines


@kernel
def _lay_out(kept: Csr, longest_list: int, columns: np.ndarray) -> tuple[int, int]:
    end = kept.indptr[-1]
    for k in range(kept.indptr[0], end):
        prefetch(columns, kept.indices[min(k + _AHEAD, end - 1)])
        column, size = columns[kept.indices[k]], np.float32(abs(kept.data[k]))
        column.count += 1
        column.peak = max(column.peak, np.uint16((size.view(np.uint32) >> 16) + 1))
    n_dense = listed = 0
    for j in range(len(columns)):
        column, count = columns[j], columns[j].count
        if count > longest_list:
            column.start, column.count = n_dense, DENSE
            n_dense += 1
        else:
            column.start, column.count = listed, 0
            listed += count
    return n_dense, listed


@kernel
def _fill(kept: Csr, screen: Screen) -> None:
    half, last = BYTE_LANES // 2, kept.indptr[-1] - 1
    for c in range(len(kept.indptr) - 1):
        tile = c // BYTE_LANES * screen.strides[1]
        lane = tile + c % half * 2 + c // half % 2  # as SIMD unpacks them
        for k in range(kept.indptr[c], kept.indptr[c + 1]):
            prefetch(screen.columns, kept.indices[min(k + _AHEAD, last)])
            column = screen.columns[kept.indices[k]]
            share = -np.float64(kept.data[k]) / peak(column)
            if column.count == DENSE:
                at = np.int64(column.start) * screen.strides[0] + lane
                screen.levels[at] = np.int8(np.floor(BYTE_LEVELS * share))
            else:
                entry = screen.entries[column.start + column.count]
                entry.rival, entry.level = c, np.int16(np.floor(SHORT_LEVELS * share))
                column.count += 1
