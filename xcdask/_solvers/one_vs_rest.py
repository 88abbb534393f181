"""One-vs-rest: a binary SVM for each class.

    minimise  ½ Σ_c ‖w_c‖² + C Σ_i s_i Σ_c max(0, 1 − t_ic w_c·x_i)      (or the hinge squared)

with t_ic = 1 for the own class and −1 for the rest. With many classes, each of these problems is
nearly the one in which every row is negative. That is solved once, and all start from there.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._graph import Desk, Job, Key
from .._kernels.arrays import Slab
from .._kernels.groups import Loss
from .._kernels.one_vector import step_vector
from .._plan import Plan
from . import keys
from .certificate import Certificate
from .fit import Fit
from .group_tasks import Effort
from .independent import Independent

_SWEEPS = 10
_VECTOR_SWEEPS = 300  # at most, each time that a single vector is solved for
_PRECISION = 0.01  # of a single vector, as a share of what one class stands to gain
_BASELINE: Key = ("baseline", 0)


@dataclass(frozen=True)
class OneVsRest(Independent):
    """The solver."""

    squared: bool = False

    def start(self, fit: Fit) -> None:
        """Solve for the shared vector, and for the baseline."""
        stale = [key for key in fit.ledger.parcels if key[0] == "baseline"]
        fit.ledger.update(dict.fromkeys(stale))
        gain = self.C * fit.rows.mass / fit.plan.n_classes
        loss = self._loss()._replace(pull=np.float32(0))
        share = partial(_share, plan=fit.plan, loss=loss, enough=_PRECISION * gain, seed=fit.seed)
        slabs = [key for key in fit.ledger.parcels if key[0] == "slab"]
        fit.ledger.run("start", [Job(share, slabs), self._baseline_job(fit, 10 * gain)])

    def play_pass(self, fit: Fit, number: int, scans: bool) -> tuple[float, float]:
        """Step the classes."""
        residual, dual = self._step(fit, number, Effort(scans, _SWEEPS), sums=False)
        return residual, min(dual, self._baseline(fit) - dual)

    def certify(self, fit: Fit) -> Certificate:
        """The baseline is known by a lower bound, which can only make the gap larger."""
        primal, dual = self._bounds(fit)
        gain = max(self._baseline(fit) - dual, 0) / fit.plan.n_classes
        fit.ledger.run("certify", [self._baseline_job(fit, gain)])
        constant = self.C * fit.plan.n_classes * fit.rows.empty_mass
        return Certificate(primal + constant, dual + constant, self._baseline(fit) + constant, 1.0)

    def _loss(self) -> Loss:
        return Loss(np.float32(self.C), np.float32(self.C), self.squared)

    def _baseline(self, fit: Fit) -> float:
        return float(fit.ledger.read(_BASELINE)[0][0])

    def _baseline_job(self, fit: Fit, gain: float) -> Job:
        """With equal weights, a row is positive for one class in K."""
        pull = self.C / fit.plan.n_classes
        loss = Loss(np.float32(self.C - pull), np.float32(pull), self.squared)
        solve = partial(
            _bound_baseline, plan=fit.plan, loss=loss, enough=_PRECISION * gain, seed=fit.seed
        )
        return Job(solve, [key for key in fit.ledger.parcels if key[0] in ("slab", "baseline")])


def _share(desk: Desk, plan: Plan, loss: Loss, enough: float, seed: int) -> None:
    w, _ = _solve_vector(desk, "state", plan, loss, enough, seed)
    desk.put(keys.SHARED, [w.astype("f4")])
    for number in range(plan.teams[0].n_slabs):
        if (key := keys.state(plan.teams[0], number)) in desk:
            desk.put(key, [-desk[key][0].astype("f4")])


def _bound_baseline(desk: Desk, plan: Plan, loss: Loss, enough: float, seed: int) -> None:
    _, dual = _solve_vector(desk, "baseline", plan, loss, enough, seed)
    desk.put(_BASELINE, [np.array([plan.n_classes * dual])])


def _solve_vector(
    desk: Desk, kind: str, plan: Plan, loss: Loss, enough: float, seed: int
) -> tuple[np.ndarray, float]:
    """The vector and its dual objective. Each slab's γ is kept under a key of this kind."""
    (team,), rng = plan.teams, np.random.default_rng(seed)
    numbers = [number for number in range(team.n_slabs) if keys.slab(team, number) in desk]
    w, dual = np.zeros(plan.n_columns), 0.0
    for number in numbers:
        slab = Slab(*desk[keys.slab(team, number)])
        if (kind, 0, number) not in desk:
            desk.put((kind, 0, number), [np.zeros(len(slab.labels))])
        w += desk[kind, 0, number][0] @ slab.rows.matrix(plan.n_columns)
    for _ in range(_VECTOR_SWEEPS):
        dual = residual = 0.0
        for number in rng.permutation(numbers).tolist():
            slab, gammas = Slab(*desk[keys.slab(team, number)]), desk[kind, 0, number][0].copy()
            part, moved = step_vector(w, slab, gammas, loss, rng.permutation(len(gammas)))
            desk.put((kind, 0, number), [gammas])
            dual, residual = dual + part, residual + moved
        if residual <= enough:
            break
    return w, dual - float(np.square(w).sum()) / 2
