"""What the rank loss keeps, besides the weights and the duals. There is one team, numbered 0."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...._kernels.arrays import Csr, Slab
from ...._kernels.layers import Layers
from ...._kernels.slab_sets import SlabSets
from ...._planning.plan import Plan
from ...._planning.teams import Block
from ...._runtime.fit_state import Job
from ...._runtime.keys import Keys, Kind
from ...._runtime.task_state import TaskState
from ...state import SETS, SLAB, WEIGHTS
from ..state import DUALS, Place

Kinds = Sequence[Kind[Any]]


class Pulls(NamedTuple):
    """The state of a slab's rows."""

    own: np.ndarray  # float32 (places,): τ_ip
    multipliers: np.ndarray  # float32 (places,)
    least: np.ndarray  # float32 (rows,): the least score of any of a row's labels


_SLAB, _SLAB_AND_BLOCK = ("team", "slab"), ("team", "slab", "block")
PULLS = Kind("pulls", Pulls, _SLAB, travels=True)
LAYERS = Kind("layers", Layers, _SLAB_AND_BLOCK, travels=True)  # which follow from the duals


class Rows(NamedTuple):
    """A slab with its label sets."""

    slab: Slab
    sets: SlabSets
    boxes: np.ndarray  # float64 (rows,): U_i = C s_i / |Y_i|

    def at_zero(self, n_classes: int) -> float:
        """The loss at W = 0."""
        sizes = self.slab.labels.astype("f8")
        return float(np.sum(self.boxes * sizes * (n_classes - sizes)))


@dataclass(frozen=True)
class Problem:
    """What all of a fit's tasks have in common."""

    C: float
    plan: Plan
    places: list[Place]

    def keys(self, kinds: Kinds, place: Place | None = None, block: Block | None = None) -> Keys:
        """All of these kinds; or just those of one slab, or of one block."""
        keys: Keys = []
        for kind in kinds:
            slabs = ([place] if place else self.places) if "slab" in kind.numbers else [()]
            blocks = [block] if block else self.plan.blocks
            firsts = [each[:1] for each in blocks] if "block" in kind.numbers else [()]
            keys += [kind(*slab, *first) for slab in slabs for first in firsts]
        return keys

    def slab_jobs(self, task: Callable[..., Any], reads: Kinds, writes: Kinds) -> list[Job]:
        """One for each slab, which may also read its rows and their state."""
        return [
            Job(
                partial(task, place=place, problem=self),
                self.keys([SLAB, SETS, PULLS, *reads], place),
                self.keys(writes, place),
                PULLS(*place),
            )
            for place in self.places
        ]

    def block_jobs(self, task: Callable[..., Any], reads: Kinds, writes: Kinds) -> list[Job]:
        """One for each block, which may also read its weights and duals, and all the rows."""
        return [
            Job(
                partial(task, block=block, problem=self),
                self.keys([SLAB, SETS, WEIGHTS, DUALS, *reads], block=block),
                self.keys(writes, block=block),
                block,
            )
            for block in self.plan.blocks
        ]

    def rows(self, state: TaskState, place: Place) -> Rows:
        """Read a slab. Its `labels` are the sizes of the sets."""
        slab = state[SLAB(*place)]
        boxes = self.C * slab.sample_weights.astype("f8") / np.maximum(slab.labels, 1)
        return Rows(slab, state[SETS(*place)], boxes)

    def added_layers(
        self, state: TaskState, place: Place, kind: Kind[Layers], n_places: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """A slab's L, and how many blocks have a share in each layer."""
        totals, touching = np.zeros(n_places), np.zeros(n_places, "i4")
        for key in self.keys([kind], place):
            places, part = state[key]
            totals[places] += part
            touching[places] += 1
        return totals, touching

    def by_place(self, state: TaskState, keys: Keys, sets: SlabSets) -> np.ndarray:
        """What the blocks have each put for their own classes' places, in the order of the rows."""
        values = np.empty(len(sets.places), "f4")
        values[sets.places] = np.concatenate([state[key] for key in keys])
        return values


def put_duals(state: TaskState, place: Place, block: Block, duals: Csr, rows: Rows) -> None:
    """Replace them, and report them to the slab."""
    state.put(DUALS(*place, block.first), duals if len(duals.data) else None)
    state.put(LAYERS(*place, block.first), Layers.of(duals, rows.sets, rows.boxes))
