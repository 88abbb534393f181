"""The tournament's certificate. It owes nothing to the search for rivals, nor to the running sums.

The primal is that of the weights: each block scans every row against its classes. The dual is that
of a feasible point: each row's duals are recounted and scaled to add up to its τ_i, and their
weights V are built afresh. So it owes nothing to rounding in the steps, nor to the multipliers
having settled.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._kernels.arrays import Csr, Slab, Weights
from ..._kernels.open_class import own_scores
from ..._kernels.panels import panel_bytes, panels
from ..._kernels.steps import class_starts
from ..._model.scan import Scorer, Selection, scan
from ..._planning.plan import Plan
from ..._planning.teams import Block
from ..._runtime.fit_state import Job
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..certificate import Certificate, check_feasible
from ..fit import Fit
from ..regularisers.squared_norm import SquaredNorm
from ..state import SLAB, WEIGHTS
from .excerpts import EXCERPT, load_slab
from .losses import AllRivals, Violations
from .rebuilding import Shares, with_duals_added
from .state import DUALS, ROWS, Place, load_duals, places

# A slightly larger multiple of W clears many small violations, so the best of these is returned.
# Since max(0, 1 − s m) = s max(0, 1 − m − (1 − 1/s)), one scan values them all.
_MULTIPLES = np.concatenate(
    [[1], 1 + np.geomspace(1e-5, 1e-3, 3), 1 + np.geomspace(0.002, 0.5, 16)]
)
_SHIFTS = 1 - 1 / _MULTIPLES


class Rider(Selection, Protocol):
    """Sees a block's scores after the loss has, and may then change its duals and their report."""

    def finish(self) -> None:
        """The block has been scanned against the slab."""


class _Count(NamedTuple):
    """A block's share of what is needed of a slab's rows."""

    rows: np.ndarray  # those that have duals against it
    totals: np.ndarray  # float64: the sums of those
    own_scores: np.ndarray  # float32: of its own rows, which follow those of the blocks before


_COUNT = Kind("count", _Count, ("team", "slab", "block"), travels=True)
_FLOORS = Kind("floors", np.ndarray, ("team", "slab"), travels=True)  # own scores, less 1
_FEASIBLE = Kind("feasible", Shares, ("team", "slab"), travels=True)
_VIOLATIONS = Kind("violations", Violations, ("team", "slab", "block"), travels=True)
_OWN: tuple[Kind[Any], ...] = (DUALS, EXCERPT)  # what a block has for each slab


def certify(
    fit: Fit,
    loss: AllRivals,
    regulariser: SquaredNorm,
    rider: Callable[[TaskState, Place, Block, Slab], Rider],
) -> Certificate:
    """Bound the optimum from both sides, with the weights held still."""
    state, plan, slabs = fit.state, fit.plan, places(fit)
    tasks = _Tasks(plan, slabs, loss, regulariser, regulariser.scales(fit), rider)

    def block_jobs(
        task: Callable[..., Any], reads: list[Kind[Any]], writes: list[Kind[Any]] | None
    ) -> list[Job]:
        shared = [kind(*place) for kind in (SLAB, *reads) for place in slabs]
        return [
            Job(
                partial(task, block=block),
                [
                    *shared,
                    WEIGHTS(block.first),
                    *(kind(*p, block.first) for kind in _OWN for p in slabs),
                ],
                None
                if writes is None
                else [kind(*place, block.first) for kind in writes for place in slabs],
                block,
            )
            for block in plan.blocks
        ]

    def slab_jobs(task: Callable[..., Any], reads: Kind[Any], writes: list[Kind[Any]]) -> list[Job]:
        return [
            Job(
                partial(task, place=place),
                [SLAB(*place), ROWS(*place), *(reads(*place, b.first) for b in plan.blocks)],
                [kind(*place) for kind in writes],
            )
            for place in slabs
        ]

    state.add("certify-dual", block_jobs(tasks.count, [], [_COUNT]))
    state.add("certify-dual", slab_jobs(tasks.settle, _COUNT, [_FLOORS, _FEASIBLE]))
    state.forget(_COUNT)
    parts = state.run("certify", block_jobs(tasks.bound, [ROWS, _FLOORS, _FEASIBLE], None))
    losses = state.run("certify-primal", slab_jobs(tasks.add_up, _VIOLATIONS, []))
    state.forget(_FLOORS, _FEASIBLE, _VIOLATIONS)
    of_V, of_W = regulariser.values(fit, [summary for _, summary in parts])
    # A row without values violates every margin by 1, whatever the weights.
    constant = loss.at_zero(plan.n_classes) * fit.rows.empty_mass
    dual = float(sum(total for total, _ in parts) - of_V + constant)
    primals = _MULTIPLES**2 * of_W + _MULTIPLES * loss.C * sum(losses) + constant
    best, baseline = int(np.argmin(primals)), loss.at_zero(plan.n_classes) * fit.rows.mass
    if baseline <= primals[best]:  # no weights at all may be optimal
        return Certificate(baseline, dual, baseline, scale=0.0)
    return Certificate(float(primals[best]), dual, baseline, float(_MULTIPLES[best]))


