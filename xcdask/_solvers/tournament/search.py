"""The search: find each row's strongest rivals, and put those worth stepping in the working set.

It only reads the weights, so it does not follow the teams. Any number of tasks take rows through
the screens, whose bounds leave each row a short list. Each block then scores its pairs exactly.
What that leaves in the state is most of the primal objective: see `primal`.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.arrays import Csr, Slab
from ..._kernels.pairs import Pairs
from ..._kernels.rescoring import FLOORS as FLOORS_TYPE
from ..._kernels.screening import Shortlists, screened
from ..._kernels.screens import Screen
from ..._planning.plan import Plan
from ..._planning.teams import Block
from ..._runtime.fit_state import Job
from ..._runtime.keys import Key, Keys, Kind
from ..._runtime.task_state import TaskState
from ..._utils.hashing import row_hashes
from ..fit import Fit
from ..state import SLAB
from .screens import OWN_SCORES, SCREEN, build_screens
from .state import ROWS, SUMS, Place, copy_rows, places
from .working_set import FLOORS, HINGES, admit_rescored

NEW_RIVALS = 24  # a row may gain this many in a pass, and twice as many again as it has
# A rival is admitted if it is within this share of its floor, or this much if that is less. It is
# likely to count before the next search, and a step that finds it clear costs little.
_NEAR_SHARE, _NEAR = 0.35, 0.05
_DEPTH = 24  # `least` follows the score this many places below the rivals at their bound
_CAUTION = 0.3  # and stays this share of it lower, since scores shrink as training goes on
_ABOUT_ZERO = 0.02
_ROW_COST = 8  # what screening spends on a row besides its values, in values


class _Limits(NamedTuple):
    """For each row of a part of a slab."""

    ceilings: np.ndarray
    least: np.ndarray


CEILINGS = Kind("ceilings", np.ndarray, ("team", "slab"), travels=True)  # of the unlisted rivals
FINDINGS: tuple[Kind[Any], ...] = FLOORS, CEILINGS, HINGES
_FOUND = Kind("found", Pairs, ("team", "slab", "part"), travels=True)
_LIMITS = Kind("limits", _Limits, ("team", "slab", "part"), travels=True)


class Search(NamedTuple):
    """What one search is told."""

    gap: float  # about how far the fit is from its optimum
    scales: np.ndarray
    box: float
    renews_least: bool
    seed: list[int]

    def add(self, fit: Fit) -> np.ndarray:
        """Add the jobs, which leave the FINDINGS. Returns each stored vector's squared norm."""
        squares = build_screens(fit, self.gap, self.scales)
        _add_floors(fit)
        n_parts, slabs = self._add_screening(fit), places(fit)
        fit.state.forget(SCREEN, OWN_SCORES)
        _add_limits(fit, n_parts)
        found = {place: [_FOUND(*place, part) for part in range(n_parts)] for place in slabs}
        admit_rescored(fit, self.box, found, self.scales)
        fit.state.forget(_FOUND, _LIMITS)
        return squares

    def _add_screening(self, fit: Fit) -> int:
        """Returns the number of parts that each slab is taken in."""
        plan, slabs, every, jobs = fit.plan, places(fit), fit.state.keys(SCREEN), []
        # A slab's shortlists may take the memory of so many tasks. The result follows from that,
        # and not from the number of its parts, which is rounded up to keep all the threads busy.
        n_tasks, wave = (-(-n // max(len(slabs), 1)) for n in (len(plan.blocks), plan.threads))
        n_parts, room = wave * -(-n_tasks // wave), n_tasks * plan.shortlist_entries
        told = plan.n_classes, room, self.box, self.renews_least, self.seed
        for place in slabs:
            sums = [SUMS(*place, team.first) for team in plan.teams]
            reads: Keys = [SLAB(*place), ROWS(*place), FLOORS(*place), *sums, *every]
            for part in range(n_parts):
                call = _Screening(place, part, n_parts, every, sums, *told)
                jobs.append(Job(call, reads, [_FOUND(*place, part), _LIMITS(*place, part)]))
        fit.state.add("search", jobs)
        return n_parts


def _add_floors(fit: Fit) -> None:
    jobs = []
    for team in fit.plan.teams:
        for place in places(fit, team):
            own = [OWN_SCORES(*place, block.first) for block in fit.plan.blocks_of(team)]
            put = partial(_put_floors, place=place, own=own)
            jobs.append(Job(put, [ROWS(*place), *own], [FLOORS(*place)]))
    fit.state.add("merge", jobs)


def _add_limits(fit: Fit, n_parts: int) -> None:
    jobs = []
    for place in places(fit):
        rows, parts = ROWS(*place), [_LIMITS(*place, part) for part in range(n_parts)]
        put = partial(_put_limits, place=place, parts=parts)
        jobs.append(Job(put, [rows, *parts], [rows, CEILINGS(*place)], rows))
    fit.state.add("merge", jobs)


@dataclass(frozen=True)
class _Screening:
    """Takes a part of a slab's rows through every screen."""

    place: Place
    part: int
    n_parts: int
    screens: list[Key[Screen]]
    sums: list[Key[np.ndarray]]
    n_classes: int
    room: int  # for the shortlists of the whole slab
    box: float
    renews_least: bool
    seed: list[int]

    def __call__(self, state: TaskState) -> None:
        slab, sums = state[SLAB(*self.place)], [state[key] for key in self.sums]
        sizes = self._quotas(_count(sums, "active"), state[ROWS(*self.place)]["own"], slab)
        work = np.concatenate(
            [[0], np.cumsum(np.diff(slab.indptr) + _ROW_COST + sizes // NEW_RIVALS)]
        )
        shares = work[-1] * np.array([self.part, self.part + 1]) // self.n_parts
        begin, end = np.searchsorted(work, shares).tolist()
        slab, floors = slab.between(begin, end), state[FLOORS(*self.place)][begin:end]
        lowest = np.minimum(floors["loss"], floors["working_set"])
        screens = (state[key] for key in self.screens if begin < end)
        found = screened(slab.rows, screens, sizes[begin:end], lowest, slab.labels)
        least = self._least(found, _DEPTH + _count([each[begin:end] for each in sums], "bound"))
        state.put(_LIMITS(*self.place, self.part), _Limits(found.ceilings, least))
        lists = found.lists._replace(data=np.empty(0, "f4"))
        overflowing = (found.room == 0) & (found.ceilings > floors["loss"])
        del found
        lists = self._with_random_classes(lists, overflowing, slab.labels, begin)
        state.put(_FOUND(*self.place, self.part), Pairs.of(lists, begin, 0, self.n_classes))

    def _quotas(self, n_active: np.ndarray, own: np.ndarray, slab: Slab) -> np.ndarray:
        """They grow with the rivals that a row has, or that its τ shows it to lack. At small C,
        or with nothing in it but the intercept, a row can need thousands.
        """
        n_needed = own / slab.sample_weights.astype("f8") / self.box  # if all were at their bound
        sizes = np.minimum(3 * np.fmax(n_active, 3 * n_needed) + NEW_RIVALS, self.n_classes)
        return _fitted(sizes.astype("i8"), self.room)

    def _with_random_classes(
        self, lists: Csr, overflowing: np.ndarray, own: np.ndarray, first_row: int
    ) -> Csr:
        """Rows with more violators than room tend to list the same few: with an intercept, those
        whose intercepts are the highest. Pushing those down just lets the next few take their turn.
        """
        counts = np.minimum(np.diff(lists.indptr), NEW_RIVALS) * overflowing
        rows, indptr = np.repeat(np.arange(len(own)), counts), np.append(0, np.cumsum(counts))
        numbers = NEW_RIVALS * (first_row + rows) + np.arange(len(rows)) - indptr[rows]
        seed = int(np.random.default_rng([*self.seed, *self.place]).integers(2**62))
        drawn = (own[rows] + 1 + row_hashes(numbers, seed) % (self.n_classes - 1)) % self.n_classes
        classes = np.insert(lists.indices, lists.indptr[rows], drawn)
        return Csr(lists.indptr + indptr, classes, lists.data)

    def _least(self, found: Shortlists, depths: np.ndarray) -> np.ndarray:
        """At the optimum, a rival with a dual below its bound scores at most the own less 1.

        So that is no less than a score which more rivals reach than are at their bound. A row that
        lists too few to tell may sink by a share of its floor, since a crowd may lie just below.
        """
        sizes, reached = np.diff(found.lists.indptr), found.ceilings - found.slack
        # A row's scores add up to zero, so most are about that. Shares alone would never get there.
        unsure = (sizes - found.room < depths) & (reached < _ABOUT_ZERO)
        reached = np.where(unsure, np.minimum(reached, 0), reached)
        known = self.renews_least & (depths <= sizes) & (4 * depths <= self.n_classes)
        return np.where(known, 1 + reached - _CAUTION * np.abs(reached), -np.inf).astype("f4")


def block_shortlist_sizes(n_listed: np.ndarray, block: Block, plan: Plan) -> np.ndarray:
    """For an exact scan of one block, by rows that have so many of its classes as rivals now."""
    fresh = max(NEW_RIVALS * block.n_classes // plan.n_classes, 2)
    return _fitted(np.minimum(2 * n_listed + fresh, block.n_classes), plan.shortlist_entries)


def _fitted(sizes: np.ndarray, room: int) -> np.ndarray:
    """The sizes of some rows' shortlists, cut down to share this much room."""
    wanted = int(sizes.sum())
    return sizes if wanted <= room else np.maximum(sizes * room // wanted, 1)


def _count(sums: list[np.ndarray], name: str) -> np.ndarray:
    return np.sum([each[name] for each in sums], axis=0, dtype="i8")


def _put_floors(state: TaskState, place: Place, own: list[Key[np.ndarray]]) -> None:
    """A rival that scores over its row's multiplier less 1 would get a dual, if it were stepped."""
    floors = np.empty(len(rows := state[ROWS(*place)]), FLOORS_TYPE)
    floors["loss"] = np.concatenate([state[key] for key in own]) - np.float32(1)
    floor = rows["multiplier"] - np.float32(1)
    floors["working_set"] = floor - np.minimum(_NEAR_SHARE * np.abs(floor), _NEAR)
    state.put(FLOORS(*place), floors)


def _put_limits(state: TaskState, place: Place, parts: list[Key[_Limits]]) -> None:
    rows = copy_rows(state[ROWS(*place)])
    ceilings, rows["least"] = np.concatenate([state[key] for key in parts], axis=1)
    state.put(ROWS(*place), rows)
    state.put(CEILINGS(*place), ceilings.copy())
