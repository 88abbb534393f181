"""The tasks of the models whose classes are independent, given one shared vector.

A task takes a block's classes through all the rows, a pack at a time. Only offsets of the duals
are kept between passes: a pack's weights are built afresh from them, so no rounding piles up.
"""

import numpy as np

from ..._kernels import packs
from ..._kernels.arrays import Csr, Weights
from ..._kernels.packs import Pack
from ..._planning.plan import Plan
from ..._planning.teams import Block, Run
from ..._runtime.task_state import TaskState
from ..._utils.sizes import PACK
from ..regularisers.strips import put_block
from ..state import WEIGHTS
from .stepper import ClassProblems, Effort, Stepper, packs_of


def step_packs(
    state: TaskState, block: Block, problem: ClassProblems, effort: Effort, seed: list[int]
) -> tuple[float, float]:
    """Step a block. Returns its residual, and its share of the dual objective."""
    stepper, rng = Stepper(state, block, problem), np.random.default_rng([*seed, block.first])
    residual = dual = 0.0
    for part in packs_of(block):
        stepper.open(part)
        stepper.add_offsets()
        for number in rng.permutation(stepper.numbers).tolist():
            residual += stepper.step(number, effort, rng)
            dual += stepper.sum_duals(number, certifies=False)
        dual -= stepper.regulariser(columns := stepper.columns())
        stepper.close(columns)
    problem.regulariser.after_block(state, block, stepper.total)
    if stepper.dense is not None:
        put_block(state, block, problem.plan, stepper.dense)
    return residual, dual


def certify_packs(state: TaskState, block: Block, problem: ClassProblems) -> tuple[float, float]:
    """Put a block's weights. Returns its primal and its dual: less the regulariser, with priors."""
    stepper, writer = Stepper(state, block, problem), PackWriter(state, block, problem.plan)
    primal = dual = 0.0
    for part in packs_of(block):
        stepper.open(part)
        if not problem.regulariser.has_priors:
            stepper.add_offsets()
        columns = stepper.columns()
        if not problem.regulariser.has_priors:
            regulariser = stepper.regulariser(columns)
            primal, dual = primal + regulariser, dual - regulariser
        for number in stepper.numbers:
            rows = stepper.rows(number)
            primal += packs.sum_losses(stepper.pack, rows, problem.costs, stepper.seen(rows))
            dual += stepper.sum_duals(number)
        writer.write(stepper.pack, columns)
        stepper.close(columns)
    writer.finish()
    return primal, dual


class PackWriter:
    """Collects classes into `Weights`, each parcel as large as the plan allows."""

    def __init__(self, state: TaskState, block: Block, plan: Plan) -> None:
        self._state, self._done = state, Run(block.first, 0)
        self._size = block.n_classes, min(plan.block_entries, block.n_classes * plan.n_columns) + 1
        self._lines, self._firsts = Csr.empty(*self._size), list[int]()

    def write(self, pack: Pack, columns: np.ndarray) -> None:
        """Add a pack's classes, whose weights are in these columns."""
        packs.count_weights(pack, columns, counts := np.empty(PACK))
        lane = 0
        while lane < pack.n_classes:
            indptr = self._lines.indptr[self._done.n_classes :]
            ends = indptr[0] + np.cumsum(counts[lane : pack.n_classes], dtype="i8")
            count = int(np.searchsorted(ends, len(self._lines.data)))
            indptr[1 : count + 1] = ends[:count]
            packs.copy_classes(pack, columns, lane, indptr[:count].copy(), self._lines)
            self._done = Run(self._done.first, self._done.n_classes + count)
            if (lane := lane + count) < pack.n_classes:
                self._flush()

    def finish(self) -> list[int]:
        """Put what is left. Returns the first class of each parcel."""
        self._flush()
        return self._firsts

    def _flush(self) -> None:
        self._firsts.append(self._done.first)
        lines = self._lines._replace(indptr=self._lines.indptr[: self._done.n_classes + 1].copy())
        lines.trim()
        self._state.put(WEIGHTS(self._done.first), Weights.of(lines))
        self._done, self._lines = Run(self._done.classes.stop, 0), Csr.empty(*self._size)
