"""Score shortlisted pairs exactly, a class at a time, and add up their hinges."""

from typing import NamedTuple

import numpy as np

from .._utils import interrupts
from .arrays import Csr, Weights
from .jit import kernel
from .open_class import dot, fetch, span
from .selection import replace_least
from .simd import prefetch

# The scores over which a rival adds to its row's loss, and over which it is worth stepping.
FLOORS = np.dtype([("loss", "f4"), ("working_set", "f4")])
_VALUES_AT_ONCE = 2**24  # of rows and weights, between two looks for an interrupt


class Hinges(NamedTuple):
    """Violated margins, in no order."""

    rows: np.ndarray  # uint32
    values: np.ndarray  # float32, positive


class _Classes(NamedTuple):
    weights: Weights
    scales: np.ndarray
    w: np.ndarray  # float32 (columns,): all zero between classes


def rescore(
    duals: Csr, rows: Csr, floors: np.ndarray, weights: Weights, scales: np.ndarray, n_columns: int
) -> Hinges:
    """The hinges of the duals' pairs. Those that are zero, and not worth a step, are removed."""
    n_classes, n_pairs = len(weights.lines), len(duals.data)
    hinges = Hinges(np.empty(n_pairs + 1, "u4"), np.empty(n_pairs + 1, "f4"))
    classes, starts = _Classes(weights, scales, np.zeros(n_columns, "f4")), duals.indptr.copy()
    work = len(weights.data) + n_pairs * len(rows.data) // len(floors)
    at_once, count = max(n_classes * _VALUES_AT_ONCE // (work + 1), 1), 0
    for begin in range(0, n_classes, at_once):
        interrupts.check()
        end = min(begin + at_once, n_classes)
        count = _rescore(classes, begin, end, starts, duals, rows, floors, hinges, count)
    duals.trim()
    for array in hinges:
        array.resize(count, refcheck=False)
    return hinges


@kernel
def _rescore(
    classes: _Classes,
    begin: int,
    end: int,
    starts: np.ndarray,
    duals: Csr,
    rows: Csr,
    floors: np.ndarray,
    hinges: Hinges,
    count: int,
) -> int:
    weights, w, last = classes.weights, classes.w, starts[-1] - 1
    for c in range(begin, end):
        kept = duals.indptr[c]
        first, stop = span(weights, weights.lines[c])
        for k in range(first, stop if starts[c] < starts[c + 1] else first):
            w[weights.indices[k]] = weights.data[k]
        for pair in range(starts[c], starts[c + 1]):
            far = duals.indices[min(pair + 16, last)]
            prefetch(rows.indptr, far)
            prefetch(rows.indptr, far + 1)
            prefetch(floors, far)
            fetch(rows, duals.indices[min(pair + 8, last)])
            i, alpha = duals.indices[pair], duals.data[pair]
            score = classes.scales[c] * dot(w, rows, i)
            hinges.rows[count], hinges.values[count] = i, score - floors[i].loss
            count += score > floors[i].loss
            duals.indices[kept], duals.data[kept] = i, alpha
            kept += (alpha != 0) | (score > floors[i].working_set)
        for k in range(first, stop if starts[c] < starts[c + 1] else first):
            w[weights.indices[k]] = 0
        duals.indptr[c + 1] = kept
    return count


@kernel
def keep_worst(hinges: Hinges, worst: np.ndarray) -> None:
    """Fold hinges into `worst`, which has a min-heap for each row."""
    for k in range(len(hinges.rows)):
        heap = worst[hinges.rows[k]]
        if hinges.values[k] > heap[0]:
            replace_least(heap, None, 0, hinges.values[k], 0)


@kernel
def add_up(hinges: Hinges, factors: np.ndarray, shifts: np.ndarray, sums: np.ndarray) -> None:
    """sums[s] += Σ factors[row] max(0, hinge − shifts[s])."""
    for k in range(len(hinges.rows)):
        factor, hinge = np.float64(factors[hinges.rows[k]]), np.float64(hinges.values[k])
        for s in range(len(shifts)):
            sums[s] += factor * (hinge - shifts[s] if hinge > shifts[s] else 0.0)
