"""How a task gets at a slab: its facts alone, all of it, a block's excerpt or its own rows.

An *excerpt* is a block's own copy of the rows that it touches, where the slabs are not in memory.
With many blocks, each touches few of the rows, so all the copies together take about the same room
however many blocks there are.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.arrays import Csr
from ..._kernels.slab_sets import SlabFacts, SlabSets
from ..._planning.teams import Block, Run
from ..._runtime.fit_state import Job
from ..._runtime.keys import Kind
from ..._runtime.paged import Reader, Writer
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import SETS, SLAB
from .state import BY_SLAB, BY_SLAB_AND_BLOCK, Place, Problem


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
OWN_ROWS = Kind("own rows", Csr, BY_SLAB_AND_BLOCK)  # paged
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
    if (copy := block and state.get(EXCERPT(*place, block.first))) is None:
        return state[SLAB(*place)].rows
    indptr = np.zeros(copy.rows[-1] + 1, "i8")
    indptr[copy.rows[:-1] + 1] = copy.indptr[1:]
    return Csr(np.maximum.accumulate(indptr), copy.indices, copy.data)


def excerpt(rows: Csr, used: np.ndarray) -> _Excerpt:
    """A copy of those rows that are used."""
    return _Excerpt(*rows.take(used), np.append(used, np.uint32(len(rows.indptr) - 1)))


def put_own_rows(fit: Fit, problem: Problem) -> None:
    """Add the jobs that set each block's own rows apart, if its tasks hold one slab at a time."""
    if fit.plan.slabs_at_once == 1:
        reads = [*FACTS, SLAB]
        fit.state.add("start", problem.block_jobs(_page_own_rows, reads, [OWN_ROWS]))


def _page_own_rows(state: TaskState, block: Block, problem: Problem) -> None:
    for place in problem.slabs:
        begin, end = load_facts(state, place).sets.starts(*block)[[0, -1]]
        if begin < end:
            writer = Writer(state, OWN_ROWS(*place, block.first), problem.plan.page_entries)
            writer.write(load_rows(state, place).between(begin, end))
            writer.close()


class OwnRows:
    """A block's own rows in a slab, which a task reads a few classes at a time."""

    def __init__(self, state: TaskState, place: Place, block: Block, facts: SlabFacts) -> None:
        self._block, self._starts = block, facts.sets.starts(*block)
        pages, self._n_rows = state.pages(OWN_ROWS(*place, block.first)), len(facts.squares)
        self._reader = Reader(pages, self._lines(block))

    @property
    def sizes(self) -> np.ndarray:
        """How many values each class has."""
        return np.diff(np.append(0, np.cumsum(self._reader.sizes))[self._starts - self._starts[0]])

    def take(self, run: Run) -> Csr:
        """The slab, with all its rows empty but those of these classes."""
        rows = self._reader.take(lines := self._lines(run))
        ends = lines.first, self._n_rows - lines.classes.stop
        return rows._replace(indptr=np.pad(rows.indptr, ends, "edge"))

    def _lines(self, run: Run) -> Run:
        begin, end = self._starts[run.within(self._block).start :][[0, run.n_classes]].tolist()
        return Run(begin, end - begin)
