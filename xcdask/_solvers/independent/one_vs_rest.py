"""The one-vs-rest SVM, whose classes are independent and each see every row.

Its passes are those of `Independent`. Its certificate builds sparse weights from the duals, and
scans them as prediction does. The primal is that of those very weights, so what sparseness costs is
inside the gap.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._kernels import packs
from ..._kernels.one_vs_rest import Losses, drop_small, mend
from ..._kernels.panels import panels
from ..._kernels.simd import line_aligned
from ..._model.scan import Scorer, scan
from ..._planning.plan import Needs, Shape
from ..._planning.teams import Block
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..._utils.sizes import PACK
from ..certificate import Certificate
from ..fit import Fit, Review, Turn
from ..state import SETS, SHARED, SLAB, WEIGHTS
from .solver import Independent
from .stepper import SETTLED, ClassProblems, Effort, Stepper, packs_of
from .tasks import PackWriter

_SPARSENESS = 0.4  # the share of the gap that may be spent on sparser weights
_PATIENT_PASSES = 16  # after these the share falls, in case it is what holds the gap up
_FEW_COLUMNS = 4096  # a pack that has no more keeps all its weights
_LEAST = 0.04 / 2.5 ** np.arange(7)  # sizes under which to drop weights, for rows of length 1
_AIM = 0.5  # of `tol`: a pass that starts near the end need take its residual no lower

_DUAL = Kind("dual", float)  # the last pass's objective


@dataclass(frozen=True, kw_only=True)
class OneVsRestSolver(Independent):
    """A `Solver`."""

    tol: float

    @property
    def kinds(self) -> tuple[Kind[Any], ...]:
        return *super().kinds, _DUAL

    def needs(self, shape: Shape) -> Needs:
        """Also a line of dropped weights for each column."""
        needs = super().needs(shape)
        return needs._replace(column_bytes=needs.column_bytes + 4 * PACK)

    def play_pass(self, fit: Fit, turn: Turn) -> tuple[float, float]:
        settled = max(SETTLED, _AIM * self.tol / turn.gap if turn.gap > self.tol else 0)
        effort = Effort(turn.searches, self.regulariser.sweeps, settled)
        residual, dual = self._step(fit, turn.number, effort)
        fit.state.put(_DUAL(), dual)
        return residual, min(dual, self.loss.baseline(fit) - dual)

    def certify(self, fit: Fit, review: Review) -> Certificate:
        allowance = 0.0
        if _DUAL() in fit.state:
            self.loss.tighten(fit, self.regulariser, dual := fit.state.read(_DUAL()))
            share = _SPARSENESS * min(_PATIENT_PASSES / review.number, 1)
            allowance = share * self.tol * max(min(dual, self.loss.baseline(fit) - dual), 0)
        length = float(np.float32(fit.rows.mean_square)) ** 0.5 or 1  # its last bits follow chunks
        thinning = _Thinning(allowance / fit.plan.n_classes, length, len(fit.columns.originals))
        primal, dual = self._sum_over_blocks(fit, "certify", partial(_certify, thinning=thinning))
        return self.loss.certificate(fit, self.regulariser, primal, dual)


@dataclass(frozen=True)
class _Thinning:
    """Drops as many of a pack's weights as its share of the gap pays for."""

    allowance: float  # for each class
    row_length: float
    n_columns: int  # besides the intercept's

    def apply(self, stepper: Stepper, columns: np.ndarray, dropped: np.ndarray, level: int) -> int:
        """Try each of `_LEAST` from this one on. Returns the one for the next pack to try."""
        pack = stepper.pack
        if len(columns) <= _FEW_COLUMNS or not self.allowance:
            return level
        exact, allowance = _objective(stepper, columns), self.allowance * pack.n_classes
        for at in range(level, len(_LEAST)):
            drop_small(pack, dropped, columns, least := np.float32(_LEAST[at] / self.row_length))
            for number in stepper.numbers:
                rows, offsets = stepper.rows(number), stepper.offsets(number)
                mend(
                    pack,
                    dropped,
                    rows,
                    *offsets,
                    least * np.float32(self.row_length),
                    self.n_columns,
                )
            if (cost := _objective(stepper, columns) - exact) <= allowance:
                break
        else:
            drop_small(pack, dropped, columns, np.float32(0))
        dropped[columns] = 0
        return max(at - (cost < allowance / 3), 0)


def _objective(stepper: Stepper, columns: np.ndarray) -> float:
    """A pack's primal, over the rows that have offsets."""
    losses = (
        packs.sum_losses(stepper.pack, stepper.rows(n), stepper.costs, stepper.offsets(n)[0])
        for n in stepper.numbers
    )
    return stepper.regulariser(columns) + sum(losses)


def _certify(
    state: TaskState, block: Block, problem: ClassProblems, thinning: _Thinning
) -> tuple[float, float]:
    """Put a block's weights. Returns its primal and its dual."""
    stepper, writer = Stepper(state, block, problem), PackWriter(state, block, problem.plan)
    dropped, level = line_aligned(np.zeros, problem.plan.n_columns, PACK), 1
    primal = dual = 0.0
    for part in packs_of(block):
        stepper.open(part)
        stepper.add_offsets()
        columns = stepper.columns()
        dual += sum(map(stepper.sum_duals, stepper.numbers)) - stepper.regulariser(columns)
        level = thinning.apply(stepper, columns, dropped, level)
        primal += stepper.regulariser(columns)
        writer.write(stepper.pack, columns)
        stepper.close(columns)
    firsts, numbers = writer.finish(), stepper.numbers
    del stepper, writer, dropped  # before the panels are built
    return primal + _scan(state, problem, firsts, numbers), dual


def _scan(state: TaskState, problem: ClassProblems, firsts: list[int], numbers: list[int]) -> float:
    plan, shared, total = problem.plan, state.get(SHARED()), np.zeros(1)
    scale = np.ones(plan.n_classes, "f4")
    for first in firsts:
        for panel in panels(state[WEIGHTS(first)], first, plan.n_columns, plan.block_bytes):
            for number in numbers:
                slab, sets = state[SLAB(0, number)], state.get(SETS(0, number))
                starts, own = sets[:2] if sets else (np.arange(len(slab.labels) + 1), slab.labels)
                losses = Losses(starts, own, slab.sample_weights, problem.costs, total)
                scan(slab.rows, Scorer([panel], scale, shared), [losses])
                del slab, sets, starts, own, losses  # before the next slab is read
            del panel  # before the next one is built
    return float(total[0])
