"""One task of the tournament: two teams meet, and each one's rows step against the other."""

from typing import Any, NamedTuple

import numpy as np

from ..._kernels.open_class import class_squares
from ..._kernels.steps import Leg, Rules, step_block
from ..._planning.plan import Plan
from ..._planning.teams import Block, Team
from ..._runtime.keys import Key
from ..._runtime.task_state import TaskState
from ..state import WEIGHTS
from .proximal import dual_sizes
from .recentring import DRIFT, MISMATCH, mismatch, recentre
from .state import OpenSlab, team_keys
from .working_set import RivalSearch


class Fixture(NamedTuple):
    """A match to be played."""

    teams: tuple[Team, ...]  # two; or one, which plays itself at home
    opening: frozenset[Team]  # those for which it is the first of the pass
    scans: bool  # first score each slab against the whole of the other team, to find it new rivals
    seed: list[int]
    scales: np.ndarray
    counts_every_rival: bool


class Outcome(NamedTuple):
    """What the driver learns from a match."""

    residual: float
    own: float  # Σ τ_i over the teams' rows
    dual_sizes: np.ndarray  # see `proximal`
    squares: dict[Block, np.ndarray]  # ‖v_c‖² for each class, after a home match
    crowded: frozenset[Block]  # blocks that ran out of room, for weights or for duals


def match_keys(teams: tuple[Team, ...], plan: Plan) -> list[Key[Any]]:
    """All that a match reads."""
    legs = zip(teams, reversed(teams), strict=True)
    return [DRIFT(), *(key for a, b in legs for key in team_keys(a, plan.blocks_of(b)))]


def play_match(state: TaskState, fixture: Fixture, plan: Plan, rules: Rules) -> Outcome:
    """Step every active pair of a row of one team and a class of the other."""
    return _Match(state, fixture, plan, rules).play()


class _Match:
    """Holds a slab of each team, and the blocks come by one at a time."""

    def __init__(self, state: TaskState, fixture: Fixture, plan: Plan, rules: Rules) -> None:
        self._state, self._fixture, self._plan, self._rules = state, fixture, plan, rules
        self._rng = np.random.default_rng(fixture.seed)
        self._residual, self._crowded = 0.0, set[Block]()
        self._sizes = np.zeros(2)
        self._squares: dict[Block, np.ndarray] = {}

    def play(self) -> Outcome:
        teams, n_columns = self._fixture.teams, self._plan.n_columns
        at_home = len(teams) == 1
        own, mismatches = 0.0, np.zeros(n_columns * at_home, "f4")
        numbers = self._rng.permutation(max(team.n_slabs for team in teams)).tolist()
        for number in numbers:
            slabs = [OpenSlab(self._state, team, number) for team in teams]
            for opened in slabs:
                if opened.team in self._fixture.opening:
                    recentre(opened, self._rules.proximal_step)
            for leg in self._rng.permutation(len(slabs)):
                self._play_leg(slabs[leg], slabs[leg - 1], at_home and number == numbers[-1])
            for opened in slabs:
                opened.put_rows()
                own += float(opened.rows["own"].sum(dtype="f8"))
            if at_home:
                mismatches += mismatch(opened, n_columns)
            del slabs, opened  # before the next ones are read
        if at_home:
            self._state.put(MISMATCH(teams[0].first), mismatches)
        return Outcome(self._residual, own, self._sizes, self._squares, frozenset(self._crowded))

    def _play_leg(self, visitors: OpenSlab, hosts: OpenSlab, measures: bool) -> None:
        plan, blocks = self._plan, self._plan.blocks_of(hosts.team)
        source: OpenSlab | RivalSearch = visitors
        if self._fixture.scans and visitors.n_rows:
            source = RivalSearch(visitors, blocks, plan, self._rules)
            source.run(self._fixture.scales, visitors is hosts and self._fixture.counts_every_rival)
        for block in (blocks[b] for b in self._rng.permutation(len(blocks))):
            scales = self._fixture.scales[block.classes]
            stepped = step_block(
                self._state[WEIGHTS(block.first)],
                Leg(visitors.side, hosts.side, block.first, source.duals(block), scales),
                self._rules,
                plan.n_columns,
                plan.block_entries,
                self._rng,
            )
            self._state.put(WEIGHTS(block.first), stepped.weights)
            visitors.put_duals(block, stepped.duals)
            self._residual += stepped.residual
            self._sizes += dual_sizes(stepped.duals, visitors.slab)
            if measures:
                self._squares[block] = class_squares(stepped.weights)
            if stepped.full or len(stepped.duals.data) > plan.duals_entries:
                self._crowded.add(block)
            del stepped  # before the next block is read
