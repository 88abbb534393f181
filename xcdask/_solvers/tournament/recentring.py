"""Correct the one direction in which the rows' multipliers would settle very slowly.

Adding one vector u to every class, and u·x_i to every row's multiplier, changes no margin. All that
tells of it is a mismatch A_i − τ_i that is spread thinly over all rows, so with many rows a class
the multipliers would take hundreds of passes to shed it. But the mismatch shows u directly, as the
mean of the weights, which is zero at the optimum:

    drift = Σ_i (A_i − τ_i) x_i / Σ_c (1 / β_c) = −u

So after each pass every multiplier moves by a share of drift·x_i.
"""

from functools import partial

import numpy as np

from ..._planning.plan import Plan
from ..._runtime.fit_state import FitState, Job
from ..._runtime.keys import Key, Kind
from ..._runtime.task_state import TaskState
from .state import OpenSlab

_SHARE = 0.6  # the weights follow the multipliers with a lag, so three times a full step diverges


MISMATCH = Kind("mismatch", np.ndarray, ("team",))  # Σ (A_i − τ_i) x_i over its rows
DRIFT = Kind("drift", np.ndarray)


def mismatch(opened: OpenSlab, n_columns: int) -> np.ndarray:
    """Σ (A_i − τ_i) x_i over one slab."""
    return (opened.rows["total"] - opened.rows["own"]).astype("f4") @ opened.slab.rows.matrix(
        n_columns
    )


def find_drift(state: FitState, plan: Plan, scales: np.ndarray) -> None:
    """Replace the teams' mismatches by the drift."""
    parts = [MISMATCH(team.first) for team in plan.teams]
    state.run("recentre", [Job(partial(_sum, parts=parts, divisor=np.sum(1 / scales)), parts)])


def recentre(opened: OpenSlab, proximal_step: float) -> None:
    """Move a slab's multipliers by the last pass's drift."""
    if (drift := opened.state.get(DRIFT())) is not None:
        moves = opened.slab.rows.matrix(len(drift)) @ drift
        opened.rows["multiplier"] += _SHARE * proximal_step * moves


def _sum(state: TaskState, parts: list[Key[np.ndarray]], divisor: np.float32) -> None:
    state.put(DRIFT(), np.divide(sum(map(state.take, parts)), divisor))
