"""Solve for a single vector that stands for every class: a shared start, or the baseline."""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._graph.ledger import Desk, Job, Key
from .._kernels.arrays import Slab
from .._kernels.one_vector import Prices, step_vector
from .._plan import Plan
from . import keys
from .fit import Fit

PRECISION = 0.01  # of a single vector, as a share of what the classes stand to gain over it
_MOST_SWEEPS = 300  # each time that it is solved for
_MOST_TRIES, _MUCH = 100, 0.05  # for one certificate: a large C needs many
_BOUND: Key = ("baseline", 0)


class Baseline(NamedTuple):
    """The best model whose vectors are all one w: ½ stiffness ‖w‖² plus the priced losses."""

    stiffness: float
    prices: Prices

    def job(self, fit: Fit, gain: float) -> Job:
        """Raise the lower bound on its objective, until it is precise beside this gain."""
        push, pull, form = self.prices
        tighten = partial(
            _tighten,
            plan=fit.plan,
            prices=Prices(push / self.stiffness, pull / self.stiffness, form),
            stiffness=self.stiffness,
            enough=PRECISION * max(gain, 0) / self.stiffness,
            seed=fit.seed,
        )
        return Job(tighten, fit.ledger.keys_of("slab", "baseline"))

    def tighten(self, fit: Fit, dual: float) -> None:
        """Raise the bound for as long as that much changes what a model stands to gain over it."""
        for _ in range(_MOST_TRIES):
            before = baseline_bound(fit)
            fit.ledger.run("certify", [self.job(fit, before - dual)])
            after = baseline_bound(fit)
            if after - before <= max(_MUCH * (after - dual), 1e-6 * abs(after)):
                return


def baseline_bound(fit: Fit) -> float:
    """The lower bound so far, on the slabs' rows. Being low can only make the gap larger."""
    return float(fit.ledger.read(_BOUND)[0][0])


def solve_vector(
    desk: Desk, kind: str, plan: Plan, prices: Prices, enough: float, seed: int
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
    for _ in range(_MOST_SWEEPS):
        dual = residual = 0.0
        for number in rng.permutation(numbers).tolist():
            slab, gammas = Slab(*desk[keys.slab(team, number)]), desk[kind, 0, number][0].copy()
            part, moved = step_vector(w, slab, gammas, prices, rng.permutation(len(gammas)))
            desk.put((kind, 0, number), [gammas])
            dual, residual = dual + part, residual + moved
        if residual <= enough:
            break
    return w, dual - float(np.square(w).sum()) / 2


def _tighten(
    desk: Desk, plan: Plan, prices: Prices, stiffness: float, enough: float, seed: int
) -> None:
    _, dual = solve_vector(desk, "baseline", plan, prices, enough, seed)
    desk.put(_BOUND, [np.array([stiffness * dual])])
