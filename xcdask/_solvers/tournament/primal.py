"""The loss of the weights, exactly or by an unbiased estimate, from what a search has left.

Each row's listed rivals are scored exactly, and the search has bounded all the others. That
*settles* most rows: no unlisted rival can count. A sample of the rest is scanned against every
class, for the estimate. All of them are scanned for a certificate.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.arrays import Csr, Weights
from ..._kernels.hinges import Hinges, list_hinges
from ..._kernels.open_class import pruned
from ..._kernels.pairs import by_class
from ..._kernels.panels import panels
from ..._kernels.rescoring import pair_scores, sift
from ..._kernels.scan import Scores
from ..._kernels.slab_sets import SlabFacts, hide_labels
from ..._model.scan import Best, Scorer, scan
from ..._planning.plan import ROW_ENTRIES
from ..._planning.teams import Block, Run
from ..._runtime.keys import Keys, Kind
from ..._runtime.task_state import TaskState
from ..._utils.sizes import PANEL_CLASSES
from ..fit import Fit
from ..tuning import TUNING
from .floors import CEILINGS, FLOORS
from .merging import recount
from .slabs import EXCERPT, FACTS, load_facts
from .state import BY_SLAB, BY_SLAB_AND_BLOCK, CANDIDATES, FOUND, Place, Problem
from .tallies import SHIFTS, Tally, Violations
from .weights import SOURCES, Meeting, block_weights
from .working_set import RENEWED, WorkingSet

_LEAST_FRESH = 2  # and this many from any run of classes that is scanned
_LEAST_SAMPLE, _SAMPLED_SHARE = 128, 1 / 2048  # of all the rows
_ESTIMATE, _EXACT = 0, 1  # the two sums of a Tally
_PIECES = 4  # of a block's room, of which the rows that are scanned at once take one


class _Scanned(NamedTuple):
    """The rows of a slab that are to be scanned."""

    rows: np.ndarray  # uint32
    chances: np.ndarray  # of being among them


SCANNED = Kind("scanned", _Scanned, BY_SLAB, travels=True)
LISTED = Kind("listed", Violations, BY_SLAB_AND_BLOCK, travels=True)
SCAN = Kind("scan", Violations, BY_SLAB_AND_BLOCK, travels=True)
FINDINGS: tuple[Kind[Any], ...] = FLOORS, CEILINGS, SCANNED, LISTED, SCAN


def score_listed(fit: Fit, problem: Problem, scales: np.ndarray, seed: list[int]) -> None:
    """After a search, add the jobs that leave the FINDINGS, and keep the pairs worth a step."""
    state, found = fit.state, fit.state.keys(FOUND)
    size = _LEAST_SAMPLE + _SAMPLED_SHARE * int(fit.shape.class_rows.sum())
    sample = partial(_put_sample, size=size / max(len(problem.slabs), 1), seed=seed)
    state.add("merge", problem.slab_jobs(sample, [*FACTS, FLOORS, CEILINGS], [SCANNED]))
    reads = [*SOURCES, CANDIDATES, FLOORS, CEILINGS, SCANNED]
    jobs = problem.block_jobs(
        partial(_score, found=found), reads, [*RENEWED, EXCERPT, LISTED, SCAN], scales
    )
    state.add("score", [job.also_reading(found) for job in jobs])
    state.forget(FOUND)
    recount(fit, problem)


def estimated_loss(fit: Fit, problem: Problem) -> np.ndarray:
    """C Σ_i s_i L_i over the slabs, with the hinges less each of SHIFTS."""
    sums = fit.state.run("certify-listed", problem.slab_jobs(_estimate, [*FACTS, *FINDINGS], []))
    return problem.box * sum(sums, np.zeros(len(SHIFTS)))


def exact_loss(fit: Fit, problem: Problem, scales: np.ndarray) -> np.ndarray:
    """The same. Its scan also admits the rivals that did not fit in the search's short lists."""
    state, reads = fit.state, [*FACTS, *FINDINGS]
    settled = state.run("certify-listed", problem.slab_jobs(_settle, reads, [SCANNED]))
    sums = [each for each, _ in settled]
    if any(n_unsettled for _, n_unsettled in settled):
        sources, writes = [*SOURCES, CANDIDATES, FLOORS, SCANNED], [*RENEWED, EXCERPT, SCAN]
        state.add("certify", problem.block_jobs(_scan, sources, writes, scales))
        recount(fit, problem)
        sums += state.run("certify-primal", problem.slab_jobs(_scanned_sums, reads, []))
    return problem.box * sum(sums, np.zeros(len(SHIFTS)))


def _put_sample(
    state: TaskState, place: Place, problem: Problem, size: float, seed: list[int]
) -> None:
    """A few of the unsettled rows can hold most of the loss, so doubt raises a row's chance."""
    doubts, facts = _doubts(state, place), load_facts(state, place)
    rows = np.flatnonzero(~(doubts <= 0)).astype("u4")
    chances = np.ones(len(rows))
    if len(rows) > size:
        sizes = np.nan_to_num(facts.sample_weights[rows] * doubts[rows]).astype("f8") ** 2
        chances = np.minimum(size / 2 * (sizes / sizes.sum() + 1 / len(rows)), 1)
    chosen = np.random.default_rng([*seed, *place, 1]).random(len(rows)) < chances
    state.put(SCANNED(*place), _Scanned(rows[chosen], chances[chosen]))


