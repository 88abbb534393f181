"""The dual objective, at a feasible point. It owes nothing to the running sums.

Each row's duals are recounted and scaled to add up to its τ_i, and their weights V are built anew.
So it holds whatever the steps have rounded, and whether or not the multipliers have settled.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.arrays import Csr, Weights
from ..._planning.plan import Plan
from ..._planning.teams import Block
from ..._runtime.fit_state import Job
from ..._runtime.keys import Keys, Kind
from ..._runtime.task_state import TaskState
from ..certificate import check_feasible
from ..fit import Fit
from ..regularisers.squared_norm import ClassSquares, SquaredNorm
from ..state import SLAB, WEIGHTS
from .excerpts import load_slab, slab_keys
from .losses import AllRivals
from .rebuilding import Shares, with_duals_added
from .state import DUALS, ROWS, Place, load_duals, places


class Values(NamedTuple):
    """All of the two objectives but the loss."""

    dual: float  # Σ α − R*(V)
    regulariser: float  # R(W)


class _Count(NamedTuple):
    """A block's share of the duals of a slab's rows."""

    rows: np.ndarray  # those that have any against it
    totals: np.ndarray  # float64: the sums of those


_COUNT = Kind("count", _Count, ("team", "slab", "block"), travels=True)
_FEASIBLE = Kind("feasible", Shares, ("team", "slab"), travels=True)


def exact_values(fit: Fit, loss: AllRivals, regulariser: SquaredNorm) -> Values:
    """With the weights held still."""
    state, plan, slabs = fit.state, fit.plan, places(fit)
    box, budget = loss.bounds(plan.n_classes)

    def duals(block: Block) -> Keys:
        return [key for p in slabs for key in (*slab_keys(p, block), DUALS(*p, block.first))]

    jobs = []
    for block in plan.blocks:
        writes = [_COUNT(*place, block.first) for place in slabs]
        jobs.append(
            Job(partial(_count, block=block, slabs=slabs, box=box), duals(block), writes, block)
        )
    state.add("certify-dual", jobs)
    jobs = []
    for place in slabs:
        counts: Keys = [_COUNT(*place, block.first) for block in plan.blocks]
        call = partial(_scale, place=place, counts=counts, box=box, budget=budget)
        jobs.append(Job(call, [SLAB(*place), ROWS(*place), *counts], [_FEASIBLE(*place)]))
    state.add("certify-dual", jobs)
    state.forget(_COUNT)
    shares, jobs = [_FEASIBLE(*place) for place in slabs], []
    for block in plan.blocks:
        build = partial(_build, block=block, slabs=slabs, plan=plan, regulariser=regulariser)
        jobs.append(Job(build, [WEIGHTS(block.first), *duals(block), *shares], owner=block))
    totals, summaries = zip(*state.run("certify-dual", jobs), strict=True)
    state.forget(_FEASIBLE)
    of_V, of_W = regulariser.values(fit, summaries)
    return Values(float(sum(totals) - of_V), of_W)


def estimated_values(fit: Fit, regulariser: SquaredNorm, squares: np.ndarray) -> Values:
    """Without building V, from the squared norms of stored vectors that are V but for scaling."""
    jobs = [Job(partial(_estimate, place=place), [ROWS(*place)], ()) for place in places(fit)]
    total = sum(fit.state.run("certify-dual", jobs))
    of_V, of_W = regulariser.values(fit, [ClassSquares(squares, squares)])
    return Values(float(total - of_V), of_W)


def _estimate(state: TaskState, place: Place) -> float:
    """Σ τ_i, and what the scaling would add: a row's active rivals score its multiplier less 1."""
    rows = state[ROWS(*place)]
    return float(np.sum(rows["own"] + (rows["own"] - rows["total"]) * (rows["multiplier"] - 1)))


def _count(state: TaskState, block: Block, slabs: list[Place], box: float) -> None:
    for place in slabs:
        slab, duals = load_slab(state, place, block), load_duals(state, place, block)
        shares = duals.data / (box * slab.sample_weights[duals.indices].astype("f8"))
        check_feasible(np.abs(shares - 0.5).max(initial=0) - 0.5)
        totals = np.bincount(duals.indices, duals.data).astype("f8")
        rows = np.flatnonzero(totals).astype("i4")
        state.put(_COUNT(*place, block.first), _Count(rows, totals[rows]))
        del slab  # before the next one is read


def _scale(state: TaskState, place: Place, counts: Keys, box: float, budget: float) -> None:
    """Scale each row's duals to τ_i, as far as the box allows. That spreads the mismatch thinly."""
    weights = state[SLAB(*place)].sample_weights.astype("f8")
    totals = np.zeros(len(weights))
    for count in (state[key] for key in counts):
        totals[count.rows] += count.totals
    # No dual is larger than its row's total, so the box allows a total of its own size.
    most = np.minimum(budget * weights, np.maximum(totals, box * weights))
    # Nor is what is left of dropped duals to be blown up.
    sums = np.clip(2 * totals, 0, np.minimum(state[ROWS(*place)]["own"], most))
    factors = np.divide(sums, totals, out=np.zeros(len(sums)), where=sums > 0)
    state.put(_FEASIBLE(*place), Shares(sums, factors))


def _build(
    state: TaskState, block: Block, slabs: list[Place], plan: Plan, regulariser: SquaredNorm
) -> tuple[float, Any]:
    """Returns Σ α over a block's own rows, and the summary of its V."""
    zeros = Weights.of(Csr.empty(block.n_classes))
    total, V = with_duals_added(state, block, plan, zeros, slabs, lambda p: state[_FEASIBLE(*p)])
    return total, regulariser.summarise(state, block, plan, V)
