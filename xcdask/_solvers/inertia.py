"""Let the duals take long steps, by having the weights follow them slowly.

A step moves α_ic by about 1 / q_i, since more would throw the weights too far. Where classes
overlap and C is large, the duals must *climb* to many times that, which takes as many passes. So
each pass then adds ½ (κ − 1) ‖W − W₀‖² to the primal, where W₀ is where the last pass ended: a
proximal point method. With V the weights that the duals stand for,

    W = W₀ + (V − W₀) / κ

so a step is κ times as long. The weights take about κ passes to catch up, and so the best *inertia*
κ is about the square root of the climb. The certificate holds whether or not W is V.
"""

import numpy as np

from .._graph.ledger import Desk, Ledger
from .._kernels.arrays import Csr, Slab, Weights
from .._kernels.steps import Rules
from .._plan import Plan
from .._teams import Block
from . import keys
from .rebuilding import with_duals_added
from .seat import Seat, load_weights

_SQUARE_A_CLIMB = 3  # κ² over the climb. The passes change little from 2 to 4
_WORTHWHILE = 2  # a smaller κ does not repay building V in every pass
_FADED = 1e-30  # what dropped duals leave goes at this size, before it is subnormal and slow


def climbs(duals: Csr, slab: Slab) -> np.ndarray:
    """Σ α_ic q_i, and how many duals are not zero. Their ratio is the climb."""
    heights = duals.data * slab.squares[duals.indices]
    return np.array([heights.sum(dtype="f8"), np.count_nonzero(heights)])


def load_inertia(ledger: Ledger) -> float:
    """κ."""
    return float(ledger.read(keys.INERTIA)[0][0]) if keys.INERTIA in ledger.parcels else 1.0


def renew_inertia(ledger: Ledger, total: float, n_duals: float) -> None:
    """Set κ from a pass's `climbs`. Once W has lagged, it must go on following, even at κ = 1."""
    inertia = max(np.sqrt(_SQUARE_A_CLIMB * total / max(n_duals, 1)), 1.0)
    if inertia >= _WORTHWHILE or keys.INERTIA in ledger.parcels:
        ledger.put(keys.INERTIA, [np.array([inertia])])


def follow_duals(desk: Desk, block: Block, plan: Plan, rules: Rules) -> None:
    """Move a block's weights 1 / κ of the way to V, which makes them the new W₀."""

    def shares(seat: Seat) -> tuple[np.ndarray, np.ndarray]:
        return rules.give * seat.state["own"], np.full(seat.n_rows, rules.give)

    kept = _times(load_weights(desk, block), 1 - rules.give)
    desk.put(keys.weights(block), with_duals_added(desk, block, plan, kept, shares)[1])


def _times(weights: Weights, factor: float) -> Weights:
    data = weights.data * np.float32(factor)
    data[np.abs(data) < _FADED] = 0
    return weights._replace(data=data)
