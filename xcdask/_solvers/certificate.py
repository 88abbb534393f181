"""Bounds on the optimum, and the duality gap between them.

A certificate fails closed. If a bound is not a number, or the two contradict each other, or the
duals behind the lower one are not feasible, the fit ends in an error and never in a small gap.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._utils.messages import Argument, Message

ROUNDING = 1e-4  # what float32 weights and duals may be out by, beside their size
_INDISTINCT = 1e-6  # objectives that differ by this share are the same to float32


class CertificateError(ValueError):
    """Nothing can be said of how far the weights are from the optimum."""

    @classmethod
    def because(cls, reason: str) -> "CertificateError":
        """With the likely cause, and the way out."""
        advice = (
            "The rows or ",
            Argument("C"),
            " are likely out of float32's range: scale rows to 1.",
        )
        return cls(Message(f"The fit cannot be certified: {reason}. ", *advice))


def check_feasible(excess: float) -> None:
    """Raise if a dual lies outside its bounds by this share of them."""
    if not excess <= ROUNDING:
        raise CertificateError.because(f"a dual is outside its bounds, by {excess:.3g} of them")


def relative_gap(primal: float, dual: float, baseline: float) -> float:
    """(primal − dual) / min(primal, baseline − dual), which a useless model cannot pass."""
    excess, worth = primal - dual, min(primal, baseline - dual)
    if excess <= 1e-12 * abs(primal):
        return 0.0
    return excess / max(worth, 1e-12 * excess)


def best_multiple(
    primals: np.ndarray, multiples: np.ndarray, dual: float, baseline: float
) -> tuple[float, float, float, float]:
    """The fields of a Certificate, from the primal objectives of some multiples of the weights.

    Early weights often lose to none at all, and yet predict well. So they give way to zero weights
    only if the dual proves those optimal.
    """
    best = int(np.argmin(primals))
    if baseline <= primals[best] and baseline - dual <= _INDISTINCT * baseline:
        return baseline, dual, baseline, 0.0
    return float(primals[best]), dual, baseline, float(multiples[best])


@dataclass(frozen=True)
class Certificate:
    """Bounds on the optimum, and the multiple of the weights that the upper one is for."""

    primal: float
    dual: float
    baseline: float  # the objective of the best model that cannot tell classes apart
    scale: float

    def __post_init__(self) -> None:
        bounds = f"the primal is {self.primal:.6g} and the dual {self.dual:.6g}"
        if not all(map(math.isfinite, (self.primal, self.dual, self.baseline))):
            raise CertificateError.because(f"{bounds}, with a baseline of {self.baseline:.6g}")
        if self.dual - self.primal > ROUNDING * abs(self.primal):
            raise CertificateError.because(f"{bounds}, which cannot be the larger")

    @property
    def gap(self) -> float:
        """The duality gap, as `tol` means it."""
        return relative_gap(self.primal, self.dual, self.baseline)

    @property
    def futile(self) -> bool:
        """Whether zero weights are optimal, as far as float32 can tell. The gap then stays 1."""
        return self.scale == 0 and self.primal - self.dual <= _INDISTINCT * self.primal
