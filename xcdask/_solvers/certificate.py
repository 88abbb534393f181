"""The duality gap: an upper bound on how far the weights are from the optimum.

The primal is that of the weights, over all rows and all classes. The dual is that of a feasible
point: each row's duals are scaled to add up to its τ_i, and their weights V are built afresh, so it
owes nothing to rounding in the steps, nor to the multipliers having settled.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._graph.ledger import Desk
from .._kernels.arrays import Csr, Weights
from .._kernels.open_class import class_squares, own_scores
from .._kernels.rivals import add_hinges, keep_best, shortlists
from .._kernels.steps import Rules, class_starts
from .._plan import Plan
from .._teams import Block, Team
from .rebuilding import with_duals_added
from .scouting import Scout
from .seat import Seat, load_gains, load_weights

# A slightly larger multiple of W clears many small violations, so the best of these is returned.
# Since max(0, 1 − s m) = s max(0, 1 − m − (1 − 1/s)), one scan prices them all.
SCALES = np.concatenate([[1], 1 + np.geomspace(1e-5, 1e-3, 3), 1 + np.geomspace(0.002, 0.5, 16)])
_SHIFTS = 1 - 1 / SCALES


class Certificate(NamedTuple):
    """Bounds on the optimum, and the multiple of the weights that the upper one is for."""

    primal: float
    dual: float
    baseline: float  # the objective of the best model that cannot tell classes apart
    scale: float

    @property
    def gap(self) -> float:
        """(primal − dual) / min(primal, baseline − dual), which a useless model cannot pass."""
        excess, worth = self.primal - self.dual, min(self.primal, self.baseline - self.dual)
        if excess <= 1e-12 * abs(self.primal):
            return 0.0
        return excess / max(worth, 1e-12 * excess)

    @property
    def futile(self) -> bool:
        """Whether zero weights are optimal, as far as float32 can tell. The gap then stays 1."""
        return self.scale == 0 and self.primal - self.dual <= 1e-6 * self.primal


def slab_losses(
    desk: Desk, team: Team, number: int, plan: Plan, rules: Rules, top_k: int | None
) -> np.ndarray:
    """Σ s_i L_i over a slab, for each of SCALES.

    The scan also admits new rivals, so that a certificate that fails is not wasted.
    """
    seat, sums = Seat(desk, team, number), np.zeros(len(SCALES))
    floors = _own_scores(seat, plan) - np.float32(1)
    worst = shortlists(np.full(len(floors), top_k or 0), floors)
    scout = Scout(seat, plan.blocks, plan, rules)
    for scores in scout.scores():
        if top_k:
            keep_best(scores, worst)
        else:
            add_hinges(scores, floors, seat.slab.weights, _SHIFTS, sums)
    for block in plan.blocks:
        seat.put_duals(block, scout.duals(block))
    if top_k:
        hinges = worst.data.reshape(-1, top_k) - floors[:, None]
        for s, shift in enumerate(_SHIFTS):
            sums[s] = (np.maximum(hinges - shift, 0).mean(axis=1) * seat.slab.weights).sum()
    return SCALES * sums


def _own_scores(seat: Seat, plan: Plan) -> np.ndarray:
    scores, w = np.empty(seat.n_rows, "f4"), np.zeros(plan.n_columns, "f4")
    for block in plan.blocks_of(seat.team):
        starts = class_starts(seat.slab, *block)
        own_scores(load_weights(seat.desk, block), seat.slab.rows, starts, w, scores)
    return scores * load_gains(seat.desk, plan.n_classes)[seat.slab.labels]


def block_dual(
    desk: Desk, block: Block, plan: Plan, rules: Rules
) -> tuple[float, np.ndarray, np.ndarray]:
    """Σ α over a block's own rows, and each ‖v_c‖²: at the feasible point, and as stored."""
    stored = class_squares(load_weights(desk, block))
    total, rebuilt = feasible_weights(desk, block, plan, rules)
    return total, class_squares(rebuilt), stored


def feasible_weights(desk: Desk, block: Block, plan: Plan, rules: Rules) -> tuple[float, Weights]:
    """Σ α over a block's own rows, and the block's V, at the feasible point."""
    zeros = Weights.of(Csr.empty(block.n_classes))
    return with_duals_added(desk, block, plan, zeros, partial(_feasible_sums, rules=rules))


def _feasible_sums(seat: Seat, rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """What each row's duals are scaled to add up to, and the factor that does it.

    That is τ_i, as far as the box allows: it spreads the mismatch over the row's rivals.
    """
    totals, own = seat.state["total"], seat.state["own"].astype("f8")
    box, budget = (bound * seat.slab.weights.astype("f8") for bound in (rules.box, rules.budget))
    # No dual is larger than its row's total, so the box allows a total of its own size.
    sums = np.minimum(np.minimum(own, budget), np.maximum(totals, box))
    sums = np.clip(2 * totals, 0, sums)  # or the rounding that dropped duals left would be blown up
    return sums, np.divide(sums, totals, out=np.zeros(seat.n_rows), where=sums > 0)
