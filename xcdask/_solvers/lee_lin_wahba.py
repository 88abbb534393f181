"""The Lee-Lin-Wahba SVM.

    minimise  ½ Σ_c ‖w_c‖² + C Σ_i s_i Σ_{c ≠ y_i} max(0, 1 + w_c·x_i),    where Σ_c w_c = 0

In the dual, w_c = d_c − mean(d), and the mean is the best shared vector for the duals at hand. So
the classes step on their own, and then the mean is renewed. Every dual starts at its bound, where
most stay: then d_c is C times the weighted sum of the class's own rows.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._graph.ledger import Desk, Job, Key
from .._kernels.arrays import Slab
from .._kernels.groups import HINGE, Loss
from .._plan import Plan
from . import keys
from .certificate import Certificate
from .fit import Fit
from .group_tasks import Effort, sum_key
from .independent import Independent

_SWEEPS = 2  # more would chase a mean that is out of date


@dataclass(frozen=True)
class LeeLinWahba(Independent):
    """The solver."""

    def start(self, fit: Fit) -> None:
        """Set the usual duals to their bound, and find the mean."""
        at_bound = partial(_at_bound, plan=fit.plan, push=self._loss(fit).push)
        fit.ledger.run_each("start", at_bound, fit.ledger.keys_of("slab"))
        fit.ledger.forget("shared")
        self._step_and_centre(fit, 0, Effort(scans=False, sweeps=0))

    def play_pass(self, fit: Fit, number: int, scans: bool) -> tuple[float, float]:
        """Step the classes, then renew the mean."""
        residual, dual = self._step_and_centre(fit, number, Effort(scans, _SWEEPS))
        return residual, min(dual, self._baseline(fit) - dual)

    def certify(self, fit: Fit) -> Certificate:
        """Any shared vector gives a valid dual."""
        primal, dual = self._bounds(fit)
        constant = self.C * (fit.plan.n_classes - 1) * fit.rows.empty_mass
        baseline = self._baseline(fit) + constant
        return Certificate(
            min(primal + constant, baseline),
            dual + constant,
            baseline,
            float(primal + constant < baseline),
        )

    def _loss(self, fit: Fit) -> Loss:
        return Loss(np.float32(self.C), np.float32(0), HINGE)

    def _baseline(self, fit: Fit) -> float:
        """The loss of the slabs' rows at W = 0, from the bounds as they were rounded.

        At small C, all that there is to gain is smaller than that rounding.
        """
        mass = sum(float(fit.ledger.read(key)[0][0]) for key in fit.ledger.keys_of("mass"))
        return (fit.plan.n_classes - 1) * mass

    def _step_and_centre(self, fit: Fit, number: int, effort: Effort) -> tuple[float, float]:
        outcome = self._step(fit, number, effort._replace(sums=True))
        sums = [sum_key(block) for block in fit.plan.blocks]
        fit.ledger.run("mean", [Job(partial(_centre, plan=fit.plan), sums)])
        return outcome


def _at_bound(desk: Desk, key: Key, plan: Plan, push: np.float32) -> None:
    bounds, number = push * Slab(*desk[key]).weights, key[-1]
    desk.put(keys.state(plan.teams[0], number), [bounds])
    desk.put(("mass", 0, number), [bounds.sum(dtype="f8", keepdims=True)])


def _centre(desk: Desk, plan: Plan) -> None:
    total = sum(desk.take(sum_key(block))[0] for block in plan.blocks)
    desk.put(keys.SHARED, [np.divide(total, -plan.n_classes).astype("f4")])
