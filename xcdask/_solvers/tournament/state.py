"""The tournament's state. A block owns its weights and duals, and a slab its rows' multipliers."""

from typing import NamedTuple

import numpy as np

from ..._io.parcels import Arrays
from ..._kernels.arrays import ROW_STATE, Csr, Slab
from ..._kernels.pairs import Report
from ..._kernels.steps import class_starts
from ..._planning.teams import Block, Team
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import SLAB

Place = tuple[int, int]  # of a slab: its team, and its number

_ROW_STATE_ON_DISK = np.dtype([("total", "f8"), ("own", "f4"), ("level", "f4"), ("least", "f4")])


class _RowsKind(Kind[np.ndarray]):
    def encode(self, value: np.ndarray) -> Arrays:
        return [value.view(_ROW_STATE_ON_DISK)]

    def decode(self, arrays: Arrays) -> np.ndarray:
        return arrays[0].view(ROW_STATE)


class OwnReport(NamedTuple):
    """What a block tells a slab of its own rows there, which follow those of the blocks before."""

    own: np.ndarray  # float32: τ_i
    penalties: np.ndarray  # float32: ρ_i q_i
    targets: np.ndarray  # float32: the block's own copies of ζ_i, from which it may step on


_SLAB_AND_BLOCK = ("team", "slab", "block")
ROWS = _RowsKind("state", np.ndarray, ("team", "slab"), travels=True)  # ROW_STATE for each row
DUALS = Kind("duals", Csr, _SLAB_AND_BLOCK)  # absent if the working set has no pair

# These follow from the duals, and so no snapshot holds them.
REPORT = Kind("report", Report, _SLAB_AND_BLOCK, travels=True)
OWN_REPORT = Kind("own", OwnReport, _SLAB_AND_BLOCK, travels=True)
# For each row, against a team: its TEAM_SUMS; and m_i, as int32, when the two teams meet.
SUMS = Kind("sums", np.ndarray, ("team", "slab", "rivals"), travels=True)
TOUCHING = Kind("touching", np.ndarray, ("team", "slab", "rivals"), travels=True)


def places(fit: Fit, *teams: Team) -> list[Place]:
    """Of the slabs that have rows: those of these teams, or of all."""
    every = ((team.first, n) for team in teams or fit.plan.teams for n in range(team.n_slabs))
    return [place for place in every if SLAB(*place) in fit.state]


def copy_rows(rows: np.ndarray) -> np.ndarray:
    """A copy of ROW_STATE, far quicker than one made field by field."""
    return rows.view("u1").copy().view(ROW_STATE)


def own_rows(slab: Slab, block: Block) -> slice:
    """The rows of a block's classes."""
    return slice(*class_starts(slab, *block)[[0, -1]].tolist())


def load_duals(state: TaskState, place: Place, block: Block) -> Csr:
    """A slab's duals against a block."""
    return state.get(DUALS(*place, block.first)) or Csr.empty(block.n_classes)


def put_duals(
    state: TaskState, place: Place, block: Block, duals: Csr, slab: Slab, box: float
) -> None:
    """Replace them, and report them to the slab."""
    state.put(DUALS(*place, block.first), duals if len(duals.data) else None)
    state.put(REPORT(*place, block.first), Report.of(duals, slab, box, own_rows(slab, block)))
