"""The Weston-Watkins SVM for several labels a row:

    minimise  ½ Σ_c ‖w_c‖² + C Σ_i (s_i / |Y_i|) Σ_{p ∈ Y_i} Σ_{c ∉ Y_i} max(0, 1 − (w_p − w_c)·x_i)

A row's labels may be in any blocks, so it belongs to no one team. All the classes are therefore one
team, and a pass is its match at home.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...._kernels.arrays import Csr, Weights
from ...._model.linear import Model
from ...._planning.plan import Needs, Shape
from ...._planning.planner import SPLIT_FILL
from ...._planning.teams import Block
from ...._runtime.keys import Kind
from ...._runtime.task_state import TaskState
from ...certificate import Certificate
from ...fit import Fit, Review, Turn
from ...state import SETS, WEIGHTS
from .. import proximal
from ..rebuilding import Shares
from ..recentring import DRIFT
from ..splitting import split_blocks
from ..state import DUALS, Place, load_duals, places
from . import bounds
from .rounds import FIRST_ROUNDS, add_round
from .search import search
from .state import LAYERS, PULLS, Problem, Pulls, put_duals

_LABEL_ENTRIES = 16  # what a slab's task holds for each label of a row


@dataclass(frozen=True)
class Ranking:
    """A `Solver`."""

    C: float
    labels_a_row: float

    certificate_scans = True
    boldness = 1.0

    @property
    def kinds(self) -> tuple[Kind[Any], ...]:
        return WEIGHTS, PULLS, DUALS, DRIFT, proximal.KAPPA

    def needs(self, shape: Shape) -> Needs:
        return Needs(one_team=True, row_entries=round(_LABEL_ENTRIES * self.labels_a_row))

    def start(self, fit: Fit) -> None:
        """Step each class towards its own rows, so that the first scan can tell rivals apart."""
        problem = self._problem(fit)
        fit.state.add("start", problem.block_jobs(_zeros, [], [WEIGHTS]))
        fit.state.add("start", problem.slab_jobs(_start, [], [PULLS]))
        self.resume(fit)
        for number in range(1 - FIRST_ROUNDS, 1):
            add_round(fit, problem, 1.0, number)
        fit.state.forget(DRIFT)  # there were no pushes yet for the pulls to match
        fit.state.compute()

    def resume(self, fit: Fit) -> None:
        """Count the layers."""
        fit.state.run("admit", self._problem(fit).block_jobs(_report, [], [DUALS, LAYERS]))

    def adapt(self, fit: Fit, earlier_C: float) -> None:
        """Make the duals of a fit at another C feasible for this one."""
        if (factor := self.C / earlier_C) < 1:
            fit.state.change("start", WEIGHTS, partial(Weights.scaled, factor=factor))
            fit.state.change("start", DUALS, partial(Csr.scaled, factor=factor))
            fit.state.change("start", PULLS, partial(_scaled, factor=factor))
        self.resume(fit)

    def play_pass(self, fit: Fit, turn: Turn) -> tuple[float, float]:
        state, problem, step = fit.state, self._problem(fit), 1 / proximal.load_kappa(fit.state)
        if proximal.KAPPA() in state:
            state.add("follow", problem.block_jobs(partial(_follow, step=step), [PULLS], [WEIGHTS]))
        if turn.scans:
            search(fit, problem)
        outcomes, sums = add_round(fit, problem, step, turn.number)
        state.compute()
        nearly_full = SPLIT_FILL * fit.plan.block_bytes
        crowded = {
            block
            for block, outcome in zip(fit.plan.blocks, outcomes, strict=True)
            if outcome.crowded or state.nbytes(WEIGHTS(block.first)) > nearly_full
        }
        if split_blocks(fit, crowded):
            state.forget(LAYERS)
            self.resume(fit)
        proximal.renew_kappa(state, *np.sum([each.dual_sizes for each in outcomes], axis=0))
        total, baseline = np.reshape(sums, (-1, 2)).sum(axis=0)
        dual = total - np.concatenate([each.squares for each in outcomes]).sum() / 2
        return sum(each.residual for each in outcomes), float(min(dual, baseline - dual))

    def certify(self, fit: Fit, review: Review) -> Certificate:
        return bounds.certify(fit, self._problem(fit))

    def model(self, fit: Fit, certificate: Certificate) -> Model:
        return fit.model(np.full(fit.plan.n_classes, certificate.scale))

    def _problem(self, fit: Fit) -> Problem:
        return Problem(self.C, fit.plan, places(fit))


def _zeros(state: TaskState, block: Block, problem: Problem) -> None:
    state.put(WEIGHTS(block.first), Weights.of(Csr.empty(block.n_classes)))


def _start(state: TaskState, place: Place, problem: Problem) -> None:
    """A label must score 1 to clear rivals of zero weights."""
    sets = state[SETS(*place)]
    zeros, least = np.zeros(len(sets.places), "f4"), np.full(len(sets.indptr) - 1, -np.inf, "f4")
    state.put(PULLS(*place), Pulls(zeros, zeros + 1, least))


def _report(state: TaskState, block: Block, problem: Problem) -> None:
    for place in problem.places:
        put_duals(state, place, block, load_duals(state, place, block), problem.rows(state, place))


def _scaled(pulls: Pulls, factor: float) -> Pulls:
    return pulls._replace(own=pulls.own * np.float32(factor))


def _follow(state: TaskState, block: Block, problem: Problem, step: float) -> None:
    def shares(place: Place) -> Shares:
        pulls = state[PULLS(*place)]
        return Shares(step * pulls.own, np.full(len(pulls.least), step))

    kept = state[WEIGHTS(block.first)].scaled(1 - step)
    kept.data[np.abs(kept.data) < 1e-30] = 0
    state.put(WEIGHTS(block.first), bounds.with_duals_added(state, block, problem, kept, shares))
