"""The search: find each row's strongest rivals, and put those worth stepping in the working set.

It only reads the weights, so it does not follow the teams. Any number of tasks take rows through
the screens, whose bounds leave each row a short list. Each block then scores its pairs exactly.
What that leaves in the state is most of the primal objective: see `primal`.
"""

from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..._kernels.arrays import Csr
from ..._kernels.pairs import by_class, drawn_rivals
from ..._kernels.rescoring import FLOORS as FLOORS_TYPE
from ..._kernels.rescoring import pair_scores, sift
from ..._kernels.screening import Shortlists, screened
from ..._planning.teams import Block
from ..._runtime.fit_state import Job
from ..._runtime.keys import Keys, Kind
from ..._runtime.paged import Reader, Writer
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import SLAB
from . import primal
from .merging import recount
from .primal import CEILINGS, FLOORS, NEW_RIVALS
from .screens import OWN_SCORES, SCREENS, add_outlines, add_shared_screens
from .slabs import EXCERPT, FACTS, load_facts, load_rows
from .state import BY_SLAB, CANDIDATES, ROWS, SUMS, Place, Problem, copy_records
from .tallies import Floors
from .weights import SOURCES, Meeting, block_weights, in_twos
from .working_set import RENEWED, WorkingSet

# A rival is admitted if it is within this share of its floor, or this much if that is less. It is
# likely to count before the next search, and a step that finds it clear costs little.
_NEAR_SHARE, _NEAR = 0.35, 0.05
_DEPTH = 24  # `least` follows the score this many places below the rivals at their bound
_CAUTION = 0.3  # and stays this share of it lower, since scores shrink as training goes on
_ABOUT_ZERO = 0.02
_ROW_COST = 8  # what screening spends on a row besides its values, in values
_NO_FLOOR = 1e30  # of a row without labels, which has no rivals


class _Quotas(NamedTuple):
    """For each row of a slab, as int32."""

    sizes: np.ndarray  # of its short list
    depths: np.ndarray  # see `_least`


class _Limits(NamedTuple):
    """For each row of a part of a slab."""

    ceilings: np.ndarray
    least: np.ndarray


_QUOTAS = Kind("quotas", _Quotas, BY_SLAB, travels=True)
_FOUND = Kind("found", Csr, (*BY_SLAB, "part"), travels=True)  # a paged pattern, of all the classes
_LIMITS = Kind("limits", _Limits, (*BY_SLAB, "part"), travels=True)

_Parts = dict[Place, range]  # in which each slab is screened


def search(
    fit: Fit, problem: Problem, gap: float, scales: np.ndarray, seed: list[int]
) -> np.ndarray:
    """For a fit about this far from its optimum. Returns each stored vector's squared norm.

    Its last jobs, which leave the `primal.FINDINGS`, are only added.
    """
    state = fit.state
    # 1. Blocks outline their weights, and slabs say what their rows are looking for.
    squares, jobs = add_outlines(fit, problem, gap, scales), []
    for team in fit.plan.teams:
        for place in problem.slabs_of(team):
            own = problem.keys([OWN_SCORES], [place], fit.plan.blocks_of(team))
            put = partial(_put_floors, own=own)
            job = problem.slab_job(put, place, [*FACTS, ROWS, SUMS], [FLOORS, _QUOTAS])
            jobs.append(job._replace(reads=[*job.reads, *own]))
    wanted = state.run("merge", jobs)
    add_shared_screens(fit)

    # 2. The rows go through the screens.
    parts, jobs = _divide(fit, problem, wanted), []
    for place, numbers in parts.items():
        reads = problem.keys([SLAB, *FACTS, FLOORS, _QUOTAS, SCREENS], [place])
        for part in numbers:
            call = _Screening(problem, place, part, len(numbers), seed)
            jobs.append(Job(call, reads, [_FOUND(*place, part), _LIMITS(*place, part)]))
    state.add("search", jobs)
    state.forget(SCREENS, OWN_SCORES, _QUOTAS)

    # 3. Slabs take in the bounds, and choose a sample of the rows that those leave in doubt.
    jobs, size = [], primal.sample_size(fit) / max(len(parts), 1)
    for place, numbers in parts.items():
        limits: Keys = [_LIMITS(*place, part) for part in numbers]
        limit = partial(_put_limits, limits=limits, size=size, seed=seed)
        job = problem.slab_job(
            limit, place, [*FACTS, ROWS, FLOORS], [ROWS, CEILINGS, primal.SCANNED]
        )
        jobs.append(job._replace(reads=[*job.reads, *limits]))
    state.add("merge", jobs)

    # 4. Blocks score their pairs, old and new, and keep those that are worth a step.
    reads_of_blocks = [*SOURCES, CANDIDATES, FLOORS, CEILINGS, primal.SCANNED]
    writes = [*RENEWED, EXCERPT, primal.LISTED, primal.SCAN]
    jobs = problem.block_jobs(partial(_rescore, parts=parts), reads_of_blocks, writes, scales)
    found = [_FOUND(*place, part) for place, numbers in parts.items() for part in numbers]
    state.add("admit", [job._replace(reads=[*job.reads, *found]) for job in jobs])
    state.forget(_FOUND, _LIMITS)
    recount(fit, problem)
    return np.concatenate(squares)


