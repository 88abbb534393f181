"""Scan a slab against a block, to find each row the rivals that are worth stepping."""

from collections.abc import Iterator

import numpy as np

from .._kernels.arrays import Csr, Slab, Weights
from .._kernels.panels import panels
from .._kernels.rivals import admitted, hide_own_class, keep_best, shortlists
from .._kernels.scan import Scores, scan
from .._kernels.steps import Rules, Side, targets
from .._plan import Block, Plan

_NEW_RIVALS = 24  # a row may gain this many in a pass, and twice as many again as it has
_DEPTH = 8  # `least` follows the score this many places below the rivals at their bound
_CAUTION = 0.25  # and stays this share of it lower, since scores shrink as training goes on


def scout(
    side: Side, duals: Csr, weights: Weights, block: Block, plan: Plan, rules: Rules
) -> tuple[Csr, bool]:
    """The duals with new pairs admitted, and whether there was room for all that were wanted.

    Where every rival counts, the scan of the rows' own block also renews their `least`. At the
    optimum, a rival whose dual is not at its bound scores at most the own score less 1.
    """
    best, has_room = rival_shortlists(side, duals, plan)
    n_rows = len(side.state)
    at_home = block.first <= side.slab.labels[0] < block.first + block.n_classes
    guarded = at_home and rules.budget >= rules.box * (plan.n_classes - 1)
    bound = duals.data >= (0.999 * rules.box * side.slab.weights)[duals.indices]
    depths = (_DEPTH + np.bincount(duals.indices[bound], minlength=n_rows)) * guarded
    strongest = shortlists(depths, np.full(n_rows, -np.inf))
    for scores in scan_block(side.slab, weights, block, plan):
        keep_best(scores, best)
        keep_best(scores, strongest)
    if guarded:
        weakest = strongest.data[strongest.indptr[:-1]]
        side.state["least"] = 1 + weakest - _CAUTION * np.abs(weakest)
    return admitted(duals, best, block.first), has_room


def rival_shortlists(side: Side, duals: Csr, plan: Plan) -> tuple[Csr, bool]:
    """Room for each row's strongest violators in a block, and whether memory allows it all.

    The quota grows with the rivals that a row has, since at small C it can need thousands.
    """
    n_classes = len(duals.indptr) - 1
    n_active = np.bincount(duals.indices[duals.data > 0], minlength=len(side.state))
    sizes = np.minimum(3 * n_active + max(_NEW_RIVALS // len(plan.blocks), 2), n_classes)
    room, wanted = plan.duals_entries - len(duals.data), int(sizes.sum())
    has_room = wanted <= room or n_classes == 1
    if not has_room:
        sizes = sizes * max(room, 0) // wanted
    return shortlists(sizes, targets(side) - 1), has_room


def scan_block(slab: Slab, weights: Weights, block: Block, plan: Plan) -> Iterator[Scores]:
    """The scores of a slab's rows against their rivals in a block."""
    for scores in scan(slab.rows, panels(weights, block.first, plan.n_columns, plan.block_bytes)):
        hide_own_class(scores, slab.labels)
        yield scores
