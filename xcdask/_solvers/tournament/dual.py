"""The dual objective, at a feasible point. It owes nothing to the running sums.

Each row's duals are recounted and scaled to add up to its τ. Its τ is then projected on what those
duals allow (see `_kernels.layers`), and the weights V of that point are built anew. So it holds
whatever the steps have rounded, and whether or not the multipliers have settled.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.layers import Layers, LayerSums, Projection, added_layers
from ..._kernels.slab_sets import count_own_pairs
from ..._planning.teams import Block, runs_within
from ..._runtime.keys import Kind
from ..._runtime.paged import Reader
from ..._runtime.task_state import TaskState
from ..certificate import CertificateError, check_feasible
from ..fit import Fit
from ..regularisers.squared_norm import SquaredNorm
from .slabs import FACTS, load_facts
from .state import BY_SLAB, BY_SLAB_AND_BLOCK, DUALS, ROWS, Place, Problem
from .weights import PAIR_ENTRIES, SOURCES, Shares, summed


class Values(NamedTuple):
    """All of the two objectives but the loss."""

    dual: float  # Σ τ − R*(V)
    regulariser: float  # R(W)


_COUNTED = Kind("counted", Layers, BY_SLAB_AND_BLOCK, travels=True)
_FEASIBLE = Kind("feasible", Shares, BY_SLAB, travels=True)


def exact_values(
    fit: Fit, problem: Problem, regulariser: SquaredNorm, squares: np.ndarray
) -> Values:
    """With the weights held still, whose stored vectors have these squared norms."""
    state = fit.state
    state.add("certify-dual", problem.block_jobs(_count, [*FACTS, DUALS], [_COUNTED]))
    jobs = problem.slab_jobs(_project, [*FACTS, ROWS, _COUNTED], [_FEASIBLE])
    totals = state.add("certify-dual", jobs)
    state.forget(_COUNTED)
    jobs = problem.block_jobs(partial(_build, regulariser=regulariser), [*SOURCES, _FEASIBLE], [])
    summaries = state.run("certify-dual", [job._replace(writes=None) for job in jobs])
    state.forget(_FEASIBLE)
    of_V, of_W = regulariser.values(fit, summaries, squares)
    return Values(float(sum(totals) - of_V), of_W)


def estimated_values(
    fit: Fit, problem: Problem, regulariser: SquaredNorm, squares: np.ndarray
) -> Values:
    """Without building V, from the squared norms of stored vectors that are V but for scaling."""
    total = sum(fit.state.run("certify-dual", problem.slab_jobs(_estimate, [ROWS], [])))
    of_V, of_W = regulariser.values(fit, [squares], squares)
    return Values(float(total - of_V), of_W)


def _estimate(state: TaskState, place: Place, problem: Problem) -> float:
    """Σ τ, and what the scaling would add: a row's active rivals score its multiplier less 1."""
    rows = state[ROWS(*place)]
    return float(np.sum(rows["own"] + (rows["own"] - rows["total"]) * (rows["multiplier"] - 1)))


def _count(state: TaskState, block: Block, problem: Problem) -> None:
    """Check a block's duals, and cut them into layers."""
    for place in problem.slabs:
        facts, duals = (
            load_facts(state, place),
            Reader(state.pages(DUALS(*place, block.first)), block),
        )
        layers, sizes = LayerSums(facts, problem.box), 2 * PAIR_ENTRIES * duals.sizes
        for run in runs_within(block, sizes, problem.plan.run_entries):
            pairs = duals.take(run)
            shares = pairs.data / (problem.box * facts.sample_weights[pairs.indices].astype("f8"))
            check_feasible(np.abs(shares - 0.5).max(initial=0) - 0.5)
            if count_own_pairs(pairs, run.first, facts.sets):
                raise CertificateError.because("a row has a dual against its own class")
            layers.add(pairs)
        state.put(_COUNTED(*place, block.first), layers.result())


def _project(state: TaskState, place: Place, problem: Problem) -> float:
    """Put a slab's feasible point. Returns its Σ τ."""
    facts, own = load_facts(state, place), state[ROWS(*place)]["own"].astype("f8")
    sets, (box, budget) = facts.sets, problem.loss.bounds(problem.plan.n_classes)
    layers, _ = added_layers((state[key] for key in problem.keys([_COUNTED], [place])), len(own))
    pushed, pulled = sets.row_sums(layers[sets.places]), sets.row_sums(own)
    # Scaling the duals to τ spreads the mismatch thinly. They may always shrink; and none is larger
    # than their total, so that may grow to fill one layer.
    most = np.maximum(pushed, box * facts.label_weights)
    most = np.minimum(most, budget * facts.sample_weights.astype("f8"))
    sums = np.clip(2 * pushed, 0, np.minimum(pulled, most))  # what dropped duals left stays small
    factors = np.divide(sums, pushed, out=np.zeros(len(sums)), where=sums > 0)
    point = Projection.of(sets.by_place(own), layers * factors[sets.place_rows], sets).point
    state.put(_FEASIBLE(*place), Shares(point[sets.places], factors))
    return float(point.sum())


def _build(state: TaskState, block: Block, problem: Problem, regulariser: SquaredNorm) -> Any:
    """Returns the summary of a block's V."""
    pieces = summed(state, block, problem, 0.0, lambda place: state[_FEASIBLE(*place)])
    return regulariser.summarise(state, block, problem.plan, (V for _, V in pieces))
