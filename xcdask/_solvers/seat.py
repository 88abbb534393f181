"""A slab at a task's desk, where an absent parcel is an empty one."""

import numpy as np

from .._graph.ledger import Desk
from .._kernels.arrays import ROW_STATE, Csr, Slab, Weights
from .._kernels.steps import Side
from .._teams import Block, Team
from . import keys


class Seat:
    """A slab, which may have no rows; a private copy of its state; and the way to its duals."""

    def __init__(self, desk: Desk, team: Team, number: int) -> None:
        self.desk, self.team, self.number = desk, team, number
        self.slab = Slab(*Csr.empty(0), np.empty(0, "i4"), np.empty(0, "f4"), np.empty(0, "f4"))
        if keys.slab(team, number) in desk:
            self.slab = Slab(*desk[keys.slab(team, number)])
        self.n_rows = len(self.slab.labels)
        if keys.state(team, number) in desk:
            (state,) = desk[keys.state(team, number)]
            self.state = state.view("u1").copy().view(ROW_STATE)  # far quicker than field by field
        else:
            self.state = np.zeros(self.n_rows, ROW_STATE)
            self.state["level"] = 1  # the least own score that clears rivals of zero weights
            self.state["least"] = -np.inf

    @property
    def side(self) -> Side:
        """What the kernels take."""
        return Side(self.slab, self.state)

    def duals(self, rivals: Block) -> Csr:
        """The slab's duals against a block."""
        key = keys.duals(self.team, self.number, rivals)
        return Csr(*self.desk[key]) if key in self.desk else Csr.empty(rivals.n_classes)

    def put_duals(self, rivals: Block, duals: Csr) -> None:
        """Keep duals, if there are any."""
        key = keys.duals(self.team, self.number, rivals)
        self.desk.put(key, duals if len(duals.data) else None)

    def put_state(self) -> None:
        """Keep the state."""
        if self.n_rows:
            self.desk.put(keys.state(self.team, self.number), [self.state])


def load_weights(desk: Desk, block: Block) -> Weights:
    """A block's weights."""
    return Weights(*desk[keys.weights(block)])


def load_gains(desk: Desk, n_classes: int) -> np.ndarray:
    """β for all the classes."""
    return desk[keys.GAINS][0] if keys.GAINS in desk else np.ones(n_classes, "f4")
