"""The tasks of the tournament's certificate. They owe nothing to the search for rivals.

The primal is that of the weights, over all rows and all classes. The dual is that of a feasible
point: each row's duals are recounted and scaled to add up to its τ_i, and their weights V are built
afresh. So it owes nothing to rounding in the steps, nor to the multipliers having settled.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._kernels.arrays import Csr, Weights
from ..._kernels.open_class import own_scores
from ..._kernels.panels import panels
from ..._kernels.steps import class_starts
from ..._model.scan import Scorer, Selection, scan
from ..._planning.plan import Plan
from ..._planning.teams import Block
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..certificate import check_feasible
from ..regularisers.squared_norm import SquaredNorm
from ..state import WEIGHTS
from .losses import AllRivals
from .rebuilding import Shares, with_duals_added
from .state import OpenSlab

# A slightly larger multiple of W clears many small violations, so the best of these is returned.
# Since max(0, 1 − s m) = s max(0, 1 − m − (1 − 1/s)), one scan values them all.
MULTIPLES = np.concatenate([[1], 1 + np.geomspace(1e-5, 1e-3, 3), 1 + np.geomspace(0.002, 0.5, 16)])
_SHIFTS = 1 - 1 / MULTIPLES

FEASIBLE = Kind("feasible", Shares, ("team", "slab"))


def slab_losses(
    opened: OpenSlab,
    plan: Plan,
    loss: AllRivals,
    scales: np.ndarray,
    rider: Callable[[Block], Selection],
) -> np.ndarray:
    """Σ s_i L_i over a slab, for each of MULTIPLES. The `rider` sees each score after the loss."""
    slab, floors = (
        opened.slab,
        _own_scores(opened, plan) * scales[opened.slab.labels] - np.float32(1),
    )
    selection, sums = loss.tally(floors, slab.sample_weights, _SHIFTS)
    for block in plan.blocks:
        weights = opened.state[WEIGHTS(block.first)]
        scorer = Scorer(panels(weights, block.first, plan.n_columns, plan.block_bytes), scales)
        scan(slab.rows, scorer, [selection, rider(block)], slab.labels)
        del weights, scorer  # before the next block is read
    return MULTIPLES * sums()


def _own_scores(opened: OpenSlab, plan: Plan) -> np.ndarray:
    scores, w = np.empty(opened.n_rows, "f4"), np.zeros(plan.n_columns, "f4")
    for block in plan.blocks_of(opened.team):
        starts = class_starts(opened.slab, *block)
        own_scores(opened.state[WEIGHTS(block.first)], opened.slab.rows, starts, w, scores)
    return scores


def feasible_shares(opened: OpenSlab, plan: Plan, loss: AllRivals) -> Shares:
    """What each row's duals are scaled to add up to, and the factor that does it.

    That is τ_i, as far as the box allows: it spreads the mismatch over the row's rivals.
    """
    weights = opened.slab.sample_weights.astype("f8")
    box, budget = (bound * weights for bound in loss.bounds(plan.n_classes))
    totals = np.zeros(opened.n_rows)
    for duals in map(opened.duals, plan.blocks):
        totals += np.bincount(duals.indices, duals.data, opened.n_rows)
        check_feasible(np.abs(duals.data / box[duals.indices] - 0.5).max(initial=0) - 0.5)
    # No dual is larger than its row's total, so the box allows a total of its own size.
    sums = np.minimum(np.minimum(opened.rows["own"], budget), np.maximum(totals, box))
    sums = np.clip(2 * totals, 0, sums)  # or the rounding that dropped duals left would be blown up
    return Shares(sums, np.divide(sums, totals, out=np.zeros(opened.n_rows), where=sums > 0))


def block_dual(
    state: TaskState, block: Block, plan: Plan, regulariser: SquaredNorm
) -> tuple[float, Any]:
    """Σ α over a block's own rows, and the regulariser's summary of V, at the feasible point."""
    zeros = Weights.of(Csr.empty(block.n_classes))
    total, V = with_duals_added(state, block, plan, zeros, partial(_feasible, state))
    return total, regulariser.summarise(state, block, plan, V)


def _feasible(state: TaskState, opened: OpenSlab) -> Shares:
    return state[FEASIBLE(*opened.numbers)]
