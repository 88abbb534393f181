"""Coordinate steps for a model whose classes all have the same weights.

    minimise  ½ ‖w‖² + Σ_i ℓ_i(w·x_i),    ℓ_i(z) = s_i (push max(0, 1 + z) + pull max(0, 1 − z))

or with both hinges squared. At the optimum w = Σ_i γ_i x_i, with γ_i = −ℓ_i'(w·x_i).
"""

import numpy as np

from .arrays import Slab
from .groups import Loss
from .jit import inner, kernel
from .open_class import fetch, span


@kernel
def step_vector(
    w: np.ndarray, slab: Slab, gammas: np.ndarray, loss: Loss, order: np.ndarray
) -> tuple[float, float]:
    """Step γ_i, and w with it, for each row in turn. Both are float64.

    Returns the rows' share of the dual objective, besides −½ ‖w‖²; and how far they moved, each
    weighed by its change of score, which shrinks with the duality gap.
    """
    dual = residual = 0.0
    for k in range(len(order)):
        fetch(slab, order[min(k + 2, len(order) - 1)])
        i, score = order[k], 0.0
        for at in range(*span(slab, i)):
            score += w[slab.indices[at]] * slab.data[at]
        push, pull = loss.push * slab.weights[i], loss.pull * slab.weights[i]
        q, before = np.float64(slab.squares[i]), gammas[i]
        gammas[i] = _best_gamma(score - q * before, q, push, pull, loss.squared)
        change = gammas[i] - before
        if change != 0:
            for at in range(*span(slab, i)):
                w[slab.indices[at]] += change * slab.data[at]
        z = score + q * change
        above, below = max(1 + z, 0), max(1 - z, 0)
        if loss.squared:
            above, below = above * above, below * below
        dual += push * above + pull * below + gammas[i] * z
        residual += (push + pull) * q * abs(change)
    return dual, residual


@inner
def _best_gamma(rest: float, q: float, push: float, pull: float, squared: bool) -> float:
    """The γ for which γ = −ℓ'(rest + q γ). ℓ has three pieces, which meet at −1 and 1."""
    if not squared:
        return min(pull, max((-1 - rest) / q, min(pull - push, max((1 - rest) / q, -push))))
    up, down = 2 * pull * (1 - rest), 2 * push * (1 + rest)
    between = (up - down) / (1 + 2 * q * (push + pull))
    if rest + q * between < -1:
        return up / (1 + 2 * q * pull)
    return -down / (1 + 2 * q * push) if rest + q * between > 1 else between
