"""The logistic loss log(1 + exp(−m)) of a margin m, and its dual."""

import math

from .jit import inner

_MOST_STEPS = 30


@inner
def sigmoid(z: float) -> float:
    """1 / (1 + exp(−z))."""
    return 1 / (1 + math.exp(min(-z, 700.0)))


@inner
def softplus(z: float) -> float:
    """log(1 + exp(z))."""
    return max(z, 0.0) + math.log1p(math.exp(-abs(z)))


@inner
def entropy(alpha: float, bound: float) -> float:
    """What a dual in [0, bound] adds to the dual objective."""
    share = alpha / bound
    if not 0 < share < 1:
        return 0.0
    return -bound * (share * math.log(share) + (1 - share) * math.log1p(-share))


@inner
def best_dual(rest: float, q: float, bound: float, guess: float) -> float:
    """The α for which α = bound σ(−m), at the margin m = rest + q α. `guess` is near that margin.

    Newton's method on m, kept within a shrinking bracket.
    """
    low, high = rest, rest + q * bound
    margin = min(max(guess, low), high)
    for _ in range(_MOST_STEPS):
        share = sigmoid(-margin)
        excess = margin - rest - q * bound * share
        low, high = (low, margin) if excess > 0 else (margin, high)
        step = excess / (1 + q * bound * share * (1 - share))
        if abs(step) < 1e-3:  # the next would be a millionth
            return bound * share * (1 + (1 - share) * step)
        margin = margin - step if low < margin - step < high else (low + high) / 2
    return bound * sigmoid(-margin)
