"""One task of the tournament: two blocks meet, and each one's rows step against the other."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._graph import Desk, Key
from .._kernels.arrays import ROW_STATE, Csr, Slab, Weights
from .._kernels.open_class import squared_norm
from .._kernels.panels import panels
from .._kernels.rivals import admitted, hide_own_class, keep_best, shortlists
from .._kernels.scan import Scores, scan
from .._kernels.steps import Rules, Side, step_block, targets
from .._plan import Block, Plan
from . import keys

_NEW_RIVALS = 12  # a row may gain this many in a pass, and as many again as it has
_NEAR = 0.02  # rivals this near the margin are taken too: they are likely to cross it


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
                best, has_room = rival_shortlists(visitors, duals, plan, rules)
                for scores in scan_block(visitors.slab, weights[home], home, plan):
                    keep_best(scores, best)
                duals = admitted(duals, best, home.first)
                crowded |= set() if has_room else {home}
                del best, scores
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


def rival_shortlists(side: Side, duals: Csr, plan: Plan, rules: Rules) -> tuple[Csr, bool]:
    """Room for each row's strongest rivals in a block, and whether memory allows the full quota.

    The quota doubles with the rivals that a row has, since at small C it can need thousands.
    """
    n_classes, n_active = (
        len(duals.indptr) - 1,
        np.bincount(duals.indices, minlength=len(side.state)),
    )
    fresh = max(_NEW_RIVALS // len(plan.blocks), 2)
    sizes = np.minimum(2 * n_active + fresh, n_classes)
    room, wanted = plan.duals_entries - len(duals.data), int(sizes.sum())
    has_room = wanted <= room or n_classes == 1
    if not has_room:
        sizes = sizes * max(room, 0) // wanted
    return shortlists(sizes, targets(side, rules) - 1 - _NEAR), has_room


def scan_block(slab: Slab, weights: Weights, block: Block, plan: Plan) -> Iterator[Scores]:
    """The scores of a slab's rows against their rivals in a block."""
    for scores in scan(slab.rows, panels(weights, block.first, plan.n_columns, plan.block_bytes)):
        hide_own_class(scores, slab.labels)
        yield scores


def load_side(desk: Desk, block: Block, number: int) -> Side:
    """A slab, which may have no rows, and a private copy of its state."""
    if keys.slab(block, number) not in desk:
        nothing = Slab(*Csr.empty(0), np.empty(0, "i4"), np.empty(0, "f4"), np.empty(0, "f4"))
        return Side(nothing, np.empty(0, ROW_STATE))
    slab = Slab(*desk[keys.slab(block, number)])
    if keys.state(block, number) in desk:
        return Side(slab, desk[keys.state(block, number)][0].copy())
    state = np.zeros(len(slab.labels), ROW_STATE)
    state["level"] = 1  # the least own score that clears rivals whose weights are zero
    return Side(slab, state)


def load_duals(desk: Desk, key: Key, rivals: Block) -> Csr:
    """A slab's duals against a block."""
    return Csr(*desk[key]) if key in desk else Csr.empty(rivals.n_classes)


def put_duals(desk: Desk, key: Key, duals: Csr) -> None:
    """Keep duals, if there are any."""
    desk.put(key, duals if len(duals.data) else None)
