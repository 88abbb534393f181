"""One task of the tournament: two teams meet, and each one's rows step against the other."""

from typing import NamedTuple

import numpy as np

from .._graph.ledger import Desk, Key
from .._kernels.open_class import class_squares
from .._kernels.steps import Leg, Rules, step_block
from .._plan import Plan
from .._teams import Block, Team
from . import keys
from .inertia import climbs
from .recentring import mismatch, mismatch_key, recentre
from .scouting import Scout
from .seat import Seat, load_gains, load_weights


class Fixture(NamedTuple):
    """A match to be played."""

    teams: tuple[Team, ...]  # two; or one, which plays itself at home
    opening: frozenset[Team]  # those for which it is the first of the pass
    scans: bool  # first score each slab against the whole of the other team, to find it new rivals
    seed: list[int]


class Outcome(NamedTuple):
    """What the driver learns from a match."""

    residual: float
    pull: float  # Σ τ_i over the teams' rows
    climbs: np.ndarray  # see `inertia`
    squares: dict[Block, np.ndarray]  # ‖v_c‖² for each class, after a home match
    crowded: frozenset[Block]  # blocks that ran out of room, for weights or for duals


def match_keys(teams: tuple[Team, ...], plan: Plan) -> list[Key]:
    """All that a match reads."""
    legs = zip(teams, reversed(teams), strict=True)
    return [keys.DRIFT, *(key for a, b in legs for key in keys.of_leg(a, plan.blocks_of(b)))]


def play_match(desk: Desk, fixture: Fixture, plan: Plan, rules: Rules) -> Outcome:
    """Step every active pair of a row of one team and a class of the other."""
    return _Match(desk, fixture, plan, rules).play()


class _Match:
    """Holds a slab of each team, and the blocks come by one at a time."""

    def __init__(self, desk: Desk, fixture: Fixture, plan: Plan, rules: Rules) -> None:
        self._desk, self._fixture, self._plan, self._rules = desk, fixture, plan, rules
        self._rng = np.random.default_rng(fixture.seed)
        self._gains = load_gains(desk, plan.n_classes)
        self._residual, self._crowded = 0.0, set[Block]()
        self._climbs = np.zeros(2)
        self._squares: dict[Block, np.ndarray] = {}

    def play(self) -> Outcome:
        teams, n_columns = self._fixture.teams, self._plan.n_columns
        at_home = len(teams) == 1
        pull, mismatches = 0.0, np.zeros(n_columns * at_home, "f4")
        numbers = self._rng.permutation(max(team.n_slabs for team in teams)).tolist()
        for number in numbers:
            seats = [Seat(self._desk, team, number) for team in teams]
            for seat in seats:
                if seat.team in self._fixture.opening:
                    recentre(seat, self._rules.give)
            for leg in self._rng.permutation(len(seats)):
                self._play_leg(seats[leg], seats[leg - 1], at_home and number == numbers[-1])
            for seat in seats:
                seat.put_state()
                pull += float(seat.state["own"].sum(dtype="f8"))
            if at_home:
                mismatches += mismatch(seat, n_columns)
            del seats, seat  # before the next ones are read
        if at_home:
            self._desk.put(mismatch_key(teams[0]), [mismatches])
        return Outcome(self._residual, pull, self._climbs, self._squares, frozenset(self._crowded))

    def _play_leg(self, visitors: Seat, hosts: Seat, measures: bool) -> None:
        plan, blocks = self._plan, self._plan.blocks_of(hosts.team)
        source: Seat | Scout = visitors
        if self._fixture.scans and visitors.n_rows:
            source = Scout(visitors, blocks, plan, self._rules)
            source.scan(at_home=visitors is hosts)
        for block in (blocks[b] for b in self._rng.permutation(len(blocks))):
            gains = self._gains[block.classes]
            stepped = step_block(
                load_weights(self._desk, block),
                Leg(visitors.side, hosts.side, block.first, source.duals(block), gains),
                self._rules,
                plan.n_columns,
                plan.block_entries,
                self._rng,
            )
            self._desk.put(keys.weights(block), stepped.weights)
            visitors.put_duals(block, stepped.duals)
            self._residual += stepped.residual
            self._climbs += climbs(stepped.duals, visitors.slab)
            if measures:
                self._squares[block] = class_squares(stepped.weights)
            if stepped.full or len(stepped.duals.data) > plan.duals_entries:
                self._crowded.add(block)
            del stepped  # before the next block is read
