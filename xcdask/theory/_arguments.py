"""Checks of the numbers that the bounds take."""

from numbers import Integral, Real

from sklearn.utils import check_scalar

from .._utils.checks import check_not_negative
from .._utils.norms import conjugate_exponent


def check_ball(n_classes: int, radius: float) -> None:
    """Raise unless these describe a ball of weights."""
    check_scalar(n_classes, "n_classes", Integral, min_val=2)
    check_not_negative(radius, "radius")


def dual_exponent(p: float) -> float:
    """p*, for a p that a user gave."""
    check_scalar(p, "p", Real)
    if not p >= 1:
        raise ValueError(f"p must be at least 1, not {p}")
    return conjugate_exponent(float(p))
