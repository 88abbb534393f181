"""The tournament's state. A block owns its duals, and a slab its rows' coefficients.

The weights are a sum of rows, and so follow from those two: see `weights`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._io.parcels import Arrays
from ..._kernels.arrays import ROW_STATE, Csr
from ..._kernels.layers import Layers
from ..._kernels.pairs import Report
from ..._planning.plan import Plan
from ..._planning.teams import Block, Team
from ..._runtime.fit_state import Job
from ..._runtime.keys import Keys, Kind
from .losses import AllRivals

Place = tuple[int, int]  # of a slab: its team, and its number
Kinds = Sequence[Kind[Any]]

_ROW_STATE_ON_DISK = np.dtype([("total", "f8"), ("own", "f4"), ("level", "f4"), ("least", "f4")])


class _RowsKind(Kind[np.ndarray]):
    def encode(self, value: np.ndarray) -> Arrays:
        return [value.view(_ROW_STATE_ON_DISK)]

    def decode(self, arrays: Arrays) -> np.ndarray:
        return arrays[0].view(ROW_STATE)


class Aim(NamedTuple):
    """What a slab tells the blocks of its rows, at the start of a round."""

    targets: np.ndarray
    pulls: np.ndarray  # in order of class, with τ as `own`


BY_SLAB, BY_SLAB_AND_BLOCK = ("team", "slab"), ("team", "slab", "block")
_BY_SLAB_AND_TEAM = ("team", "slab", "rivals")
ROWS = _RowsKind("state", np.ndarray, BY_SLAB, travels=True)  # ROW_STATE for each pull
# The working set, paged, with a line for each class: the pairs that have duals, and the rest.
DUALS = Kind("duals", Csr, BY_SLAB_AND_BLOCK)
CANDIDATES = Kind("candidates", Csr, BY_SLAB_AND_BLOCK)
# What a search has found for it, in a part of a slab: a paged pattern, of all the classes.
FOUND = Kind("found", Csr, (*BY_SLAB, "part"), travels=True)

# These follow from the working set, and so no snapshot holds them.
REPORT = Kind("report", Report, BY_SLAB_AND_BLOCK, travels=True)
LAYERS = Kind("layers", Layers, BY_SLAB_AND_BLOCK, travels=True)  # only of label sets
# For each row, against a team: its TEAM_SUMS; and m_i, as int32, when the two teams meet.
SUMS = Kind("sums", np.ndarray, _BY_SLAB_AND_TEAM)
TOUCHING = Kind("touching", np.ndarray, _BY_SLAB_AND_TEAM)


@dataclass(frozen=True)
class Problem:
    """What all of a fit's tasks have in common."""

    loss: AllRivals
    spreads: bool  # a row's τ may exceed the sum of its duals: see `dual`
    plan: Plan
    slabs: list[Place]  # those that have rows
    rebuilds: bool  # no weights are stored

    @property
    def box(self) -> float:
        """The most that a dual of a row with s_i = 1 may be."""
        return self.loss.bounds(self.plan.n_classes)[0]

    @property
    def n_worst(self) -> int:
        """How many of its rivals a row pays for, or 0 if it pays for them all."""
        return self.loss.n_worst(self.plan.n_classes)

    def slabs_of(self, team: Team) -> list[Place]:
        """Those with a team's rows."""
        return [place for place in self.slabs if place[0] == team.first]

    def in_turns(self, slabs: list[Place]) -> list[list[Place]]:
        """As many as a task holds at once. Even with none, there is one turn."""
        size = self.plan.slabs_at_once
        return [slabs[at : at + size] for at in range(0, len(slabs) or 1, size)]

    def keys(
        self,
        kinds: Kinds,
        slabs: Sequence[Place] | None = None,
        blocks: Sequence[Block] | None = None,
    ) -> Keys:
        """Those of these kinds, for some slabs and blocks; by default, for all."""
        slabs = self.slabs if slabs is None else slabs
        firsts = [block.first for block in (self.plan.blocks if blocks is None else blocks)]
        keys: Keys = []
        for kind in kinds:
            if kind.numbers == BY_SLAB:
                keys += [kind(*place) for place in slabs]
            elif kind.numbers == BY_SLAB_AND_BLOCK:
                keys += [kind(*place, first) for place in slabs for first in firsts]
            elif kind.numbers == _BY_SLAB_AND_TEAM:
                keys += [kind(*place, team.first) for place in slabs for team in self.plan.teams]
            else:
                keys += map(kind, firsts) if kind.numbers else [kind()]
        return keys

    def slab_job(self, task: Callable[..., Any], place: Place, reads: Kinds, writes: Kinds) -> Job:
        """`task(state, place, problem)`, with what there is of these kinds for the slab."""
        call, keys = partial(task, place=place, problem=self), partial(self.keys, slabs=[place])
        return Job(call, keys(reads), keys(writes), ROWS(*place))

    def block_job(
        self, task: Callable[..., Any], block: Block, reads: Kinds, writes: Kinds | None
    ) -> Job:
        """`task(state, block, problem)`, with what there is of these kinds for the block."""
        call, keys = partial(task, block=block, problem=self), partial(self.keys, blocks=[block])
        return Job(call, keys(reads), None if writes is None else keys(writes), block)

    def slab_jobs(self, task: Callable[..., Any], reads: Kinds, writes: Kinds) -> list[Job]:
        """One for each slab."""
        return [self.slab_job(task, place, reads, writes) for place in self.slabs]

    def block_jobs(
        self,
        task: Callable[..., Any],
        reads: Kinds,
        writes: Kinds | None,
        scales: np.ndarray | None = None,
    ) -> list[Job]:
        """One for each block. Any `scales` are passed on, for the block's own classes."""
        return [
            self.block_job(
                task if scales is None else partial(task, scales=scales[block.classes]),
                block,
                reads,
                writes,
            )
            for block in self.plan.blocks
        ]


def copy_records(records: np.ndarray) -> np.ndarray:
    """A copy, far quicker than one made field by field."""
    return records.view("u1").copy().view(records.dtype)
