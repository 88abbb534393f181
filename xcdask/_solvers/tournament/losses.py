"""The losses that set a row's class against its rivals, with h_ic = max(0, 1 − (w_y − w_c)·x_i).

Each is `box` times the sum of a row's largest hinges. In the dual they differ only in two bounds:
see `_kernels.steps`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._kernels.rescoring import Hinges, add_up, keep_worst
from ..._model.scan import Best, Excess, Selection

# A slightly larger multiple of W clears many small violations, so the best of these is returned.
# Since max(0, 1 − s m) = s max(0, 1 − m − (1 − 1/s)), one set of hinges values them all.
MULTIPLES = np.concatenate([[1], 1 + np.geomspace(1e-5, 1e-3, 3), 1 + np.geomspace(0.002, 0.5, 16)])
SHIFTS = 1 - 1 / MULTIPLES


class Violations(NamedTuple):
    """What a scan of some rows against some classes leaves: hinges, or just their sums."""

    rows: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class AllRivals:
    """Weston-Watkins: C Σ_i s_i Σ_c h_ic."""

    C: float

    def bounds(self, n_classes: int) -> tuple[float, float]:
        """The most that one dual of a row with s_i = 1 may be, and that all of them may."""
        return self.C, self.C * (n_classes - 1)

    def n_worst(self, n_classes: int) -> int:
        """How many of its rivals a row pays for, or 0 if it pays for them all."""
        return 0

    def at_zero(self, n_classes: int) -> float:
        """C L_i at W = 0."""
        box, budget = self.bounds(n_classes)
        return min(budget, box * (n_classes - 1))

    def counted(
        self, parts: Iterable[Hinges], n_rows: int, n_classes: int
    ) -> tuple[Iterable[Hinges], np.ndarray | float]:
        """Those of the hinges that count, and what any other of a row would have to exceed."""
        if not (k := self.n_worst(n_classes)):
            return parts, 0.0
        worst = np.zeros((n_rows, k), "f4")
        for part in parts:
            keep_worst(part, worst)
        return [_positive(worst)], worst[:, 0].copy()

    def add_up(self, counted: Iterable[Hinges], factors: np.ndarray) -> np.ndarray:
        """Their sum, each less a shift and times its row's factor, for each of SHIFTS."""
        sums = np.zeros(len(SHIFTS))
        for part in counted:
            add_up(part, factors, SHIFTS, sums)
        return sums

    def collector(
        self, floors: np.ndarray, factors: np.ndarray, n_classes: int
    ) -> tuple[Selection, Callable[[], Violations]]:
        """What to scan with, for rows whose rivals count over these floors; and what it leaves."""
        if not (k := self.n_worst(n_classes)):
            excess = Excess(floors, factors, SHIFTS)
            return excess, lambda: Violations(np.empty(0, "u4"), excess.sums)
        worst = Best(np.full(len(floors), k), floors)
        return worst, lambda: Violations(
            *_positive(worst.lists.data.reshape(-1, k) - floors[:, None])
        )

    def total(self, parts: Iterable[Violations], factors: np.ndarray, n_classes: int) -> np.ndarray:
        """As `add_up`, from scans that cover every class once."""
        if not self.n_worst(n_classes):
            return sum((part.values for part in parts), np.zeros(len(SHIFTS)))
        counted, _ = self.counted((Hinges(*part) for part in parts), len(factors), n_classes)
        return self.add_up(counted, factors)


@dataclass(frozen=True)
class WorstRivals(AllRivals):
    """Top-k: C Σ_i s_i times the mean of the k largest h_ic. At k = 1 it is Crammer-Singer's."""

    k: int = 1

    def bounds(self, n_classes: int) -> tuple[float, float]:
        return self.C / self.k, self.C

    def n_worst(self, n_classes: int) -> int:
        return self.k if self.k < n_classes - 1 else 0


def _positive(table: np.ndarray) -> Hinges:
    rows = np.repeat(np.arange(len(table), dtype="u4"), np.count_nonzero(table > 0, axis=1))
    return Hinges(rows, table[table > 0])
