"""The keys of a fit's parcels. A block goes by its first class, which a split does not change."""

from .._graph import Key
from .._plan import Block


def weights(block: Block) -> Key:
    """The block's `Weights`."""
    return "weights", block.first


def slab(block: Block, number: int) -> Key:
    """One `Slab` of the block's rows. Absent if it has none."""
    return "slab", block.first, number


def state(block: Block, number: int) -> Key:
    """The state of a slab's rows."""
    return "state", block.first, number


def duals(block: Block, number: int, rivals: Block) -> Key:
    """The duals of a slab's rows against a block's classes. Absent if no pair is active."""
    return "duals", block.first, number, rivals.first


def of_slab(block: Block, number: int, *rivals: Block) -> list[Key]:
    """A slab, its state, and its duals against these blocks."""
    return [slab(block, number), state(block, number), *(duals(block, number, r) for r in rivals)]


def of_leg(block: Block, rivals: Block) -> list[Key]:
    """All of a block's slabs, their state, and their duals against a block."""
    return [key for number in range(block.n_slabs) for key in of_slab(block, number, rivals)]
