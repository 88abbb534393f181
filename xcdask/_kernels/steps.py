"""Coordinate steps on the dual of the Weston-Watkins, Crammer-Singer and top-k SVMs.

    maximise    Σ_ic α_ic − ½ Σ_c ‖w_c‖²,    w_c = Σ_{i: y_i = c} τ_i x_i − Σ_i α_ic x_i
    subject to  0 ≤ α_ic ≤ box s_i,    0 ≤ τ_i ≤ budget s_i,    τ_i = A_i := Σ_c α_ic

τ_i (`own`) adds a row to its own class, and the α_ic, A_i in all (`total`), take it from rivals.
Only the last constraint ties classes together, and an augmented Lagrangian unties it, with a
`multiplier` z_i and the penalty ½ ρ q_i (A_i − τ_i)², where q_i = ‖x_i‖². With the *target*
ζ_i = z_i + ρ q_i (A_i − τ_i), the gradients are

    for α_ic:  1 + w_c·x_i − ζ_i        rivals should score 1 below the target
    for τ_i:   ζ_i − w_{y_i}·x_i        the own class should score the target

and each has curvature (1 + ρ) q_i. So a step reads and writes one class, and one row's state.

A class steps its α and its τ in one random order. Similar rows then largely cancel, whereas all
of one before all of the other would take several times as many passes.

A row knows only its active rivals. If its own score sank below 1 plus the scores of the others,
thousands of margins would be violated at once, and a few such rows would spoil the certificate.
So each scan leaves a bound, `least`, that is slack at the optimum, and τ_i is raised to meet it.
For the same reason a class ends its home match, the last of a pass, by stepping its τ again.

A regulariser may have v_c = w_c / β_c stored, for a *scale* β_c. The curvature is (β_c + ρ) q_i.
Under a proximal term (`tournament.proximal`), a step sees q_i / κ, and w_c takes 1 / κ of it.
"""

from typing import Any, NamedTuple

import numpy as np

from .arrays import Csr, Slab, Weights
from .jit import inlined, inner, kernel
from .open_class import (
    OpenClass,
    add,
    clear_residue,
    close_class,
    dot,
    fetch,
    open_class,
    successor,
)
from .simd import prefetch

RHO = 0.4
_CLEAR = 0.01  # a pair whose dual is zero is dropped once its margin is clear by this much
_DROPPED = -1.0


class Rules(NamedTuple):
    """The problem's bounds for a row of weight 1, and how fast multipliers and weights move."""

    box: float
    budget: float
    pace: float  # the share of a full multiplier step that goes with each step of τ
    proximal_step: float  # 1 / κ: the share of a dual's change that the weights take at once


class Side(NamedTuple):
    """A slab and its rows' state, which steps change in place."""

    slab: Slab
    state: np.ndarray  # ROW_STATE (rows,)


class Leg(NamedTuple):
    """The visitors' rows meet a block of the hosts' classes. The two sides may be the same."""

    visitors: Side
    hosts: Side
    first: int  # the block's first class
    duals: Csr  # of the visitors' rows against the block
    scales: np.ndarray  # float32 (the block's classes,)


class Stepped(NamedTuple):
    """The outcome of `step_block`."""

    weights: Weights
    duals: Csr
    residual: float  # about the pairs' share of the duality gap, before their step
    full: bool  # some steps were left out, for want of room for new weights


class _Work(NamedTuple):
    vector: OpenClass
    classes: np.ndarray  # the order in which to take them
    queue: np.ndarray  # int32: the steps in order. That of α is its pair's place; of τ, ~i
    ends: np.ndarray  # (classes,): where each one's steps end
    tally: np.ndarray  # float64 (2,): the residual, and the steps left out


def targets(side: Side, rules: Rules) -> np.ndarray:
    """ζ for every row."""
    state, q = side.state, rules.proximal_step * side.slab.squares
    return (state["multiplier"] + RHO * q * (state["total"] - state["own"])).astype("f4")


def class_starts(slab: Slab, first: int, n_classes: int) -> np.ndarray:
    """Where each class's rows begin in a slab, and where the last one's end."""
    return np.searchsorted(slab.labels, np.arange(first, first + n_classes + 1, dtype="i4"))


def step_block(
    weights: Weights,
    leg: Leg,
    rules: Rules,
    n_columns: int,
    max_entries: int,
    rng: np.random.Generator,
) -> Stepped:
    """Step each of a block's classes against its active pairs and its own rows."""
    n_classes, at_home = len(weights.lines), leg.visitors.state is leg.hosts.state
    duals = Csr(*(array.copy() for array in leg.duals))
    growth = np.diff(leg.visitors.slab.indptr)[duals.indices].sum() + 2 * len(leg.hosts.slab.data)
    new = successor(weights, min(len(weights.data) + int(growth), max_entries))
    starts = class_starts(leg.hosts.slab, leg.first, n_classes)
    work = _Work(
        OpenClass.allocate(n_columns),
        rng.permutation(n_classes),
        np.empty(len(duals.data) + (1 + at_home) * (starts[-1] - starts[0]), "i4"),
        np.empty(n_classes, "i8"),
        np.zeros(2),
    )
    _fill_queue(duals, starts, at_home, rng.integers(2**63, dtype="u8"), work)
    _step_classes(weights, new, leg._replace(duals=duals), rules, work)
    Csr(*new[:3]).trim()
    duals.trim()
    return Stepped(new, duals, float(work.tally[0]), bool(work.tally[1]))


