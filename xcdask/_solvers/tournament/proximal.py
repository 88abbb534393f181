"""A proximal point method, which lets the duals take long steps.

A plain step moves α_ic by about 1 / q_i, since more would throw the weights too far. Where classes
overlap and C is large, the optimal duals are many times that, and would take as many passes to get
there. So each pass then adds ½ (κ − 1) ‖W − W₀‖² to the primal, where W₀ is where the last pass
ended. With V the weights that the duals stand for,

    W = W₀ + (V − W₀) / κ

so a dual's step can be κ times as long. The weights take about κ passes to catch up, and so the
best κ is about the square root of the duals' mean size in plain steps, α_ic q_i. The certificate
holds whether or not W is V.
"""

from functools import partial

import numpy as np

from ..._kernels.arrays import Csr, Slab
from ..._kernels.targets import Rules
from ..._planning.plan import Plan
from ..._planning.teams import Block
from ..._runtime.fit_state import FitState, Job
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import WEIGHTS
from .excerpts import slab_keys
from .rebuilding import Shares, with_duals_added
from .state import DUALS, ROWS, Place, places

KAPPA = Kind("inertia", float)  # absent until it has been over 1

_SQUARE_A_SIZE = 3  # κ² over the duals' mean size. The passes change little from 2 to 4
_WORTHWHILE = 2  # a smaller κ does not repay building V in every pass
_FADED = 1e-30  # what dropped duals leave goes at this size, before it is subnormal and slow


def dual_sizes(duals: Csr, slab: Slab) -> np.ndarray:
    """Σ α_ic q_i, and how many duals are not zero."""
    sizes = duals.data * slab.squares[duals.indices]
    return np.array([sizes.sum(dtype="f8"), np.count_nonzero(sizes)])


def load_kappa(state: FitState) -> float:
    """κ."""
    return state.read(KAPPA()) if KAPPA() in state else 1.0


def renew_kappa(state: FitState, total: float, n_duals: float) -> None:
    """Set κ from a pass's `dual_sizes`. Once W has lagged, it must go on following, even at 1."""
    kappa = max(float(np.sqrt(_SQUARE_A_SIZE * total / max(n_duals, 1))), 1.0)
    if kappa >= _WORTHWHILE or KAPPA() in state:
        state.put(KAPPA(), kappa)


def follow_duals(fit: Fit, rules: Rules) -> None:
    """Add the jobs that move the weights 1 / κ of the way to V, which makes them the new W₀."""
    if KAPPA() not in fit.state:
        return
    slabs, jobs = places(fit), []
    for block in fit.plan.blocks:
        reads = [
            key for p in slabs for key in (*slab_keys(p, block), ROWS(*p), DUALS(*p, block.first))
        ]
        call = partial(_follow, block=block, plan=fit.plan, slabs=slabs, step=rules.proximal_step)
        jobs.append(Job(call, [WEIGHTS(block.first), *reads], [WEIGHTS(block.first)], block))
    fit.state.add("follow", jobs)


def _follow(state: TaskState, block: Block, plan: Plan, slabs: list[Place], step: float) -> None:
    def shares(place: Place) -> Shares:
        own = state[ROWS(*place)]["own"]
        return Shares(step * own, np.full(len(own), step))

    kept = state[WEIGHTS(block.first)].scaled(1 - step)
    kept.data[np.abs(kept.data) < _FADED] = 0
    state.put(
        WEIGHTS(block.first),
        with_duals_added(state, block, plan, kept, slabs, shares)[1],
    )
