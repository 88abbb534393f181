"""Correct the one direction in which the rows' multipliers would settle very slowly.

Adding one vector u to every class, and u·x_i to every row's multiplier, changes no margin. All that
tells of it is a mismatch A_i − τ_i that is spread thinly over all rows, so with many rows a class
the multipliers would take hundreds of passes to shed it. But the mismatch shows u directly, as the
mean of the weights, which is zero at the optimum:

    drift = Σ_i (A_i − τ_i) x_i / Σ_c (1 / β_c) = −u

So after each pass every multiplier moves by a share of drift·x_i. All the classes' intercepts soon
follow, so the rows' `least` own scores move with that column. Left behind, they would hold the
multipliers up until the next search.
"""

from functools import partial

import numpy as np

from ..._runtime.fit_state import Job
from ..._runtime.keys import Key, Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import SLAB
from ..tuning import TUNING
from .slabs import FACTS, load_facts, load_rows
from .state import ROWS, Place, Problem, copy_records

DRIFT = Kind("drift", np.ndarray, travels=True)
_MISMATCH = Kind("mismatch", np.ndarray, ("part",), travels=True)  # Σ (A_i − τ_i) x_i, in part


def find_drift(fit: Fit, problem: Problem, scales: np.ndarray) -> None:
    """Add the jobs that renew the drift."""
    slabs, jobs = problem.slabs, []
    parts = [_MISMATCH(part) for part in range(min(len(slabs), len(fit.plan.blocks)))]
    for number, part in enumerate(parts):
        chosen = slabs[number :: len(parts)]
        call = partial(_mismatch, slabs=chosen, n_columns=fit.plan.n_columns, part=part)
        jobs.append(Job(call, problem.keys([SLAB, *FACTS, ROWS], chosen), [part]))
    if parts:
        fit.state.add("recentre", jobs)
        call = partial(_sum, parts=parts, divisor=np.sum(1 / scales))
        fit.state.add("recentre", [Job(call, parts, [DRIFT()])])
        fit.state.forget(_MISMATCH)


def recentre(fit: Fit, problem: Problem, proximal_step: float) -> None:
    """Add the jobs that move the multipliers by the last pass's drift."""
    if DRIFT() in fit.state:
        move = partial(
            _move, share=TUNING.recentring * proximal_step, intercept=fit.columns.intercept
        )
        fit.state.add("recentre", problem.slab_jobs(move, [DRIFT, SLAB, *FACTS, ROWS], [ROWS]))


def _mismatch(state: TaskState, slabs: list[Place], n_columns: int, part: Key[np.ndarray]) -> None:
    total = np.zeros(n_columns, "f4")
    for place in slabs:
        rows = state[ROWS(*place)]
        by_row = load_facts(state, place).sets.row_sums(rows["total"] - rows["own"])
        total += by_row.astype("f4") @ load_rows(state, place).matrix(n_columns)
    state.put(part, total)


def _sum(state: TaskState, parts: list[Key[np.ndarray]], divisor: np.float32) -> None:
    state.put(DRIFT(), np.divide(sum(state[part] for part in parts), divisor))


def _move(state: TaskState, place: Place, problem: Problem, share: float, intercept: bool) -> None:
    rows, drift = copy_records(state[ROWS(*place)]), state[DRIFT()]
    shifts = load_rows(state, place).matrix(len(drift)) @ drift
    rows["multiplier"] += share * shifts[load_facts(state, place).sets.rows]
    if intercept:
        rows["least"] += share * drift[-1]
    state.put(ROWS(*place), rows)
