"""The p-norm of K sizes: class norms for the lp-norm SVM, singular values for Schatten."""

import numpy as np
from scipy.optimize import brentq

_HALVINGS = 50


def conjugate_exponent(p: float) -> float:
    """p*, where 1/p + 1/p* = 1."""
    return 1 + 1 / (p - 1) if p > 1 else np.inf


def power_mean(sizes: np.ndarray, p: float) -> float:
    """(Σ sizes^p / K)^(1/p), with no overflow at any p up to infinity."""
    largest = float(sizes.max())
    return largest and largest * float(np.mean((sizes / largest) ** p)) ** (1 / p)


def lp_norm(sizes: np.ndarray, p: float) -> float:
    """(Σ sizes^p)^(1/p)."""
    return len(sizes) ** (1 / p) * power_mean(sizes, p)


def regulariser(sizes: np.ndarray, p: float) -> float:
    """(K/2) m_p(sizes)². That for p* is its convex conjugate."""
    return len(sizes) * power_mean(sizes, p) ** 2 / 2


def shrunk(sizes: np.ndarray, p: float) -> np.ndarray:
    """The z that minimises `regulariser(z, p)` + ½ ‖z − sizes‖².

    With m = m_p(z) and u = z / m, each size is m (u + u^(p−1)), and m is that for which m_p(u) = 1.
    """

    def shares(mean: float) -> np.ndarray:
        wanted = sizes / mean
        low, high = np.zeros_like(wanted), wanted
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            with np.errstate(over="ignore"):
                over = middle + middle ** (p - 1) > wanted
            low, high = np.where(over, low, middle), np.where(over, middle, high)
        return low

    most = power_mean(sizes, p)
    if not most:
        return sizes
    least = most / (4 * len(sizes))
    mean = brentq(lambda mean: power_mean(shares(mean), p) - 1, least, most, xtol=1e-10 * least)
    return mean * shares(mean)
