"""The tournament's duality gap: an estimate after each search, and a certificate where it pays."""

import math
from typing import NamedTuple

import numpy as np

from ..certificate import Certificate, best_multiple, relative_gap
from ..fit import Fit, Review
from ..regularisers.squared_norm import SquaredNorm
from .dual import Values, estimated_values, exact_values
from .losses import MULTIPLES, AllRivals
from .primal import total_loss
from .proximal import KAPPA


class Bounds(NamedTuple):
    """For the state that a search has just left."""

    fit: Fit
    loss: AllRivals
    regulariser: SquaredNorm
    scales: np.ndarray

    def find(self, review: Review, squares: np.ndarray) -> Certificate | float:
        """A certificate, or else an estimate of the gap that is over the review's `tol`."""
        fit, loss, regulariser, scales = self
        values = None
        if review.tol < math.inf:
            losses = total_loss(fit, loss, scales, [fit.seed, review.number])
            if regulariser.stores_V and KAPPA() not in fit.state:
                gap = self._gap(losses, estimated_values(fit, regulariser, squares))
                if review.tol < gap < math.inf:
                    return gap
            values = exact_values(fit, loss, regulariser)
            if review.tol < (gap := self._gap(losses, values)) < math.inf:
                return gap
        values = values or exact_values(fit, loss, regulariser)
        return Certificate(*self._objectives(total_loss(fit, loss, scales, None), values))

    def _gap(self, losses: np.ndarray, values: Values) -> float:
        return relative_gap(*self._objectives(losses, values)[:3])

    def _objectives(self, losses: np.ndarray, values: Values) -> tuple[float, float, float, float]:
        """The primal, the dual, the baseline, and the multiple of W that the primal is for."""
        at_zero, rows = self.loss.at_zero(self.fit.plan.n_classes), self.fit.rows
        constant = at_zero * rows.empty_mass  # a row without values violates every margin by 1
        primals = MULTIPLES**2 * values.regulariser + MULTIPLES * losses + constant
        return best_multiple(primals, MULTIPLES, values.dual + constant, at_zero * rows.mass)
