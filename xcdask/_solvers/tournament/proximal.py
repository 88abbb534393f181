"""A proximal point method, which lets the duals take long steps.

A plain step moves α_ic by about 1 / q_i, since more would throw the weights too far. Where classes
overlap and C is large, the optimal duals are many times that, and would take as many passes to get
there. So each pass then adds ½ (κ − 1) ‖W − W₀‖² to the primal, where W₀ is where the last pass
ended. With V the weights that the duals stand for,

    W = W₀ + (V − W₀) / κ

so a dual's step can be κ times as long. The weights take about κ passes to catch up, and so the
best κ is about the square root of the duals' mean size in plain steps, α_ic q_i. The certificate
holds whether or not W is V. But W no longer follows from the duals, and so must be stored.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ..._planning.teams import Block
from ..._runtime.fit_state import FitState
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import VECTORS
from ..tuning import TUNING
from .slabs import n_rows_of
from .state import ROWS, Place, Problem
from .weights import PARTIAL, SOURCES, Shares, put_weights, summed

KAPPA = Kind("inertia", float)  # absent until it has been over 1


def load_kappa(state: FitState) -> float:
    """κ."""
    return state.read(KAPPA()) if KAPPA() in state else 1.0


def renew_kappa(state: FitState, total: float, n_duals: float) -> None:
    """Set κ from a pass's Σ α_ic q_i. Once W has lagged, it must go on following, even at 1."""
    kappa = max(float(np.sqrt(TUNING.proximal * total / max(n_duals, 1))), 1.0)
    if kappa >= TUNING.least_kappa or KAPPA() in state:
        state.put(KAPPA(), kappa)


def follow_duals(fit: Fit, problem: Problem, step: float) -> Problem:
    """Add the jobs that move the weights 1 / κ of the way to V, which makes them the new W₀."""
    if KAPPA() not in fit.state:
        return problem
    store_weights(fit, problem, 1.0 if problem.rebuilds else step)
    return replace(problem, rebuilds=False)


def store_weights(fit: Fit, problem: Problem, step: float) -> None:
    """Add the jobs that move the stored weights this share of the way to V."""
    follow = partial(_follow, step=step)
    fit.state.add("follow", problem.block_jobs(follow, SOURCES, [VECTORS, PARTIAL]))


def _follow(state: TaskState, block: Block, problem: Problem, step: float) -> None:
    def shares(place: Place) -> Shares:
        own = state[ROWS(*place)]["own"]
        return Shares(step * own, np.full(n_rows_of(state, place), step))

    put_weights(
        state, VECTORS(block.first), problem, summed(state, block, problem, 1 - step, shares)
    )
