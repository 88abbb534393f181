"""The solver for losses that are a sum over the classes.

Given what the regulariser fixes for a pass, each class is then a binary problem of its own. So
there is no tournament: a pass is one layer, with a task for each block.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._model.linear import Model
from ..._planning.plan import Needs, Shape
from ..._runtime.fit_state import Job
from ..._runtime.keys import Kind
from ..._utils.sizes import ENTRY_BYTES, PACK_COLUMN_BYTES, PACK_ROW_BYTES
from ..certificate import Certificate
from ..fit import Fit, Review, Turn
from ..regularisers.uncoupled import Uncoupled
from ..state import SHARED, WEIGHTS
from .losses import OneVsRest
from .state import OFFSETS, USUAL, Offsets
from .stepper import ClassProblems, Effort
from .tasks import certify_packs, step_packs


@dataclass(frozen=True)
class Independent:
    """A `Solver`, made of a loss and a regulariser."""

    loss: OneVsRest
    regulariser: Uncoupled = Uncoupled()

    relayout = None
    certificate_searches = False

    @property
    def C(self) -> float:
        return self.loss.C

    @property
    def kinds(self) -> tuple[Kind[Any], ...]:
        return WEIGHTS, SHARED, OFFSETS, USUAL, *self.loss.kinds, *self.regulariser.kinds

    def needs(self, shape: Shape) -> Needs:
        """A pack is dense while it is stepped."""
        needs = Needs(True, PACK_COLUMN_BYTES, PACK_ROW_BYTES // ENTRY_BYTES // 2)
        return self.regulariser.needs(self.loss.needs(needs))

    def start(self, fit: Fit) -> None:
        """Put the usual duals and the shared vector."""
        self.loss.start(fit, self.regulariser)
        if self.regulariser.sets_shared:
            fit.state.forget(SHARED)
            _, dual = self._step(fit, 0, Effort(searches=False, sweeps=0))
            self.loss.check_start(fit, dual)

    def resume(self, fit: Fit) -> None:
        """All of its state is in a snapshot."""

    def adapt(self, fit: Fit, earlier_C: float) -> None:
        """Keep the offsets, which are duals over ρ. The first pass moves each within its bounds."""
        earlier_rho = self.regulariser.penalty(fit, earlier_C, self.loss.form)
        factor = min(self.C / earlier_C, 1) * earlier_rho / self._rho(fit)
        fit.state.change("start", OFFSETS, partial(Offsets.scaled, factor=factor))
        self.regulariser.rescale(fit, factor)
        self.start(fit)

    def play_pass(self, fit: Fit, turn: Turn) -> tuple[float, float]:
        regulariser, rho = self.regulariser, self._rho(fit)
        apart = regulariser.before_pass(fit, rho)
        effort = Effort(turn.searches or regulariser.has_priors, regulariser.sweeps)
        residual, dual = self._step(fit, turn.number, effort)
        baseline = self.loss.baseline(fit)
        if regulariser.has_priors:  # then that is the dual of the pass's problem, and not of ours
            return rho * (residual + apart), min(baseline, self.C * fit.rows.mass)
        return residual, min(dual, baseline - dual)

    def certify(self, fit: Fit, review: Review) -> Certificate:
        """This also puts the weights, which are otherwise kept only as their duals."""
        rho = self._rho(fit)
        primal, dual = self._sum_over_blocks(fit, "certify", certify_packs)
        of_V, of_W = self.regulariser.values(fit, rho)
        return self.loss.certificate(fit, self.regulariser, rho * primal + of_W, rho * dual - of_V)

    def model(self, fit: Fit, certificate: Certificate) -> Model:
        n_vectors = fit.plan.blocks[-1].classes.stop
        return self.loss.predictor(fit.model(np.full(n_vectors, certificate.scale)))

    def _rho(self, fit: Fit) -> float:
        return self.regulariser.penalty(fit, self.C, self.loss.form)

    def _step(self, fit: Fit, number: int, effort: Effort) -> tuple[float, float]:
        """The residual and the dual objective."""
        step = partial(step_packs, effort=effort, seed=[fit.seed, number])
        played = partial(fit.listener.block_played, number, 0)
        outcome = self._sum_over_blocks(fit, "class-update", step, played)
        self.regulariser.after_pass(fit)
        return outcome

    def _sum_over_blocks(
        self, fit: Fit, name: str, task: Callable[..., tuple[float, float]], then: Any = None
    ) -> tuple[float, float]:
        """Either task outdates the weights of the last certificate."""
        fit.state.forget(WEIGHTS)
        costs = self.loss.costs(self._rho(fit))
        problem = ClassProblems(fit.plan, costs, self.loss.roles(), self.regulariser)
        jobs = [
            Job(partial(task, block=block, problem=problem), problem.reads(block), owner=block)
            for block in fit.plan.blocks
        ]
        results = fit.state.add(name, jobs, then=then)
        fit.state.compute()
        first, second = np.sum(results, axis=0)
        return float(first), float(second)
