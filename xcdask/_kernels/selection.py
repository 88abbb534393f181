"""What is kept of a scan: each row's best classes, and the sums of its margin violations."""

import numpy as np

from .._utils.sizes import LANES
from .arrays import Csr
from .jit import inlined, kernel
from .open_class import span
from .scan import Scores
from .simd import above, lowest_bit

NO_CLASS = 0xFFFFFFFF


def shortlists(sizes: np.ndarray, floors: np.ndarray) -> Csr:
    """For each row, room for its `sizes[i]` best classes that score over `floors[i]`.

    Each line is a min-heap of scores, whose unused places hold the floor and NO_CLASS.
    """
    indptr = np.concatenate([[0], np.cumsum(sizes, dtype="i8")])
    return Csr(indptr, np.full(indptr[-1], NO_CLASS, "u4"), np.repeat(floors.astype("f4"), sizes))


@kernel
def keep_best(scores: Scores, best: Csr) -> None:
    """Fold scores into the rows' shortlists."""
    for r in range(len(scores.values)):
        row = scores.values[r]
        begin, end = span(best, scores.first_row + r)
        if begin == end:
            continue
        heap, classes = best.data[begin:end], best.indices[begin:end]
        for tile in range(0, len(row), LANES):
            if scores.peaks[r, tile // LANES] <= heap[0]:
                continue
            lanes = above(row, tile, heap[0])
            while lanes:
                c = tile + lowest_bit(lanes)
                lanes &= lanes - np.uint64(1)
                if row[c] > heap[0]:
                    replace_least(heap, classes, 0, row[c], scores.first_class + c)


@inlined
def replace_least(
    heap: np.ndarray, classes: np.ndarray | None, at: int, score: float, c: int
) -> None:
    """Put a class in place of the one at the top of the heap that begins `at`."""
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        child += child + 1 < len(heap) and heap[child + 1] < heap[child]
        if heap[child] >= score:
            break
        heap[at] = heap[child]
        if classes is not None:
            classes[at] = classes[child]
        at = child
    heap[at] = score
    if classes is not None:
        classes[at] = c


@kernel
def hide_own_class(scores: Scores, labels: np.ndarray) -> None:
    """Leave only rivals among the scores."""
    for r in range(len(scores.values)):
        c = labels[scores.first_row + r] - scores.first_class
        if 0 <= c < scores.n_classes:
            scores.values[r, c] = -np.inf


@kernel
def hide_active(scores: Scores, active: Csr) -> None:
    """Leave only the rivals that are not in a row's line of `active`."""
    for r in range(len(scores.values)):
        for k in range(*span(active, scores.first_row + r)):
            c = np.int64(active.indices[k]) - scores.first_class
            if 0 <= c < scores.n_classes:
                scores.values[r, c] = -np.inf


@kernel
def add_hinges(
    scores: Scores, floors: np.ndarray, weights: np.ndarray, shifts: np.ndarray, sums: np.ndarray
) -> None:
    """sums[s] += Σ_ic weights[i] max(0, score_ic − floors[i] − shifts[s]), for shifts from 0 up."""
    for r in range(len(scores.values)):
        row, i = scores.values[r], scores.first_row + r
        for tile in range(0, len(row), LANES):
            if scores.peaks[r, tile // LANES] <= floors[i]:
                continue
            lanes = row[tile : tile + LANES]
            for s in range(len(shifts)):
                floor, total = floors[i] + shifts[s], 0.0
                if not above(row, tile, floor):
                    break
                for lane in range(LANES):
                    total += np.float64(lanes[lane] - floor if lanes[lane] > floor else 0)
                sums[s] += weights[i] * total
