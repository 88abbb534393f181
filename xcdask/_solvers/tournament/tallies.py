"""Add up hinges, for several multiples of the weights at once."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..._kernels.hinges import Hinges, add_up, keep_worst
from ..._kernels.slab_sets import SlabSets

# A slightly larger multiple of W clears many small violations, so the best of these is returned.
# Since max(0, 1 − s m) = s max(0, 1 − m − (1 − 1/s)), one set of hinges values them all.
MULTIPLES = np.concatenate([[1], 1 + np.geomspace(1e-5, 1e-3, 3), 1 + np.geomspace(0.002, 0.5, 16)])
SHIFTS = 1 - 1 / MULTIPLES


class Floors(NamedTuple):
    """What the rivals of a slab's rows are measured against."""

    rows: np.ndarray  # FLOORS, of each row's weakest label
    leads: np.ndarray  # float32 (places,): by how much each label outscores that one


class Violations(NamedTuple):
    """What a `HingeTally` leaves."""

    sums: np.ndarray  # float64 (2 × SHIFTS,), flat: where all of a row's rivals count
    rows: np.ndarray  # where only its worst do, they are listed, as in Hinges
    values: np.ndarray


class HingeTally:
    """The hinges of a slab's rows against some classes, less each of SHIFTS.

    It makes two sums, with the two columns of `factors` for the rows. If a row pays for only its
    `n_worst` rivals, those are kept, and added up only when asked for.
    """

    def __init__(self, sets: SlabSets, floors: Floors, factors: np.ndarray, n_worst: int) -> None:
        self.floors, self.factors, self._sets = floors, factors, sets
        self._sums = np.zeros((2, len(SHIFTS)))
        self._worst = np.zeros((len(factors), n_worst), "f4")

    def add(self, hinges: Hinges) -> None:
        """Those against some more classes."""
        if self._worst.shape[1]:
            keep_worst(hinges, self._worst)
        else:
            add_up(hinges, self._sets, self.floors.leads, self.factors, SHIFTS, self._sums)

    def merge(self, parts: Iterable[Violations]) -> "HingeTally":
        """Take in the tallies of other classes. Returns this one."""
        for sums, *hinges in parts:
            self._sums += sums.reshape(2, -1)
            self.add(Hinges(*hinges))
        return self

    def result(self) -> Violations:
        """So far."""
        counted = self._worst > 0
        return Violations(
            self._sums.ravel(), np.nonzero(counted)[0].astype("u4"), self._worst[counted]
        )

    def sums(self) -> np.ndarray:
        """Over all that counts, as 2 by SHIFTS."""
        sums = self._sums.copy()
        add_up(
            Hinges(*self.result()[1:]), self._sets, self.floors.leads, self.factors, SHIFTS, sums
        )
        return sums

    def weakest(self) -> np.ndarray | float:
        """What any other hinge of a row would have to exceed, to count."""
        return self._worst[:, 0] if self._worst.shape[1] else 0.0
