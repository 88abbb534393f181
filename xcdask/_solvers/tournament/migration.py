"""Bring the state of a checkpoint of version 1 or 2 into today's kinds.

Those held every block's weights, whole. Their duals already read as a paged value of one page.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._kernels.arrays import ROW_STATE, Csr
from ..._planning.teams import Block
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import VECTORS, WEIGHTS
from .slabs import FACTS, load_facts
from .state import BY_SLAB, ROWS, Place, Problem
from .weights import put_weights


class _Pulls(NamedTuple):
    """The rank loss's state of a slab."""

    own: np.ndarray  # for each place
    multipliers: np.ndarray
    least: np.ndarray  # for each row


_PULLS = Kind("pulls", _Pulls, BY_SLAB)
KINDS: tuple[Kind[Any], ...] = WEIGHTS, _PULLS


def migrate(fit: Fit, problem: Problem) -> None:
    """Add the jobs, if the state has any of the KINDS."""
    if fit.state.keys(WEIGHTS):
        fit.state.add("restore", problem.block_jobs(_vectors, [WEIGHTS], [VECTORS]))
    if fit.state.keys(_PULLS):
        fit.state.add("restore", problem.slab_jobs(_rows, [*FACTS, _PULLS], [ROWS]))
    fit.state.forget(*KINDS)


def _vectors(state: TaskState, block: Block, problem: Problem) -> None:
    in_order = Csr.of(state[WEIGHTS(block.first)].matrix(problem.plan.n_columns))
    put_weights(state, VECTORS(block.first), problem, iter([(block, in_order)]))


def _rows(state: TaskState, place: Place, problem: Problem) -> None:
    pulls, sets = state[_PULLS(*place)], load_facts(state, place).sets
    rows = np.empty(len(sets.places), ROW_STATE)
    rows["total"] = rows["own"] = pulls.own[sets.places]
    rows["multiplier"], rows["least"] = pulls.multipliers[sets.places], pulls.least[sets.rows]
    state.put(ROWS(*place), rows)
