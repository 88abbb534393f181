"""Bounds in closed form. Most are (Λ/n) √(Σ‖x_i‖²) times a factor in K and p."""

import math
from typing import Any

from ._arguments import check_ball, dual_exponent
from ._sample import Sample


def lp_complexity_bound(X: Any, *, n_classes: int, p: float = 2.0, radius: float = 1.0) -> float:
    """The bound of Lei et al. (2015), for 1 ≤ p ≤ 2: it grows like √K at 2, and log K near 1.

    Its factor is √e (4 log K)^(1 + 1/(2 log K)) where p* ≥ 2 log K, else (2p*)^(1 + 1/p*) K^(1/p*).
    """
    check_ball(n_classes, radius)
    order = min(dual_exponent(p), 2 * math.log(n_classes))  # K^(1/(2 log K)) is √e
    if p > 2:
        raise ValueError(
            f"lp_complexity_bound needs 1 ≤ p ≤ 2, not {p}: moment_complexity_bound takes any p"
        )
    return _scaled((2 * order) ** (1 + 1 / order) * n_classes ** (1 / order), X, radius)


def moment_complexity_bound(
    X: Any, *, n_classes: int, p: float = 2.0, radius: float = 1.0
) -> float:
    """A bound for every p ≥ 1, always below `lp_complexity_bound`: 8 times at p = 2, for K > 2.

    Its factor is √max(r − 1, 1) K^(1/r), with r = min(p*, max(2 log K, 2)).
    """
    check_ball(n_classes, radius)
    return _scaled(moment_factor(n_classes, dual_exponent(p)), X, radius)


def covering_complexity_bound(
    X: Any, *, n_classes: int, p: float = 2.0, radius: float = 1.0
) -> float:
    """A bound that grows only like √log K up to p = 2, after Lei, Dogan, Zhou and Kloft (2017).

    It is Λ max‖x_i‖ K^max(0, 1/2 − 1/p) min_J (2^−J + 3 J √(2.5 log(2nK + 1) / n)). It bounds the
    Gaussian complexity of the best score directly, and not by way of G, which it may be below.
    """
    check_ball(n_classes, radius)
    euclidean_radius = float(radius) * int(n_classes) ** max(1 / dual_exponent(p) - 0.5, 0)
    sample = Sample.of(X)
    link = 3 * math.sqrt(2.5 * math.log(2 * sample.n_rows * int(n_classes) + 1) / sample.n_rows)
    chain = min(2.0**-n_links + n_links * link for n_links in range(64))
    return float(euclidean_radius * sample.longest * chain)


def linear_complexity_bound(X: Any, *, n_classes: int, radius: float = 1.0) -> float:
    """The older bound that lets every class take the whole radius, at any p. Its factor is K."""
    check_ball(n_classes, radius)
    return _scaled(float(n_classes), X, radius)


def quadratic_complexity_bound(X: Any, *, n_classes: int, radius: float = 1.0) -> float:
    """The older bound that also sums over the rows' labels, at any p. Its factor is K²."""
    check_ball(n_classes, radius)
    return _scaled(float(n_classes) ** 2, X, radius)


def moment_factor(n_classes: int, dual_p: float) -> float:
    """The factor of `moment_complexity_bound`."""
    order = min(dual_p, max(2 * math.log(n_classes), 2))
    return math.sqrt(max(order - 1, 1)) * n_classes ** (1 / order)


def _scaled(factor: float, X: Any, radius: float) -> float:
    return float(factor) * float(radius) * Sample.of(X).unit
