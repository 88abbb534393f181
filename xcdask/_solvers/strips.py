"""Dense matrices the size of W, for regularisers that tie the classes together column by column.

The losses are stepped by block of classes, and such a regulariser by *strip* of columns. A matrix
passes from one kind of task to the other as *cells*, one for each block and strip.

The two are joined by Douglas-Rachford splitting (ADMM), with a penalty ρ. Each round of it is

    W = the minimum of  loss(W) + ½ ρ ‖W − P‖²,  where the *prior* P is 2 Z − S
    S ← S + a (W − Z)
    Z ← the minimum of  R(Z) + ½ ρ ‖Z − S‖²

The first line is a plain SVM that starts from P and not from zero, and one pass on it is enough.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._graph.ledger import Desk, Job, Key, Ledger
from .._plan import Plan
from .._teams import Block

_RELAXATION = 1.5  # a
_STRIP_BYTES = 16  # a strip's task holds ten float32 copies, and has over three blocks' room


class Strip(NamedTuple):
    """A run of columns."""

    first: int
    n_columns: int

    @property
    def key(self) -> Key:
        """Its S and Z. Absent while they are zero."""
        return "strip", self.first


def strips(plan: Plan) -> list[Strip]:
    """Enough for the workers to share, and narrow enough for a task's memory."""
    n_tasks = 2 * len(plan.blocks if plan.needs.one_team else plan.teams)
    shared = -(-plan.n_columns // n_tasks)
    width = max(min(shared, plan.block_bytes // (_STRIP_BYTES * plan.needs.dense_height)), 1)
    return [Strip(j, min(width, plan.n_columns - j)) for j in range(0, plan.n_columns, width)]


def block_cells(block: Block, plan: Plan) -> list[Key]:
    """The keys of a block's cells."""
    return [("cell", strip.first, block.first) for strip in strips(plan)]


def strip_cells(strip: Strip, plan: Plan) -> list[Key]:
    """The keys of a strip's cells."""
    return [("cell", strip.first, block.first) for block in plan.blocks]


def load_block(desk: Desk, block: Block, plan: Plan) -> np.ndarray:
    """A block's classes by all the columns. Absent cells are zero."""
    matrix = np.zeros((block.n_classes, plan.n_columns), "f4")
    for key, (first, width) in zip(block_cells(block, plan), strips(plan), strict=True):
        if key in desk:
            matrix[:, first : first + width] = desk[key][0].reshape(-1, width)
    return matrix


def put_block(desk: Desk, block: Block, plan: Plan, matrix: np.ndarray) -> None:
    """Cut a block's matrix into its cells."""
    for key, (first, width) in zip(block_cells(block, plan), strips(plan), strict=True):
        desk.put(key, [matrix[:, first : first + width].flatten()])


def load_strip(desk: Desk, strip: Strip, plan: Plan) -> np.ndarray:
    """All the classes by a strip's columns."""
    cells = [desk[key][0] for key in strip_cells(strip, plan)]
    return np.concatenate(cells).reshape(-1, strip.n_columns)


def put_strip(desk: Desk, strip: Strip, plan: Plan, matrix: np.ndarray) -> None:
    """Cut a strip's matrix into its cells."""
    for key, block in zip(strip_cells(strip, plan), plan.blocks, strict=True):
        desk.put(key, [matrix[block.classes].flatten()])


class Split(NamedTuple):
    """A strip of S and of Z."""

    S: np.ndarray
    Z: np.ndarray

    @classmethod
    def load(cls, desk: Desk, strip: Strip, plan: Plan) -> "Split":
        """As the last round left them."""
        if strip.key not in desk:
            return cls(*np.zeros((2, plan.n_classes, strip.n_columns), "f4"))
        return cls(*(array.reshape(-1, strip.n_columns) for array in desk[strip.key]))

    def put(self, desk: Desk, strip: Strip) -> None:
        """Keep them for the next round."""
        desk.put(strip.key, [array.ravel() for array in self])

    def prior(self) -> np.ndarray:
        """P."""
        return 2 * self.Z - self.S

    def next_S(self, W: np.ndarray) -> np.ndarray:
        """S after a pass that ended at W."""
        return self.S + np.float32(_RELAXATION) * (W - self.Z)


def for_strips(
    ledger: Ledger, plan: Plan, name: str, task: Callable[..., Any], *others: Key
) -> list[Any]:
    """Run `task(desk, strip, plan)` for each strip."""
    jobs = [
        Job(partial(task, strip=strip, plan=plan), [strip.key, *strip_cells(strip, plan), *others])
        for strip in strips(plan)
    ]
    return ledger.run(name, jobs)
