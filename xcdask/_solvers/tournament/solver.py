"""The solver for losses that set a row's class against its rivals: a tournament of teams.

A pass is one graph. In each of its rounds, every block is stepped against the rows of the team that
its own team meets (`match`), and every slab then adds up the changes to its rows (`merging`).
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.arrays import Csr, Weights
from ..._kernels.targets import Rules
from ..._model.linear import Model
from ..._planning.plan import Needs, Shape
from ..._planning.planner import SPLIT_FILL
from ..._planning.schedule import rounds
from ..._planning.teams import Block, Team
from ..._runtime.fit_state import Job
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..certificate import Certificate
from ..fit import Fit, Review, Turn
from ..regularisers.squared_norm import SquaredNorm
from ..state import WEIGHTS
from . import merging, proximal, recentring, working_set
from .bounds import Bounds
from .excerpts import EXCERPT
from .losses import AllRivals
from .match import Match, Outcome
from .screens import find_traits
from .search import FINDINGS, Search
from .splitting import split_blocks
from .state import DUALS, OWN_REPORT, REPORT, ROWS, copy_rows, places
from .stiffness import stiffness

_FIRST_ROUNDS = 2
_ROUNDS_A_GRAPH = 4  # the files that a graph replaces are deleted only at its end


class _Round(NamedTuple):
    """The results of a round's two layers, once they have run."""

    blocks: list[Block]
    outcomes: list[Outcome]
    own_sums: list[float]


