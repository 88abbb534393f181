"""The losses that are a sum over the classes. t_ic is 1 for a row's labels, and else −1."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..._kernels.one_vector import ClassCosts
from ..._kernels.open_class import squared_norm
from ..._kernels.packs import HINGE, LOGISTIC, Costs
from ..._model.descent import Descent
from ..._model.linear import Model
from ..._planning.plan import Needs, Plan
from ..._planning.taxonomy import NO_PARENT, Taxonomy
from ..._runtime.fit_state import Job
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..._utils.messages import Argument, Either, Message
from ..certificate import Certificate, best_multiple
from ..fit import Fit
from ..regularisers.uncoupled import Uncoupled
from ..stalls import warn_of_stall
from ..state import SHARED, SLAB
from .baseline import PRECISION, Baseline, baseline_bound, solve_vector
from .state import BASELINE, BASELINE_DUALS, USUAL, USUAL_SUM, of_every_slab
from .stepper import VectorRoles

_STALLING_DEPTH, _QUICK_DEPTH = 3, 1.2  # over √K, as measured on sets of 5 to 1,600 classes
_GAMMAS = Kind("gammas", np.ndarray, ("team", "slab"))  # the duals of the shared start


@dataclass(frozen=True)
class OneVsRest:
    """C Σ_i s_i Σ_c ℓ(t_ic w_c·x_i), where ℓ is the hinge, its square or the logistic loss.

    With many classes, each class's problem is nearly the one in which every row is negative. That
    is solved once, and all start from there, unless they have priors to start from. An intercept
    solves it almost alone, and then few rows need a dual: starting from zero keeps it so.
    """

    C: float
    form: int = HINGE
    several_labels: bool = False

    kinds: ClassVar[tuple[Kind[Any], ...]] = (BASELINE, BASELINE_DUALS)
    shares_start: ClassVar[bool] = True

    def needs(self, needs: Needs) -> Needs:
        """What the plan must allow for, given what the solver needs."""
        return needs

    def costs(self, rho: float) -> Costs:
        """For the classes' tasks, whose regulariser is ρ times too small."""
        return Costs(np.float32(self.C / rho), np.float32(self.C / rho), self.form)

    def roles(self) -> VectorRoles | None:
        """Which rows each vector sees, unless there is one for each class and it sees them all."""
        return None

    def start(self, fit: Fit, regulariser: Uncoupled) -> None:
        """Solve roughly for the baseline, and for whatever the classes start from."""
        fit.state.forget(BASELINE, BASELINE_DUALS)
        jobs = [self._baseline(fit, regulariser).job(fit, 10 * self.C * fit.rows.mass)]
        if fit.columns.intercept:
            fit.state.forget(SHARED, USUAL)
        elif self.shares_start and not regulariser.has_priors:
            each = np.full(fit.plan.n_classes + self.several_labels, self.C)
            share = partial(
                _share,
                plan=fit.plan,
                costs=ClassCosts(each, 0 * each, self.form),
                enough=PRECISION * self.C * fit.rows.mass / fit.plan.n_classes,
                seed=fit.seed,
            )
            jobs.append(Job(share, of_every_slab(fit.plan, SLAB, _GAMMAS)))
        fit.state.run("start", jobs)

    def check_start(self, fit: Fit, dual: float) -> None:
        """Warn if a stall is likely, given the first dual objective, without a shared vector."""

    def baseline(self, fit: Fit) -> float:
        """At most the objective, on the slabs' rows, of the best model with equal vectors."""
        return baseline_bound(fit)

    def tighten(self, fit: Fit, regulariser: Uncoupled, dual: float) -> Baseline:
        """Make the baseline as precise as a gap from this dual needs."""
        (baseline := self._baseline(fit, regulariser)).tighten(fit, dual)
        return baseline

    def certificate(
        self, fit: Fit, regulariser: Uncoupled, primal: float, dual: float
    ) -> Certificate:
        """From the bounds for the slabs' rows."""
        baseline = self.tighten(fit, regulariser, dual)
        # A row without values scores zero, whatever the weights.
        constant = float(fit.rows.empty_masses @ (baseline.costs.rest + baseline.costs.own))
        constant *= math.log(2) if self.form == LOGISTIC else 1
        return Certificate(primal + constant, dual + constant, baseline_bound(fit) + constant, 1.0)

    def predictor(self, model: Model) -> Model:
        """What predicts classes, given the vectors."""
        return model

    def _baseline(self, fit: Fit, regulariser: Uncoupled) -> Baseline:
        """With equal weights, a row is positive for as many of the classes as it has labels."""
        n_classes = fit.plan.n_classes
        sizes = np.arange(n_classes + 1.0) if self.several_labels else np.ones(n_classes)
        costs = ClassCosts((n_classes - sizes) * self.C, sizes * self.C, self.form)
        return Baseline(regulariser.stiffness(n_classes), costs)


