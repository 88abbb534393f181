"""The Weston-Watkins, Crammer-Singer and top-k SVMs, solved by a tournament of class blocks.

    minimise  ½ Σ_c ‖w_c‖² + C Σ_i s_i L_i,    h_ic = max(0, 1 − (w_{y_i} − w_c)·x_i)

where L_i is the sum of all h_ic (Weston-Watkins), or the mean of the k largest (top-k, which at
k = 1 is Crammer-Singer). In the dual they differ only in two bounds: see `_kernels.steps`.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._graph import Desk, Job, Key
from .._kernels.arrays import Csr, Weights
from .._kernels.steps import Rules
from .._plan import SPLIT_FILL, Block, Needs, Shape, Team
from .._schedule import rounds
from . import keys
from .certificate import SCALES, Certificate, block_dual, slab_losses
from .fit import Fit
from .match import Outcome, match_keys, play_match
from .split import split_blocks

_FIRST_PULLS = 3


@dataclass(frozen=True)
class Tournament:
    """The solver. With no `top_k`, every rival counts."""

    C: float
    top_k: int | None = None

    def needs(self, shape: Shape) -> Needs:
        """The plan is made for this solver."""
        return Needs()

    def start(self, fit: Fit) -> None:
        """Pull each class towards its own rows, so that the first scan can tell rivals apart."""
        zeros = [Job(partial(_zero_weights, block=block), []) for block in fit.plan.blocks]
        fit.ledger.run("start", zeros)
        for _ in range(_FIRST_PULLS):
            self._play_round(fit, [(team, team) for team in fit.plan.teams], False, 0)

    def adapt(self, fit: Fit, earlier_C: float) -> None:
        """Make the duals of a fit at another C feasible for this one."""
        if earlier_C > self.C:
            chosen = [key for key in fit.ledger.parcels if key[0] != "slab"]
            shrink = partial(_shrink, factor=self.C / earlier_C)
            fit.ledger.run("start", [Job(partial(shrink, key=key), [key]) for key in chosen])

    def play_pass(self, fit: Fit, number: int, scans: bool) -> tuple[float, float]:
        """Play every round. Returns the residual, and the dual objective, both as estimates."""
        teams = fit.plan.teams
        *away, home = ([(teams[a], teams[b]) for a, b in each] for each in rounds(len(teams)))
        order = np.random.default_rng([fit.seed, number]).permutation(len(away))
        residual, crowded = 0.0, set[Block]()
        for matches in [*(away[r] for r in order), home]:
            matches = [match for match in matches if scans or _worth_sweeping(fit, *match)]
            outcomes = self._play_round(fit, matches, scans, number)
            residual += sum(outcome.residual for outcome in outcomes)
            crowded.update(*(outcome.crowded for outcome in outcomes))
        self._make_room(fit, crowded)
        return residual, sum(each.pull - sum(each.squares.values()) / 2 for each in outcomes)

    def certify(self, fit: Fit) -> Certificate:
        """Bound the optimum from both sides, with the weights held still."""
        plan, rules = fit.plan, self._rules(fit)
        jobs = [
            Job(
                partial(block_dual, block=block, plan=plan, rules=rules),
                [key for team in plan.teams for key in keys.of_leg(team, [block])],
            )
            for block in plan.blocks
        ]
        dual, regulariser = np.sum(fit.ledger.run("certify-dual", jobs), axis=0)
        jobs = [
            Job(
                partial(slab_losses, team=team, number=s, plan=plan, rules=rules, top_k=self.top_k),
                [*map(keys.weights, plan.blocks), *keys.of_slab(team, s, plan.blocks)],
            )
            for team in plan.teams
            for s in range(team.n_slabs)
            if keys.slab(team, s) in fit.ledger.parcels
        ]
        losses = fit.ledger.run("certify-primal", jobs)
        # A row without values violates every margin by 1, whatever the weights.
        most_loss = min(rules.budget, rules.box * (plan.n_classes - 1))
        constant = most_loss * fit.rows.empty_mass
        primals = SCALES**2 * regulariser + self.C * sum(losses) + constant
        best = int(np.argmin(primals))
        baseline = most_loss * fit.rows.mass
        if baseline <= primals[best]:  # no weights at all may be optimal
            return Certificate(baseline, float(dual + constant), baseline, scale=0.0)
        return Certificate(*map(float, (primals[best], dual + constant, baseline, SCALES[best])))

    def _rules(self, fit: Fit) -> Rules:
        # Each team plays once a round, so this makes one full multiplier step a pass. More
        # than that makes Crammer-Singer oscillate on dense data.
        pace = 1 / len(fit.plan.teams)
        if self.top_k is None:
            return Rules(self.C, self.C * (fit.plan.n_classes - 1), pace)
        return Rules(self.C / self.top_k, self.C, pace)

    def _play_round(
        self, fit: Fit, matches: list[tuple[Team, Team]], scans: bool, number: int
    ) -> list[Outcome]:
        play = partial(play_match, plan=fit.plan, rules=self._rules(fit), scans=scans)
        jobs = [
            Job(
                partial(play, one=a, other=b, seed=[fit.seed, number, a.first, b.first]),
                match_keys(a, b, fit.plan),
            )
            for a, b in matches
        ]
        outcomes = fit.ledger.run("pair-update", jobs)
        fit.progress.round_played(matches)
        return outcomes

    def _make_room(self, fit: Fit, crowded: set[Block]) -> None:
        nearly_full = SPLIT_FILL * fit.plan.block_bytes
        for block in fit.plan.blocks:
            if fit.ledger.parcels[keys.weights(block)].nbytes > nearly_full:
                crowded.add(block)
        fit.plan = split_blocks(fit.ledger, fit.plan, fit.shape, crowded)


def _worth_sweeping(fit: Fit, one: Team, other: Team) -> bool:
    pairs = (key for key in match_keys(one, other, fit.plan) if key[0] == "duals")
    return one == other or any(key in fit.ledger.parcels for key in pairs)


def _zero_weights(desk: Desk, block: Block) -> None:
    desk.put(keys.weights(block), Weights.of(Csr.empty(block.n_classes)))


def _shrink(desk: Desk, key: Key, factor: float) -> None:
    arrays = [array.copy() for array in desk[key]]
    for values in (arrays[0]["total"], arrays[0]["own"]) if key[0] == "state" else [arrays[2]]:
        values *= factor
    desk.put(key, arrays)
