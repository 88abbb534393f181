"""One task of the tournament: two teams meet, and each one's rows step against the other."""

from typing import NamedTuple

import numpy as np

from .._graph import Desk, Key
from .._kernels.open_class import squared_norm
from .._kernels.steps import Rules, step_block
from .._plan import Block, Plan, Team
from . import keys
from .scouting import Scout
from .seat import Seat, load_weights


class Outcome(NamedTuple):
    """What the driver learns from a match."""

    residual: float
    pull: float  # Σ τ_i over the teams' rows
    squares: dict[Block, float]  # ‖W‖² of each block
    crowded: frozenset[Block]  # blocks that ran out of room, for weights or for duals


def match_keys(one: Team, other: Team, plan: Plan) -> list[Key]:
    """All that a match reads."""
    return keys.of_leg(one, plan.blocks_of(other)) + keys.of_leg(other, plan.blocks_of(one))


class Match:
    """Steps every active pair of a row of one team and a class of the other.

    It holds a slab of each team, and the blocks come by one at a time. A match that `scans` first
    scores each slab against the whole of the other team, to find it new rivals.
    """

    def __init__(self, plan: Plan, rules: Rules, scans: bool, seed: list[int]) -> None:
        self._plan, self._rules, self._scans = plan, rules, scans
        self._rng = np.random.default_rng(seed)
        self._residual, self._crowded = 0.0, set[Block]()
        self._squares: dict[Block, float] = {}

    def play(self, desk: Desk, one: Team, other: Team) -> Outcome:
        """Play both legs for each pair of slabs."""
        pull = 0.0
        for number in self._rng.permutation(max(one.n_slabs, other.n_slabs)).tolist():
            seats = [Seat(desk, team, number) for team in sorted({one, other})]
            for leg in self._rng.permutation(len(seats)):
                self._play_leg(desk, seats[leg], seats[leg - 1])
            for seat in seats:
                seat.put_state()
                pull += float(seat.state["own"].sum(dtype="f8"))
            del seats, seat  # before the next ones are read
        return Outcome(self._residual, pull, self._squares, frozenset(self._crowded))

    def _play_leg(self, desk: Desk, visitors: Seat, hosts: Seat) -> None:
        plan, blocks = self._plan, self._plan.blocks_of(hosts.team)
        source: Seat | Scout = visitors
        if self._scans and visitors.n_rows:
            source = Scout(visitors, blocks, plan, self._rules)
            source.scan(at_home=visitors is hosts)
        for block in (blocks[b] for b in self._rng.permutation(len(blocks))):
            stepped = step_block(
                load_weights(desk, block),
                block.first,
                source.duals(block),
                visitors.side,
                hosts.side,
                self._rules,
                plan.n_columns,
                plan.block_entries,
                self._rng,
            )
            desk.put(keys.weights(block), stepped.weights)
            visitors.put_duals(block, stepped.duals)
            self._residual += stepped.residual
            if visitors is hosts:
                self._squares[block] = squared_norm(stepped.weights.data)
            if stepped.full or len(stepped.duals.data) > plan.duals_entries:
                self._crowded.add(block)
            del stepped  # before the next block is read


def play_match(
    desk: Desk, one: Team, other: Team, plan: Plan, rules: Rules, scans: bool, seed: list[int]
) -> Outcome:
    """The task."""
    return Match(plan, rules, scans, seed).play(desk, one, other)
