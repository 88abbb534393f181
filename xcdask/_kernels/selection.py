"""What is kept of a scan: each row's best classes."""

import numpy as np

from .._utils.sizes import LANES
from .arrays import Csr
from .jit import inlined, kernel
from .open_class import span
from .scan import Scores
from .simd import load_tile, lowest_bit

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
            lanes = load_tile(row, tile) > heap[0]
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