def _listed_tally(state: TaskState, place: Place, facts: SlabFacts, problem: Problem) -> Tally:
    """For the listed pairs. A sample stands only for what the lists lack."""
    factors, (rows, chances) = np.empty((len(facts.squares), 2), "f4"), state[SCANNED(*place)]
    weights = factors[:, _ESTIMATE] = facts.label_weights
    factors[rows, _ESTIMATE] -= weights[rows] / chances
    factors[:, _EXACT] = weights * (_doubts(state, place) <= 0)
    return _tally(state, place, facts, problem, factors)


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
    tally: Tally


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


def _score(
    state: TaskState, block: Block, problem: Problem, found: Keys, scales: np.ndarray
) -> None:
    for slabs in problem.in_turns(problem.slabs):
        _score_slabs(state, block, problem, slabs, found, scales)


def _score_slabs(
    state: TaskState,
    block: Block,
    problem: Problem,
    slabs: list[Place],
    found: Keys,
    scales: np.ndarray,
) -> None:
    held = [Meeting(state, place, block, whole=True) for place in slabs]
    sets = [WorkingSet(state, meeting, problem, found=found) for meeting in held]
    tallies = [_listed_tally(state, m.place, m.facts, problem) for m in held]
    scanning, w = Scan(state, held, problem), np.zeros(problem.plan.n_columns, "f4")
    for run, weights in block_weights(state, block, problem, held, sum(s.sizes for s in sets)):
        factors = scales[run.within(block)]
        for pairs, tally in zip(sets, tallies, strict=True):
            taken = pairs.take(run)
            scores = pair_scores(weights, factors, pairs.meeting.rows, taken, w)
            tally.add(sift(taken, scores, tally.floors.rows))
            pairs.put(taken)
            del taken, scores
        scanning.take(run, weights, factors)
        del weights  # before the next ones are built
    for pairs, tally in zip(sets, tallies, strict=True):
        pairs.close(has_grown=True)
        state.put(LISTED(*pairs.meeting.place, block.first), tally.result())
    scanning.close()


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
        fresh, sizes = (
            max(TUNING.new_rivals * run.n_classes // plan.n_classes, _LEAST_FRESH),
            {},
        )
        for meeting, pairs in sets.items():
            n_listed = np.bincount(pairs.take(run).indices, minlength=len(meeting.facts.squares))
            sizes[meeting] = np.minimum(3 * n_listed + fresh, run.n_classes)
        for meeting, found in scanning.take(run, weights, scales[run.within(block)], sizes).items():
            sets[meeting].put(sets[meeting].take(run, found))
        del weights  # before the next ones are built
    for pairs in sets.values():
        pairs.close(has_grown=True)
    scanning.close()


def _doubts(state: TaskState, place: Place) -> np.ndarray:
    """The largest hinge that each row's unlisted rivals could have."""
    return state[CEILINGS(*place)] - state[FLOORS(*place)].rows["loss"]


def _tally(
    state: TaskState, place: Place, facts: SlabFacts, problem: Problem, factors: np.ndarray
) -> Tally:
    n_worst = problem.loss.n_worst(problem.plan.n_classes)
    return Tally(facts.sets, state[FLOORS(*place)], factors, n_worst)


def _scan_tally(state: TaskState, place: Place, facts: SlabFacts, problem: Problem) -> Tally:
    factors, (rows, chances) = np.zeros((len(facts.squares), 2), "f4"), state[SCANNED(*place)]
    factors[rows] = (facts.label_weights[rows] / chances)[:, None]
    return _tally(state, place, facts, problem, factors)


def _listed(state: TaskState, place: Place, problem: Problem) -> Tally:
    tally = _listed_tally(state, place, load_facts(state, place), problem)
    return tally.merge(state[key] for key in problem.keys([LISTED], [place]))


def _scanned_sums(state: TaskState, place: Place, problem: Problem) -> np.ndarray:
    tally = _scan_tally(state, place, load_facts(state, place), problem)
    return tally.merge(state[key] for key in problem.keys([SCAN], [place])).sums()[0]


def _estimate(state: TaskState, place: Place, problem: Problem) -> np.ndarray:
    return _listed(state, place, problem).sums()[_ESTIMATE] + _scanned_sums(state, place, problem)


def _settle(state: TaskState, place: Place, problem: Problem) -> tuple[np.ndarray, int]:
    """Put the rows that must be scanned. Returns the loss of the others, and the count of those."""
    tally = _listed(state, place, problem)
    settled = _doubts(state, place) - tally.weakest() <= 0
    tally.factors[:, _EXACT] = load_facts(state, place).label_weights * settled
    rows = np.flatnonzero(~settled).astype("u4")
    state.put(SCANNED(*place), _Scanned(rows, np.ones(len(rows))))
    return tally.sums()[_EXACT], len(rows)
