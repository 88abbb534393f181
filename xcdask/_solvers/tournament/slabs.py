"""How a task gets at a slab: its facts alone, all of it, or a block's excerpt.

An *excerpt* is a block's own copy of the rows that it touches, where the slabs are not in memory.
With many blocks, each touches few of the rows, so all the copies together take about the same room
however many blocks there are.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.arrays import Csr
from ..._kernels.slab_sets import SlabFacts, SlabSets
from ..._planning.teams import Block
from ..._runtime.fit_state import Job
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import SETS, SLAB
from .state import BY_SLAB, BY_SLAB_AND_BLOCK, Place, Problem

_MOST_SHARE = 0.4  # of a slab's rows: an excerpt of more would not repay the copy


class _Facts(NamedTuple):
    labels: np.ndarray  # as in Slab
    sample_weights: np.ndarray
    squares: np.ndarray


class _Excerpt(NamedTuple):
    indptr: np.ndarray  # as in Csr
    indices: np.ndarray
    data: np.ndarray
    rows: np.ndarray  # their places in the slab; and last, how many rows that has


_FACTS = Kind("facts", _Facts, BY_SLAB, travels=True)
EXCERPT = Kind("excerpt", _Excerpt, BY_SLAB_AND_BLOCK)
FACTS: tuple[Kind[Any], ...] = _FACTS, SETS  # what `load_facts` reads
VALUES: tuple[Kind[Any], ...] = SLAB, EXCERPT  # and `load_rows`


def put_facts(fit: Fit, problem: Problem) -> None:
    """Add the jobs that set each slab's facts apart, since most tasks need no more."""
    jobs = [
        Job(partial(_copy, place=p), [SLAB(*p)], [_FACTS(*p)], _FACTS(*p)) for p in problem.slabs
    ]
    fit.state.add("start", jobs)


def _copy(state: TaskState, place: Place) -> None:
    state.put(_FACTS(*place), _Facts(*state[SLAB(*place)][3:]))


def load_facts(state: TaskState, place: Place) -> SlabFacts:
    """All of a slab but its values."""
    labels, *others = state[_FACTS(*place)]
    return SlabFacts(state.get(SETS(*place)) or SlabSets.single(labels), *others)


def n_rows_of(state: TaskState, place: Place) -> int:
    """How many rows a slab has."""
    return len(state[_FACTS(*place)].labels)


def load_rows(state: TaskState, place: Place, block: Block | None = None) -> Csr:
    """A slab's values. Given a block, the rows that it does not touch may be empty."""
    if (excerpt := block and state.get(EXCERPT(*place, block.first))) is None:
        return state[SLAB(*place)].rows
    indptr = np.zeros(excerpt.rows[-1] + 1, "i8")
    indptr[excerpt.rows[:-1] + 1] = excerpt.indptr[1:]
    return Csr(np.maximum.accumulate(indptr), excerpt.indices, excerpt.data)


def put_excerpt(state: TaskState, place: Place, block: Block, rows: Csr, used: np.ndarray) -> None:
    """Copy the rows that the block touches, if they are few."""
    excerpt, n_rows = None, len(rows.indptr) - 1
    if len(used) <= _MOST_SHARE * n_rows:
        excerpt = _Excerpt(*rows.take(used), np.append(used, np.uint32(n_rows)))
    state.put(EXCERPT(*place, block.first), excerpt)
