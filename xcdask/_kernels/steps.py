"""Coordinate steps on the dual of the Weston-Watkins, Crammer-Singer and top-k SVMs.

    maximise    Σ_ic α_ic − ½ Σ_c ‖w_c‖²,    w_c = Σ_{i: y_i = c} τ_i x_i − Σ_i α_ic x_i
    subject to  0 ≤ α_ic ≤ box s_i,    0 ≤ τ_i ≤ budget s_i,    τ_i = A_i := Σ_c α_ic

τ_i (`own`) adds a row to its own class, and the α_ic, A_i in all (`total`), take it from rivals.
Only the last constraint ties classes together, and an augmented Lagrangian unties it, with a
`multiplier` z_i and the penalty ½ ρ_i q_i (A_i − τ_i)², where q_i = ‖x_i‖². With the *target*
ζ_i = z_i + ρ_i q_i (A_i − τ_i), the gradients are

    for α_ic:  1 + w_c·x_i − ζ_i        rivals should score 1 below the target
    for τ_i:   ζ_i − w_{y_i}·x_i        the own class should score the target

So a step reads and writes one class, and one row's target.

All the blocks of a round step at once, from the same targets, and their changes to A_i − τ_i are
added up afterwards. If m_i blocks touch row i, each moves its private copy of ζ_i as if the others
were making the same change, and so sees the curvature (1 + m_i ρ_i) q_i. This is the safe adding of
CoCoA+ (Ma et al., ICML 2015). ρ_i falls as m_i grows, so that the steps stay long.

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

from .._utils import interrupts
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
from .targets import Rules, Side

_CLEAR = 0.01  # a pair whose dual is zero is dropped once its margin is clear by this much
_DROPPED = -1.0
_VALUES_AT_ONCE = 2**24  # of rows and weights, between two looks for an interrupt


class Leg(NamedTuple):
    """The visitors' rows meet a block of the hosts' classes. At home the two sides are the same."""

    visitors: Side
    hosts: Side
    duals: Csr  # of the visitors' rows against the block
    starts: np.ndarray  # of each class's rows among the hosts', and the end of the last one's
    own: np.ndarray  # float32: τ_i of those rows, which steps change in place
    least: np.ndarray  # float32: their least own scores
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
    """Step each of a block's classes against its pairs in the working set, and its own rows."""
    n_classes, at_home = len(weights.lines), leg.visitors is leg.hosts
    duals = Csr(*(array.copy() for array in leg.duals))
    own_values = np.diff(leg.hosts.slab.indptr[leg.starts[[0, -1]]])[0]
    growth = _count_values(leg.visitors.slab, duals.indices) + 2 * int(own_values)
    new = successor(weights, min(len(weights.data) + growth, max_entries))
    work = _Work(
        OpenClass.allocate(n_columns),
        rng.permutation(n_classes),
        np.empty(len(duals.data) + (1 + at_home) * len(leg.own), "i4"),
        np.empty(n_classes, "i8"),
        np.zeros(2),
    )
    _fill_queue(duals, leg.starts, at_home, rng.integers(2**63, dtype="u8"), work)
    leg, waiting = leg._replace(duals=duals), len(weights.data)
    at_once = max(n_classes * _VALUES_AT_ONCE // (growth + waiting + 1), 1)
    for begin in range(0, n_classes, at_once):
        interrupts.check()
        end = min(begin + at_once, n_classes)
        waiting = _step_classes(weights, new, leg, rules, work, begin, end, waiting)
    Csr(*new[:3]).trim()
    duals.trim()
    return Stepped(new, duals, float(work.tally[0]), bool(work.tally[1]))


@kernel
def _count_values(slab: Slab, rows: np.ndarray) -> int:
    total = 0
    for i in rows:
        total += slab.indptr[i + 1] - slab.indptr[i]
    return total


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
def _step_classes(
    old: Weights,
    new: Weights,
    leg: Leg,
    rules: Rules,
    work: _Work,
    begin: int,
    end: int,
    waiting: int,
) -> int:
    """`waiting` counts the weights of the classes still to come, which must fit too."""
    for line in range(begin, end):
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
                n_fresh = _step_own(~item, leg, leg.scales[c], rules, work, room, n_fresh)
        close_class(work.vector, n_fresh, old, c, new, line)
    if end == len(work.classes):
        _remove_dropped(leg.duals)
    return waiting


@inlined
def _step_rival(
    pair: int, leg: Leg, scale: float, rules: Rules, work: _Work, room: int, n_fresh: int
) -> int:
    """Step α_ic for the open class c."""
    slab, i, alpha = leg.visitors.slab, leg.duals.indices[pair], leg.duals.data[pair]
    target = leg.visitors.targets[i]
    q, box = target.square, rules.box * target.sample_weight
    gradient = 1 + scale * dot(work.vector.w, slab, i) - target.value
    # At large C, scaling W up clears a violation far more cheaply than the loss prices it.
    work.tally[0] += gradient * (min(box - alpha, 1 / q) if gradient > 0 else -alpha)
    stepped = np.float32(min(max(alpha + gradient / (scale * q + target.slope), 0), box))
    if stepped != alpha:
        if n_fresh + slab.indptr[i + 1] - slab.indptr[i] > room:
            work.tally[1] += 1
            return n_fresh
        n_fresh = add(
            work.vector, n_fresh, np.float32(rules.proximal_step * (alpha - stepped)), slab, i
        )
        target.value += target.slope * (stepped - alpha)
        if stepped == 0:
            clear_residue(work.vector.w, np.float32(rules.proximal_step * alpha), slab, i)
    leg.duals.data[pair] = _DROPPED if stepped == 0 and gradient < -_CLEAR else stepped
    return n_fresh


@inlined
def _step_own(
    i: int, leg: Leg, scale: float, rules: Rules, work: _Work, room: int, n_fresh: int
) -> int:
    """Step τ_i, for a row of the open class."""
    slab, target, at = leg.hosts.slab, leg.hosts.targets[i], i - leg.starts[0]
    own, curvature = leg.own[at], scale * target.square
    score = scale * dot(work.vector.w, slab, i)
    step = max(
        (target.value - score) / (curvature + target.slope), (leg.least[at] - score) / curvature
    )
    stepped = np.float32(min(max(own + step, 0), rules.budget * target.sample_weight))
    if stepped != own:
        if n_fresh + slab.indptr[i + 1] - slab.indptr[i] > room:
            work.tally[1] += 1
            return n_fresh
        n_fresh = add(
            work.vector, n_fresh, np.float32(rules.proximal_step * (stepped - own)), slab, i
        )
        if stepped == 0:
            clear_residue(work.vector.w, np.float32(rules.proximal_step * own), slab, i)
        target.value -= target.slope * (stepped - own)
        leg.own[at] = stepped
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
    prefetch(side.targets, i)


@inner
def _remove_dropped(duals: Csr) -> None:
    begin = kept = 0
    for c in range(len(duals.indptr) - 1):
        end = duals.indptr[c + 1]
        for k in range(begin, end):
            duals.indices[kept], duals.data[kept] = duals.indices[k], duals.data[k]
            kept += duals.data[k] != _DROPPED
        begin, duals.indptr[c + 1] = end, kept
