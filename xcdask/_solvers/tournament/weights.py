"""A block's weights, a run of classes at a time.

    w_c = Σ_{i: c ∈ Y_i} τ_ic x_i − Σ_i α_ic x_i

A task that holds all the rows builds them from the duals whenever it needs them, which costs about
as much as to read and write them. Otherwise they are stored, as VECTORS: see `Plan.stores_weights`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.arrays import Csr
from ..._kernels.open_class import OpenClass, Summands, Term, built
from ..._kernels.slab_sets import SlabFacts
from ..._planning.teams import Block, Run, runs_within
from ..._runtime.keys import Key, Kind
from ..._runtime.paged import Reader, Writer
from ..._runtime.task_state import TaskState
from ..state import VECTORS
from .slabs import FACTS, VALUES, load_facts, load_rows
from .state import DUALS, ROWS, Place, Problem

PAIR_ENTRIES = 2  # what a task holds for a pair while it works on it, in entries
_FADED = 1e-30  # what dropped duals leave goes at this size, before it is subnormal and slow

PARTIAL = Kind("partial", Csr, ("block",), favoured=True)  # a sum over some of the slabs
SOURCES: tuple[Kind[Any], ...] = *FACTS, *VALUES, ROWS, DUALS, VECTORS  # of `block_weights`

Pieces = Iterator[tuple[Run, Csr]]  # a line for each class of a run


class Shares(NamedTuple):
    """How much of each row of a slab goes into the weights."""

    own: np.ndarray  # for each pull: its factor in its own class
    rivals: np.ndarray | None = None  # for each row: the factor of its duals in theirs, if not 1


class Meeting:
    """A slab in the hands of a block's task."""

    def __init__(
        self, state: TaskState, place: Place | None, block: Block, whole: bool = False
    ) -> None:
        """Unless `whole`, it need only have the rows that the block touches. No place has none."""
        self.place, self.block = place or (-1, -1), block
        self.facts = load_facts(state, place) if place else SlabFacts.empty()
        self._load = partial(load_rows, state, place, None if whole else block) if place else None
        self.duals = Reader(state.pages(DUALS(*place, block.first)) if place else (), block)
        self._starts = self.facts.sets.starts(*block)
        self.own = slice(*self._starts[[0, -1]].tolist())  # the block's pulls, among the slab's

    @cached_property
    def rows(self) -> Csr:
        """Read when they are first needed."""
        return self._load() if self._load else Csr.empty(0)

    def starts(self, run: Run) -> np.ndarray:
        """Where each class's pulls begin among the slab's, and where the last one's end."""
        return self._starts[run.within(self.block).start :][: run.n_classes + 1]

    def pulls(self, run: Run, values: np.ndarray) -> Csr:
        """A line of rows for each class, with some of these values for all the slab's pulls."""
        starts = self.starts(run)
        chosen = slice(starts[0], starts[-1])
        return Csr(starts - starts[0], self.facts.sets.rows[chosen], values[chosen].astype("f4"))

    def term(self, run: Run, shares: Shares) -> Term:
        """What it adds to some classes."""
        pushes = self.duals.take(run)
        if shares.rivals is not None:
            pushes = pushes._replace(
                data=(pushes.data * shares.rivals[pushes.indices]).astype("f4")
            )
        return Term(self.rows, self.pulls(run, shares.own), pushes)


def summands(run: Run, stored: Csr, shares: Iterable[tuple[Meeting, Shares]]) -> Summands:
    """For the sum of some stored vectors and the shares of up to two slabs."""
    terms = [meeting.term(run, each) for meeting, each in shares]
    one, other = terms + [Term.empty(run.n_classes)] * (2 - len(terms))
    return Summands(stored, (one, other))


def block_weights(
    state: TaskState,
    block: Block,
    problem: Problem,
    held: Sequence[Meeting],
    n_pairs: Any = 0,
    room: int = 0,
) -> Pieces:
    """In runs that leave room for so many pairs of each class. If rebuilt, all slabs are `held`."""
    room = room or problem.plan.run_entries
    stored = Reader(state.pages(VECTORS(block.first)), block)
    if problem.rebuilds:
        shares = [(each, Shares(state[ROWS(*each.place)]["own"])) for each in held]
        return _built(block, problem, stored, 1.0, shares, n_pairs, room)
    runs = runs_within(block, stored.sizes + PAIR_ENTRIES * n_pairs, room)
    return ((run, stored.take(run)) for run in runs)


def summed(
    state: TaskState, block: Block, problem: Problem, kept: float, shares: Callable[[Place], Shares]
) -> Pieces:
    """The stored weights times `kept`, with these shares of every slab added."""

    def added(slabs: list[Place]) -> Pieces:
        held = [(Meeting(state, place, block), shares(place)) for place in slabs]
        return _built(block, problem, Reader(pages, block), kept, held, 0, problem.plan.run_entries)

    pages, key = state.pages(VECTORS(block.first)) if kept else (), PARTIAL(block.first)
    *earlier, last = problem.in_turns(problem.slabs)
    for slabs in earlier:
        put_weights(state, key, problem, added(slabs))
        pages, kept = state.pages(key), 1.0
    yield from added(last)
    state.put(key, None)


def put_weights(state: TaskState, key: Key[Csr], problem: Problem, pieces: Pieces) -> None:
    """As a paged value."""
    writer = Writer(state, key, problem.plan.page_entries)
    for _, weights in pieces:
        writer.write(weights)
        del weights  # before the next ones are built
    writer.close()


def _built(
    block: Block,
    problem: Problem,
    stored: Reader,
    kept: float,
    shares: list[tuple[Meeting, Shares]],
    n_pairs: Any,
    room: int,
) -> Pieces:
    vector = OpenClass.allocate(problem.plan.n_columns)
    n_pairs = np.maximum(n_pairs, sum(meeting.duals.sizes for meeting, _ in shares))
    for run in runs_within(block, stored.sizes + PAIR_ENTRIES * n_pairs, room):
        old, first = stored.take(run), run.first
        if kept != 1:
            old = old.scaled(kept)
            old.data[np.abs(old.data) < _FADED] = 0
        for weights in built(summands(run, old, shares), vector, room):
            yield (part := Run(first, len(weights.indptr) - 1)), weights
            first = part.classes.stop
            del weights  # before the next ones are built
