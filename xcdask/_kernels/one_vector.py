"""Coordinate steps for a model whose classes all have the same weights.

    minimise  ½ ‖w‖² + Σ_i ℓ_i(w·x_i),    ℓ_i(z) = s_i (rest max(0, 1 + z) + own max(0, 1 − z))

or with another form of loss. At the optimum w = Σ_i γ_i x_i, with γ_i = −ℓ_i'(w·x_i).
"""

from typing import NamedTuple

import numpy as np

from .arrays import Slab
from .jit import inner, kernel
from .logistic import best_dual, entropy
from .open_class import fetch, span
from .packs import LOGISTIC, SQUARED_HINGE


class ClassCosts(NamedTuple):
    """The factors of the two losses of a row whose s_i is 1, by its class."""

    rest: np.ndarray  # float64 (classes,)
    own: np.ndarray
    form: int


@kernel
def step_vector(
    w: np.ndarray, slab: Slab, gammas: np.ndarray, costs: ClassCosts, order: np.ndarray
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
        c, weight = slab.labels[i], slab.sample_weights[i]
        rest, own = costs.rest[c] * weight, costs.own[c] * weight
        q, before = np.float64(slab.squares[i]), gammas[i]
        others, squared = score - q * before, costs.form == SQUARED_HINGE
        if costs.form == LOGISTIC:  # then γ + rest is the dual of one loss that weighs both
            gammas[i] = best_dual(others - q * rest, q, rest + own, score) - rest
        else:
            gammas[i] = _best_gamma(others, q, rest, own, squared)
        change = gammas[i] - before
        if change != 0:
            for at in range(*span(slab, i)):
                w[slab.indices[at]] += change * slab.data[at]
        z = score + q * change
        above, below = max(1 + z, 0), max(1 - z, 0)
        if squared:
            above, below = above * above, below * below
        if costs.form == LOGISTIC:
            dual += entropy(gammas[i] + rest, rest + own)
        else:
            dual += rest * above + own * below + gammas[i] * z
        residual += (rest + own) * q * abs(change)
    return dual, residual


@inner
def _best_gamma(others: float, q: float, rest: float, own: float, squared: bool) -> float:
    """The γ for which γ = −ℓ'(others + q γ). ℓ has three pieces, which meet at −1 and 1."""
    if not squared:
        return min(own, max((-1 - others) / q, min(own - rest, max((1 - others) / q, -rest))))
    up, down = 2 * own * (1 - others), 2 * rest * (1 + others)
    between = (up - down) / (1 + 2 * q * (rest + own))
    if others + q * between < -1:
        return up / (1 + 2 * q * own)
    return -down / (1 + 2 * q * rest) if others + q * between > 1 else between
