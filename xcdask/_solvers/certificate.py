"""The duality gap: an upper bound on how far the weights are from the optimum.

The primal is that of the weights, over all rows and all classes. The dual is that of a feasible
point: each row's duals are scaled into its budget, and their weights V are built afresh, so it
owes nothing to rounding in the steps, nor to the multipliers having settled.
"""

from typing import NamedTuple

import numpy as np

from .._graph import Desk
from .._kernels.arrays import Csr, Weights
from .._kernels.open_class import own_scores, squared_norm, with_rows_added
from .._kernels.rivals import add_hinges, admitted, keep_best, shortlists
from .._kernels.steps import Rules, Side, class_starts
from .._plan import Block, Plan
from . import keys
from .parts import load_duals, load_side, put_duals
from .scouting import rival_shortlists, scan_block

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


def slab_losses(
    desk: Desk, block: Block, number: int, plan: Plan, top_k: int | None
) -> tuple[np.ndarray, frozenset[Block]]:
    """Σ s_i L_i over a slab, for each of SCALES; and the blocks that had no room for more duals.

    The scan also admits new rivals, so that a certificate that fails is not wasted.
    """
    side = load_side(desk, block, number)
    slab, sums, crowded = side.slab, np.zeros(len(SCALES)), set()
    floors = _own_scores(Weights(*desk[keys.weights(block)]), side, block, plan) - np.float32(1)
    worst = shortlists(np.full(len(floors), top_k or 0), floors)
    for rivals in plan.blocks:
        key = keys.duals(block, number, rivals)
        duals = load_duals(desk, key, rivals)
        best, has_room = rival_shortlists(side, duals, plan)
        for scores in scan_block(slab, Weights(*desk[keys.weights(rivals)]), rivals, plan):
            keep_best(scores, best)
            if top_k:
                keep_best(scores, worst)
            else:
                add_hinges(scores, floors, slab.weights, _SHIFTS, sums)
        put_duals(desk, key, admitted(duals, best, rivals.first))
        crowded |= set() if has_room else {rivals}
    if top_k:
        hinges = worst.data.reshape(-1, top_k) - floors[:, None]
        for s, shift in enumerate(_SHIFTS):
            sums[s] = (np.maximum(hinges - shift, 0).mean(axis=1) * slab.weights).sum()
    return SCALES * sums, frozenset(crowded)


def _own_scores(weights: Weights, side: Side, block: Block, plan: Plan) -> np.ndarray:
    scores = np.empty(len(side.state), "f4")
    starts = class_starts(side.slab, block.first, block.n_classes)
    own_scores(weights, side.slab.rows, starts, np.zeros(plan.n_columns, "f4"), scores)
    return scores


def block_dual(desk: Desk, block: Block, plan: Plan, rules: Rules) -> tuple[float, float]:
    """A block's share of the dual objective, and of ½‖W‖²."""
    current = desk[keys.weights(block)][2]
    regulariser, hint = squared_norm(current) / 2, len(current) * 9 // 8 + plan.n_columns
    del current
    rebuilt, total = Weights.of(Csr.empty(block.n_classes)), 0.0
    for source in plan.blocks:
        for number in range(source.n_slabs):
            key = keys.duals(source, number, block)
            if key not in desk and source != block:
                continue
            slab, state = load_side(desk, source, number)
            within = np.minimum(state["total"], rules.budget * slab.weights.astype("f8"))
            shrink = np.divide(within, state["total"], out=np.ones(len(state)), where=within > 0)
            duals = load_duals(desk, key, block)
            factors = [duals._replace(data=(-duals.data * shrink[duals.indices]).astype("f4"))]
            if source == block:
                starts = class_starts(slab, block.first, block.n_classes)
                factors.append(Csr(starts, np.arange(len(state), dtype="u4"), within.astype("f4")))
                total += within.sum()
            for each in factors:
                rebuilt = with_rows_added(rebuilt, slab.rows, each, plan.n_columns, hint)
    return total - squared_norm(rebuilt.data) / 2, regulariser
