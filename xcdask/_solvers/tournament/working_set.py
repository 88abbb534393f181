"""The working set: the pairs of a row and a rival that are stepped."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._kernels.arrays import Csr
from ..._kernels.layers import LayerSums
from ..._kernels.pairs import RowSums, distinct, joined, separated
from ..._planning.teams import Block, Run, runs_within
from ..._runtime.keys import Kind
from ..._runtime.paged import Reader, Writer
from ..._runtime.task_state import TaskState
from ..fit import Fit
from .merging import recount
from .slabs import EXCERPT, FACTS, VALUES, put_excerpt
from .state import CANDIDATES, DUALS, LAYERS, REPORT, Problem
from .weights import PAIR_ENTRIES, Meeting

RENEWED: tuple[Kind[Any], ...] = CANDIDATES, REPORT, LAYERS  # by a WorkingSet, besides the DUALS


class WorkingSet:
    """A block's pairs with one slab. A task takes each run of classes in turn, and puts it back."""

    def __init__(
        self, state: TaskState, meeting: Meeting, problem: Problem, changes_duals: bool
    ) -> None:
        self._state, self.meeting, self._plan = state, meeting, problem.plan
        self._numbers, facts = (*meeting.place, meeting.block.first), meeting.facts
        self._candidates = Reader(state.pages(CANDIDATES(*self._numbers)), meeting.block)
        self._writers = {
            kind: Writer(state, kind(*self._numbers), problem.plan.page_entries)
            for kind in [CANDIDATES, DUALS][: 1 + changes_duals]
        }
        self._sums = RowSums(facts, problem.box, facts.sets.rows[meeting.own])
        self._layers = LayerSums(facts, problem.box) if problem.loss.several_labels else None

    @property
    def sizes(self) -> np.ndarray:
        """How many pairs each class has."""
        return self.meeting.duals.sizes + self._candidates.sizes

    def take(self, run: Run, found: Sequence[Csr] = ()) -> Csr:
        """A copy of some classes' pairs, with those of these patterns that they lack."""
        pairs = joined([self.meeting.duals.take(run), self._candidates.take(run), *found])
        return distinct(pairs, len(self.meeting.facts.squares)) if found else pairs

    def put(self, pairs: Csr) -> None:
        """The next classes' pairs, as they now are."""
        duals, candidates = separated(pairs)
        for kind, writer in self._writers.items():
            writer.write(duals if kind is DUALS else candidates)
        self._sums.add(pairs)
        if self._layers:
            self._layers.add(pairs)

    def close(self, has_grown: bool = False) -> None:
        """Replace the pairs, and report them to the slab."""
        for writer in self._writers.values():
            writer.close()
        self._state.put(REPORT(*self._numbers), report := self._sums.result())
        self._state.put(LAYERS(*self._numbers), self._layers.result() if self._layers else None)
        if has_grown and not self._plan.keeps_slabs:
            place, block, rows = self.meeting.place, self.meeting.block, self.meeting.rows
            put_excerpt(self._state, place, block, rows, report.rows)


def report_all(fit: Fit, problem: Problem) -> None:
    """Add the jobs that make whatever follows from the working set."""
    reads = [*FACTS, *VALUES, DUALS, CANDIDATES]
    fit.state.add("admit", problem.block_jobs(_report, reads, [DUALS, EXCERPT, *RENEWED]))
    recount(fit, problem)


def _report(state: TaskState, block: Block, problem: Problem) -> None:
    for place in problem.slabs:
        pairs = WorkingSet(state, Meeting(state, place, block, whole=True), problem, True)
        for run in runs_within(block, PAIR_ENTRIES * pairs.sizes, problem.plan.run_entries):
            pairs.put(pairs.take(run))
        pairs.close(has_grown=True)
        del pairs  # before the next slab is read
