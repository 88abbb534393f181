"""The Lee-Lin-Wahba SVM.

    minimise  ½ Σ_c ‖w_c‖² + C Σ_i s_i Σ_{c ≠ y_i} max(0, 1 + w_c·x_i),    where Σ_c w_c = 0

In the dual, w_c = d_c − mean(d), and the mean is the best shared vector for the duals at hand. So
the classes step on their own, and then the mean is renewed. Every dual starts at its bound, where
most stay: then d_c is C times the weighted sum of the class's own rows.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._planning.plan import Plan
from ..._planning.teams import Block
from ..._runtime.fit_state import Job
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import SHARED
from .uncoupled import Uncoupled

_SUM = Kind("sum", np.ndarray, ("block",), travels=True)  # Σ_c d_c


@dataclass(frozen=True)
class SumToZero(Uncoupled):
    """The regulariser."""

    sweeps = 2  # more would chase a mean that is out of date
    sets_shared = True

    def after_block(self, state: TaskState, block: Block, total: np.ndarray) -> None:
        state.put(_SUM(block.first), total)

    def after_pass(self, fit: Fit) -> None:
        """Renew the mean."""
        sums = [_SUM(block.first) for block in fit.plan.blocks]
        fit.state.run("mean", [Job(partial(_centre, plan=fit.plan), sums)])
        fit.state.forget(_SUM)


def _centre(state: TaskState, plan: Plan) -> None:
    total = sum(state[_SUM(block.first)] for block in plan.blocks)
    state.put(SHARED(), np.divide(total, -plan.n_classes).astype("f4"))