@dataclass(frozen=True)
class Tournament:
    """A `Solver`, made of a loss and a regulariser."""

    loss: AllRivals
    regulariser: SquaredNorm = SquaredNorm()

    certificate_scans = True
    boldness = 1.0

    @property
    def C(self) -> float:
        return self.loss.C

    @property
    def kinds(self) -> tuple[Kind[Any], ...]:
        return WEIGHTS, ROWS, DUALS, recentring.DRIFT, proximal.KAPPA, *self.regulariser.kinds

    def needs(self, shape: Shape) -> Needs:
        n_worst = self.loss.n_worst(len(shape.class_rows))  # a table of them, and as hinges
        return self.regulariser.needs(shape)._replace(row_entries=2 * n_worst * (n_worst > 1))

    def start(self, fit: Fit) -> None:
        """Step each class towards its own rows, so that the first scan can tell rivals apart."""
        self.regulariser.start(fit)
        rules, scales = self._rules(fit), self.regulariser.scales(fit)
        zeros = [Job(partial(_zeros, block=b), [], [WEIGHTS(b.first)], b) for b in fit.plan.blocks]
        fit.state.add("start", zeros)
        merging.start_rows(fit, rules.budget if self._pays_every_rival(fit) else np.inf)
        find_traits(fit)
        working_set.admit(fit, rules.box)
        for number in range(_FIRST_ROUNDS):
            _add_round(fit, [(team, team) for team in fit.plan.teams], rules, scales, 0, number)
        fit.state.compute()

    def resume(self, fit: Fit) -> None:
        find_traits(fit)
        working_set.admit(fit, self._rules(fit).box)
        fit.state.compute()

    def adapt(self, fit: Fit, earlier_C: float) -> None:
        """Make the duals of a fit at another C feasible for this one."""
        if (factor := self.C / earlier_C) < 1:
            fit.state.change("start", WEIGHTS, partial(Weights.scaled, factor=factor))
            fit.state.change("start", DUALS, partial(Csr.scaled, factor=factor))
            fit.state.change("start", ROWS, partial(_scaled_rows, factor=factor))
            self.regulariser.shrink(fit, factor)
        self.resume(fit)

    def play_pass(self, fit: Fit, turn: Turn) -> tuple[float, float]:
        """Play every round. Returns the residual, and what the gap is divided by, as estimates."""
        number = turn.number
        self.regulariser.before_pass(fit, number)
        plan, rules, scales = fit.plan, self._rules(fit), self.regulariser.scales(fit)
        proximal.follow_duals(fit, rules)
        recentring.recentre(fit, rules)
        if turn.scans:
            self._search(fit, turn.gap, scales, [fit.seed, turn.number - 1])
            fit.state.forget(*FINDINGS)
        *away, home = (
            [(plan.teams[a], plan.teams[b]) for a, b in r] for r in rounds(len(plan.teams))
        )
        order, played = np.random.default_rng([fit.seed, number]).permutation(len(away)), []
        for at, matches in enumerate([*(away[r] for r in order), home]):
            if at and at % _ROUNDS_A_GRAPH == 0:
                fit.state.compute()
            played.append(_add_round(fit, matches, rules, scales, number, at))
        recentring.find_drift(fit, scales)
        fit.state.compute()
        outcomes = [
            (b, o) for each in played for b, o in zip(each.blocks, each.outcomes, strict=True)
        ]
        squares = {block: outcome.squares for block, outcome in outcomes}  # the home round is last
        self._make_room(fit, {block for block, outcome in outcomes if outcome.crowded})
        if self.regulariser.stores_V:
            proximal.renew_kappa(fit.state, *np.sum([o.dual_sizes for _, o in outcomes], axis=0))
        of_V = self.regulariser.after_pass(fit, np.concatenate([squares[b] for b in plan.blocks]))
        dual = sum(played[-1].own_sums) - of_V
        baseline = self.loss.at_zero(plan.n_classes) * fit.rows.mass
        return sum(outcome.residual for _, outcome in outcomes), float(min(dual, baseline - dual))

    def certify(self, fit: Fit, review: Review) -> Certificate | float:
        """Most of the work is a search, so a certificate that fails is not wasted."""
        scales = self.regulariser.scales(fit)
        squares = self._search(fit, review.gap, scales, [fit.seed, review.number])
        found = Bounds(fit, self.loss, self.regulariser, scales).find(review, squares)
        fit.state.forget(*FINDINGS)
        fit.state.compute()
        return found

    def model(self, fit: Fit, certificate: Certificate) -> Model:
        return fit.model(certificate.scale * self.regulariser.scales(fit))

    def _search(self, fit: Fit, gap: float, scales: np.ndarray, seed: list[int]) -> np.ndarray:
        return Search(gap, scales, self._rules(fit).box, self._pays_every_rival(fit), seed).add(fit)

    def _rules(self, fit: Fit) -> Rules:
        # Most rows of the other losses spend their whole budget, and there a firmer tie is slower.
        firmer = stiffness(fit) if self._pays_every_rival(fit) else 1.0
        step = 1 / proximal.load_kappa(fit.state)
        return Rules(*self.loss.bounds(fit.plan.n_classes), step, firmer)

    def _pays_every_rival(self, fit: Fit) -> bool:
        return not self.loss.n_worst(fit.plan.n_classes)

    def _make_room(self, fit: Fit, crowded: set[Block]) -> None:
        nearly_full = SPLIT_FILL * fit.plan.block_bytes
        crowded |= {b for b in fit.plan.blocks if fit.state.nbytes(WEIGHTS(b.first)) > nearly_full}
        if split_blocks(fit, crowded):
            fit.state.forget(REPORT, OWN_REPORT, EXCERPT)
            self.resume(fit)


def _add_round(
    fit: Fit,
    matches: list[tuple[Team, Team]],
    rules: Rules,
    scales: np.ndarray,
    pass_number: int,
    round_number: int,
) -> _Round:
    seed = pass_number, round_number
    sides = list(dict.fromkeys(side for a, b in matches for side in [(a, b), (b, a)]))
    blocks, steps = list[Block](), list[Job]()
    for hosts, visitors in sides:
        slabs = places(fit, hosts), places(fit, visitors)
        match = Match(hosts.first, visitors.first, *slabs, fit.plan, rules, [fit.seed, *seed])
        blocks += (own := fit.plan.blocks_of(hosts))
        steps += [match.job(block, scales) for block in own]
    played = partial(fit.listener.block_played, *seed)
    outcomes = fit.state.add("pair-update", steps, then=played)
    merges = [job for side in sides for job in merging.after_match(fit, *side)]
    return _Round(blocks, outcomes, fit.state.add("merge", merges))


def _zeros(state: TaskState, block: Block) -> None:
    state.put(WEIGHTS(block.first), Weights.of(Csr.empty(block.n_classes)))


def _scaled_rows(rows: np.ndarray, factor: float) -> np.ndarray:
    rows = copy_rows(rows)
    rows["own"] *= factor
    return rows
