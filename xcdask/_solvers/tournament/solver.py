"""The solver for losses that set a row's class against its rivals: a tournament of teams."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.arrays import Csr, Weights
from ..._kernels.queue import Rules
from ..._model.linear import Model
from ..._planning.plan import Needs, Shape
from ..._planning.schedule import rounds
from ..._planning.teams import Block, Team
from ..._runtime.fit_state import Parcels
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..._utils.memory import release_memory
from ..certificate import Certificate, best_multiple, relative_gap
from ..fit import Fit, Relayout, Review, Turn
from ..regularisers.squared_norm import SquaredNorm
from ..stalls import faint_margins, warn_of_stall
from ..state import NUMBERS, SLAB, VECTORS, WEIGHTS
from ..tuning import TUNING
from . import dual, merging, primal, proximal, recentring, working_set
from .copies import start_copies
from .floors import CEILINGS, FLOORS
from .losses import AllRivals
from .match import Match, Outcome
from .relayout import relayout
from .screens import find_traits
from .search import search
from .slabs import put_facts, put_own_rows
from .state import CANDIDATES, DUALS, ROWS, Kinds, Problem, copy_records
from .tallies import MULTIPLES
from .weights import SOURCES, Meeting, block_weights


class _Pass(NamedTuple):
    """What the rounds of a pass have in common. It is read first, since reading ends a graph."""

    number: int
    rules: Rules
    scales: np.ndarray


class _Round(NamedTuple):
    """The results of a round's layers, once they have run."""

    blocks: list[Block]
    outcomes: list[Outcome]
    own_sums: list[float]


@dataclass(frozen=True)
class Tournament:
    """A `Solver`, made of a loss and a regulariser."""

    loss: AllRivals
    regulariser: SquaredNorm = SquaredNorm()

    certificate_searches = True

    @property
    def C(self) -> float:
        return self.loss.C

    @property
    def kinds(self) -> tuple[Kind[Any], ...]:
        own: Kinds = DUALS, CANDIDATES, ROWS, NUMBERS, VECTORS, recentring.DRIFT, proximal.KAPPA
        return *own, *self.regulariser.kinds

    @property
    def relayout(self) -> Relayout | None:
        return self._relayout if self.regulariser.stores_V else None

    def needs(self, shape: Shape) -> Needs:
        return self.loss.needs(self.regulariser.needs(shape), len(shape.class_rows))

    def start(self, fit: Fit) -> None:
        """Step each class towards its own rows, so that the first search can tell rivals apart."""
        if self.loss.n_worst(fit.plan.n_classes) and (cause := faint_margins(fit, self.C)):
            warn_of_stall(cause)
        self.regulariser.start(fit)
        put_facts(fit, problem := self.problem(fit))
        merging.start_rows(fit, problem)
        if not (problem.n_worst or self.loss.several_labels):
            start_copies(fit, problem)
        problem = self._prepare(fit)
        _add_round(fit, problem, self._pass(fit, 0), 0, [(team, team) for team in fit.plan.teams])
        fit.state.compute()

    def resume(self, fit: Fit) -> None:
        put_facts(fit, self.problem(fit))
        self._prepare(fit)
        fit.state.compute()

    def adapt(self, fit: Fit, earlier_C: float) -> None:
        """Make the duals of a fit at another C feasible for this one."""
        fit.state.forget(WEIGHTS)
        if (factor := self.C / earlier_C) < 1:
            for kind in (DUALS, VECTORS):
                fit.state.change("start", kind, partial(Csr.scaled, factor=factor))
            fit.state.change("start", ROWS, partial(_scaled_rows, factor=factor))
            self.regulariser.shrink(fit, factor)
        working_set.admit(fit, self.problem(fit))

    def play_pass(self, fit: Fit, turn: Turn) -> tuple[float, float]:
        """Returns the residual, and what the gap is divided by, as estimates."""
        state, teams, number = fit.state, fit.plan.teams, turn.number

        # 1. The small steps between passes: of the regulariser, the proximal term and the drift.
        self.regulariser.before_pass(fit, number)
        terms, problem = self._pass(fit, number), self.problem(fit)
        scales, step = terms.scales, terms.rules.proximal_step
        problem = proximal.follow_duals(fit, problem, step)
        recentring.recentre(fit, problem, step)

        # 2. Look for rivals, unless a review has just done so.
        if turn.searches:
            search(fit, problem, turn.gap, scales, [fit.seed, number - 1])
            state.forget(FLOORS, CEILINGS)
            working_set.admit(fit, problem)

        # 3. Every team meets every other, in a random order of rounds, and then plays at home.
        *away, home = ([(teams[a], teams[b]) for a, b in each] for each in rounds(len(teams)))
        order, played = np.random.default_rng([fit.seed, number]).permutation(len(away)), []
        for at, matches in enumerate([*(away[r] for r in order), home]):
            if at and len(teams) > 2:  # the files that a graph replaces are deleted at its end
                state.compute()
            played.append(_add_round(fit, problem, terms, at, matches))
        recentring.find_drift(fit, problem, scales)
        state.compute()

        # 4. Take stock.
        residual, *sizes = np.sum([each.sums for r in played for each in r.outcomes], axis=0)
        if self.regulariser.stores_V:
            proximal.renew_kappa(state, *sizes)
        at_home = dict(zip(played[-1].blocks, played[-1].outcomes, strict=True))
        squares = np.concatenate([at_home[block].squares for block in fit.plan.blocks])
        objective = sum(played[-1].own_sums) - self.regulariser.after_pass(fit, squares)
        baseline, _ = self.loss.at_zero(fit.rows, fit.plan.n_classes)
        return float(residual), float(min(objective, baseline - objective))

    def certify(self, fit: Fit, review: Review) -> Certificate | float:
        """Most of the work is a search, so a certificate that fails is not wasted."""
        problem, scales = self.problem(fit), self.regulariser.scales(fit)
        squares = search(fit, problem, review.gap, scales, [fit.seed, review.number])
        primal.score_listed(fit, problem, scales, [fit.seed, review.number])
        found = self._bounds(fit, problem, review.tol, scales, squares)
        fit.state.forget(*primal.FINDINGS)
        fit.state.compute()
        return found

    def model(self, fit: Fit, certificate: Certificate) -> Model:
        fit.state.run("weights", self.problem(fit).block_jobs(_put_model, SOURCES, None))
        return fit.model(certificate.scale * self.regulariser.scales(fit))

    def _bounds(
        self, fit: Fit, problem: Problem, tol: float, scales: np.ndarray, squares: np.ndarray
    ) -> Certificate | float:
        """After a search: a certificate, or else an estimate of the gap that is over `tol`."""
        baseline, constant = self.loss.at_zero(fit.rows, fit.plan.n_classes)

        def objectives(
            losses: np.ndarray, values: dual.Values
        ) -> tuple[float, float, float, float]:
            primals = MULTIPLES**2 * values.regulariser + MULTIPLES * losses + constant
            return best_multiple(primals, MULTIPLES, values.dual + constant, baseline)

        losses, finds = primal.estimated_loss(fit, problem), [dual.exact_values]
        if self.regulariser.stores_V and proximal.KAPPA() not in fit.state:  # then W is V
            finds.insert(0, dual.estimated_values)
        for find in finds:
            values = find(fit, problem, self.regulariser, squares)
            if tol < (gap := relative_gap(*objectives(losses, values)[:3])) < math.inf:
                return gap
        return Certificate(*objectives(primal.exact_loss(fit, problem, scales), values))

    def problem(self, fit: Fit) -> Problem:
        """As the fit stands."""
        slabs = [(key.numbers[0], key.numbers[1]) for key in fit.state.keys(SLAB)]
        spreads = self.regulariser.favours_centring and not self.loss.several_labels
        return Problem(self.loss, spreads, fit.plan, slabs, VECTORS(0) not in fit.state)

    def _relayout(self, fit: Fit, blocks: Sequence[Block], saved: Parcels) -> None:
        relayout(fit, self.problem(fit), blocks, saved)

    def _prepare(self, fit: Fit) -> Problem:
        """Add the jobs that make whatever follows from the slabs and the state of its `kinds`."""
        find_traits(fit, problem := self.problem(fit))
        put_own_rows(fit, problem)
        working_set.admit(fit, problem)
        if not (fit.plan.stores_weights or proximal.KAPPA() in fit.state):
            fit.state.forget(VECTORS)
        elif problem.rebuilds and fit.plan.stores_weights:
            proximal.store_weights(fit, problem, 1.0)
        return self.problem(fit)

    def _pass(self, fit: Fit, number: int) -> _Pass:
        bounds, step = self.loss.bounds(fit.plan.n_classes), 1 / proximal.load_kappa(fit.state)
        rules = Rules(*bounds, step, TUNING.near, TUNING.most_turns)
        return _Pass(number, rules, self.regulariser.scales(fit))


