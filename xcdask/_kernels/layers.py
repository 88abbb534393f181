"""The rank loss by *layers*, which need one dual for a row and a class, and not one for each pair.

A row with m labels has a dual 0 ≤ α_pc ≤ U = C s / m for each label p and rival c. The weights
depend only on the sums τ_p = Σ_c α_pc and a_c = Σ_p α_pc, so only those are kept. Cut each a_c
into layers of thickness U, and let L_k be the total of the k-th layers over the rivals. By the
Gale-Ryser theorem, some α has these sums just if τ is in the permutahedron of L: that is, if it
is a mixture of ways to hand the layers to the labels. The thickest goes to the weakest label.
"""

from typing import NamedTuple

import numpy as np

from .._utils.sizes import LANES
from .arrays import Csr
from .jit import kernel
from .scan import Scores
from .simd import above, lowest_bit
from .slab_sets import SlabSets


class Layers(NamedTuple):
    """A block's share of L, for a slab. Layer k of a row is at the row's k-th place."""

    places: np.ndarray  # int32, with the first place of each row that the block has a pair for
    totals: np.ndarray  # float64

    @classmethod
    def of(cls, duals: Csr, sets: SlabSets, boxes: np.ndarray) -> "Layers":
        """From the duals a_c, and each row's U."""
        totals = np.full(len(sets.indices), -1.0)
        _add_layers(duals, sets.indptr, boxes, totals)
        places = np.flatnonzero(totals >= 0).astype("i4")
        return cls(places, totals[places])


@kernel
def _add_layers(duals: Csr, indptr: np.ndarray, boxes: np.ndarray, totals: np.ndarray) -> None:
    for k in range(len(duals.data)):
        i, left = duals.indices[k], np.float64(duals.data[k])
        for at in range(indptr[i], indptr[i + 1]):
            layer = left if at + 1 == indptr[i + 1] else min(left, boxes[i])
            totals[at] = max(totals[at], 0.0) + layer
            left -= layer
            if left <= 0:
                break


class Projection(NamedTuple):
    """The point of each row's permutahedron that is nearest to a given one."""

    point: np.ndarray  # float64 (places,)
    order: np.ndarray  # the place that takes each layer
    pools: np.ndarray  # int32: for each layer, the first of those that are mixed with it

    @classmethod
    def of(cls, wishes: np.ndarray, layers: np.ndarray, sets: SlabSets) -> "Projection":
        """It is the wishes, less a falling regression of their excess over the layers."""
        order = np.lexsort((-wishes, sets.place_rows))
        excess, pools = wishes[order] - layers, np.empty(len(order), "i4")
        _pool_adjacent_violators(excess, sets.indptr, pools)
        point = wishes.copy()
        point[order] -= excess
        return cls(point, order, pools)


@kernel
def _pool_adjacent_violators(values: np.ndarray, indptr: np.ndarray, pools: np.ndarray) -> None:
    """While a row is being pooled, a pool's mean and its first place are held at its last."""
    for i in range(len(indptr) - 1):
        for last in range(indptr[i], indptr[i + 1]):
            first = last
            while first > indptr[i] and values[first - 1] < values[last]:
                earlier = pools[first - 1]
                share = (first - earlier) / (last + 1 - earlier)
                values[last] += share * (values[first - 1] - values[last])
                first = earlier
            pools[last] = first
        for at in range(indptr[i + 1] - 2, indptr[i] - 1, -1):
            if pools[at + 1] <= at:
                values[at], pools[at] = values[at + 1], pools[at + 1]


@kernel
def add_rank_hinges(
    scores: Scores,
    indptr: np.ndarray,
    floors: np.ndarray,
    boxes: np.ndarray,
    shifts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """sums[s] += Σ_ipc U_i max(0, score_ic − floor_p − shifts[s]). Floors and shifts ascend."""
    for r in range(len(scores.values)):
        row, i = scores.values[r], scores.first_row + r
        if indptr[i] == indptr[i + 1]:
            continue
        lowest, large_total, n_large = floors[indptr[i]], 0.0, 0
        for tile in range(0, len(row), LANES):
            if scores.peaks[r, tile // LANES] <= lowest:
                continue
            lanes = above(row, tile, lowest)
            while lanes:
                score = np.float64(row[tile + lowest_bit(lanes)])
                lanes &= lanes - np.uint64(1)
                for at in range(indptr[i], indptr[i + 1]):
                    hinge = score - floors[at]
                    if hinge <= 0:
                        break
                    if hinge >= shifts[-1]:
                        large_total, n_large = large_total + hinge, n_large + 1
                        continue
                    for s in range(len(shifts)):
                        sums[s] += boxes[i] * max(hinge - shifts[s], 0.0)
        for s in range(len(shifts)):
            sums[s] += boxes[i] * (large_total - n_large * shifts[s])
