"""The losses that set a row's class against its rivals, with h_ic = max(0, 1 − (w_y − w_c)·x_i).

In the dual they differ only in two bounds: see `_kernels.steps`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._model.scan import Best, Excess, Selection

Tally = tuple[Selection, Callable[[], np.ndarray]]
"""What to scan with, and what then gives Σ_i s_i L_i for each shift of the hinges."""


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

    def tally(self, floors: np.ndarray, sample_weights: np.ndarray, shifts: np.ndarray) -> Tally:
        """For rows whose rivals count once they score over these floors."""
        excess = Excess(floors, sample_weights, shifts)
        return excess, lambda: excess.sums


@dataclass(frozen=True)
class WorstRivals(AllRivals):
    """Top-k: C Σ_i s_i times the mean of the k largest h_ic. At k = 1 it is Crammer-Singer's."""

    k: int = 1

    def bounds(self, n_classes: int) -> tuple[float, float]:
        return self.C / self.k, self.C

    def counts_every_rival(self, n_classes: int) -> bool:
        return self.k >= n_classes - 1

    def tally(self, floors: np.ndarray, sample_weights: np.ndarray, shifts: np.ndarray) -> Tally:
        worst = Best(np.full(len(floors), self.k), floors)

        def sums() -> np.ndarray:
            hinges = worst.lists.data.reshape(-1, self.k) - floors[:, None]
            means = (np.maximum(hinges - shift, 0).mean(axis=1) for shift in shifts)
            return np.array([(each * sample_weights).sum() for each in means])

        return worst, sums
