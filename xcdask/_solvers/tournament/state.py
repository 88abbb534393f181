"""The tournament's state, and a task's view of one slab, in which what is absent is empty."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._io.parcels import Arrays
from ..._kernels.arrays import ROW_STATE, Csr, Slab
from ..._kernels.steps import Side
from ..._planning.teams import Block, Team
from ..._runtime.keys import Key, Kind
from ..._runtime.task_state import TaskState
from ..state import SLAB, WEIGHTS

_ROW_STATE_ON_DISK = np.dtype([("total", "f8"), ("own", "f4"), ("level", "f4"), ("least", "f4")])


class _RowsKind(Kind[np.ndarray]):
    def encode(self, value: np.ndarray) -> Arrays:
        return [value.view(_ROW_STATE_ON_DISK)]

    def decode(self, arrays: Arrays) -> np.ndarray:
        return arrays[0].view(ROW_STATE)


ROWS = _RowsKind("state", np.ndarray, ("team", "slab"))  # ROW_STATE for each row
DUALS = Kind("duals", Csr, ("team", "slab", "block"))  # absent if the working set has no pair


def slab_keys(team: Team, number: int, rivals: Sequence[Block]) -> list[Key[Any]]:
    """A slab, its rows' state, and its duals against these blocks."""
    duals = [DUALS(team.first, number, block.first) for block in rivals]
    return [SLAB(team.first, number), ROWS(team.first, number), *duals]


def team_keys(team: Team, rivals: Sequence[Block]) -> list[Key[Any]]:
    """The same for all of a team's slabs, and the blocks' weights."""
    slabs = (key for number in range(team.n_slabs) for key in slab_keys(team, number, rivals))
    return [*(WEIGHTS(block.first) for block in rivals), *slabs]


class OpenSlab:
    """A slab, which may have no rows; a private copy of their state; and the way to their duals."""

    def __init__(self, state: TaskState, team: Team, number: int) -> None:
        self.state, self.team, self.numbers = state, team, (team.first, number)
        slab = state.get(SLAB(*self.numbers)) if number < team.n_slabs else None
        self.slab = slab or Slab.empty()
        self.n_rows = len(self.slab.labels)
        if self.n_rows and (rows := state.get(ROWS(*self.numbers))) is not None:
            self.rows = rows.view("u1").copy().view(ROW_STATE)  # far quicker than field by field
        else:
            self.rows = np.zeros(self.n_rows, ROW_STATE)
            self.rows["multiplier"] = 1  # the least own score that clears rivals of zero weights
            self.rows["least"] = -np.inf

    @property
    def side(self) -> Side:
        """What the kernels take."""
        return Side(self.slab, self.rows)

    def duals(self, rivals: Block) -> Csr:
        """The slab's duals against a block."""
        duals = self.state.get(DUALS(*self.numbers, rivals.first)) if self.n_rows else None
        return duals or Csr.empty(rivals.n_classes)

    def put_duals(self, rivals: Block, duals: Csr) -> None:
        """Replace them."""
        self.state.put(DUALS(*self.numbers, rivals.first), duals if len(duals.data) else None)

    def put_rows(self) -> None:
        """Keep the rows' state."""
        if self.n_rows:
            self.state.put(ROWS(*self.numbers), self.rows)
