"""Bookkeeping for the working set: pairs of a row and a class, kept as a line of rows a class.

Pairs whose duals are all zero are a *pattern*: a `Csr` whose `data` is empty.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .arrays import Csr
from .jit import inlined, kernel
from .open_class import span
from .selection import NO_CLASS
from .simd import prefetch
from .slab_sets import SlabSets, has_label

DROPPED = -1.0  # as a dual: the pair leaves the working set
# A row's duals against some classes: their sum, and how many are above zero.
SUMS = np.dtype([("total", "f4"), ("active", "u4")])
TEAM_SUMS = np.dtype([("total", "f8"), ("active", "u4")])
_NO_DATA = np.empty(0, "f4")


class Report(NamedTuple):
    """What a block tells a slab of its duals."""

    rows: np.ndarray  # uint32, rising: those that it touches
    sums: np.ndarray  # SUMS, for each of them


class RowSums:
    """Adds up a block's duals for each row. It touches its `own` rows, with or without any."""

    def __init__(self, n_rows: int, own: np.ndarray) -> None:
        self._sums = np.zeros(n_rows, SUMS)
        self._sums["active"][own] = 1  # one more than the count, to mark a row as touched

    def add(self, pairs: Csr) -> None:
        """Those of some more classes."""
        _add_pairs(pairs, self._sums)

    def result(self) -> Report:
        """So far."""
        rows = np.flatnonzero(self._sums["active"] > 0)
        sums = self._sums.view("u8")[rows].view(SUMS)
        sums["active"] -= 1
        return Report(rows.astype("u4"), sums)


def by_class(lists: Csr, more: Csr | None, rows: np.ndarray, n_classes: int) -> Csr:
    """The pattern of these rows' lists of classes, and of any more."""
    both = lists, more or Csr.empty(len(rows))
    count = sum(np.count_nonzero(each.indices != NO_CLASS) for each in both)
    pattern = Csr(np.zeros(n_classes + 2, "i8"), np.empty(count, "u4"), _NO_DATA)
    _sort_by_class(*both, rows, pattern)
    return pattern._replace(indptr=pattern.indptr[:-1])


@kernel
def _sort_by_class(lists: Csr, more: Csr, rows: np.ndarray, pattern: Csr) -> None:
    for classes in (lists.indices, more.indices):
        for c in classes:
            if c != NO_CLASS:
                pattern.indptr[c + 2] += 1
    for line in range(2, len(pattern.indptr)):
        pattern.indptr[line] += pattern.indptr[line - 1]
    for r in range(len(rows)):
        _enter(lists, r, rows[r], pattern)
        _enter(more, r, rows[r], pattern)


@inlined
def _enter(lists: Csr, r: int, row: int, pattern: Csr) -> None:
    for k in range(*span(lists, r)):
        if lists.indices[k] != NO_CLASS:
            line = lists.indices[k] + 1
            pattern.indices[pattern.indptr[line]] = row
            pattern.indptr[line] += 1


def drawn_rivals(
    counts: np.ndarray, rows: np.ndarray, sets: SlabSets, n_classes: int, seed: int
) -> Csr:
    """Lists of up to so many random rivals, which follow from each row's place and the seed."""
    indptr = np.append(0, np.cumsum(counts))
    lists = Csr(indptr, np.empty(indptr[-1], "u4"), _NO_DATA)
    _draw(rows, sets, n_classes, np.uint64(seed), lists)
    return lists


@kernel
def _draw(rows: np.ndarray, sets: SlabSets, n_classes: int, seed: np.uint64, lists: Csr) -> None:
    for r in range(len(rows)):
        number = seed + np.uint64(rows[r])
        for k in range(*span(lists, r)):
            for _ in range(2):
                number = (number ^ (number >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
            c = int(np.int64(((number >> np.uint64(32)) * np.uint64(n_classes)) >> np.uint64(32)))
            lists.indices[k] = NO_CLASS if has_label(sets, rows[r], c) else c


def joined(parts: Sequence[Csr]) -> Csr:
    """A copy in which each line has the pairs of every part in turn. A pattern's duals are zero."""
    indptr = sum((part.indptr for part in parts[1:]), parts[0].indptr.copy())
    pairs = Csr(indptr, np.empty(indptr[-1], "u4"), np.empty(indptr[-1], "f4"))
    ends = indptr[:-1].copy()
    for part in parts:
        _append(part, ends, pairs)
    return pairs


@kernel
def _append(part: Csr, ends: np.ndarray, pairs: Csr) -> None:
    for c in range(len(ends)):
        at = np.uint64(ends[c])
        for k in range(*span(part, c)):
            pairs.indices[at] = part.indices[k]
            pairs.data[at] = part.data[k] if len(part.data) else 0
            at += np.uint64(1)
        ends[c] = at


def distinct(pairs: Csr, n_rows: int) -> Csr:
    """The same arrays, with only the first of the pairs that are the same."""
    _close_up(pairs, np.full(n_rows, -1, "i4"))
    pairs.trim()
    return pairs


@kernel
def _close_up(pairs: Csr, last_class: np.ndarray) -> None:
    at = begin = 0
    for c in range(len(pairs.indptr) - 1):
        end = pairs.indptr[c + 1]
        for k in range(begin, end):
            i = pairs.indices[k]
            pairs.indices[at], pairs.data[at] = i, pairs.data[k]
            at += last_class[i] != c
            last_class[i] = c
        begin, pairs.indptr[c + 1] = end, at


def separated(pairs: Csr) -> tuple[Csr, Csr]:
    """The pairs that have a dual, and the pattern of the others that have not been dropped."""
    n_classes, n_pairs = len(pairs.indptr) - 1, len(pairs.data)
    duals = Csr.empty(n_classes, n_pairs + 1)
    zeros = Csr(np.zeros(n_classes + 1, "i8"), np.empty(n_pairs + 1, "u4"), _NO_DATA)
    _separate(pairs, duals, zeros)
    return duals.between(0, n_classes), zeros.between(0, n_classes)


@kernel
def _separate(pairs: Csr, duals: Csr, zeros: Csr) -> None:
    n_duals = n_zeros = np.uint64(0)
    for c in range(len(pairs.indptr) - 1):
        for k in range(*span(pairs, c)):  # written to both: a branch would be mispredicted
            i, alpha = pairs.indices[k], pairs.data[k]
            duals.indices[n_duals], duals.data[n_duals], zeros.indices[n_zeros] = i, alpha, i
            n_duals += np.uint64((alpha != 0) & (alpha != DROPPED))
            n_zeros += np.uint64(alpha == 0)
        duals.indptr[c + 1], zeros.indptr[c + 1] = n_duals, n_zeros


@kernel
def _add_pairs(pairs: Csr, sums: np.ndarray) -> None:
    last = len(pairs.data) - 1
    for k in range(len(pairs.data)):
        i, alpha = pairs.indices[k], pairs.data[k]
        prefetch(sums, pairs.indices[min(k + 16, last)])
        if alpha != DROPPED:
            row = sums[i]
            row.total += alpha
            row.active = max(row.active, 1) + (alpha > 0)


@kernel
def add_report(report: Report, sums: np.ndarray, touching: np.ndarray) -> None:
    """Add a block's report to each row's TEAM_SUMS, and count the block as touching the row."""
    for k in range(len(report.rows)):
        row, part = sums[report.rows[k]], report.sums[k]
        row.total += part.total
        row.active += part.active
        touching[report.rows[k]] += 1
