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

Where many classes have almost the same row, its duals must climb far, and do so only as τ and α
take turns. So the larger τ_i q_i is, the more often τ_i is stepped, and the smaller is ρ_i.

A row knows only its active rivals. If its own score sank below 1 plus the scores of the others,
thousands of margins would be violated at once, and a few such rows would spoil the certificate.
So each scan leaves a bound, `least`, that is slack at the optimum, and τ_i is raised to meet it.
For the same reason a class ends its home match, the last of a pass, by stepping its τ again.

A regulariser may have v_c = w_c / β_c stored, for a *scale* β_c. The curvature is (β_c + ρ) q_i.
Under a proximal term (`tournament.proximal`), a step sees q_i / κ, and w_c takes 1 / κ of it.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .arrays import Csr, Slab, Weights
from .jit import inlined, kernel
from .open_class import (
    add,
    clear_residue,
    close_class,
    dot,
    fetch,
    open_class,
)
from .queue import CLEAR, DROPPED, Stepped, Work, count_values
from .simd import prefetch
from .targets import Rules, Side


class Leg(NamedTuple):
    """The visitors' rows meet a block of the hosts' classes. At home the two sides are the same."""

    visitors: Side
    hosts: Side
    duals: Csr  # of the visitors' rows against the block
    starts: np.ndarray  # of each class's rows among the hosts', and the end of the last one's
    own: np.ndarray  # float32: τ_i of those rows, which steps change in place
    least: np.ndarray  # float32: their least own scores
    scales: np.ndarray  # float32 (the block's classes,)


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
    leg = leg._replace(duals=Csr(*(array.copy() for array in leg.duals)))
    own_values = np.diff(leg.hosts.slab.indptr[leg.starts[[0, -1]]])[0]
    growth = count_values(leg.visitors.slab, leg.duals.indices) + 2 * int(own_values)
    sizes = leg.own * leg.hosts.targets["square"][leg.starts[0] : leg.starts[-1]]
    # A τ of many plain steps is likely to have much further to go.
    turns = sizes * (1 + sizes.astype("f8"))
    work = Work.shuffled(leg.duals, leg.starts, turns, leg.visitors is leg.hosts, n_columns, rng)
    return work.run(partial(_step_classes, leg, rules), weights, leg.duals, growth, max_entries)


@kernel
def _step_classes(
    leg: Leg,
    rules: Rules,
    old: Weights,
    new: Weights,
    work: Work,
    begin: int,
    end: int,
    waiting: int,
) -> int:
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
    return waiting


@inlined
def _step_rival(
    pair: int, leg: Leg, scale: float, rules: Rules, work: Work, room: int, n_fresh: int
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
    leg.duals.data[pair] = DROPPED if stepped == 0 and gradient < -CLEAR else stepped
    return n_fresh


@inlined
def _step_own(
    i: int, leg: Leg, scale: float, rules: Rules, work: Work, room: int, n_fresh: int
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
    """Start loading the rows of later steps: first which and where they are, then their values."""
    last = len(queue) - 1
    prefetch(leg.duals.indices, queue[min(k + 24, last)])
    prefetch(leg.duals.data, queue[min(k + 24, last)])
    far, near = queue[min(k + 12, last)], queue[min(k + 6, last)]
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
    prefetch(side.slab.indptr, i + 1)
    prefetch(side.targets, i)
