"""Coordinate steps on the dual of the rank loss. `steps` and `layers` have the notation.

    maximise  Σ_ip τ_ip − ½ Σ_c ‖w_c‖²,    w_c = Σ_{i: c ∈ Y_i} τ_ic x_i − Σ_{i: c ∉ Y_i} a_ic x_i

As in `steps`, an augmented Lagrangian unties τ_ip from the share A_ip of the layers that its label
is handed, so each label of a row has a multiplier and a target. A *pull* τ_ip has its class score
that target. A *push* a_ic passes through the row's targets, from the lowest up, a layer for each.
"""

import numpy as np

from .jit import inlined, kernel
from .open_class import Summands, add, clear_residue, dot, fetch, open_class
from .pairs import DROPPED
from .queue import Leg, Rules, Steps, close_line
from .simd import prefetch

# A label's target ζ, how fast that moves with τ, and τ with its least score and its bound.
PULL = np.dtype([(name, "f4") for name in ("target", "slope", "own", "least", "most")])
# A layer's pool, as numbers of layers. Those of a pool share the target of its first.
PUSH = np.dtype([("target", "f4"), ("slope", "f4"), ("begin", "i4"), ("end", "i4")])
_EDGE = 1e-4  # of a layer: a dual that is this near to its edge is on it


@kernel
def step_classes(
    leg: Leg, rules: Rules, summands: Summands, work: Steps, begin: int, end: int
) -> None:
    """Step some of the work's classes. The leg is at home, and its targets are PUSH."""
    rows, sets = leg.hosts.rows, leg.facts.sets
    for c in range(begin, end):
        n_fresh = open_class(work.vector, summands, c)
        for k in range(work.ends[c - 1] if c else 0, work.ends[c]):
            far = _row(leg, work.queue[min(k + 8, len(work.queue) - 1)])
            prefetch(rows.indptr, far)
            prefetch(sets.indptr, far)
            near = _row(leg, work.queue[min(k + 3, len(work.queue) - 1)])
            fetch(rows, near)
            prefetch(leg.hosts.targets, sets.indptr[near])
            item = work.queue[k]
            i = _row(leg, item)
            score = np.float64(dot(work.vector.w, rows, i))
            if item >= 0:
                before, after = _push(item, i, score, leg, rules, work.residual)
            else:
                before, after = _pull(~item - leg.starts[0], i, score, leg, rules)
            if after != before:
                change = np.float32(rules.proximal_step * (after - before))
                n_fresh = add(work.vector, n_fresh, change, rows, i)
                if after == 0 and work.stores:
                    clear_residue(work.vector.w, change, rows, i)
        close_line(work, n_fresh, summands, c)


@inlined
def _row(leg: Leg, item: int) -> int:
    return leg.pairs.indices[item] if item >= 0 else leg.facts.sets.rows[~item]


@inlined
def _pull(at: int, i: int, score: float, leg: Leg, rules: Rules) -> tuple[np.float32, np.float32]:
    """Step τ_ic. Returns the row's factor in w_c, before and after."""
    pull, q = leg.pulls[at], rules.proximal_step * leg.facts.squares[i]
    step = max((pull.target - score) / (q + pull.slope), (pull.least - score) / q)
    before, after = pull.own, np.float32(min(max(pull.own + step, 0), pull.most))
    pull.target -= pull.slope * (after - before)
    pull.own = after
    return before, after


@inlined
def _push(
    pair: int, i: int, score: float, leg: Leg, rules: Rules, residual: np.ndarray
) -> tuple[np.float32, np.float32]:
    """The same for a_ic, which moves pool by pool for as long as it gains."""
    facts, pushes, before = leg.facts, leg.hosts.targets, leg.pairs.data[pair]
    first, q = facts.sets.indptr[i], rules.proximal_step * facts.squares[i]
    n_layers = facts.sets.indptr[i + 1] - first
    box = rules.box * facts.sample_weights[i] / n_layers
    dual, layer = np.float64(before), int(before / box + _EDGE)
    while layer < n_layers:
        pool = pushes[first + pushes[first + layer].begin]
        gradient, room = 1 + score - q * (dual - before) - pool.target, pool.end * box - dual
        if gradient <= 0:
            break
        residual[0] += gradient * min(room, 1 / q)
        step = min(gradient / (q + pool.slope), room)
        dual, layer = dual + step, pool.end if step == room else n_layers
        pool.target += pool.slope * step
    layer = min(int(before / box + 1 - _EDGE * (before > box)), n_layers) * (dual == before > 0) - 1
    while layer >= 0:
        pool = pushes[first + pushes[first + layer].begin]
        gradient, room = pool.target - 1 - score + q * (dual - before), dual - pool.begin * box
        if gradient <= 0:
            break
        residual[0] += gradient * room
        step = min(gradient / (q + pool.slope), room)
        dual, layer = dual - step, pool.begin - 1 if step == room else -1
        pool.target -= pool.slope * step
    after = np.float32(dual)
    is_clear = after == 0 and 1 + score - pushes[first].target < -rules.near
    leg.pairs.data[pair] = DROPPED if is_clear else after
    return -before, -after