def _add_round(
    fit: Fit, problem: Problem, terms: _Pass, at: int, matches: list[tuple[Team, Team]]
) -> _Round:
    """Slabs set their rows' targets, blocks step towards them, and slabs add the changes up."""
    state, (number, rules, scales) = fit.state, terms
    sides = list(dict.fromkeys(side for a, b in matches for side in [(a, b), (b, a)]))
    aim = partial(merging.before_match, problem, rules=rules, number=number)
    state.add("merge", [job for side in sides for job in aim(*side)])
    blocks, jobs, seed = list[Block](), [], [fit.seed, number, at]
    for hosts, visitors in sides:
        slabs = problem.slabs_of(hosts), problem.slabs_of(visitors)
        blocks += (own := fit.plan.blocks_of(hosts))
        jobs += [Match(problem, b, *slabs, rules, scales[b.classes], seed).job() for b in own]
    outcomes = state.add("pair-update", jobs, then=partial(fit.listener.block_played, number, at))
    sums = state.add("merge", [j for side in sides for j in merging.after_match(problem, *side)])
    state.forget(merging.AIM, merging.PENALTIES, merging.OWN_REPORT)
    return _Round(blocks, outcomes, sums)


def _put_model(state: TaskState, block: Block, problem: Problem) -> None:
    """Off this machine, the client could only get it through files anyway."""
    release_memory()  # what the passes have freed is in pieces too small for the weights
    plan, slabs = problem.plan, problem.slabs if problem.rebuilds else []
    held = [Meeting(state, place, block) for place in slabs]
    for run, weights in block_weights(state, block, problem, held, room=plan.block_entries):
        if not problem.rebuilds:  # it may be a part of a longer array
            weights = Csr(*(array.copy() for array in weights))
        state.put(WEIGHTS(run.first), Weights.of(weights), in_memory=plan.shared_memory and None)
        del weights  # before the next ones are built


def _scaled_rows(rows: np.ndarray, factor: float) -> np.ndarray:
    rows = copy_records(rows)
    rows["own"] *= factor
    rows["total"] *= factor
    return rows
