"""The losses that set a row's class against its rivals, with h_ic = max(0, 1 − (w_y − w_c)·x_i).

Each is `box` times the sum of a row's largest hinges. In the dual they differ only in two bounds:
see `_kernels.steps`.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..._planning.plan import Needs
from ..fit import RowFacts

_COLUMN_BYTES = 12  # a class is built while a screen or a panel is laid out
_LABEL_ENTRIES = 16  # what a slab's task holds for each label of a row


@dataclass(frozen=True)
class AllRivals:
    """Weston-Watkins: C Σ_i s_i Σ_c h_ic."""

    C: float

    several_labels: ClassVar[bool] = False

    def bounds(self, n_classes: int) -> tuple[float, float]:
        """The most that one dual of a row with s_i = 1 may be, and that all of them may."""
        return self.C, self.C * (n_classes - 1)

    def n_worst(self, n_classes: int) -> int:
        """How many of its rivals a row pays for, or 0 if it pays for them all."""
        return 0

    def needs(self, needs: Needs, n_classes: int) -> Needs:
        """What the plan must allow for, besides the regulariser's."""
        n_worst = self.n_worst(n_classes)  # a table of them, and as hinges
        return needs._replace(column_bytes=_COLUMN_BYTES, row_entries=2 * n_worst * (n_worst > 1))

    def at_zero(self, rows: RowFacts, n_classes: int) -> tuple[float, float]:
        """The loss at W = 0: of all the rows, and of those without values, which always pay it."""
        box, budget = self.bounds(n_classes)
        each = min(budget, box * (n_classes - 1))
        return each * rows.mass, each * rows.empty_mass


@dataclass(frozen=True)
class WorstRivals(AllRivals):
    """Top-k: C Σ_i s_i times the mean of the k largest h_ic. At k = 1 it is Crammer-Singer's."""

    k: int = 1

    def bounds(self, n_classes: int) -> tuple[float, float]:
        return self.C / self.k, self.C

    def n_worst(self, n_classes: int) -> int:
        return self.k if self.k < n_classes - 1 else 0


@dataclass(frozen=True)
class RankedRivals(AllRivals):
    """The rank loss, which is Weston-Watkins's for several labels a row:

        C Σ_i (s_i / |Y_i|) Σ_{p ∈ Y_i} Σ_{c ∉ Y_i} max(0, 1 − (w_p − w_c)·x_i)

    A row's labels may be in any blocks, so it belongs to no one team. All the classes are therefore
    one team, and a pass is its match at home.
    """

    labels_a_row: float

    several_labels = True

    def needs(self, needs: Needs, n_classes: int) -> Needs:
        return (
            super()
            .needs(needs, n_classes)
            ._replace(label_sets=True, row_entries=round(_LABEL_ENTRIES * self.labels_a_row))
        )

    def at_zero(self, rows: RowFacts, n_classes: int) -> tuple[float, float]:
        of_empty = float(rows.empty_masses[1:] @ np.arange(n_classes)[::-1])
        return self.C * rows.rival_mass, self.C * of_empty
