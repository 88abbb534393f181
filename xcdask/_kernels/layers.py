"""The rank loss by *layers*, which need one dual for a row and a class, and not one for each pair.

A row with m labels has a dual 0 ≤ α_pc ≤ U = C s / m for each label p and rival c. The weights
depend only on the sums τ_p = Σ_c α_pc and a_c = Σ_p α_pc, so only those are kept. Cut each a_c
into layers of thickness U, and let L_k be the total of the k-th layers over the rivals. By the
Gale-Ryser theorem, some α has these sums just if τ is in the permutahedron of L: that is, if it
is a mixture of ways to hand the layers to the labels. The thickest goes to the weakest label.

A row with one label has one layer, which is the sum of its duals.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .arrays import Csr
from .jit import kernel
from .slab_sets import SlabFacts, SlabSets


class Layers(NamedTuple):
    """A block's share of L, for a slab. Layer k of a row is at the row's k-th place."""

    places: np.ndarray  # int32, with the first place of each row that the block has a pair for
    totals: np.ndarray  # float64


class LayerSums:
    """Cuts a block's duals a_c into layers, and adds those up."""

    def __init__(self, facts: SlabFacts, box: float) -> None:
        self._indptr, self._boxes = facts.sets.indptr, box * facts.label_weights
        self._totals = np.full(len(facts.sets.indices), -1.0)

    def add(self, pairs: Csr) -> None:
        """Those of some more classes."""
        _add_layers(pairs, self._indptr, self._boxes, self._totals)

    def result(self) -> Layers:
        """So far."""
        places = np.flatnonzero(self._totals >= 0).astype("i4")
        return Layers(places, self._totals[places])


def added_layers(parts: Iterable[Layers], n_places: int) -> tuple[np.ndarray, np.ndarray]:
    """A slab's L, and how many blocks have a share in each layer."""
    totals, touching = np.zeros(n_places), np.zeros(n_places, "i4")
    for places, part in parts:
        totals[places] += part
        touching[places] += 1
    return totals, touching


@kernel
def _add_layers(pairs: Csr, indptr: np.ndarray, boxes: np.ndarray, totals: np.ndarray) -> None:
    for k in range(len(pairs.data)):
        i, left = pairs.indices[k], np.float64(pairs.data[k])
        for at in range(indptr[i], indptr[i + 1] if left >= 0 else 0):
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
