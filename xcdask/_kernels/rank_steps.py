"""Coordinate steps on the dual of the rank loss. `steps` and `layers` have the notation.

    maximise  Σ_ip τ_ip − ½ Σ_c ‖w_c‖²,    w_c = Σ_{i: c ∈ Y_i} τ_ic x_i − Σ_{i: c ∉ Y_i} a_ic x_i

As in `steps`, an augmented Lagrangian unties τ_ip from the share A_ip of the layers that its label
is handed, so each label of a row has a multiplier and a target. A *pull* τ_ip has its class score
that target. A *push* a_ic passes through the row's targets, from the lowest up, a layer for each.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .arrays import Csr, Slab, Weights
from .jit import inlined, kernel
from .open_class import (
    OpenClass,
    add,
    clear_residue,
    close_class,
    dot,
    fetch,
    open_class,
)
from .queue import CLEAR, DROPPED, Stepped, Work, count_values
from .simd import prefetch
from .slab_sets import SlabSets

# A label's target ζ, how fast that moves with τ, and τ with its least score and its bound.
PULL = np.dtype([(name, "f4") for name in ("target", "slope", "own", "least", "most")])
# A layer's pool, as numbers of layers. Those of a pool share the target of its first.
PUSH = np.dtype([("target", "f4"), ("slope", "f4"), ("begin", "i4"), ("end", "i4")])
_EDGE = 1e-4  # of a layer: a dual that is this near to its edge is on it


class RankLeg(NamedTuple):
    """A slab meets a block. Steps change the block's copies of the pulls and pushes in place."""

    slab: Slab
    sets: SlabSets
    boxes: np.ndarray  # float64 (rows,): U_i
    duals: Csr
    starts: np.ndarray  # of each class's pulls among the slab's, and the end of the last one's
    pulls: np.ndarray  # PULL, for the block's classes alone
    pushes: np.ndarray  # PUSH (places,)
    proximal_step: float


def step_ranks(
    weights: Weights, leg: RankLeg, n_columns: int, max_entries: int, rng: np.random.Generator
) -> Stepped:
    """Step each of a block's classes against its pairs in the working set, and its own rows."""
    leg = leg._replace(duals=Csr(*(array.copy() for array in leg.duals)))
    own_rows = leg.sets.rows[leg.starts[0] : leg.starts[-1]]
    growth = count_values(leg.slab, leg.duals.indices) + 2 * count_values(leg.slab, own_rows)
    sizes = leg.proximal_step * leg.pulls["own"] * leg.slab.squares[own_rows]
    work = Work.shuffled(leg.duals, leg.starts, sizes, True, n_columns, rng)
    return work.run(partial(_step_classes, leg), weights, leg.duals, growth, max_entries)


@kernel
def _step_classes(
    leg: RankLeg, old: Weights, new: Weights, work: Work, begin: int, end: int, waiting: int
) -> int:
    for line in range(begin, end):
        c = work.classes[line]
        room = len(new.data) - 1 - new.indptr[line] - waiting
        waiting -= open_class(work.vector, old, c)
        n_fresh: Any = np.int64(0)
        for k in range(work.ends[line - 1] if line else 0, work.ends[line]):
            far = _row(leg, work.queue[min(k + 8, len(work.queue) - 1)])
            prefetch(leg.slab.indptr, far)
            prefetch(leg.sets.indptr, far)
            near = _row(leg, work.queue[min(k + 3, len(work.queue) - 1)])
            fetch(leg.slab, near)
            prefetch(leg.pushes, leg.sets.indptr[near])
            item = work.queue[k]
            i = _row(leg, item)
            if n_fresh + leg.slab.indptr[i + 1] - leg.slab.indptr[i] > room:
                work.tally[1] += 1
                continue
            score = np.float64(dot(work.vector.w, leg.slab, i))
            if item >= 0:
                before, after = _push(item, i, score, leg, work.tally)
            else:
                before, after = _pull(~item - leg.starts[0], i, score, leg)
            if after != before:
                change = np.float32(leg.proximal_step * (after - before))
                n_fresh = add(work.vector, n_fresh, change, leg.slab, i)
                if after == 0:
                    clear_residue(work.vector.w, change, leg.slab, i)
        close_class(work.vector, n_fresh, old, c, new, line)
    return waiting


@inlined
def _row(leg: RankLeg, item: int) -> int:
    return leg.duals.indices[item] if item >= 0 else leg.sets.rows[~item]


@inlined
def _pull(at: int, i: int, score: float, leg: RankLeg) -> tuple[np.float32, np.float32]:
    """Step τ_ic. Returns the row's factor in w_c, before and after."""
    pull, q = leg.pulls[at], leg.proximal_step * leg.slab.squares[i]
    step = max((pull.target - score) / (q + pull.slope), (pull.least - score) / q)
    before, after = pull.own, np.float32(min(max(pull.own + step, 0), pull.most))
    pull.target -= pull.slope * (after - before)
    pull.own = after
    return before, after


@inlined
def _push(
    pair: int, i: int, score: float, leg: RankLeg, tally: np.ndarray
) -> tuple[np.float32, np.float32]:
    """The same for a_ic, which moves pool by pool for as long as it gains."""
    first, box, q = leg.sets.indptr[i], leg.boxes[i], leg.proximal_step * leg.slab.squares[i]
    n_layers, before = leg.sets.indptr[i + 1] - first, leg.duals.data[pair]
    dual, layer = np.float64(before), int(before / box + _EDGE)
    while layer < n_layers:
        pool = leg.pushes[first + leg.pushes[first + layer].begin]
        gradient, room = 1 + score - q * (dual - before) - pool.target, pool.end * box - dual
        if gradient <= 0:
            break
        tally[0] += gradient * min(room, 1 / q)
        step = min(gradient / (q + pool.slope), room)
        dual, layer = dual + step, pool.end if step == room else n_layers
        pool.target += pool.slope * step
    layer = min(int(before / box + 1 - _EDGE * (before > box)), n_layers) * (dual == before > 0) - 1
    while layer >= 0:
        pool = leg.pushes[first + leg.pushes[first + layer].begin]
        gradient, room = pool.target - 1 - score + q * (dual - before), dual - pool.begin * box
        if gradient <= 0:
            break
        tally[0] += gradient * room
        step = min(gradient / (q + pool.slope), room)
        dual, layer = dual - step, pool.begin - 1 if step == room else -1
        pool.target -= pool.slope * step
    after = np.float32(dual)
    is_clear = after == 0 and 1 + score - leg.pushes[first].target < -CLEAR
    leg.duals.data[pair] = DROPPED if is_clear else after
    return -before, -after


@kernel
def label_scores(
    weights: Weights,
    slab: Slab,
    rows: np.ndarray,
    starts: np.ndarray,
    w: np.ndarray,
    scores: np.ndarray,
) -> None:
    """The score in class c of each of `rows[starts[c] : starts[c + 1]]`, in turn. `w` is zero."""
    vector = OpenClass(w, rows)
    for c in range(len(weights.lines)):
        if starts[c] < starts[c + 1]:
            open_class(vector, weights, c)
            for k in range(starts[c], starts[c + 1]):
                scores[k - starts[0]] = dot(w, slab, rows[k])
            line = weights.lines[c]
            for k in range(weights.indptr[line], weights.indptr[line + 1]):
                w[weights.indices[k]] = 0
