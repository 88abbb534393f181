"""The Weston-Watkins, Crammer-Singer and top-k SVMs, solved by a tournament of class blocks.

    minimise  ½ Σ_c ‖w_c‖² + C Σ_i s_i L_i,    h_ic = max(0, 1 − (w_{y_i} − w_c)·x_i)

where L_i is the sum of all h_ic (Weston-Watkins), or the mean of the k largest (top-k, which at
k = 1 is Crammer-Singer). In the dual they differ only in two bounds: see `_kernels.steps`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from .._graph.ledger import Desk, Job, Key
from .._kernels.arrays import Csr, Weights
from .._kernels.steps import Rules
from .._plan import SPLIT_FILL, Needs, Plan, Shape
from .._schedule import rounds
from .._teams import Block, Team
from . import keys
from .certificate import SCALES, Certificate, block_dual, slab_losses
from .fit import Fit
from .inertia import follow_duals, load_inertia, renew_inertia
from .match import Fixture, Outcome, match_keys, play_match
from .recentring import find_drift
from .split import split_blocks

_FIRST_PULLS = 2
_PACE = 0.7  # of a full multiplier step, each pass. At twice this, dense data oscillates


@dataclass(frozen=True)
class Tournament:
    """The solver. With no `top_k`, every rival counts."""

    C: float
    top_k: int | None = None

    certificate_scans: ClassVar[bool] = True
    has_inertia: ClassVar[bool] = True

    def needs(self, shape: Shape) -> Needs:
        """The plan is made for this solver."""
        return Needs()

    def start(self, fit: Fit) -> None:
        """Pull each class towards its own rows, so that the first scan can tell rivals apart."""
        zeros = [Job(partial(_zero_weights, block=block), []) for block in fit.plan.blocks]
        fit.ledger.run("start", zeros)
        rules = self._rules(fit)
        for _ in range(_FIRST_PULLS):
            self._play_round(fit, rules, [(team,) for team in fit.plan.teams], set(), False, 0)

    def adapt(self, fit: Fit, earlier_C: float) -> None:
        """Make the duals of a fit at another C feasible for this one."""
        if earlier_C > self.C:
            shrink = partial(_shrink, factor=self.C / earlier_C)
            fit.ledger.run_each("start", shrink, fit.ledger.keys_of("weights", "duals", "state"))

    def play_pass(self, fit: Fit, number: int, scans: bool) -> tuple[float, float]:
        """Play every round. Returns the residual, and what the gap is divided by, as estimates."""
        teams, rules = fit.plan.teams, self._rules(fit)
        if keys.INERTIA in fit.ledger.parcels:
            self._for_blocks(fit, "follow", follow_duals)
        *away, home = (
            [tuple(teams[t] for t in sorted(set(match))) for match in each]
            for each in rounds(len(teams))
        )
        order = np.random.default_rng([fit.seed, number]).permutation(len(away))
        residual, crowded, waiting = 0.0, set[Block](), set(teams)
        climbs = np.zeros(2)
        for matches in [*(away[r] for r in order), home]:
            matches = [match for match in matches if scans or _worth_sweeping(fit, match)]
            outcomes = self._play_round(fit, rules, matches, waiting, scans, number)
            residual += sum(outcome.residual for outcome in outcomes)
            climbs += sum(outcome.climbs for outcome in outcomes)
            crowded.update(*(outcome.crowded for outcome in outcomes))
            waiting.difference_update(*matches)
        by_block = {block: each for outcome in outcomes for block, each in outcome.squares.items()}
        squares = np.concatenate([by_block[block] for block in fit.plan.blocks])
        self._make_room(fit, crowded)
        find_drift(fit.ledger, fit.plan)
        if self.has_inertia:
            renew_inertia(fit.ledger, *climbs)
        dual = sum(outcome.pull for outcome in outcomes) - self._after_pass(fit, squares)
        return residual, float(min(dual, _most_loss(rules, fit.plan) * fit.rows.mass - dual))

    def certify(self, fit: Fit) -> Certificate:
        """Bound the optimum from both sides, with the weights held still."""
        plan, rules = fit.plan, self._rules(fit)
        dual, regulariser = self._dual_and_regulariser(fit)
        jobs = [
            Job(
                partial(slab_losses, team=team, number=s, plan=plan, rules=rules, top_k=self.top_k),
                [keys.GAINS, *map(keys.weights, plan.blocks), *keys.of_slab(team, s, plan.blocks)],
            )
            for team in plan.teams
            for s in range(team.n_slabs)
            if keys.slab(team, s) in fit.ledger.parcels
        ]
        losses = fit.ledger.run("certify-primal", jobs)
        # A row without values violates every margin by 1, whatever the weights.
        constant = _most_loss(rules, plan) * fit.rows.empty_mass
        primals = SCALES**2 * regulariser + self.C * sum(losses) + constant
        best = int(np.argmin(primals))
        baseline = _most_loss(rules, plan) * fit.rows.mass
        if baseline <= primals[best]:  # no weights at all may be optimal
            return Certificate(baseline, float(dual + constant), baseline, scale=0.0)
        return Certificate(*map(float, (primals[best], dual + constant, baseline, SCALES[best])))

    def _after_pass(self, fit: Fit, squares: np.ndarray) -> float:
        """Do what the regulariser needs between passes, and return about R*(V)."""
        return squares.sum() / 2

    def _dual_and_regulariser(self, fit: Fit) -> tuple[float, float]:
        """The dual objective of the slabs' rows, and R(W)."""
        total, feasible, stored = self._class_squares(fit)
        return total - feasible.sum() / 2, stored.sum() / 2

    def _class_squares(self, fit: Fit) -> tuple[float, np.ndarray, np.ndarray]:
        """Σ α and each ‖v_c‖² at the feasible point; and the squares of what is stored."""
        parts = self._for_blocks(fit, "certify-dual", block_dual)
        totals, feasible, stored = zip(*parts, strict=True)
        return sum(totals), np.concatenate(feasible), np.concatenate(stored)

    def _for_blocks(self, fit: Fit, name: str, task: Callable[..., Any]) -> list[Any]:
        """Run a task for each block, on all the rows that have duals against it."""
        rules = self._rules(fit)
        jobs = [
            Job(
                partial(task, block=block, plan=fit.plan, rules=rules),
                [key for team in fit.plan.teams for key in keys.of_leg(team, [block])],
            )
            for block in fit.plan.blocks
        ]
        return fit.ledger.run(name, jobs)

    def _rules(self, fit: Fit) -> Rules:
        pace = _PACE / (len(fit.plan.teams) + 1)  # a row is pulled in each match, and twice at home
        give = 1 / load_inertia(fit.ledger)
        if self.top_k is None:
            return Rules(self.C, self.C * (fit.plan.n_classes - 1), pace, give)
        return Rules(self.C / self.top_k, self.C, pace, give)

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
        for teams in matches:
            seed = [fit.seed, number, teams[0].first, teams[-1].first]
            fixture = Fixture(teams, frozenset(waiting.intersection(teams)), scans, seed)
            jobs.append(Job(partial(play, fixture=fixture), match_keys(teams, fit.plan)))
        outcomes = fit.ledger.run("pair-update", jobs)
        fit.progress.round_played([(teams[0], teams[-1]) for teams in matches])
        return outcomes

    def _make_room(self, fit: Fit, crowded: set[Block]) -> None:
        nearly_full = SPLIT_FILL * fit.plan.block_bytes
        for block in fit.plan.blocks:
            if fit.ledger.parcels[keys.weights(block)].nbytes > nearly_full:
                crowded.add(block)
        fit.plan = split_blocks(fit.ledger, fit.plan, fit.shape, crowded)


def _most_loss(rules: Rules, plan: Plan) -> float:
    """C L_i at W = 0."""
    return min(rules.budget, rules.box * (plan.n_classes - 1))


def _worth_sweeping(fit: Fit, teams: tuple[Team, ...]) -> bool:
    pairs = (key for key in match_keys(teams, fit.plan) if key[0] == "duals")
    return len(teams) == 1 or any(key in fit.ledger.parcels for key in pairs)


def _zero_weights(desk: Desk, block: Block) -> None:
    desk.put(keys.weights(block), Weights.of(Csr.empty(block.n_classes)))


def _shrink(desk: Desk, key: Key, factor: float) -> None:
    arrays = [array.copy() for array in desk[key]]
    for values in (arrays[0]["total"], arrays[0]["own"]) if key[0] == "state" else [arrays[2]]:
        values *= factor
    desk.put(key, arrays)
