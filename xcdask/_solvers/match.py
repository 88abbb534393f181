"""One task of the tournament: two blocks meet, and each one's rows step against the other."""

from typing import NamedTuple

import numpy as np

from .._graph import Desk, Key
from .._kernels.arrays import Weights
from .._kernels.open_class import squared_norm
from .._kernels.steps import Rules, step_block
from .._plan import Block, Plan
from . import keys
from .parts import load_duals, load_side, put_duals
from .scouting import scout


class Outcome(NamedTuple):
    """What the driver learns from a task."""

    residual: float
    objective: float  # of a block that played itself: about its share of the dual objective
    crowded: frozenset[Block]  # blocks that ran out of room, for weights or for duals


def match_keys(one: Block, other: Block) -> list[Key]:
    """All that a match reads."""
    legs = keys.of_leg(one, other) + keys.of_leg(other, one)
    return [keys.weights(one), keys.weights(other), *legs]


def play_match(
    desk: Desk, one: Block, other: Block, plan: Plan, rules: Rules, scans: bool, seed: list[int]
) -> Outcome:
    """Step every active pair of a row of one block and a class of the other, a slab at a time.

    A match that `scans` first scores each slab against the whole block, to find it new rivals.
    """
    rng = np.random.default_rng(seed)
    legs = [(one, other)] if one == other else [(one, other), (other, one)]
    weights = {block: Weights(*desk[keys.weights(block)]) for block, _ in legs}
    residual, objective, crowded = 0.0, 0.0, set()
    for number in rng.permutation(max(one.n_slabs, other.n_slabs)).tolist():
        sides = {block: load_side(desk, block, number) for block in weights}
        for leg in rng.permutation(len(legs)):
            visiting, home = legs[leg]
            visitors, key = sides[visiting], keys.duals(visiting, number, home)
            duals = load_duals(desk, key, home)
            if scans and len(visitors.state):
                duals, has_room = scout(visitors, duals, weights[home], home, plan, rules)
                crowded |= set() if has_room else {home}
            stepped = step_block(
                weights.pop(home),
                home.first,
                duals,
                visitors,
                sides[home],
                rules,
                plan.n_columns,
                plan.block_entries,
                rng,
            )
            weights[home] = stepped.weights
            residual += stepped.residual
            crowded |= {home} if stepped.full else set()
            put_duals(desk, key, stepped.duals)
        for block, side in sides.items():
            if len(side.state):
                desk.put(keys.state(block, number), [side.state])
                objective += float(side.state["own"].sum(dtype="f8"))
        del sides, visitors, side
    for block in weights:
        desk.put(keys.weights(block), weights[block])
    if one == other:
        objective -= squared_norm(weights[one].data) / 2
    return Outcome(residual, objective, frozenset(crowded))
