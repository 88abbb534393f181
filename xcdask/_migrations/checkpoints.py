"""How the checkpoints of format versions 1 and 2 still go on.

A tournament's held every block's weights. Its duals already read as a paged value of one page.
"""

from typing import Any, NamedTuple

import numpy as np

from .._kernels.arrays import ROW_STATE, Csr
from .._planning.teams import Block
from .._runtime.keys import Kind
from .._runtime.task_state import TaskState
from .._solvers.fit import Fit, Solver
from .._solvers.state import VECTORS, WEIGHTS
from .._solvers.tournament.slabs import FACTS, load_facts, put_facts
from .._solvers.tournament.solver import Tournament
from .._solvers.tournament.state import BY_SLAB, ROWS, Place, Problem
from .._solvers.tournament.weights import put_weights


class _Pulls(NamedTuple):
    """The rank loss's state of a slab."""

    own: np.ndarray  # for each place
    multipliers: np.ndarray
    least: np.ndarray  # for each row


_PULLS = Kind("pulls", _Pulls, BY_SLAB)
_WOKEN = Kind("woken", np.ndarray, ("team", "slab", "block"))  # a search finds those rows again
KINDS: tuple[Kind[Any], ...] = WEIGHTS, _PULLS, _WOKEN  # what else a checkpoint may hold


def notes(plain: dict[str, Any]) -> dict[str, Any]:
    """A manifest's notes, with today's keys."""
    plain = {"strip_width": None, "fingerprint": plain.get("slabs")} | plain
    plain.pop("slabs", None)
    return plain


def migrate(solver: Solver, fit: Fit) -> None:
    """Add the jobs that turn the restored state into the solver's own kinds."""
    state = fit.state
    if isinstance(solver, Tournament):
        problem = solver.problem(fit)
        if state.keys(WEIGHTS):
            state.add("restore", problem.block_jobs(_vectors, [WEIGHTS], [VECTORS]))
        if state.keys(_PULLS):
            put_facts(fit, problem)
            state.add("restore", problem.slab_jobs(_rows, [*FACTS, _PULLS], [ROWS]))
    state.forget(*(kind for kind in KINDS if kind not in solver.kinds))


def _vectors(state: TaskState, block: Block, problem: Problem) -> None:
    in_order = Csr.of(state[WEIGHTS(block.first)].matrix(problem.plan.n_columns))
    put_weights(state, VECTORS(block.first), problem, iter([(block, in_order)]))


def _rows(state: TaskState, place: Place, problem: Problem) -> None:
    pulls, sets = state[_PULLS(*place)], load_facts(state, place).sets
    rows = np.empty(len(sets.places), ROW_STATE)
    rows["total"] = rows["own"] = pulls.own[sets.places]
    rows["multiplier"], rows["least"] = pulls.multipliers[sets.places], pulls.least[sets.rows]
    state.put(ROWS(*place), rows)