@kernel
def _fill_queue(
    duals: Csr, starts: np.ndarray, at_home: bool, seed: np.uint64, work: _Work
) -> None:
    """Shuffle each class's steps of α and τ together (Fisher-Yates, Knuth's generator)."""
    end = 0
    for line in range(len(work.classes)):
        c, queue = work.classes[line], work.queue[end:]
        n_pairs, n_rows = duals.indptr[c + 1] - duals.indptr[c], starts[c + 1] - starts[c]
        for k in range(n_pairs + n_rows):
            seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = ((seed >> np.uint64(32)) * np.uint64(k + 1)) >> np.uint64(32)
            queue[k] = queue[other]
            queue[other] = duals.indptr[c] + k if k < n_pairs else ~(starts[c] + k - n_pairs)
        again = n_pairs + n_rows
        for k in range((n_pairs + n_rows) * at_home):
            if queue[k] < 0:
                queue[again] = queue[k]
                again += 1
        end = work.ends[line] = end + again


@kernel
def _step_classes(old: Weights, new: Weights, leg: Leg, rules: Rules, work: _Work) -> None:
    waiting = len(old.data)  # entries of the classes still to come, which must fit too
    for line in range(len(work.classes)):
        c = work.classes[line]
        room = len(new.data) - 1 - new.indptr[line] - waiting
        waiting -= open_class(work.vector, old, c)
        # A plain 0 would compile the steps a second time, for that literal.
        n_fresh: Any = np.int64(0)
        for k in range(work.ends[line - 1] if line else 0, work.ends[line]):
            _look_ahead(work.queue, k, leg)
            item = work.queue[k]
            if item >= 0:
                n_fresh = _step_rival(item, leg, leg.scales[c], rules, work, room, n_fresh)
            else:
                n_fresh = _step_own(~item, leg.hosts, leg.scales[c], rules, work, room, n_fresh)
        close_class(work.vector, n_fresh, old, c, new, line)
    _remove_dropped(leg.duals)


@inlined
def _step_rival(
    pair: int, leg: Leg, scale: float, rules: Rules, work: _Work, room: int, n_fresh: int
) -> int:
    """Step α_ic for the open class c."""
    slab, i, alpha = leg.visitors.slab, leg.duals.indices[pair], leg.duals.data[pair]
    row, q, box = (
        leg.visitors.state[i],
        rules.proximal_step * slab.squares[i],
        rules.box * slab.sample_weights[i],
    )
    target = row.multiplier + RHO * q * (row.total - row.own)
    gradient = 1 + scale * dot(work.vector.w, slab, i) - target
    # At large C, scaling W up clears a violation far more cheaply than the loss prices it.
    work.tally[0] += gradient * (min(box - alpha, 1 / q) if gradient > 0 else -alpha)
    stepped = np.float32(min(max(alpha + gradient / ((scale + RHO) * q), 0), box))
    if stepped != alpha:
        if n_fresh + slab.indptr[i + 1] - slab.indptr[i] > room:
            work.tally[1] += 1
            return n_fresh
        n_fresh = add(
            work.vector, n_fresh, np.float32(rules.proximal_step * (alpha - stepped)), slab, i
        )
        row.total += np.float64(stepped) - np.float64(alpha)
        if stepped == 0:
            clear_residue(work.vector.w, np.float32(rules.proximal_step * alpha), slab, i)
    leg.duals.data[pair] = _DROPPED if stepped == 0 and gradient < -_CLEAR else stepped
    return n_fresh


@inlined
def _step_own(
    i: int, side: Side, scale: float, rules: Rules, work: _Work, room: int, n_fresh: int
) -> int:
    """Step τ_i, and then z_i, for a row of the open class."""
    slab = side.slab
    row, q, budget = (
        side.state[i],
        rules.proximal_step * slab.squares[i],
        rules.budget * slab.sample_weights[i],
    )
    score = scale * dot(work.vector.w, slab, i)
    gradient = row.multiplier + RHO * q * (row.total - row.own) - score
    step = max(gradient / (scale + RHO), (row.least - score) / scale) / q
    stepped = np.float32(min(max(row.own + step, 0), budget))
    if stepped != row.own:
        if n_fresh + slab.indptr[i + 1] - slab.indptr[i] > room:
            work.tally[1] += 1
            return n_fresh
        n_fresh = add(
            work.vector, n_fresh, np.float32(rules.proximal_step * (stepped - row.own)), slab, i
        )
        if stepped == 0:
            clear_residue(work.vector.w, np.float32(rules.proximal_step * row.own), slab, i)
        row.own = stepped
    row.multiplier = max(row.multiplier + rules.pace * RHO * q * (row.total - row.own), row.least)
    return n_fresh


@inlined
def _look_ahead(queue: np.ndarray, k: int, leg: Leg) -> None:
    """Start loading the rows of later steps: first where they are, then their values."""
    far, near = queue[min(k + 8, len(queue) - 1)], queue[min(k + 3, len(queue) - 1)]
    if far >= 0:
        _fetch_state(leg.visitors, leg.duals.indices[far])
    else:
        _fetch_state(leg.hosts, ~far)
    if near >= 0:
        fetch(leg.visitors.slab, leg.duals.indices[near])
    else:
        fetch(leg.hosts.slab, ~near)


@inlined
def _fetch_state(side: Side, i: int) -> None:
    prefetch(side.slab.indptr, i)
    prefetch(side.slab.squares, i)
    prefetch(side.slab.sample_weights, i)
    prefetch(side.state, i)


@inner
def _remove_dropped(duals: Csr) -> None:
    begin = kept = 0
    for c in range(len(duals.indptr) - 1):
        end = duals.indptr[c + 1]
        for k in range(begin, end):
            duals.indices[kept], duals.data[kept] = duals.indices[k], duals.data[k]
            kept += duals.data[k] != _DROPPED
        begin, duals.indptr[c + 1] = end, kept
