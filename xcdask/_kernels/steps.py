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
take turns. So the larger τ_i q_i is, the more often τ_i is stepped.

A row whose own score has been knocked down violates many margins at once. So τ_i is also raised to
keep that score at its `least` (see `tournament.floors`), and a class ends its home match, the last
of a pass, by stepping its τ again.

A regulariser may have v_c = w_c / β_c stored, for a *scale* β_c. The curvature is (β_c + ρ) q_i.
Under a proximal term (`tournament.proximal`), a step sees q_i / κ, and w_c takes 1 / κ of it.
"""

from typing import Any

import numpy as np

from .jit import inlined, kernel
from .open_class import Summands, add, clear_residue, dot, fetch, open_class
from .pairs import DROPPED
from .queue import Leg, Rules, Side, Steps, close_line
from .simd import prefetch

# A block's private copy of what it needs of a row: ζ_i, m_i ρ_i q_i, q_i and s_i.
TARGET = np.dtype([("value", "f4"), ("slope", "f4"), ("square", "f4"), ("sample_weight", "f4")])
PULL = np.dtype([("own", "f4"), ("least", "f4")])  # τ_i, and the least own score


@kernel
def step_classes(
    leg: Leg, rules: Rules, summands: Summands, work: Steps, begin: int, end: int
) -> None:
    """Step some of the work's classes against their pairs, and their own rows."""
    for c in range(begin, end):
        n_fresh = open_class(work.vector, summands, c)
        for k in range(work.ends[c - 1] if c else 0, work.ends[c]):
            _look_ahead(work.queue, k, leg)
            item = work.queue[k]
            if item >= 0:
                n_fresh = _step_rival(item, leg, leg.scales[c], rules, work, n_fresh)
            else:
                n_fresh = _step_own(np.uint32(~item), leg, leg.scales[c], rules, work, n_fresh)
        close_line(work, n_fresh, summands, c)


@inlined
def _step_rival(pair: int, leg: Leg, scale: float, rules: Rules, work: Steps, n_fresh: int) -> int:
    """Step α_ic for the open class c."""
    rows, i, alpha = leg.visitors.rows, leg.pairs.indices[pair], leg.pairs.data[pair]
    target = leg.visitors.targets[i]
    q, box = target.square, rules.box * target.sample_weight
    gradient = 1 + scale * dot(work.vector.w, rows, i) - target.value
    # At large C, scaling W up clears a violation far more cheaply than the loss prices it.
    work.residual[0] += gradient * (min(box - alpha, 1 / q) if gradient > 0 else -alpha)
    stepped = np.float32(min(max(alpha + gradient / (scale * q + target.slope), 0), box))
    if stepped != alpha:
        change = np.float32(rules.proximal_step * (alpha - stepped))
        n_fresh = add(work.vector, n_fresh, change, rows, i)
        target.value += target.slope * (stepped - alpha)
        if stepped == 0 and work.stores:
            clear_residue(work.vector.w, change, rows, i)
    leg.pairs.data[pair] = DROPPED if stepped == 0 and gradient < -rules.near else stepped
    return n_fresh


@inlined
def _step_own(i: Any, leg: Leg, scale: float, rules: Rules, work: Steps, n_fresh: int) -> int:
    """Step τ_i, for a row of the open class."""
    rows, target, pull = leg.hosts.rows, leg.hosts.targets[i], leg.pulls[i - leg.starts[0]]
    own, curvature = pull.own, scale * target.square
    score = scale * dot(work.vector.w, rows, i)
    step = max(
        (target.value - score) / (curvature + target.slope), (pull.least - score) / curvature
    )
    stepped = np.float32(min(max(own + step, 0), rules.budget * target.sample_weight))
    if stepped != own:
        change = np.float32(rules.proximal_step * (stepped - own))
        n_fresh = add(work.vector, n_fresh, change, rows, i)
        if stepped == 0 and work.stores:
            clear_residue(work.vector.w, change, rows, i)
        target.value -= target.slope * (stepped - own)
        pull.own = stepped
    return n_fresh


@inlined
def _look_ahead(queue: np.ndarray, k: int, leg: Leg) -> None:
    """Start loading the rows of later steps: first which and where they are, then their values."""
    last = len(queue) - 1
    prefetch(leg.pairs.indices, queue[min(k + 24, last)])
    prefetch(leg.pairs.data, queue[min(k + 24, last)])
    far, near = queue[min(k + 12, last)], queue[min(k + 6, last)]
    if far >= 0:
        _fetch_state(leg.visitors, leg.pairs.indices[far])
    else:
        _fetch_state(leg.hosts, np.uint32(~far))
    if near >= 0:
        fetch(leg.visitors.rows, leg.pairs.indices[near])
    else:
        fetch(leg.hosts.rows, np.uint32(~near))


@inlined
def _fetch_state(side: Side, i: Any) -> None:
    prefetch(side.rows.indptr, i)
    prefetch(side.rows.indptr, i + 1)
    prefetch(side.targets, i)
