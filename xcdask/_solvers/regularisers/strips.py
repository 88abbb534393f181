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

from ..._planning.plan import Plan
from ..._planning.teams import Block
from ..._runtime.fit_state import Job
from ..._runtime.keys import Key, Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit

_RELAXATION = 1.5  # a

CELL = Kind("cell", np.ndarray, ("strip", "block"), travels=True)  # flat: classes by columns


class Strip(NamedTuple):
    """A run of columns."""

    first: int
    n_columns: int


def strips(plan: Plan) -> list[Strip]:
    """All of them, in order."""
    width = plan.strip_width
    return [Strip(j, min(width, plan.n_columns - j)) for j in range(0, plan.n_columns, width)]


def block_cells(block: Block, plan: Plan) -> list[Key[np.ndarray]]:
    """The keys of a block's cells."""
    return [CELL(strip.first, block.first) for strip in strips(plan)]


def strip_cells(strip: Strip, plan: Plan) -> list[Key[np.ndarray]]:
    """The keys of a strip's cells."""
    return [CELL(strip.first, block.first) for block in plan.blocks]


def load_block(state: TaskState, block: Block, plan: Plan) -> np.ndarray:
    """A block's classes by all the columns. Absent cells are zero."""
    matrix = np.zeros((block.n_classes, plan.n_columns), "f4")
    for key, (first, width) in zip(block_cells(block, plan), strips(plan), strict=True):
        if key in state:
            matrix[:, first : first + width] = state[key].reshape(-1, width)
    return matrix


def put_block(state: TaskState, block: Block, plan: Plan, matrix: np.ndarray) -> None:
    """Cut a block's matrix into its cells."""
    for key, (first, width) in zip(block_cells(block, plan), strips(plan), strict=True):
        state.put(key, matrix[:, first : first + width].flatten())


def load_strip(state: TaskState, strip: Strip, plan: Plan) -> np.ndarray:
    """All the classes by a strip's columns."""
    cells = [state[key] for key in strip_cells(strip, plan)]
    return np.concatenate(cells).reshape(-1, strip.n_columns)


def put_strip(state: TaskState, strip: Strip, plan: Plan, matrix: np.ndarray) -> None:
    """Cut a strip's matrix into its cells."""
    for key, block in zip(strip_cells(strip, plan), plan.blocks, strict=True):
        state.put(key, matrix[block.classes].flatten())


class Iterates(NamedTuple):
    """A strip of S and of Z, each classes by columns but flat."""

    S: np.ndarray
    Z: np.ndarray

    @classmethod
    def load(cls, state: TaskState, strip: Strip, plan: Plan) -> "Iterates":
        """As the last round left them, and not flat."""
        zeros = cls(*np.zeros((2, plan.n_classes * strip.n_columns), "f4"))
        flat = state.get(ITERATES(strip.first)) or zeros
        return cls(*(array.reshape(-1, strip.n_columns) for array in flat))

    def put(self, state: TaskState, strip: Strip) -> None:
        """Keep them for the next round."""
        state.put(ITERATES(strip.first), Iterates(self.S.ravel(), self.Z.ravel()))

    def prior(self) -> np.ndarray:
        """P."""
        return 2 * self.Z - self.S

    def next_S(self, W: np.ndarray) -> np.ndarray:
        """S after a pass that ended at W."""
        return self.S + np.float32(_RELAXATION) * (W - self.Z)


ITERATES = Kind("strip", Iterates, ("strip",))  # absent while they are zero


def strip_keys(strip: Strip, plan: Plan) -> list[Key[Any]]:
    """A strip's iterates and cells."""
    return [ITERATES(strip.first), *strip_cells(strip, plan)]


def for_strips(fit: Fit, name: str, task: Callable[..., Any], *others: Key[Any]) -> list[Any]:
    """Run `task(state, strip, plan)` for each strip."""
    jobs = [
        Job(
            partial(task, strip=strip, plan=fit.plan),
            [*strip_keys(strip, fit.plan), *others],
            owner=ITERATES(strip.first),
        )
        for strip in strips(fit.plan)
    ]
    return fit.state.run(name, jobs)
