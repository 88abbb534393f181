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

import numpy as np

from ..._kernels.arrays import Csr, Slab, Weights
from ..._kernels.steps import Rules
from ..._planning.plan import Plan
from ..._planning.teams import Block
from ..._runtime.fit_state import FitState
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..state import WEIGHTS
from .rebuilding import Shares, with_duals_added
from .state import OpenSlab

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


def follow_duals(state: TaskState, block: Block, plan: Plan, rules: Rules) -> None:
    """Move a block's weights 1 / κ of the way to V, which makes them the new W₀."""

    def shares(opened: OpenSlab) -> Shares:
        return Shares(
            rules.proximal_step * opened.rows["own"], np.full(opened.n_rows, rules.proximal_step)
        )

    kept = _times(state[WEIGHTS(block.first)], 1 - rules.proximal_step)
    state.put(WEIGHTS(block.first), with_duals_added(state, block, plan, kept, shares)[1])


def _times(weights: Weights, factor: float) -> Weights:
    data = weights.data * np.float32(factor)
    data[np.abs(data) < _FADED] = 0
    return weights._replace(data=data)
