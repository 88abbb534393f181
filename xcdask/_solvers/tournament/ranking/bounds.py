"""The certificate of the rank loss. As the tournament's, it owes nothing to the running sums.

The primal is that of the weights, from a scan of every row against every class. The dual is that of
a feasible point: the layers are recounted, τ is projected on their permutahedron, and the weights V
of that point are built afresh.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...._kernels.arrays import Csr, Weights
from ...._kernels.layers import Layers, Projection, add_rank_hinges
from ...._kernels.open_class import class_squares, with_rows_added
from ...._kernels.rank_steps import label_scores
from ...._kernels.scan import Scores
from ...._planning.teams import Block
from ...._runtime.keys import Kind
from ...._runtime.task_state import TaskState
from ...certificate import Certificate, best_multiple, check_feasible
from ...fit import Fit
from ...state import WEIGHTS
from ..losses import MULTIPLES, SHIFTS
from ..rebuilding import Shares
from ..state import Place, load_duals
from .search import search
from .state import PULLS, Problem, Rows

_COUNTED = Kind("counted", Layers, ("team", "slab", "block"), travels=True)
_SCORES = Kind("label scores", np.ndarray, ("team", "slab", "block"), travels=True)
_FLOORS = Kind("label floors", np.ndarray, ("team", "slab"), travels=True)  # rising in each row
_FEASIBLE = Kind("feasible", Shares, ("team", "slab"), travels=True)  # `own` has one for a place


class _Hinges(NamedTuple):
    """A selection that adds up the loss, with the hinges less each of SHIFTS."""

    rows: Rows
    floors: np.ndarray
    sums: np.ndarray

    @classmethod
    def of(cls, state: TaskState, place: Place, rows: Rows) -> "_Hinges":
        return cls(rows, state[_FLOORS(*place)], np.zeros(len(SHIFTS)))

    def take(self, scores: Scores) -> None:
        add_rank_hinges(
            scores, self.rows.sets.indptr, self.floors, self.rows.boxes, SHIFTS, self.sums
        )


def certify(fit: Fit, problem: Problem) -> Certificate:
    """Bound the optimum from both sides, with the weights held still. A search rides along."""
    state = fit.state
    state.add("certify-dual", problem.block_jobs(_count, [], [_COUNTED, _SCORES]))
    settle = problem.slab_jobs(_settle, [_COUNTED, _SCORES], [_FLOORS, _FEASIBLE])
    totals = state.add("certify-dual", settle)
    state.forget(_COUNTED, _SCORES)
    halves = state.add("certify-dual", problem.block_jobs(_norms, [_FEASIBLE], []))
    losses = search(fit, problem, _Hinges.of, [_FLOORS])
    state.forget(_FLOORS, _FEASIBLE)
    state.compute()
    of_V, of_W = np.sum(halves, axis=0)
    loss = sum(losses, np.zeros(len(SHIFTS)))
    # A row without values violates every margin by 1, whatever the weights.
    constant = problem.C * float(fit.rows.empty_masses[1:] @ np.arange(fit.plan.n_classes)[::-1])
    total, baseline = (np.reshape(totals, (-1, 2)).sum(axis=0) + constant).tolist()
    dual, primals = float(total - of_V), MULTIPLES**2 * of_W + MULTIPLES * loss
    return Certificate(*best_multiple(primals + constant, MULTIPLES, dual, baseline))


def with_duals_added(
    state: TaskState,
    block: Block,
    problem: Problem,
    weights: Weights,
    shares: Callable[[Place], Shares],
) -> Weights:
    """A block's weights, with these shares of each slab's rows added."""
    plan = problem.plan
    hint = min(state.parcel(WEIGHTS(block.first)).nbytes // 7 + plan.n_columns, plan.block_entries)
    for place in problem.places:
        (slab, sets, _), duals = problem.rows(state, place), load_duals(state, place, block)
        starts, (own, rivals) = sets.starts(*block), shares(place)
        chosen = slice(starts[0], starts[-1])
        towards = Csr(starts - starts[0], sets.rows[chosen], own[sets.places[chosen]].astype("f4"))
        against = duals._replace(data=(-duals.data * rivals[duals.indices]).astype("f4"))
        weights = with_rows_added(weights, slab.rows, against, towards, plan.n_columns, hint)
        del slab, sets  # before the next one is read
    return weights


def _count(state: TaskState, block: Block, problem: Problem) -> None:
    """Check a block's duals and cut them into layers, and score its own rows."""
    weights, w = state[WEIGHTS(block.first)], np.zeros(problem.plan.n_columns, "f4")
    for place in problem.places:
        (slab, sets, boxes), duals = problem.rows(state, place), load_duals(state, place, block)
        shares = duals.data / (boxes * slab.labels)[duals.indices]
        check_feasible(np.abs(shares - 0.5).max(initial=0) - 0.5)
        state.put(_COUNTED(*place, block.first), Layers.of(duals, sets, boxes))
        starts = sets.starts(*block)
        scores = np.empty(starts[-1] - starts[0], "f4")
        label_scores(weights, slab, sets.rows, starts, w, scores)
        state.put(_SCORES(*place, block.first), scores)
        del slab, sets  # before the next one is read


def _settle(state: TaskState, place: Place, problem: Problem) -> tuple[float, float]:
    """Put a slab's floors and its feasible point. Returns Σ τ there, and the loss at W = 0."""
    _, sets, boxes = rows = problem.rows(state, place)
    own = state[PULLS(*place)].own.astype("f8")
    owners, scores = sets.place_rows, problem.by_place(state, problem.keys([_SCORES], place), sets)
    state.put(_FLOORS(*place), scores[np.lexsort((scores, owners))] - np.float32(1))
    layers, _ = problem.added_layers(state, place, _COUNTED, len(own))
    pushed, pulled = (np.bincount(owners, each, len(boxes)) for each in (layers, own))
    # Scaling the pushes to the pulls spreads the mismatch thinly. They may always shrink; and none
    # is larger than their total, so that may grow to fill one layer.
    sums = np.minimum(np.minimum(pulled, 2 * pushed), np.maximum(pushed, boxes))
    factors = np.divide(sums, pushed, out=np.zeros(len(sums)), where=sums > 0)
    feasible = Projection.of(own, layers * factors[owners], sets).point
    state.put(_FEASIBLE(*place), Shares(feasible, factors))
    return float(feasible.sum()), rows.at_zero(problem.plan.n_classes)


def _norms(state: TaskState, block: Block, problem: Problem) -> tuple[float, float]:
    """½ ‖V‖² and ½ ‖W‖², over a block."""
    zeros = Weights.of(Csr.empty(block.n_classes))
    V = with_duals_added(state, block, problem, zeros, lambda place: state[_FEASIBLE(*place)])
    return class_squares(V).sum() / 2, class_squares(state[WEIGHTS(block.first)]).sum() / 2
