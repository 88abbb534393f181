"""Score listed pairs exactly, a class at a time, and find those that count."""

import numpy as np

from .._utils import interrupts
from .arrays import Csr
from .hinges import Hinges
from .jit import kernel
from .open_class import dot, fetch, span
from .pairs import DROPPED
from .simd import prefetch

# The scores over which a rival adds to its row's loss, and over which it is worth stepping.
FLOORS = np.dtype([("loss", "f4"), ("working_set", "f4")])
_VALUES_AT_ONCE = 2**24  # of rows and weights, between two looks for an interrupt


def pair_scores(
    weights: Csr, scales: np.ndarray, rows: Csr, pairs: Csr, w: np.ndarray
) -> np.ndarray:
    """scales[c] w_c·x_i, for each class c and each row i of its line. `w` is all zero."""
    scores, n_classes = np.empty(len(pairs.indices), "f4"), len(scales)
    work = len(weights.data) + len(scores) * len(rows.data) // len(rows.indptr)
    at_once = max(n_classes * _VALUES_AT_ONCE // (work + 1), 1)
    for begin in range(0, n_classes, at_once):
        interrupts.check()
        end = min(begin + at_once, n_classes)
        _score(weights, scales, rows, pairs._replace(data=scores), w, begin, end)
    return scores


@kernel
def _score(
    weights: Csr, scales: np.ndarray, rows: Csr, pairs: Csr, w: np.ndarray, begin: int, end: int
) -> None:
    last = pairs.indptr[-1] - 1
    for c in range(begin, end):
        if pairs.indptr[c] < pairs.indptr[c + 1]:
            for k in range(*span(weights, c)):
                w[weights.indices[k]] = weights.data[k]
            for pair in range(pairs.indptr[c], pairs.indptr[c + 1]):
                prefetch(rows.indptr, pairs.indices[min(pair + 16, last)])
                prefetch(rows.indptr, pairs.indices[min(pair + 16, last)] + 1)
                fetch(rows, pairs.indices[min(pair + 8, last)])
                pairs.data[pair] = scales[c] * dot(w, rows, pairs.indices[pair])
            for k in range(*span(weights, c)):
                w[weights.indices[k]] = 0


def sift(pairs: Csr, scores: np.ndarray, floors: np.ndarray) -> Hinges:
    """Drop the pairs that have no dual and are not worth a step. The scores become the hinges."""
    hinges = Hinges(np.empty(len(scores), "u4"), scores)
    count = _sift(pairs, floors, hinges)
    return Hinges(hinges.rows[:count], scores[:count])


@kernel
def _sift(pairs: Csr, floors: np.ndarray, hinges: Hinges) -> int:
    count, last = 0, len(pairs.data) - 1
    for k in range(len(pairs.data)):
        prefetch(floors, pairs.indices[min(k + 16, last)])
        i, score, alpha = pairs.indices[k], hinges.values[k], pairs.data[k]
        hinges.rows[count], hinges.values[count] = i, score - floors[i].loss
        count += score > floors[i].loss
        pairs.data[k] = alpha if (alpha != 0) | (score > floors[i].working_set) else DROPPED
    return count