@dataclass(frozen=True)
class _Tasks:
    """The certificate's four layers, in order."""

    plan: Plan
    slabs: list[Place]
    loss: AllRivals
    regulariser: SquaredNorm
    scales: np.ndarray
    rider: Callable[[TaskState, Place, Block, Slab], Rider]

    def count(self, state: TaskState, block: Block) -> None:
        """Check and add up a block's duals, and score its own rows."""
        weights, w = state[WEIGHTS(block.first)], np.zeros(self.plan.n_columns, "f4")
        box, _ = self.loss.bounds(self.plan.n_classes)
        for place in self.slabs:
            slab, duals = load_slab(state, place, block), load_duals(state, place, block)
            shares = duals.data / (box * slab.sample_weights[duals.indices].astype("f8"))
            check_feasible(np.abs(shares - 0.5).max(initial=0) - 0.5)
            totals = np.bincount(duals.indices, duals.data).astype("f8")
            rows, starts = np.flatnonzero(totals).astype("i4"), class_starts(slab, *block)
            scores = np.empty(len(slab.labels), "f4")
            own_scores(weights, slab.rows, starts, w, scores)
            own = slice(starts[0], starts[-1])
            scaled = scores[own] * self.scales[slab.labels[own]]
            state.put(_COUNT(*place, block.first), _Count(rows, totals[rows], scaled))
            del slab  # before the next one is read

    def settle(self, state: TaskState, place: Place) -> None:
        """Choose what each row's duals are scaled to add up to.

        That is τ_i, as far as the box allows: it spreads the mismatch over the row's rivals.
        """
        weights = state[SLAB(*place)].sample_weights.astype("f8")
        box, budget = (bound * weights for bound in self.loss.bounds(self.plan.n_classes))
        totals, scores = np.zeros(len(weights)), []
        for count in (state[_COUNT(*place, block.first)] for block in self.plan.blocks):
            totals[count.rows] += count.totals
            scores.append(count.own_scores)
        state.put(_FLOORS(*place), np.concatenate(scores) - np.float32(1))
        # No dual is larger than its row's total, so the box allows a total of its own size.
        sums = np.minimum(np.minimum(state[ROWS(*place)]["own"], budget), np.maximum(totals, box))
        sums = np.clip(2 * totals, 0, sums)  # or what is left of dropped duals would be blown up
        factors = np.divide(sums, totals, out=np.zeros(len(sums)), where=sums > 0)
        state.put(_FEASIBLE(*place), Shares(sums, factors))

    def bound(self, state: TaskState, block: Block) -> tuple[float, Any]:
        """Put a block's violations. Returns Σ α over its own rows, and the summary of its V."""
        plan, zeros = self.plan, Weights.of(Csr.empty(block.n_classes))
        total, V = with_duals_added(
            state, block, plan, zeros, self.slabs, lambda p: state[_FEASIBLE(*p)]
        )
        summary = self.regulariser.summarise(state, block, plan, V)
        del V
        weights = state[WEIGHTS(block.first)]
        build = partial(panels, weights, block.first, plan.n_columns, plan.block_bytes)
        # One set of panels serves every slab, if it fits beside the weights and the shortlists.
        kept = list(build()) if panel_bytes(weights, plan.n_columns) <= plan.block_bytes else None
        for place in self.slabs:
            slab = state[SLAB(*place)]
            selection, violations = self.loss.collector(
                state[_FLOORS(*place)], slab.sample_weights, _SHIFTS
            )
            rider = self.rider(state, place, block, slab)
            scan(slab.rows, Scorer(kept or build(), self.scales), [selection, rider], slab.labels)
            state.put(_VIOLATIONS(*place, block.first), violations())
            rider.finish()
            del slab, selection, violations, rider  # before the next ones are made
        return total, summary

    def add_up(self, state: TaskState, place: Place) -> np.ndarray:
        """Σ s_i L_i over a slab, for each of the shifts."""
        parts = (state[_VIOLATIONS(*place, block.first)] for block in self.plan.blocks)
        return self.loss.total(parts, state[SLAB(*place)].sample_weights, _SHIFTS)
