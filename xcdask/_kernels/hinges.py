"""Find margin violations in a scan, and add them up."""

from typing import NamedTuple

import numpy as np

from .._utils.sizes import LANES
from .jit import kernel
from .open_class import span
from .scan import Scores
from .selection import replace_least
from .simd import load_tile, lowest_bit, prefetch
from .slab_sets import SlabSets


class Hinges(NamedTuple):
    """By how much some rivals violate the margin of their row's weakest label, in no order."""

    rows: np.ndarray  # uint32
    values: np.ndarray  # float32, positive


@kernel
def list_hinges(
    scores: Scores, begin: int, rows: np.ndarray, floors: np.ndarray, hinges: Hinges
) -> tuple[int, int]:
    """The scores of these rows over their floors, from a line of scores on, while there is room.

    Returns the next line, and the count of hinges.
    """
    count = 0
    for r in range(begin, len(scores.values)):
        line, i = scores.values[r], rows[scores.first_row + r]
        if count + len(line) > len(hinges.rows):
            return r, count
        floor = floors[i].loss
        for tile in range(0, len(line), LANES):
            if scores.peaks[r, tile // LANES] <= floor:
                continue
            lanes = load_tile(line, tile) > floor
            while lanes:
                hinges.rows[count], hinges.values[count] = i, line[tile + lowest_bit(lanes)] - floor
                lanes &= lanes - np.uint64(1)
                count += 1
    return len(scores.values), count


@kernel
def keep_worst(hinges: Hinges, worst: np.ndarray) -> None:
    """Fold hinges into `worst`, which has a min-heap for each row."""
    for k in range(len(hinges.rows)):
        heap = worst[hinges.rows[k]]
        if hinges.values[k] > heap[0]:
            replace_least(heap, None, 0, hinges.values[k], 0)


@kernel
def add_up(
    hinges: Hinges,
    sets: SlabSets,
    leads: np.ndarray,
    factors: np.ndarray,
    shifts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """sums[f, s] += Σ factors[row, f] max(0, hinge − leads[place] − shifts[s]), for two f.

    That is over each of the row's places, whose label leads the weakest by so much. Shifts ascend.
    """
    large = np.float64(0), np.float64(0), np.float64(0), np.float64(0)  # sums and counts
    last = len(hinges.rows) - 1
    for k in range(len(hinges.rows)):
        i, later = hinges.rows[k], hinges.rows[min(k + 16, last)]
        prefetch(sets.indptr, later)
        prefetch(factors, 2 * later)
        prefetch(leads, later)
        one, other = np.float64(factors[i, 0]), np.float64(factors[i, 1])
        for at in range(*span(sets, i)):
            hinge = np.float64(hinges.values[k]) - leads[at]
            if hinge >= shifts[-1]:
                large = (
                    large[0] + one * hinge,
                    large[1] + one,
                    large[2] + other * hinge,
                    large[3] + other,
                )
            elif hinge > 0:
                for s in range(len(shifts)):
                    excess = hinge - shifts[s] if hinge > shifts[s] else 0.0
                    sums[0, s] += one * excess
                    sums[1, s] += other * excess
    for s in range(len(shifts)):
        sums[0, s] += large[0] - large[1] * shifts[s]
        sums[1, s] += large[2] - large[3] * shifts[s]
