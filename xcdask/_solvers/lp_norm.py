"""The lp-norm SVM.

    minimise  (K/2) m_p(‖w_c‖)² + C Σ_i s_i max_c h_ic,    m_p(a) = (Σ_c a_c^p / K)^(1/p)

Its dual is Crammer-Singer's with (K/2) m_p*(‖v_c‖)² for ½ Σ_c ‖v_c‖², where 1/p + 1/p* = 1. At the
optimum w_c = β_c v_c, and for fixed *gains* β_c it is Crammer-Singer with ½ Σ_c β_c ‖v_c‖². So the
tournament plays as ever, and the gains are renewed between passes.
"""

from dataclasses import dataclass

import numpy as np

from .._norms import conjugate_exponent, power_mean, regulariser
from . import keys
from .fit import Fit
from .tournament import Tournament

_LEAST_GAIN, _MOST_GAIN = 1e-8, 1e6


@dataclass(frozen=True)
class LpNorm(Tournament):
    """The solver. The parcel of the gains also holds those for the next pass."""

    top_k: int | None = 1
    p: float = 2.0

    def start(self, fit: Fit) -> None:
        """Begin as Crammer-Singer."""
        fit.ledger.put(keys.GAINS, list(np.ones((2, fit.plan.n_classes), "f4")))
        super().start(fit)

    def play_pass(self, fit: Fit, number: int, scans: bool) -> tuple[float, float]:
        """New gains take effect only now, so that a certificate sees weights that were stepped."""
        _, renewed = fit.ledger.read(keys.GAINS)
        fit.ledger.put(keys.GAINS, [renewed, renewed])
        return super().play_pass(fit, number, scans)

    def _after_pass(self, fit: Fit, squares: np.ndarray) -> float:
        gains, _ = fit.ledger.read(keys.GAINS)
        fit.ledger.put(keys.GAINS, [gains, self._renewed(gains, np.sqrt(squares))])
        return float(gains @ squares) / 2

    def _dual_and_regulariser(self, fit: Fit) -> tuple[float, float]:
        total, feasible, stored = self._class_squares(fit)
        gains, _ = fit.ledger.read(keys.GAINS)
        dual = total - regulariser(np.sqrt(feasible), conjugate_exponent(self.p))
        return dual, regulariser(gains * np.sqrt(stored), self.p)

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
