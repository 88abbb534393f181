"""The working set: the pairs of a row and a rival that are stepped."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._kernels.arrays import Csr
from ..._kernels.layers import LayerSums
from ..._kernels.pairs import RowSums, distinct, joined, separated
from ..._planning.teams import Block, Run, runs_within
from ..._runtime.keys import Key, Keys, Kind
from ..._runtime.paged import Reader, Writer
from ..._runtime.task_state import TaskState
from ..fit import Fit
from .merging import recount
from .slabs import EXCERPT, FACTS, VALUES, excerpt
from .state import CANDIDATES, DUALS, FOUND, LAYERS, REPORT, Problem
from .weights import PAIR_ENTRIES, Meeting

_MOST_SHARE = 0.4  # of a slab's rows: an excerpt of more would not repay the copy
RENEWED: tuple[Kind[Any], ...] = CANDIDATES, REPORT, LAYERS  # by a WorkingSet, besides the DUALS


class WorkingSet:
    """A block's pairs with one slab. A task takes each run of classes in turn, and puts it back.

    It takes in the pairs of any `found` keys that are this slab's.
    """

    def __init__(
        self,
        state: TaskState,
        meeting: Meeting,
        problem: Problem,
        changes_duals: bool = False,
        found: Sequence[Key[Any]] = (),
    ) -> None:
        self._state, self.meeting, self._plan = state, meeting, problem.plan
        self._numbers, facts = (*meeting.place, meeting.block.first), meeting.facts
        new = [state.pages(key) for key in found if key.numbers[:2] == meeting.place]
        self._patterns = [Reader(state.pages(CANDIDATES(*self._numbers)), meeting.block)]
        self._patterns += [Reader(pages, meeting.block, 0) for pages in new]
        self._writers = {
            kind: Writer(state, kind(*self._numbers), problem.plan.page_entries)
            for kind in [CANDIDATES, DUALS][: 1 + changes_duals]
        }
        self._sums = RowSums(len(facts.squares), facts.sets.rows[meeting.own])
        self._layers = LayerSums(facts, problem.box) if problem.loss.several_labels else None

    @property
    def sizes(self) -> np.ndarray:
        """How many pairs each class has."""
        return self.meeting.duals.sizes + sum(each.sizes for each in self._patterns)

    def take(self, run: Run, found: Sequence[Csr] = ()) -> Csr:
        """A copy of some classes' pairs, with those of these patterns that they lack."""
        parts = [*(each.take(run) for each in (self.meeting.duals, *self._patterns)), *found]
        pairs = joined(parts)
        return distinct(pairs, len(self.meeting.facts.squares)) if len(parts) > 2 else pairs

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
            meeting = self.meeting
            is_few = len(report.rows) <= _MOST_SHARE * len(meeting.facts.squares)
            self._state.put(
                EXCERPT(*self._numbers), excerpt(meeting.rows, report.rows) if is_few else None
            )


def admit(fit: Fit, problem: Problem) -> None:
    """Add the jobs that take in any pairs that were FOUND, and make whatever follows from them."""
    reads, found = [*FACTS, *VALUES, DUALS, CANDIDATES], fit.state.keys(FOUND)
    jobs = problem.block_jobs(partial(_admit, found=found), reads, [DUALS, EXCERPT, *RENEWED])
    fit.state.add("admit", [job.also_reading(found) for job in jobs])
    fit.state.forget(FOUND)
    recount(fit, problem)


def _admit(state: TaskState, block: Block, problem: Problem, found: Keys) -> None:
    for place in problem.slabs:
        # The duals change too: those of old checkpoints have the candidates among them.
        pairs = WorkingSet(state, Meeting(state, place, block, whole=True), problem, True, found)
        for run in runs_within(block, PAIR_ENTRIES * pairs.sizes, problem.plan.run_entries):
            pairs.put(pairs.take(run))
        pairs.close(has_grown=True)
        del pairs  # before the next slab is read
