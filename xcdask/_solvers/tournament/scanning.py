"""Scan some rows exactly against every class, for the hinges that a search could only bound."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._kernels.arrays import Csr, Weights
from ..._kernels.hinges import Hinges, list_hinges
from ..._kernels.open_class import pruned
from ..._kernels.pairs import by_class
from ..._kernels.panels import panels
from ..._kernels.scan import Scores
from ..._kernels.slab_sets import SlabFacts, hide_labels
from ..._model.scan import Best, Scorer, scan
from ..._planning.plan import ROW_ENTRIES
from ..._planning.teams import Block, Run
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..._utils.sizes import PANEL_CLASSES
from ..fit import Fit
from ..tuning import TUNING
from .floors import FLOORS
from .merging import recount
from .slabs import EXCERPT, load_facts
from .state import BY_SLAB, BY_SLAB_AND_BLOCK, CANDIDATES, Place, Problem
from .tallies import HingeTally, Violations
from .weights import SOURCES, Meeting, block_weights
from .working_set import RENEWED, WorkingSet

_PIECES = 4  # of a block's room, of which the rows that are scanned at once take one


class ScanRows(NamedTuple):
    """The rows of a slab that are to be scanned."""

    rows: np.ndarray  # uint32
    chances: np.ndarray  # of being among them


SCANNED = Kind("scanned", ScanRows, BY_SLAB, travels=True)
SCAN = Kind("scan", Violations, BY_SLAB_AND_BLOCK, travels=True)


def scan_all(fit: Fit, problem: Problem, scales: np.ndarray) -> None:
    """Add the jobs that put SCAN. They also admit the violators that the short lists left out."""
    reads, writes = [*SOURCES, CANDIDATES, FLOORS, SCANNED], [*RENEWED, EXCERPT, SCAN]
    fit.state.add("certify", problem.block_jobs(_scan, reads, writes, scales))
    recount(fit, problem)


def scanned_sums(state: TaskState, place: Place, problem: Problem) -> np.ndarray:
    """The loss that a slab's SCANNED rows stand for, over all the blocks."""
    tally = _scan_tally(state, place, load_facts(state, place), problem)
    return tally.merge(state[key] for key in problem.keys([SCAN], [place])).sums()[0]


class Scan:
    """Scores the SCANNED rows of the slabs in hand against a block's classes, a run at a time."""

    def __init__(self, state: TaskState, held: Sequence[Meeting], problem: Problem) -> None:
        self._state, self._plan, self._pieces = state, problem.plan, list[_Piece]()
        self._tallies = {m: _scan_tally(state, m.place, m.facts, problem) for m in held}
        self._used = np.zeros(problem.plan.n_columns, bool)
        for meeting, tally in self._tallies.items():
            rows = state[SCANNED(*meeting.place)].rows
            entries = meeting.rows.indptr[rows + 1] - meeting.rows.indptr[rows] + ROW_ENTRIES
            for chosen in _pieces(entries, problem.plan.run_entries // _PIECES):
                self._pieces.append(piece := _Piece(meeting, rows[chosen], tally))
                self._used[meeting.rows.take(piece.rows).indices] = True

    def take(
        self,
        run: Run,
        weights: Csr,
        scales: np.ndarray,
        sizes: dict[Meeting, np.ndarray] | None = None,
    ) -> dict[Meeting, list[Csr]]:
        """Given a number for each row, returns patterns of so many of its strongest violators."""
        found: dict[Meeting, list[Csr]] = {meeting: [] for meeting in self._tallies}
        if not self._pieces:
            return found
        best = [
            [Best(sizes[p.meeting][p.rows], p.tally.floors.rows["loss"][p.rows])] if sizes else []
            for p in self._pieces
        ]
        kept = Weights.of(weights)
        if len(self._pieces) <= len(self._tallies):  # few rows use few of the columns
            kept = pruned(kept, np.zeros(run.n_classes, "f4"), self._used)
        for panel in panels(kept, 0, self._plan.n_columns, self._plan.block_bytes):
            for piece, more in zip(self._pieces, best, strict=True):
                rows = piece.meeting.rows.take(piece.rows)
                scan(rows, Scorer([panel], scales), [_Violators(piece, run.first), *more])
            del panel  # before the next one is built
        for piece, more in zip(self._pieces, best, strict=True):
            found[piece.meeting] += [
                by_class(b.lists, None, piece.rows, run.n_classes) for b in more
            ]
        return found

    def close(self) -> None:
        """Put what it has found."""
        for meeting, tally in self._tallies.items():
            self._state.put(SCAN(*meeting.place, meeting.block.first), tally.result())


class _Piece(NamedTuple):
    meeting: Meeting
    rows: np.ndarray
    tally: HingeTally


class _Violators(NamedTuple):
    """A selection that tallies the hinges. It hides the rows' own labels, and so goes first."""

    piece: _Piece
    first: int

    def take(self, scores: Scores) -> None:
        (meeting, rows, tally), done = self.piece, 0
        hide_labels(scores, rows, self.first, meeting.facts.sets)
        room = Hinges(*(np.empty(16 * PANEL_CLASSES, kind) for kind in ("u4", "f4")))
        while done < len(scores.values):
            done, count = list_hinges(scores, done, rows, tally.floors.rows, room)
            tally.add(Hinges(room.rows[:count], room.values[:count]))


def _pieces(entries: np.ndarray, room: int) -> Iterator[slice]:
    starts = np.unique(np.cumsum(entries) // max(room, 1), return_index=True)[1]
    return (slice(*ends) for ends in pairwise([*starts, len(entries)]))


def _scan(state: TaskState, block: Block, problem: Problem, scales: np.ndarray) -> None:
    for slabs in problem.in_turns(problem.slabs):
        _scan_slabs(state, block, problem, slabs, scales)


def _scan_slabs(
    state: TaskState, block: Block, problem: Problem, slabs: list[Place], scales: np.ndarray
) -> None:
    held, plan = [Meeting(state, place, block, whole=True) for place in slabs], problem.plan
    sets = {meeting: WorkingSet(state, meeting, problem) for meeting in held}
    scanning, n_pairs = Scan(state, held, problem), sum(each.sizes for each in sets.values())
    for run, weights in block_weights(state, block, problem, held, 2 * n_pairs):  # and lists
        fresh = max(TUNING.new_rivals * run.n_classes // plan.n_classes, TUNING.least_new_rivals)
        sizes = {}
        for meeting, pairs in sets.items():
            n_listed = np.bincount(pairs.take(run).indices, minlength=len(meeting.facts.squares))
            sizes[meeting] = np.minimum(TUNING.growth * n_listed + fresh, run.n_classes)
        for meeting, found in scanning.take(run, weights, scales[run.within(block)], sizes).items():
            sets[meeting].put(sets[meeting].take(run, found))
        del weights  # before the next ones are built
    for pairs in sets.values():
        pairs.close(has_grown=True)
    scanning.close()


def _scan_tally(state: TaskState, place: Place, facts: SlabFacts, problem: Problem) -> HingeTally:
    factors, (rows, chances) = np.zeros((len(facts.squares), 2), "f4"), state[SCANNED(*place)]
    factors[rows] = (facts.label_weights[rows] / chances)[:, None]
    return HingeTally(facts.sets, state[FLOORS(*place)], factors, problem.n_worst)
