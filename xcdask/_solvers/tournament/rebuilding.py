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
from ..state import SLAB, WEIGHTS
from .state import DUALS, OpenSlab


class Shares(NamedTuple):
    """How much of each row of a slab goes into the weights."""

    own: np.ndarray  # its factor in its own class
    rivals: np.ndarray  # the factor of its duals in theirs


def with_duals_added(
    state: TaskState,
    block: Block,
    plan: Plan,
    weights: Weights,
    shares: Callable[[OpenSlab], Shares],
) -> tuple[float, Weights]:
    """The sum of the `own` shares of a block's rows, and the weights with all shares added."""
    hint = min(state.parcel(WEIGHTS(block.first)).nbytes // 7 + plan.n_columns, plan.block_entries)
    total = 0.0
    for team in plan.teams:
        at_home = block in plan.blocks_of(team)
        for number in range(team.n_slabs):
            if SLAB(team.first, number) not in state or (
                DUALS(team.first, number, block.first) not in state and not at_home
            ):
                continue
            opened = OpenSlab(state, team, number)
            (own, rivals), duals = shares(opened), opened.duals(block)
            factors = [duals._replace(data=(-duals.data * rivals[duals.indices]).astype("f4"))]
            if at_home:
                starts = class_starts(opened.slab, *block)
                factors.append(Csr(starts, np.arange(opened.n_rows, dtype="u4"), own.astype("f4")))
                total += own[starts[0] : starts[-1]].sum()
            for each in factors:
                weights = with_rows_added(weights, opened.slab.rows, each, plan.n_columns, hint)
            del opened  # before the next one is read
    return total, weights