def _divide(fit: Fit, problem: Problem, wanted: list[int]) -> _Parts:
    """Into as many as the short lists have room in, and a number that keeps every thread busy.

    Each part reads all the screens, so they are as few as they can be if those are in files.
    """
    plan, wave = fit.plan, -(-fit.plan.threads // max(len(problem.slabs), 1))
    room = 2 * plan.run_entries
    if fit.state.has_files(SCREENS):  # a task that reads its slab has room for a second
        room = 2 * plan.block_entries + plan.slab_entries * (not plan.keeps_slabs)
    counts = (wave * max(-(-each // (wave * room)), 1) for each in wanted)
    return dict(zip(problem.slabs, map(range, counts), strict=True))


def _put_floors(state: TaskState, place: Place, problem: Problem, own: Keys) -> int:
    """Returns the room that the short lists take."""
    rows, facts = state[ROWS(*place)], load_facts(state, place)
    sets, scores = facts.sets, np.concatenate([state[key] for key in own])
    # A rival that scores over its row's multiplier less 1 would get a dual, if it were stepped.
    weakest, lowest = np.full((2, len(facts.squares)), _NO_FLOOR, "f4")
    np.minimum.at(weakest, sets.rows, scores)
    np.minimum.at(lowest, sets.rows, rows["multiplier"] - np.float32(1))
    floors = np.empty(len(weakest), FLOORS_TYPE)
    floors["loss"] = weakest - np.float32(1)
    floors["working_set"] = lowest - np.minimum(_NEAR_SHARE * np.abs(lowest), _NEAR)
    state.put(FLOORS(*place), Floors(floors, sets.by_place(scores - weakest[sets.rows])))

    n_active, n_bound = np.zeros((2, len(floors)), "i4")
    for sums in (state[key] for key in problem.keys([SUMS], [place])):
        n_active, n_bound = n_active + sums["active"], n_bound + sums["bound"]
    # Quotas grow with the rivals that a row has, or that its τ shows it to lack. At small C, or
    # with nothing in it but the intercept, a row can need thousands.
    n_needed = sets.row_sums(rows["own"]) / facts.sample_weights / problem.box  # if all were bound
    sizes = np.minimum(3 * np.fmax(n_active, 3 * n_needed) + NEW_RIVALS, problem.plan.n_classes)
    state.put(
        _QUOTAS(*place), _Quotas(sizes := sizes.astype("i4"), (_DEPTH + n_bound).astype("i4"))
    )
    return int(sizes.sum(dtype="i8"))


@dataclass(frozen=True)
class _Screening:
    """Takes a part of a slab's rows through every screen."""

    problem: Problem
    place: Place
    part: int
    n_parts: int
    seed: list[int]

    def __call__(self, state: TaskState) -> None:
        plan, rows, quotas = (
            self.problem.plan,
            load_rows(state, self.place),
            state[_QUOTAS(*self.place)],
        )
        begin, end = self._ends(rows, quotas.sizes)
        sets, floors = (
            load_facts(state, self.place).sets,
            state[FLOORS(*self.place)].rows[begin:end],
        )
        keys = self.problem.keys([SCREENS]) if begin < end else []
        found = screened(
            rows.between(begin, end),
            (screen for key in keys for screen in state.each(key)),
            quotas.sizes[begin:end],
            np.minimum(floors["loss"], floors["working_set"]),
            sets._replace(indptr=sets.indptr[begin : end + 1]),
        )
        limits = _Limits(found.ceilings, self._least(found, quotas.depths[begin:end]))
        state.put(_LIMITS(*self.place, self.part), limits)
        # Rows with more violators than room tend to list the same few: with an intercept, those
        # whose intercepts are the highest. Pushing those down just lets the next few take their
        # turn. So such rows get some random classes too.
        overflowing = (found.room == 0) & (found.ceilings > floors["loss"])
        counts = np.minimum(quotas.sizes[begin:end], NEW_RIVALS) * overflowing
        lists, numbers = (
            found.lists._replace(data=np.empty(0, "f4")),
            np.arange(begin, end, dtype="u4"),
        )
        del found, rows
        seed = int(np.random.default_rng([*self.seed, *self.place]).integers(2**62))
        drawn = drawn_rivals(counts, numbers, sets, plan.n_classes, seed)
        pattern = by_class(lists, drawn, numbers, plan.n_classes)
        del lists, drawn
        # A block reads from every part at once.
        page = min(plan.page_entries, max(plan.run_entries // (2 * self.n_parts), 1024))
        (writer := Writer(state, _FOUND(*self.place, self.part), page)).write(pattern)
        writer.close()

    def _ends(self, rows: Csr, sizes: np.ndarray) -> list[int]:
        """Parts are alike in their work, unless that would give one far more than its room."""
        work = np.diff(rows.indptr) + _ROW_COST + sizes // NEW_RIVALS
        shares = np.append(0, np.cumsum(np.maximum(work / work.sum(), sizes / sizes.sum())))
        ends = shares[-1] * (np.array([self.part, self.part + 1]) / self.n_parts)
        return np.searchsorted(shares, ends).tolist()

    def _least(self, found: Shortlists, depths: np.ndarray) -> np.ndarray:
        """At the optimum, a rival with a dual below its bound scores at most the own less 1.

        So that is no less than a score which more rivals reach than are at their bound. A row that
        lists too few to tell may sink by a share of its floor, since a crowd may lie just below.
        """
        n_classes = self.problem.plan.n_classes
        sizes, reached = np.diff(found.lists.indptr), found.ceilings - found.slack
        # A row's scores add up to zero, so most are about that. Shares alone would never get there.
        unsure = (sizes - found.room < depths) & (reached < _ABOUT_ZERO)
        reached = np.where(unsure, np.minimum(reached, 0), reached)
        known = (depths <= sizes) & (4 * depths <= n_classes)
        known &= not self.problem.loss.n_worst(n_classes)
        return np.where(known, 1 + reached - _CAUTION * np.abs(reached), -np.inf).astype("f4")


def _put_limits(
    state: TaskState, place: Place, problem: Problem, limits: Keys, size: float, seed: list[int]
) -> None:
    rows, facts = copy_records(state[ROWS(*place)]), load_facts(state, place)
    ceilings, least = np.concatenate([state[key] for key in limits], axis=1)
    rows["least"] = least[facts.sets.rows]
    state.put(ROWS(*place), rows)
    state.put(CEILINGS(*place), ceilings.copy())
    primal.put_sample(state, place, facts, size, seed)


def _rescore(
    state: TaskState, block: Block, problem: Problem, parts: _Parts, scales: np.ndarray
) -> None:
    for slabs in in_twos(problem.slabs):
        _rescore_slabs(state, block, problem, {place: parts[place] for place in slabs}, scales)


def _rescore_slabs(
    state: TaskState, block: Block, problem: Problem, parts: _Parts, scales: np.ndarray
) -> None:
    held = [Meeting(state, place, block, whole=True) for place in parts]
    sets = [WorkingSet(state, meeting, problem, changes_duals=False) for meeting in held]
    found = [[Reader(state.pages(_FOUND(*p, n)), block, 0) for n in parts[p]] for p in parts]
    tallies = [primal.listed_tally(state, m.place, m.facts, problem) for m in held]
    scan, w = primal.Scan(state, held, problem), np.zeros(problem.plan.n_columns, "f4")
    n_pairs = sum(each.sizes for each in sets) + sum(each.sizes for each in chain(*found))
    for run, weights in block_weights(state, block, problem, held, n_pairs):
        factors = scales[run.within(block)]
        for pairs, readers, tally in zip(sets, found, tallies, strict=True):
            taken = pairs.take(run, [reader.take(run) for reader in readers])
            scores = pair_scores(weights, factors, pairs.meeting.rows, taken, w)
            tally.add(sift(taken, scores, tally.floors.rows))
            pairs.put(taken)
            del taken, scores
        scan.take(run, weights, factors)
        del weights  # before the next ones are built
    for pairs, tally in zip(sets, tallies, strict=True):
        pairs.close(has_grown=True)
        state.put(primal.LISTED(*pairs.meeting.place, block.first), tally.result())
    scan.close()
