"""One-vs-rest: a binary SVM for each class.

    minimise  ½ Σ_c ‖w_c‖² + C Σ_i s_i Σ_c max(0, 1 − t_ic w_c·x_i)      (or the hinge squared)

with t_ic = 1 for the own class and −1 for the rest. With many classes, each of these problems is
nearly the one in which every row is negative. That is solved once, and all start from there.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._graph.ledger import Desk, Job
from .._kernels.groups import HINGE, LOGISTIC, Loss
from .._kernels.one_vector import Prices
from .._plan import Plan
from . import keys
from .baseline import PRECISION, Baseline, baseline_bound, solve_vector
from .certificate import Certificate
from .fit import Fit
from .group_tasks import Effort
from .independent import Independent

_SWEEPS = 10


@dataclass(frozen=True)
class OneVsRest(Independent):
    """The solver."""

    form: int = HINGE

    def start(self, fit: Fit) -> None:
        """Solve for the baseline, and for whatever the classes start from."""
        fit.ledger.forget("baseline")
        rough = self._baseline(fit).job(fit, 10 * self.C * fit.rows.mass)
        fit.ledger.run("start", [rough, *self._starting_jobs(fit)])

    def play_pass(self, fit: Fit, number: int, scans: bool) -> tuple[float, float]:
        """Step the classes."""
        residual, dual = self._step(fit, number, Effort(scans, _SWEEPS))
        return residual, min(dual, baseline_bound(fit) - dual)

    def certify(self, fit: Fit) -> Certificate:
        """Bound the optimum, and the baseline as closely as the gap needs."""
        primal, dual = self._bounds(fit)
        baseline = self._baseline(fit)
        baseline.tighten(fit, dual)
        # A row without values scores zero, whatever the weights.
        push, pull, form = baseline.prices
        constant = float(fit.rows.empty_masses @ (push + pull))
        constant *= math.log(2) if form == LOGISTIC else 1
        return Certificate(primal + constant, dual + constant, baseline_bound(fit) + constant, 1.0)

    def _loss(self, fit: Fit) -> Loss:
        return Loss(np.float32(self.C), np.float32(self.C), self.form)

    def _baseline(self, fit: Fit) -> Baseline:
        """With equal weights, a row is positive for one class in K."""
        each = np.full(fit.plan.n_classes, self.C)
        return Baseline(len(each), Prices((len(each) - 1) * each, each, self.form))

    def _starting_jobs(self, fit: Fit) -> list[Job]:
        each = np.full(fit.plan.n_classes, self.C)
        share = partial(
            _share,
            plan=fit.plan,
            prices=Prices(each, 0 * each, self.form),
            enough=PRECISION * self.C * fit.rows.mass / len(each),
            seed=fit.seed,
        )
        return [Job(share, fit.ledger.keys_of("slab"))]


def _share(desk: Desk, plan: Plan, prices: Prices, enough: float, seed: int) -> None:
    w, _ = solve_vector(desk, "state", plan, prices, enough, seed)
    desk.put(keys.SHARED, [w.astype("f4")])
    for number in range(plan.teams[0].n_slabs):
        if (key := keys.state(plan.teams[0], number)) in desk:
            desk.put(key, [-desk[key][0].astype("f4")])
