"""The solver for losses that set a row's class against its rivals: a tournament of teams."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._kernels.arrays import ROW_STATE, Csr, Weights
from ..._kernels.steps import Rules
from ..._model.linear import Model
from ..._planning.plan import SPLIT_FILL, Needs, Plan, Shape
from ..._planning.schedule import rounds
from ..._planning.teams import Block, Team
from ..._runtime.fit_state import Job
from ..._runtime.keys import Key, Kind
from ..._runtime.task_state import TaskState
from ..certificate import Certificate
from ..fit import Fit
from ..regularisers.squared_norm import SquaredNorm
from ..state import SLAB, WEIGHTS
from .bounds import FEASIBLE, MULTIPLES, block_dual, feasible_shares, slab_losses
from .losses import AllRivals
from .match import Fixture, Outcome, match_keys, play_match
from .proximal import KAPPA, follow_duals, load_kappa, renew_kappa
from .recentring import DRIFT, find_drift
from .splitting import split_blocks
from .state import DUALS, ROWS, OpenSlab, slab_keys, team_keys
from .working_set import RivalSearch

_FIRST_ROUNDS = 2
_PACE = 0.7  # of a full multiplier step, each pass. At twice this, dense data oscillates


@dataclass(frozen=True)
class Tournament:
    """A `Solver`, made of a loss and a regulariser."""

    loss: AllRivals
    regulariser: SquaredNorm = SquaredNorm()

    certificate_scans = True

    @property
    def C(self) -> float:
        return self.loss.C

    @property
    def kinds(self) -> tuple[Kind[Any], ...]:
        return WEIGHTS, ROWS, DUALS, DRIFT, KAPPA, *self.regulariser.kinds

    def needs(self, shape: Shape) -> Needs:
        return self.regulariser.needs(shape)

    def start(self, fit: Fit) -> None:
        """Step each class towards its own rows, so that the first scan can tell rivals apart."""
        self.regulariser.start(fit)
        zeros = [Job(partial(_zero_weights, block=block), []) for block in fit.plan.blocks]
        fit.state.run("start", zeros)
        rules = self._rules(fit)
        for _ in range(_FIRST_ROUNDS):
            self._play_round(fit, rules, [(team,) for team in fit.plan.teams], set(), False, 0)

    def adapt(self, fit: Fit, earlier_C: float) -> None:
        """Make the duals of a fit at another C feasible for this one."""
        if (factor := self.C / earlier_C) < 1:
            fit.state.change("start", WEIGHTS, partial(Weights.scaled, factor=factor))
            fit.state.change("start", DUALS, partial(Csr.scaled, factor=factor))
            fit.state.change("start", ROWS, partial(_scaled_rows, factor=factor))
            self.regulariser.shrink(fit, factor)

    def play_pass(self, fit: Fit, number: int, scans: bool) -> tuple[float, float]:
        """Play every round. Returns the residual, and what the gap is divided by, as estimates."""
        self.regulariser.before_pass(fit, number)
        teams, rules = fit.plan.teams, self._rules(fit)
        if KAPPA() in fit.state:
            _for_blocks(fit, "follow", partial(follow_duals, rules=rules))
        *away, home = (
            [tuple(teams[t] for t in sorted(set(match))) for match in each]
            for each in rounds(len(teams))
        )
        order = np.random.default_rng([fit.seed, number]).permutation(len(away))
        residual, crowded, waiting = 0.0, set[Block](), set(teams)
        sizes = np.zeros(2)
        for matches in [*(away[r] for r in order), home]:
            matches = [match for match in matches if scans or _worth_sweeping(fit, match)]
            outcomes = self._play_round(fit, rules, matches, waiting, scans, number)
            residual += sum(outcome.residual for outcome in outcomes)
            sizes += sum(outcome.dual_sizes for outcome in outcomes)
            crowded.update(*(outcome.crowded for outcome in outcomes))
            waiting.difference_update(*matches)
        by_block = {block: each for outcome in outcomes for block, each in outcome.squares.items()}
        squares = np.concatenate([by_block[block] for block in fit.plan.blocks])
        self._make_room(fit, crowded)
        find_drift(fit.state, fit.plan, self.regulariser.scales(fit))
        if self.regulariser.allows_proximal:
            renew_kappa(fit.state, *sizes)
        dual = sum(outcome.own for outcome in outcomes) - self.regulariser.after_pass(fit, squares)
        baseline = self.loss.at_zero(fit.plan.n_classes) * fit.rows.mass
        return residual, float(min(dual, baseline - dual))

    def certify(self, fit: Fit) -> Certificate:
        """Bound the optimum from both sides, with the weights held still."""
        plan, slabs = fit.plan, _slabs(fit)
        jobs = [
            Job(
                partial(_recount, slab=slab, plan=plan, loss=self.loss),
                slab_keys(*slab, plan.blocks),
            )
            for slab in slabs
        ]
        fit.state.run("certify-dual", jobs)
        value = partial(block_dual, regulariser=self.regulariser)
        parts = _for_blocks(fit, "certify-dual", value, *fit.state.keys(FEASIBLE))
        fit.state.forget(FEASIBLE)
        of_V, of_W = self.regulariser.values(fit, [summary for _, summary in parts])
        dual = sum(total for total, _ in parts) - of_V
        scales, weights = self.regulariser.scales(fit), fit.state.keys(WEIGHTS)
        scan = partial(_scan, plan=plan, loss=self.loss, rules=self._rules(fit), scales=scales)
        jobs = [Job(partial(scan, slab=s), [*weights, *slab_keys(*s, plan.blocks)]) for s in slabs]
        losses = fit.state.run("certify-primal", jobs)
        # A row without values violates every margin by 1, whatever the weights.
        constant = self.loss.at_zero(plan.n_classes) * fit.rows.empty_mass
        primals = MULTIPLES**2 * of_W + self.C * sum(losses) + constant
        best = int(np.argmin(primals))
        baseline = self.loss.at_zero(plan.n_classes) * fit.rows.mass
        if baseline <= primals[best]:  # no weights at all may be optimal
            return Certificate(baseline, float(dual + constant), baseline, scale=0.0)
        return Certificate(*map(float, (primals[best], dual + constant, baseline, MULTIPLES[best])))

    def model(self, fit: Fit, certificate: Certificate) -> Model:
        return fit.model(certificate.scale * self.regulariser.scales(fit))

    def _rules(self, fit: Fit) -> Rules:
        pace = _PACE / (len(fit.plan.teams) + 1)  # τ is stepped in each match, and twice at home
        return Rules(*self.loss.bounds(fit.plan.n_classes), pace, 1 / load_kappa(fit.state))

    def _play_round(
        self,
        fit: Fit,
        rules: Rules,
        matches: list[tuple[Team, ...]],
        waiting: set[Team],
        scans: bool,
        number: int,
    ) -> list[Outcome]:
        """Those teams are `waiting` that have not yet played in this pass."""
        play, jobs = partial(play_match, plan=fit.plan, rules=rules), []
        scales, every = (
            self.regulariser.scales(fit),
            self.loss.counts_every_rival(fit.plan.n_classes),
        )
        for teams in matches:
            seed = [fit.seed, number, teams[0].first, teams[-1].first]
            fixture = Fixture(
                teams, frozenset(waiting.intersection(teams)), scans, seed, scales, every
            )
            jobs.append(Job(partial(play, fixture=fixture), match_keys(teams, fit.plan)))
        outcomes = fit.state.run("pair-update", jobs)
        fit.listener.round_played([(teams[0], teams[-1]) for teams in matches])
        return outcomes

    def _make_room(self, fit: Fit, crowded: set[Block]) -> None:
        nearly_full = SPLIT_FILL * fit.plan.block_bytes
        for block in fit.plan.blocks:
            if fit.state.nbytes(WEIGHTS(block.first)) > nearly_full:
                crowded.add(block)
        fit.plan = split_blocks(fit.state, fit.plan, fit.shape, crowded)


def _for_blocks(fit: Fit, name: str, task: Callable[..., Any], *others: Key[Any]) -> list[Any]:
    """Run a task for each block, on all the rows that have duals against it."""
    jobs = [
        Job(
            partial(task, block=block, plan=fit.plan),
            [*others, *(key for team in fit.plan.teams for key in team_keys(team, [block]))],
        )
        for block in fit.plan.blocks
    ]
    return fit.state.run(name, jobs)


def _slabs(fit: Fit) -> list[tuple[Team, int]]:
    every = ((team, number) for team in fit.plan.teams for number in range(team.n_slabs))
    return [(team, number) for team, number in every if SLAB(team.first, number) in fit.state]


def _worth_sweeping(fit: Fit, teams: tuple[Team, ...]) -> bool:
    pairs = (key for key in match_keys(teams, fit.plan) if key.kind == DUALS)
    return len(teams) == 1 or any(key in fit.state for key in pairs)


def _zero_weights(state: TaskState, block: Block) -> None:
    state.put(WEIGHTS(block.first), Weights.of(Csr.empty(block.n_classes)))


def _scaled_rows(rows: np.ndarray, factor: float) -> np.ndarray:
    rows = rows.astype(ROW_STATE)
    rows["total"] *= factor
    rows["own"] *= factor
    return rows


def _recount(state: TaskState, slab: tuple[Team, int], plan: Plan, loss: AllRivals) -> None:
    opened = OpenSlab(state, *slab)
    state.put(FEASIBLE(*opened.numbers), feasible_shares(opened, plan, loss))


def _scan(
    state: TaskState,
    slab: tuple[Team, int],
    plan: Plan,
    loss: AllRivals,
    rules: Rules,
    scales: np.ndarray,
) -> np.ndarray:
    """A search for rivals rides along, so that a certificate that fails is not wasted."""
    opened = OpenSlab(state, *slab)
    search = RivalSearch(opened, plan.blocks, plan, rules)
    losses = slab_losses(opened, plan, loss, scales, search.selection)
    for block in plan.blocks:
        opened.put_duals(block, search.duals(block))
    return losses
