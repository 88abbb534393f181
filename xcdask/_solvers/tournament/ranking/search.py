"""Each block scans every row against its classes, and admits the strongest violators."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from ...._kernels.arrays import Csr
from ...._kernels.pairs import Pairs, admitted
from ...._kernels.panels import panel_bytes, panels
from ...._kernels.scan import Scores
from ...._kernels.selection import NO_CLASS
from ...._kernels.slab_sets import hide_classes
from ...._model.scan import Best, Scorer, Selection, scan
from ...._planning.teams import Block
from ...._runtime.keys import Kind
from ...._runtime.task_state import TaskState
from ...fit import Fit
from ...state import WEIGHTS
from ..search import block_shortlist_sizes
from ..state import DUALS, Place, load_duals
from .state import LAYERS, PULLS, Kinds, Problem, Rows, put_duals

_CAUTION, _SLACK = 0.25, 0.02  # `least` stays this share lower, and then this much

_REACHED = Kind("reached", np.ndarray, ("team", "slab", "block"), travels=True)


class Summing(Selection, Protocol):
    """A selection that adds something up."""

    @property
    def sums(self) -> np.ndarray:
        """So far."""


Rider = Callable[[TaskState, Place, Rows], Summing]  # sees the scores of all of a row's rivals


class _Hidden:
    """Takes some classes of each row out of the scores that later selections see."""

    def __init__(self, indptr: np.ndarray, classes: np.ndarray) -> None:
        self._lines = indptr.astype("i8", copy=False), classes.astype("i4", copy=False)

    def take(self, scores: Scores) -> None:
        hide_classes(scores, *self._lines)


def search(
    fit: Fit, problem: Problem, rider: Rider | None = None, reads: Kinds = ()
) -> list[np.ndarray | int]:
    """Add the jobs. Once they have run, the list holds each block's total of the riders' sums."""
    call = partial(_scan_block, rider=rider)
    jobs = problem.block_jobs(call, [PULLS, *reads], [DUALS, LAYERS, _REACHED])
    sums = fit.state.add("certify" if rider else "search", jobs)
    fit.state.add("merge", problem.slab_jobs(_renew_least, [_REACHED], [PULLS]))
    fit.state.forget(_REACHED)
    return sums


def _scan_block(
    state: TaskState, block: Block, problem: Problem, rider: Rider | None
) -> np.ndarray | int:
    weights, plan, found = state[WEIGHTS(block.first)], problem.plan, []
    build = partial(panels, weights, block.first, plan.n_columns, plan.block_bytes)
    kept = list(build()) if panel_bytes(weights, plan.n_columns) <= plan.block_bytes else None
    for place in problem.places:
        rows, duals = problem.rows(state, place), load_duals(state, place, block)
        listed = duals.matrix(len(rows.boxes)).T.tocsr()
        best = Best(block_shortlist_sizes(np.diff(listed.indptr), block, plan))
        riders = [rider(state, place, rows)] if rider else []
        hidden = _Hidden(*rows.sets[:2]), _Hidden(listed.indptr, listed.indices + block.first)
        scan(rows.slab.rows, Scorer(kept or build()), [hidden[0], *riders, hidden[1], best])
        state.put(_REACHED(*place, block.first), best.lists.data[best.lists.indptr[:-1]])
        pairs = _violators(best.lists, rows, state[PULLS(*place)].multipliers, block)
        put_duals(state, place, block, admitted(duals, [pairs], len(rows.boxes)), rows)
        found += [each.sums for each in riders]
        del rows, duals, listed, best, riders, hidden, pairs  # before the next slab is read
    return sum(found)


def _violators(best: Csr, rows: Rows, multipliers: np.ndarray, block: Block) -> Pairs:
    """Those that would get a dual, if they were stepped."""
    floors = np.full(len(rows.boxes), np.inf, "f4")
    np.minimum.at(floors, rows.sets.place_rows, multipliers - 1)
    best.indices[best.data <= np.repeat(floors, np.diff(best.indptr))] = NO_CLASS
    return Pairs.of(best, 0, *block)


def _renew_least(state: TaskState, place: Place, problem: Problem) -> None:
    """At the optimum, a rival that has no dual scores at least 1 below each of a row's labels.

    So those score no less than 1 over what many such rivals reach.
    """
    pulls, plan = state[PULLS(*place)], problem.plan
    reached = np.zeros_like(pulls.least)
    for block in plan.blocks:
        reached += block.n_classes / plan.n_classes * state[_REACHED(*place, block.first)]
    least = 1 - _SLACK + reached - _CAUTION * np.abs(reached)
    state.put(PULLS(*place), pulls._replace(least=least))
