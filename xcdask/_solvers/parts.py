"""Take slabs, their state and their duals from a desk, where an absent parcel is an empty one."""

import numpy as np

from .._graph import Desk, Key
from .._kernels.arrays import ROW_STATE, Csr, Slab
from .._kernels.steps import Side
from .._plan import Block
from . import keys


def load_side(desk: Desk, block: Block, number: int) -> Side:
    """A slab, which may have no rows, and a private copy of its state."""
    if keys.slab(block, number) not in desk:
        nothing = Slab(*Csr.empty(0), np.empty(0, "i4"), np.empty(0, "f4"), np.empty(0, "f4"))
        return Side(nothing, np.empty(0, ROW_STATE))
    slab = Slab(*desk[keys.slab(block, number)])
    if keys.state(block, number) in desk:
        return Side(slab, desk[keys.state(block, number)][0].copy())
    state = np.zeros(len(slab.labels), ROW_STATE)
    state["level"] = 1  # the least own score that clears rivals whose weights are zero
    state["least"] = -np.inf
    return Side(slab, state)


def load_duals(desk: Desk, key: Key, rivals: Block) -> Csr:
    """A slab's duals against a block."""
    return Csr(*desk[key]) if key in desk else Csr.empty(rivals.n_classes)


def put_duals(desk: Desk, key: Key, duals: Csr) -> None:
    """Keep duals, if there are any."""
    desk.put(key, duals if len(duals.data) else None)
