"""What one-vs-rest and Lee-Lin-Wahba share: given one vector, their classes are independent.

So there is no tournament. A pass is one layer, with a task for each block.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._graph import Desk, Job, Key
from .._kernels.arrays import ENTRY_BYTES
from .._kernels.groups import COLUMN_BYTES, ROW_BYTES, Loss
from .._plan import Needs, Shape
from .fit import Fit
from .group_tasks import Effort, block_keys, certify_groups, step_groups


@dataclass(frozen=True)
class Independent:
    """The part of a solver that steps and prices the classes."""

    C: float

    def _loss(self) -> Loss:
        raise NotImplementedError

    def start(self, fit: Fit) -> None:
        """Put the usual duals and the shared vector in the ledger."""
        raise NotImplementedError

    def needs(self, shape: Shape) -> Needs:
        """A group is dense while it is stepped."""
        return Needs(True, column_bytes=COLUMN_BYTES, row_entries=ROW_BYTES // ENTRY_BYTES // 2)

    def adapt(self, fit: Fit, earlier_C: float) -> None:
        """Keep the offsets. The first pass scans, and so moves each one within its new bounds."""
        if earlier_C > self.C:
            shrink = partial(_shrink, factor=self.C / earlier_C)
            chosen = [key for key in fit.ledger.parcels if key[0] == "duals"]
            fit.ledger.run("start", [Job(partial(shrink, key=key), [key]) for key in chosen])
        self.start(fit)

    def _step(self, fit: Fit, number: int, effort: Effort, sums: bool) -> tuple[float, float]:
        """The residual and the dual objective."""
        fit.ledger.forget("weights")
        step = partial(step_groups, plan=fit.plan, loss=self._loss(), effort=effort, sums=sums)
        jobs = [
            Job(partial(step, block=b, seed=[fit.seed, number, b.first]), block_keys(b, fit.plan))
            for b in fit.plan.blocks
        ]
        residual, dual = np.sum(fit.ledger.run("class-update", jobs), axis=0)
        fit.progress.round_played([(block, block) for block in fit.plan.blocks])
        return float(residual), float(dual)

    def _bounds(self, fit: Fit) -> tuple[float, float]:
        """Put the weights in the ledger, and return the primal and the dual of the slabs' rows."""
        fit.ledger.forget("weights")
        price = partial(certify_groups, plan=fit.plan, loss=self._loss())
        jobs = [Job(partial(price, block=b), block_keys(b, fit.plan)) for b in fit.plan.blocks]
        primal, dual = np.sum(fit.ledger.run("certify", jobs), axis=0)
        return float(primal), float(dual)


def _shrink(desk: Desk, key: Key, factor: float) -> None:
    chosen, offsets = desk[key]
    desk.put(key, [chosen, offsets * np.float32(factor)])
