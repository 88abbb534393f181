"""Build a block's weights from the duals, through all the slabs that have any for it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._kernels.arrays import Csr, Weights
from ..._kernels.open_class import with_rows_added
from ..._kernels.steps import class_starts
from ..._planning.plan import Plan
from ..._planning.teams import Block
from ..._runtime.task_state import TaskState
from ..state import WEIGHTS
from .excerpts import load_slab
from .state import Place, load_duals


class Shares(NamedTuple):
    """How much of each row of a slab goes into the weights."""

    own: np.ndarray  # its factor in its own class
    rivals: np.ndarray  # the factor of its duals in theirs


def with_duals_added(
    state: TaskState,
    block: Block,
    plan: Plan,
    weights: Weights,
    slabs: list[Place],
    shares: Callable[[Place], Shares],
) -> tuple[float, Weights]:
    """The sum of the `own` shares of a block's rows, and the weights with all shares added."""
    hint = min(state.parcel(WEIGHTS(block.first)).nbytes // 7 + plan.n_columns, plan.block_entries)
    total = 0.0
    for place in slabs:
        slab, duals, (own, rivals) = (
            load_slab(state, place, block),
            load_duals(state, place, block),
            shares(place),
        )
        starts = class_starts(slab, *block)
        rows = np.arange(starts[0], starts[-1], dtype="u4")
        total += own[rows].sum()
        against = duals._replace(data=(-duals.data * rivals[duals.indices]).astype("f4"))
        towards = Csr(starts - starts[0], rows, own[rows].astype("f4"))
        if len(against.data) or len(towards.data):
            weights = with_rows_added(weights, slab.rows, against, towards, plan.n_columns, hint)
        del slab  # before the next one is read
    return total, weights