@dataclass(frozen=True, kw_only=True)
class TopDown(OneVsRest):
    """C Σ_n Σ_{i below n's parent} s_i max(0, 1 − t_in w_n·x_i), over the nodes n of a hierarchy.

    t_in is 1 for the rows below n. The roots are each other's siblings. An only child has nothing
    to be told from, and keeps w_n = 0. The blocks are of nodes, not of classes.
    """

    taxonomy: Taxonomy

    shares_start = False

    def needs(self, needs: Needs) -> Needs:
        return needs._replace(n_vectors=len(self.taxonomy.parents))

    def roles(self) -> VectorRoles:
        parents, ends = self.taxonomy.parents, self.taxonomy.ends()
        first = np.maximum(parents, 0)
        last = np.where(parents == NO_PARENT, len(ends), ends[parents])
        spans = np.array([first, last, np.arange(len(ends)), ends], "i4")
        return VectorRoles(
            self.taxonomy.class_nodes.astype("i4"), spans * (self.taxonomy.n_siblings() > 0)
        )

    def predictor(self, model: Model) -> Model:
        return Descent.of(model, self.taxonomy)

    def _baseline(self, fit: Fit, regulariser: Uncoupled) -> Baseline:
        siblings = self.taxonomy.n_siblings()
        rest, own = (self.C * self.taxonomy.along_paths(each) for each in (siblings, siblings > 0))
        stiffness = regulariser.stiffness(int(np.count_nonzero(siblings)))
        return Baseline(stiffness, ClassCosts(rest, own, self.form))


@dataclass(frozen=True)
class RivalsOnly(OneVsRest):
    """Lee-Lin-Wahba's C Σ_i s_i Σ_{c ≠ y_i} max(0, 1 + w_c·x_i), for vectors that sum to zero."""

    kinds = (USUAL_SUM,)

    def costs(self, rho: float) -> Costs:
        return super().costs(rho)._replace(own=np.float32(0))

    def start(self, fit: Fit, regulariser: Uncoupled) -> None:
        """Set the usual duals to their bound."""
        at_bound = partial(_at_bound, cost=self.costs(1).rest)
        jobs = [Job(partial(at_bound, slab=key.numbers), [key]) for key in fit.state.keys(SLAB)]
        fit.state.run("start", jobs)

    def check_start(self, fit: Fit, dual: float) -> None:
        """With every dual at its bound, the mean rival scores −depth. The larger that is, the more
        duals must leave their bound, and they are slow to, as the mean moves only once a pass.
        """
        K, baseline = fit.plan.n_classes, self.baseline(fit)
        if fit.plan.is_tiny or not baseline:
            return
        depth = (2 * (baseline - dual) - K * squared_norm(fit.state.read(SHARED()))) / baseline
        if depth > _STALLING_DEPTH / K**0.5:
            remedy = Argument("C", float(f"{self.C * _QUICK_DEPTH / K**0.5 / depth:.1g}"))
            other = Either("WestonWatkinsSVC", "--algorithm weston-watkins")
            cause = Argument("C", self.C), " is too large for Lee-Lin-Wahba on these rows. "
            warn_of_stall(Message(*cause, "Take ", remedy, " or less, or use ", other, "."))

    def baseline(self, fit: Fit) -> float:
        """The loss at W = 0, from the bounds as they were rounded.

        At small C, all that there is to gain is smaller than that rounding.
        """
        return (fit.plan.n_classes - 1) * sum(map(fit.state.read, fit.state.keys(USUAL_SUM)))

    def certificate(
        self, fit: Fit, regulariser: Uncoupled, primal: float, dual: float
    ) -> Certificate:
        """Any shared vector gives a valid dual."""
        constant = self.C * (fit.plan.n_classes - 1) * fit.rows.empty_mass
        primal, baseline = primal + constant, self.baseline(fit) + constant
        return Certificate(
            *best_multiple(np.array([primal]), np.ones(1), dual + constant, baseline)
        )


def _share(state: TaskState, plan: Plan, costs: ClassCosts, enough: float, seed: int) -> None:
    w, _ = solve_vector(state, plan, costs, enough, seed, _GAMMAS)
    state.put(SHARED(), w.astype("f4"))
    for key in of_every_slab(plan, _GAMMAS):
        if key in state:
            state.put(USUAL(*key.numbers), -state[key].astype("f4"))
            state.put(key, None)


def _at_bound(state: TaskState, slab: tuple[int, ...], cost: np.float32) -> None:
    bounds = cost * state[SLAB(*slab)].sample_weights
    state.put(USUAL(*slab), bounds)
    state.put(USUAL_SUM(*slab), float(bounds.sum(dtype="f8")))
