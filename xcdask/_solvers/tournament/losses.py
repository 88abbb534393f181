"""The losses that set a row's class against its rivals, with h_ic = max(0, 1 − (w_y − w_c)·x_i).

In the dual they differ only in two bounds: see `_kernels.steps`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._model.scan import Best, Excess, Selection


class Violations(NamedTuple):
    """What a scan of some rows against some classes leaves, for the loss to add up."""

    rows: np.ndarray
    values: np.ndarray


Collector = tuple[Selection, Callable[[], Violations]]  # what to scan with, and what it then leaves


@dataclass(frozen=True)
class AllRivals:
    """Weston-Watkins: C Σ_i s_i Σ_c h_ic."""

    C: float

    def bounds(self, n_classes: int) -> tuple[float, float]:
        """The most that one dual of a row with s_i = 1 may be, and that all of them may."""
        return self.C, self.C * (n_classes - 1)

    def counts_every_rival(self, n_classes: int) -> bool:
        """Whether a row pays for each rival, however many others it pays for."""
        return True

    def at_zero(self, n_classes: int) -> float:
        """C L_i at W = 0."""
        box, budget = self.bounds(n_classes)
        return min(budget, box * (n_classes - 1))

    def collector(
        self, floors: np.ndarray, sample_weights: np.ndarray, shifts: np.ndarray
    ) -> Collector:
        """For rows whose rivals count once they score over these floors."""
        excess = Excess(floors, sample_weights, shifts)
        return excess, lambda: Violations(np.empty(0, "i4"), excess.sums)

    def total(
        self, parts: Iterable[Violations], sample_weights: np.ndarray, shifts: np.ndarray
    ) -> np.ndarray:
        """Σ_i s_i L_i with the hinges less each shift, from scans that cover every class once."""
        return sum((part.values for part in parts), np.zeros(len(shifts)))


@dataclass(frozen=True)
class WorstRivals(AllRivals):
    """Top-k: C Σ_i s_i times the mean of the k largest h_ic. At k = 1 it is Crammer-Singer's."""

    k: int = 1

    def bounds(self, n_classes: int) -> tuple[float, float]:
        return self.C / self.k, self.C

    def counts_every_rival(self, n_classes: int) -> bool:
        return self.k >= n_classes - 1

    def collector(
        self, floors: np.ndarray, sample_weights: np.ndarray, shifts: np.ndarray
    ) -> Collector:
        worst = Best(np.full(len(floors), self.k), floors)

        def violations() -> Violations:
            hinges = worst.lists.data.reshape(-1, self.k) - floors[:, None]
            rows = np.flatnonzero(hinges.any(axis=1)).astype("i4")
            return Violations(rows, hinges[rows].ravel())

        return worst, violations

    def total(
        self, parts: Iterable[Violations], sample_weights: np.ndarray, shifts: np.ndarray
    ) -> np.ndarray:
        worst = np.zeros((len(sample_weights), self.k), "f4")
        for rows, hinges in parts:
            worst[rows] = np.sort(np.hstack([worst[rows], hinges.reshape(-1, self.k)]))[:, self.k :]
        means = (np.maximum(worst - shift, 0).mean(axis=1) for shift in shifts)
        return np.array([(each * sample_weights).sum() for each in means])
