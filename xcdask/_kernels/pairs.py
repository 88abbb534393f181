"""Bookkeeping for the working set: pairs of a row and a class, kept as a line of rows a class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .arrays import Csr, Slab
from .jit import kernel
from .open_class import span
from .selection import NO_CLASS

# A row's duals against some classes: their sum, and how many are above zero and at their bound.
SUMS = np.dtype([("total", "f4"), ("active", "u2"), ("bound", "u2")])
TEAM_SUMS = np.dtype([("total", "f8"), ("active", "u4"), ("bound", "u4")])
_MOST_COUNTED = 2**16 - 2


class Pairs(NamedTuple):
    """Candidates for the working set."""

    indptr: np.ndarray  # int64 (classes + 1,)
    rows: np.ndarray  # uint32

    @classmethod
    def of(cls, shortlists: Csr, first_row: int, first: int, n_classes: int) -> "Pairs":
        """From each row's best classes, which lie among so many from `first` on."""
        indptr = np.zeros(n_classes + 2, "i8")
        pairs = cls(indptr, np.empty(np.count_nonzero(shortlists.indices != NO_CLASS), "u4"))
        _sort_by_class(shortlists, first_row, first, pairs)
        return cls(indptr[:-1], pairs.rows)

    def between(self, classes: slice) -> "Pairs":
        """A copy of those of some classes."""
        indptr = self.indptr[classes.start : classes.stop + 1]
        return Pairs(indptr - indptr[0], self.rows[indptr[0] : indptr[-1]].copy())


class Report(NamedTuple):
    """What a block tells a slab of its duals."""

    rows: np.ndarray  # uint32, rising: those that it touches
    sums: np.ndarray  # SUMS, for each of them

    @classmethod
    def of(cls, duals: Csr, slab: Slab, box: float, own: slice) -> "Report":
        """It touches its `own` rows too, if they are in this slab."""
        sums = np.zeros(len(slab.labels), SUMS)
        most = min(len(sums), len(duals.data) + own.stop - own.start) + 1
        report = cls(np.empty(most, "u4"), np.empty(most, SUMS))
        count = _report(duals, slab, box, own.start, own.stop, sums, report)
        return cls(report.rows[:count].copy(), report.sums[:count].view("u8").copy().view(SUMS))


@kernel
def _sort_by_class(shortlists: Csr, first_row: int, first: int, pairs: Pairs) -> None:
    for c in shortlists.indices:
        if c != NO_CLASS:
            pairs.indptr[c - first + 2] += 1
    for c in range(2, len(pairs.indptr)):
        pairs.indptr[c] += pairs.indptr[c - 1]
    for i in range(len(shortlists.indptr) - 1):
        for k in range(*span(shortlists, i)):
            if shortlists.indices[k] != NO_CLASS:
                line = shortlists.indices[k] - first + 1
                pairs.rows[pairs.indptr[line]] = first_row + i
                pairs.indptr[line] += 1


def admitted(duals: Csr, candidates: Sequence[Pairs], n_rows: int) -> Csr:
    """The duals, and a zero for each of these pairs that they lack."""
    indptr = sum((pairs.indptr for pairs in candidates), duals.indptr.copy())
    merged = Csr(indptr, np.empty(indptr[-1], "u4"), np.empty(indptr[-1], "f4"))
    ends = indptr[1:].copy()
    for pairs in candidates:
        _fill_from_the_back(pairs, ends, merged)
    _merge(duals, merged, np.full(n_rows, -1, "i4"))
    merged.trim()
    return merged


@kernel
def _fill_from_the_back(pairs: Pairs, ends: np.ndarray, merged: Csr) -> None:
    for c in range(len(ends)):
        for k in range(pairs.indptr[c], pairs.indptr[c + 1]):
            ends[c] -= 1
            merged.indices[ends[c]] = pairs.rows[k]


@kernel
def _merge(duals: Csr, merged: Csr, last_class: np.ndarray) -> None:
    """Each line has room for the old pairs, and then its candidates. Close up around the new."""
    at = begin = 0
    for c in range(len(duals.indptr) - 1):
        for k in range(duals.indptr[c], duals.indptr[c + 1]):
            merged.indices[at], merged.data[at] = duals.indices[k], duals.data[k]
            last_class[duals.indices[k]] = c
            at += 1
        end = merged.indptr[c + 1]
        for k in range(begin + duals.indptr[c + 1] - duals.indptr[c], end):
            i = merged.indices[k]
            merged.indices[at], merged.data[at] = i, 0
            at += last_class[i] != c
            last_class[i] = c
        begin, merged.indptr[c + 1] = end, at


@kernel
def _report(
    duals: Csr, slab: Slab, box: float, begin: int, end: int, sums: np.ndarray, report: Report
) -> int:
    for i in range(begin, end):
        sums[i].active = 1  # one more than the count, to mark a row as touched
    for k in range(len(duals.data)):
        i, alpha = duals.indices[k], duals.data[k]
        row = sums[i]
        row.total += alpha
        row.active = min(max(row.active, 1) + (alpha > 0), _MOST_COUNTED)
        row.bound = min(row.bound + (alpha >= 0.999 * box * slab.sample_weights[i]), _MOST_COUNTED)
    count = 0
    for i in range(len(sums)):
        row, out = sums[i], report.sums[count]
        report.rows[count] = i
        out.total, out.active, out.bound = row.total, row.active - 1, row.bound
        count += row.active != 0
    return count


@kernel
def add_report(report: Report, sums: np.ndarray, touching: np.ndarray) -> None:
    """Add a block's report to each row's TEAM_SUMS, and count the block as touching the row."""
    for k in range(len(report.rows)):
        row, part = sums[report.rows[k]], report.sums[k]
        row.total += part.total
        row.active += part.active
        row.bound += part.bound
        touching[report.rows[k]] += 1
