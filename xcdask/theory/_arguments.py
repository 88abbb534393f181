"""Checks of the numbers that the bounds take, and the norms that p names."""

import math
from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_scalar


def check_ball(n_classes: int, radius: float) -> None:
    """Raise unless these describe a ball of weights."""
    check_scalar(n_classes, "n_classes", Integral, min_val=2)
    check_scalar(radius, "radius", Real)
    if not 0 <= radius < math.inf:
        raise ValueError(f"radius must be finite and not negative, not {radius}")


def check_positive(value: float, name: str, below: float = math.inf) -> None:
    """Raise unless 0 < value < below. scikit-learn's own range check lets NaN pass."""
    check_scalar(value, name, Real)
    if not 0 < value < below:
        limit = "finite" if below == math.inf else f"less than {below}"
        raise ValueError(f"{name} must be positive and {limit}, not {value}")


def dual_exponent(p: float) -> float:
    """p* = p/(p − 1). Raises unless p is at least 1."""
    check_scalar(p, "p", Real)
    if not p >= 1:
        raise ValueError(f"p must be at least 1, not {p}")
    return math.inf if p == 1 else 1 + 1 / (float(p) - 1)


def lp_norm(lengths: np.ndarray, p: float) -> float:
    """The lp-norm of numbers that are not negative, without overflow at large p."""
    largest = lengths.max()
    return float(largest * np.linalg.norm(lengths / largest, p)) if largest else 0.0
