"""Coordinate steps for a model whose classes all have the same weights.

    minimise  ½ ‖w‖² + Σ_i ℓ_i(w·x_i),    ℓ_i(z) = s_i (push max(0, 1 + z) + pull max(0, 1 − z))

or with another form of loss. At the optimum w = Σ_i γ_i x_i, with γ_i = −ℓ_i'(w·x_i).
"""

from typing import NamedTuple

import numpy as np

from .arrays import Slab
from .groups import LOGISTIC, SQUARED_HINGE
from .jit import inner, kernel
from .logistic import best_dual, entropy
from .open_class import fetch, span


class Prices(NamedTuple):
    """The weights of the two losses of a row of weight 1, by its class."""

    push: np.ndarray  # float64 (classes,)
    pull: np.ndarray
    form: int


@kernel
def step_vector(
    w: np.ndarray, slab: Slab, gammas: np.ndarray, prices: Prices, order: np.ndarray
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
        c, weight = slab.labels[i], slab.weights[i]
        push, pull = prices.push[c] * weight, prices.pull[c] * weight
        q, before = np.float64(slab.squares[i]), gammas[i]
        rest, squared = score - q * before, prices.form == SQUARED_HINGE
        if prices.form == LOGISTIC:  # then γ + push is the dual of one loss that weighs both
            gammas[i] = best_dual(rest - q * push, q, push + pull, score) - push
        else:
            gammas[i] = _best_gamma(rest, q, push, pull, squared)
        change = gammas[i] - before
        if change != 0:
            for at in range(*span(slab, i)):
                w[slab.indices[at]] += change * slab.data[at]
        z = score + q * change
        above, below = max(1 + z, 0), max(1 - z, 0)
        if squared:
            above, below = above * above, below * below
        if prices.form == LOGISTIC:
            dual += entropy(gammas[i] + push, push + pull)
        else:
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
