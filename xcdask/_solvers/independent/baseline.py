"""Solve for a single vector that stands for every class: a shared start, or the baseline."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..._kernels.one_vector import ClassCosts, step_vector
from ..._planning.plan import Plan
from ..._runtime.fit_state import Job
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import SLAB
from .state import BASELINE, BASELINE_DUALS, of_every_slab

PRECISION = 0.01  # of a single vector, as a share of what the classes stand to gain over it
_MOST_SWEEPS = 300  # each time that it is solved for
_MOST_TRIES, _MUCH = 100, 0.05  # for one certificate: a large C needs many


class Baseline(NamedTuple):
    """The best model whose vectors are all one w: ½ stiffness ‖w‖² plus the losses."""

    stiffness: float
    costs: ClassCosts

    def job(self, fit: Fit, gain: float) -> Job:
        """Raise the lower bound on its objective, until it is precise beside this gain."""
        rest, own, form = self.costs
        tighten = partial(
            _tighten,
            plan=fit.plan,
            costs=ClassCosts(rest / self.stiffness, own / self.stiffness, form),
            stiffness=self.stiffness,
            enough=PRECISION * max(gain, 0) / self.stiffness,
            seed=fit.seed,
        )
        return Job(tighten, of_every_slab(fit.plan, SLAB, BASELINE_DUALS))

    def tighten(self, fit: Fit, dual: float) -> None:
        """Raise the bound for as long as that much changes what a model stands to gain over it."""
        for _ in range(_MOST_TRIES):
            before = baseline_bound(fit)
            fit.state.run("certify", [self.job(fit, before - dual)])
            after = baseline_bound(fit)
            if after - before <= max(_MUCH * (after - dual), 1e-6 * abs(after)):
                return


def baseline_bound(fit: Fit) -> float:
    """The lower bound so far, on the slabs' rows. Being low can only make the gap larger."""
    return fit.state.read(BASELINE())


def solve_vector(
    state: TaskState,
    plan: Plan,
    costs: ClassCosts,
    enough: float,
    seed: int,
    kind: Kind[np.ndarray],
) -> tuple[np.ndarray, float]:
    """The vector and its dual objective. Each slab's γ is kept as state of this kind."""
    rng, w, dual = np.random.default_rng(seed), np.zeros(plan.n_columns), 0.0
    numbers = [number for number in range(plan.teams[0].n_slabs) if SLAB(0, number) in state]
    for number in numbers:
        slab = state[SLAB(0, number)]
        if kind(0, number) not in state:
            state.put(kind(0, number), np.zeros(len(slab.labels)))
        w += state[kind(0, number)] @ slab.rows.matrix(plan.n_columns)
    for _ in range(_MOST_SWEEPS):
        dual = residual = 0.0
        for number in rng.permutation(numbers).tolist():
            slab, gammas = state[SLAB(0, number)], state[kind(0, number)].copy()
            part, moved = step_vector(w, slab, gammas, costs, rng.permutation(len(gammas)))
            state.put(kind(0, number), gammas)
            dual, residual = dual + part, residual + moved
        if residual <= enough:
            break
    return w, dual - float(np.square(w).sum()) / 2


def _tighten(
    state: TaskState, plan: Plan, costs: ClassCosts, stiffness: float, enough: float, seed: int
) -> None:
    _, dual = solve_vector(state, plan, costs, enough, seed, BASELINE_DUALS)
    state.put(BASELINE(), stiffness * dual)
