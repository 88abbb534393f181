"""Build a block's weights from the duals, through all the slabs that have any for it."""

from collections.abc import Callable

import numpy as np

from .._graph.ledger import Desk
from .._kernels.arrays import Csr, Weights
from .._kernels.open_class import with_rows_added
from .._kernels.steps import class_starts
from .._plan import Plan
from .._teams import Block
from . import keys
from .seat import Seat

Shares = Callable[[Seat], tuple[np.ndarray, np.ndarray]]
"""For each row of a slab: its pull on its own class, and the factor of its pushes."""


def with_duals_added(
    desk: Desk, block: Block, plan: Plan, weights: Weights, shares: Shares
) -> tuple[float, Weights]:
    """The sum of the pulls of a block's own rows, and the weights with all pulls and pushes."""
    hint = min(desk.nbytes(keys.weights(block)) // 7 + plan.n_columns, plan.block_entries)
    total = 0.0
    for team in plan.teams:
        at_home = block in plan.blocks_of(team)
        for number in range(team.n_slabs):
            if keys.duals(team, number, block) not in desk and not at_home:
                continue
            seat = Seat(desk, team, number)
            (pulls, pushes), duals = shares(seat), seat.duals(block)
            factors = [duals._replace(data=(-duals.data * pushes[duals.indices]).astype("f4"))]
            if at_home:
                starts = class_starts(seat.slab, *block)
                factors.append(Csr(starts, np.arange(seat.n_rows, dtype="u4"), pulls.astype("f4")))
                total += pulls[starts[0] : starts[-1]].sum()
            for each in factors:
                weights = with_rows_added(weights, seat.slab.rows, each, plan.n_columns, hint)
            del seat  # before the next one is read
    return total, weights
