"""The keys of a fit's parcels. Teams and blocks go by their first class."""

from collections.abc import Sequence

from .._graph.ledger import Key
from .._teams import Block, Team

SHARED: Key = ("shared", 0)  # the vector that is added to every class's weights, if there is one
GAINS: Key = ("gains", 0)  # β_c for every class, if they are not all 1
INERTIA: Key = ("inertia", 0)  # κ, once it has been over 1
DRIFT: Key = ("drift", 0)  # see `recentring`


def weights(block: Block) -> Key:
    """The block's `Weights`."""
    return "weights", block.first


def slab(team: Team, number: int) -> Key:
    """One `Slab` of the team's rows. Absent if it has none."""
    return "slab", team.first, number


def state(team: Team, number: int) -> Key:
    """The state of a slab's rows."""
    return "state", team.first, number


def duals(team: Team, number: int, rivals: Block) -> Key:
    """The duals of a slab's rows against a block's classes. Absent if no pair is active."""
    return "duals", team.first, number, rivals.first


def of_slab(team: Team, number: int, rivals: Sequence[Block]) -> list[Key]:
    """A slab, its state, and its duals against these blocks."""
    return [slab(team, number), state(team, number), *(duals(team, number, r) for r in rivals)]


def of_leg(team: Team, rivals: Sequence[Block]) -> list[Key]:
    """All of a team's slabs, their state, duals against these blocks, the blocks and gains."""
    slabs = (key for number in range(team.n_slabs) for key in of_slab(team, number, rivals))
    return [GAINS, *map(weights, rivals), *slabs]
