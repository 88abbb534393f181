"""The dual objective, at a feasible point. It owes nothing to the running sums.

Each row's duals are recounted and scaled to add up to its τ. Its τ is then projected on what those
duals allow (see `_kernels.layers`), and the weights V of that point are built anew. So it holds
whatever the steps have rounded, and whether or not the multipliers have settled.

A row's τ may be far over the sum of its duals, as when it is held at its least own score. Most of
that excess is *spread* evenly over all its rivals, as a further dual u for each. V is built as if
the row's own class took K u and the rivals none. The true vectors are just those less their mean,
which cannot raise R*, so the bound holds all the more.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.layers import Layers, LayerSums, Projection, added_layers
from ..._kernels.pairs import distinct, joined
from ..._kernels.slab_sets import SlabFacts, count_own_pairs
from ..._planning.teams import Block, runs_within
from ..._runtime.keys import Kind
from ..._runtime.paged import Reader
from ..._runtime.task_state import TaskState
from ..certificate import ROUNDING, CertificateError, check_feasible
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
    jobs = problem.block_jobs(partial(_build, regulariser=regulariser), [*SOURCES, _FEASIBLE], None)
    summaries = state.run("certify-dual", jobs)
    state.forget(_FEASIBLE)
    of_V, of_W = regulariser.values(fit, summaries, squares)
    return Values(float(sum(totals) - of_V), of_W)


def estimated_values(
    fit: Fit, problem: Problem, regulariser: SquaredNorm, squares: np.ndarray
) -> Values:
    """Without building V, from the squared norms of stored vectors that are V but for scaling."""
    total = sum(fit.state.run("certify-dual", problem.slab_jobs(_estimate, [*FACTS, ROWS], [])))
    of_V, of_W = regulariser.values(fit, [squares], squares)
    return Values(float(total - of_V), of_W)


def _estimate(state: TaskState, place: Place, problem: Problem) -> float:
    """Σ τ, and what the scaling would add: a row's active rivals score its multiplier less 1."""
    rows = state[ROWS(*place)]
    scaled = rows["own"] - rows["total"]
    if problem.spreads:
        scaled -= _excess(rows, load_facts(state, place), scaled)
    return float(np.sum(rows["own"] + scaled * (rows["multiplier"] - 1)))


def _count(state: TaskState, block: Block, problem: Problem) -> None:
    """Check a block's duals, and cut them into layers."""
    for place in problem.slabs:
        facts = load_facts(state, place)
        duals = Reader(state.pages(DUALS(*place, block.first)), block)
        layers, sizes = LayerSums(facts, problem.box), 2 * PAIR_ENTRIES * duals.sizes
        for run in runs_within(block, sizes, problem.plan.run_entries):
            pairs = duals.take(run)
            shares = pairs.data / (problem.box * facts.sample_weights[pairs.indices].astype("f8"))
            check_feasible(np.abs(shares - 0.5).max(initial=0) - 0.5)
            if count_own_pairs(pairs, run.first, facts.sets):
                raise CertificateError.because("a row has a dual against its own class")
            if len(distinct(joined([pairs]), len(facts.squares)).data) < len(pairs.data):
                raise CertificateError.because("a row has two duals against one class")
            layers.add(pairs)
        state.put(_COUNTED(*place, block.first), layers.result())


def _project(state: TaskState, place: Place, problem: Problem) -> float:
    """Put a slab's feasible point. Returns its Σ τ."""
    facts, rows, n_classes = load_facts(state, place), state[ROWS(*place)], problem.plan.n_classes
    sets, own, (box, budget) = facts.sets, rows["own"].astype("f8"), problem.loss.bounds(n_classes)
    boxes, budgets = box * facts.label_weights, budget * facts.sample_weights.astype("f8")
    layers, _ = added_layers((state[key] for key in problem.keys([_COUNTED], [place])), len(own))
    pushed, pulled = sets.row_sums(layers[sets.places]), np.minimum(sets.row_sums(own), budgets)
    spreads = problem.spreads & (2 * pulled <= (n_classes - 1) * boxes)  # most rivals have room
    spread = spreads * _excess(rows, facts, pulled - pushed) if problem.spreads else 0 * pulled
    # Scaling the duals to τ thins the mismatch out. They may always shrink; and none is larger
    # than their total, so that may grow to fill one layer. What dropped duals left stays small.
    sums = np.clip(2 * pushed, 0, np.minimum(pulled - spread, np.maximum(pushed, boxes)))
    # A row that spends its budget has a loss, and would lose by giving up any of its τ.
    spread = np.where(spreads & (pulled >= (1 - ROUNDING) * budgets), pulled - sums, spread)
    even = np.divide(spread, n_classes - 1 - sums / boxes, out=0 * sums, where=spread > 0)
    sums *= 1 - even / boxes  # to leave room for u in each box
    factors = np.divide(sums, pushed, out=0 * sums, where=sums > 0)
    point = Projection.of(sets.by_place(own), layers * factors[sets.place_rows], sets).point
    state.put(_FEASIBLE(*place), Shares(point[sets.places] + n_classes * even[sets.rows], factors))
    return float(point.sum() + (n_classes - 1) * even.sum())


def _excess(rows: np.ndarray, facts: SlabFacts, mismatch: np.ndarray) -> np.ndarray:
    """Of τ, less what is worth scaling the duals up for: that gains z − 1 a unit, at first."""
    return np.maximum(mismatch - np.maximum(rows["multiplier"] - 1, 0) / facts.squares, 0)


def _build(state: TaskState, block: Block, problem: Problem, regulariser: SquaredNorm) -> Any:
    """Returns the summary of a block's V."""
    pieces = summed(state, block, problem, 0.0, lambda place: state[_FEASIBLE(*place)])
    return regulariser.summarise(state, block, problem.plan, (V for _, V in pieces))
