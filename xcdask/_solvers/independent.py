"""What one-vs-rest, its hierarchical kin and Lee-Lin-Wahba share: their classes step on their own.

So there is no tournament. A pass is one layer, with a task for each block.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from .._graph.ledger import Desk, Job, Key
from .._kernels.arrays import ENTRY_BYTES
from .._kernels.groups import COLUMN_BYTES, ROW_BYTES, Loss
from .._plan import Needs, Shape
from .fit import Fit
from .group_tasks import Casting, Effort, Problem, certify_groups, step_groups


@dataclass(frozen=True)
class Independent:
    """The part of a solver that steps and prices the classes."""

    C: float

    certificate_scans: ClassVar[bool] = False

    def _loss(self, fit: Fit) -> Loss:
        raise NotImplementedError

    def _casting(self) -> Casting | None:
        return None

    def start(self, fit: Fit) -> None:
        """Put the usual duals and the shared vector in the ledger."""
        raise NotImplementedError

    def needs(self, shape: Shape) -> Needs:
        """A group is dense while it is stepped."""
        return Needs(True, column_bytes=COLUMN_BYTES, row_entries=ROW_BYTES // ENTRY_BYTES // 2)

    def adapt(self, fit: Fit, earlier_C: float) -> None:
        """Keep the offsets. The first pass scans, and so moves each one within its new bounds."""
        if earlier_C > self.C:
            self._scale_offsets(fit, self.C / earlier_C)
        self.start(fit)

    def _scale_offsets(self, fit: Fit, factor: float) -> None:
        fit.ledger.run_each("start", partial(_scale, factor=factor), fit.ledger.keys_of("duals"))

    def _step(self, fit: Fit, number: int, effort: Effort) -> tuple[float, float]:
        """The residual and the dual objective."""
        step = partial(step_groups, effort=effort, seed=[fit.seed, number])
        outcome = self._sum_over_blocks(fit, "class-update", step)
        fit.progress.round_played([(block, block) for block in fit.plan.blocks])
        return outcome

    def _bounds(self, fit: Fit) -> tuple[float, float]:
        """Put the weights in the ledger, and return the primal and the dual of the slabs' rows."""
        return self._sum_over_blocks(fit, "certify", certify_groups)

    def _sum_over_blocks(
        self, fit: Fit, name: str, task: Callable[..., tuple[float, float]]
    ) -> tuple[float, float]:
        """Either task outdates the weights of the last certificate."""
        fit.ledger.forget("weights")
        problem = Problem(fit.plan, self._loss(fit), self._casting())
        jobs = [
            Job(partial(task, block=block, problem=problem), problem.keys(block))
            for block in fit.plan.blocks
        ]
        first, second = np.sum(fit.ledger.run(name, jobs), axis=0)
        return float(first), float(second)


def _scale(desk: Desk, key: Key, factor: float) -> None:
    chosen, offsets = desk[key]
    desk.put(key, [chosen, offsets * np.float32(factor)])
