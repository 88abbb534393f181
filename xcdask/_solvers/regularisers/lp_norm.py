"""The lp-norm SVM.

    minimise  (K/2) m_p(‖w_c‖)² + C Σ_i s_i max_c h_ic,    m_p(a) = (Σ_c a_c^p / K)^(1/p)

Its dual is Crammer-Singer's with (K/2) m_p*(‖v_c‖)² for ½ Σ_c ‖v_c‖², where 1/p + 1/p* = 1. At the
optimum w_c = β_c v_c, and for fixed *gains* β_c it is Crammer-Singer with ½ Σ_c β_c ‖v_c‖². So the
tournament plays as ever, and the gains are renewed between passes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._runtime.keys import Kind
from ..._utils.norms import conjugate_exponent, power_mean, regulariser
from ..fit import Fit
from .squared_norm import SquaredNorm

_LEAST_GAIN, _MOST_GAIN = 1e-8, 1e6


class _Gains(NamedTuple):
    """β, as float32 (classes,)."""

    current: np.ndarray
    renewed: np.ndarray  # for the next pass, so that a certificate sees weights that were stepped


_GAINS = Kind("gains", _Gains)


@dataclass(frozen=True)
class LpNorm(SquaredNorm):
    """The regulariser. Its gains are the classes' scales."""

    p: float

    kinds = (_GAINS,)
    favours_centring = False

    def start(self, fit: Fit) -> None:
        fit.state.put(_GAINS(), _Gains(*np.ones((2, fit.plan.n_classes), "f4")))

    def scales(self, fit: Fit) -> np.ndarray:
        return fit.state.read(_GAINS()).current

    def before_pass(self, fit: Fit, number: int) -> None:
        renewed = fit.state.read(_GAINS()).renewed
        fit.state.put(_GAINS(), _Gains(renewed, renewed))

    def after_pass(self, fit: Fit, squares: np.ndarray) -> float:
        gains = self.scales(fit)
        fit.state.put(_GAINS(), _Gains(gains, self._renewed(gains, np.sqrt(squares))))
        return float(gains @ squares) / 2

    def values(
        self, fit: Fit, summaries: Sequence[np.ndarray], squares: np.ndarray
    ) -> tuple[float, float]:
        of_V, stored = np.sqrt(np.concatenate(summaries)), np.sqrt(squares)
        return (
            regulariser(of_V, conjugate_exponent(self.p)),
            regulariser(self.scales(fit) * stored, self.p),
        )

    def _renewed(self, gains: np.ndarray, v_norms: np.ndarray) -> np.ndarray:
        """The two forms agree at the optimum, but each diverges on the other's side of p = 2."""
        if not v_norms.any():
            return gains
        if self.p <= 2:
            norms, p, power = gains * v_norms, self.p, 2 - self.p
        else:
            norms, p = v_norms, conjugate_exponent(self.p)
            power = p - 2
        with np.errstate(divide="ignore"):
            renewed = (norms / power_mean(norms, p)) ** power
        return np.clip(renewed, _LEAST_GAIN, _MOST_GAIN).astype("f4")
