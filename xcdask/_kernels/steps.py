"""Coordinate steps on the dual of the Weston-Watkins, Crammer-Singer and top-k SVMs.

    maximise    Σ_ic α_ic − ½ Σ_c ‖w_c‖²,    w_c = Σ_{i: y_i = c} τ_i x_i − Σ_i α_ic x_i
    subject to  0 ≤ α_ic ≤ box s_i,    0 ≤ τ_i ≤ budget s_i,    τ_i = A_i := Σ_c α_ic

A row pulls its own class with τ_i (`own`) and pushes its rivals with α_ic, A_i in all (`total`).
Only the last constraint ties classes together, and an augmented Lagrangian unties it, with a
multiplier z_i (`level`) and the penalty ½ ρ q_i (A_i − τ_i)², where q_i = ‖x_i‖². With the *target*
ζ_i = z_i + ρ q_i (A_i − τ_i), the gradients are

    for α_ic:  1 + w_c·x_i − ζ_i        rivals should score 1 below the target
    for τ_i:   ζ_i − w_{y_i}·x_i        the own class should score the target

and each has curvature (1 + ρ) q_i. So a step reads and writes one class, and one row's state.

A row knows only its active rivals. If its own score sank below 1 plus the scores of the others,
thousands of margins would be violated at once, and a few such rows would spoil the certificate.
So each scan leaves a bound, `least`, that is slack at the optimum, and τ_i is raised to meet it.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Csr, Slab, Weights
from .jit import inner, kernel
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

RHO = 0.8
_CLEAR = 0.01  # a pair whose dual is zero is dropped once its margin is clear by this much
_DROPPED = -1.0


class Rules(NamedTuple):
    """The problem's bounds for a row of weight 1, and how fast the multipliers move."""

    box: float
    budget: float
    pace: float  # the share of a full multiplier step that each match takes


class Side(NamedTuple):
    """A slab and its rows' state, which steps change in place."""

    slab: Slab
    state: np.ndarray  # ROW_STATE (rows,)


class Stepped(NamedTuple):
    """The outcome of `step_block`."""

    weights: Weights
    duals: Csr
    residual: float  # Σ over the pairs of their share of the duality gap, before their step
    full: bool  # some steps were left out, for want of room for new weights


class _Work(NamedTuple):
    vector: OpenClass
    classes: np.ndarray  # the order in which to take them
    queue: np.ndarray  # room for the pairs, or the own rows, of one class
    random: np.ndarray  # uint64 (1,): the generator's state
    tally: np.ndarray  # float64 (2,): the residual, and the steps left out


def targets(side: Side) -> np.ndarray:
    """ζ for every row."""
    state = side.state
    return (state["level"] + RHO * side.slab.squares * (state["total"] - state["own"])).astype("f4")


def class_starts(slab: Slab, first: int, n_classes: int) -> np.ndarray:
    """Where each class's rows begin in a slab, and where the last one's end."""
    return np.searchsorted(slab.labels, np.arange(first, first + n_classes + 1, dtype="i4"))


def step_block(
    weights: Weights,
    first: int,
    duals: Csr,
    visitors: Side,
    hosts: Side,
    rules: Rules,
    n_columns: int,
    max_entries: int,
    rng: np.random.Generator,
) -> Stepped:
    """Step a block's classes: each against its active pairs, then against its own rows.

    `duals` are those of the visitors' rows against the block. The hosts' rows belong to the block,
    whose first class is `first`. The two sides may be the same.
    """
    n_classes = len(weights.lines)
    growth = int(np.diff(visitors.slab.indptr)[duals.indices].sum()) + len(hosts.slab.data)
    new = successor(weights, min(len(weights.data) + growth, max_entries))
    duals = Csr(*(array.copy() for array in duals))
    work = _Work(
        OpenClass.allocate(n_columns),
        rng.permutation(n_classes),
        np.empty(max(len(visitors.state), len(hosts.state)), "i8"),
        rng.integers(2**63, size=1, dtype="u8"),
        np.zeros(2),
    )
    starts = class_starts(hosts.slab, first, n_classes)
    _step_classes(weights, new, duals, visitors, hosts, starts, rules, work)
    Csr(*new[:3]).trim()
    duals.trim()
    return Stepped(new, duals, float(work.tally[0]), bool(work.tally[1]))


@kernel
def _step_classes(
    old: Weights,
    new: Weights,
    duals: Csr,
    visitors: Side,
    hosts: Side,
    starts: np.ndarray,
    rules: Rules,
    work: _Work,
) -> None:
    waiting = len(old.data)  # entries of the classes still to come, which must fit too
    for line in range(len(work.classes)):
        c = work.classes[line]
        room = len(new.data) - 1 - new.indptr[line] - waiting
        waiting -= open_class(work.vector, old, c)
        pairs = work.queue[: duals.indptr[c + 1] - duals.indptr[c]]
        _shuffle(pairs, duals.indptr[c], work.random)
        n_fresh = _push(pairs, duals, visitors, rules, work, room)
        rows = work.queue[: starts[c + 1] - starts[c]]
        _shuffle(rows, starts[c], work.random)
        n_fresh = _pull(rows, hosts, rules, work, room, n_fresh)
        close_class(work.vector, n_fresh, old, c, new, line)
    _remove_dropped(duals)


@inner
def _push(pairs: np.ndarray, duals: Csr, side: Side, rules: Rules, work: _Work, room: int) -> int:
    """Step α_ic for the open class c and each of these pairs."""
    slab, n_fresh, residual = side.slab, 0, 0.0
    for k in range(len(pairs)):
        if k + 6 < len(pairs):
            later = duals.indices[pairs[k + 6]]
            prefetch(slab.indptr, later)
            prefetch(side.state, later)
        if k + 2 < len(pairs):
            fetch(slab, duals.indices[pairs[k + 2]])
        i, alpha = duals.indices[pairs[k]], duals.data[pairs[k]]
        row, q, box = side.state[i], slab.squares[i], rules.box * slab.weights[i]
        gradient = 1 + dot(work.vector.w, slab, i) - row.level - RHO * q * (row.total - row.own)
        residual += box * max(gradient, 0) - alpha * gradient
        stepped = np.float32(min(max(alpha + gradient / ((1 + RHO) * q), 0), box))
        if stepped != alpha:
            if n_fresh + slab.indptr[i + 1] - slab.indptr[i] > room:
                work.tally[1] += 1
                continue
            n_fresh = add(work.vector, n_fresh, alpha - stepped, slab, i)
            row.total += np.float64(stepped) - np.float64(alpha)
            if stepped == 0:
                clear_residue(work.vector.w, alpha, slab, i)
        duals.data[pairs[k]] = _DROPPED if stepped == 0 and gradient < -_CLEAR else stepped
    work.tally[0] += residual
    return n_fresh


@inner
def _pull(rows: np.ndarray, side: Side, rules: Rules, work: _Work, room: int, n_fresh: int) -> int:
    """Step τ_i, and then z_i, for each of these rows of the open class."""
    slab = side.slab
    for k in range(len(rows)):
        if k + 2 < len(rows):
            fetch(slab, rows[k + 2])
        i = rows[k]
        row, q, budget = side.state[i], slab.squares[i], rules.budget * slab.weights[i]
        score = dot(work.vector.w, slab, i)
        gradient = row.level + RHO * q * (row.total - row.own) - score
        step = max(gradient / (1 + RHO), row.least - score) / q
        stepped = np.float32(min(max(row.own + step, 0), budget))
        if stepped != row.own:
            if n_fresh + slab.indptr[i + 1] - slab.indptr[i] > room:
                work.tally[1] += 1
                continue
            n_fresh = add(work.vector, n_fresh, stepped - row.own, slab, i)
            if stepped == 0:
                clear_residue(work.vector.w, row.own, slab, i)
            row.own = stepped
        row.level = max(row.level + rules.pace * RHO * q * (row.total - row.own), row.least)
    return n_fresh


@inner
def _shuffle(queue: np.ndarray, begin: int, random: np.ndarray) -> None:
    """Fill with the numbers from `begin` on, in random order (Fisher-Yates, Knuth's generator)."""
    state = random[0]
    for k in range(len(queue)):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(k + 1)) >> np.uint64(32)
        queue[k] = queue[other]
        queue[other] = begin + k
    random[0] = state


@inner
def _remove_dropped(duals: Csr) -> None:
    begin = kept = 0
    for c in range(len(duals.indptr) - 1):
        end = duals.indptr[c + 1]
        for k in range(begin, end):
            duals.indices[kept], duals.data[kept] = duals.indices[k], duals.data[k]
            kept += duals.data[k] != _DROPPED
        begin, duals.indptr[c + 1] = end, kept
