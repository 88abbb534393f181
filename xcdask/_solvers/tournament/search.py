"""The search: find each row's strongest rivals, and bound the scores of all the others.

It only reads the weights, so it does not follow the teams. Any number of tasks take rows through
the screens, whose bounds leave each row a short list. The blocks then take those pairs into the
working set: as they are (`working_set.admit`), or in a review with their exact scores (`primal`).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._kernels.arrays import Csr
from ..._kernels.pairs import by_class, drawn_rivals
from ..._kernels.screening import screened
from ..._runtime.fit_state import Job
from ..._runtime.keys import Keys
from ..._runtime.paged import Writer
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import SLAB
from ..tuning import TUNING
from .floors import CEILINGS, FLOORS, LIMITS, QUOTAS, Limits, put_floors, put_limits
from .screens import OWN_SCORES, SCREENS, add_outlines, add_shared_screens
from .slabs import FACTS, load_facts, load_rows
from .state import FOUND, ROWS, SUMS, Place, Problem

_ROW_COST, _PLACES_A_VALUE = 8, 24  # what screening spends on a row, and on its list, in values
_SHORTEST_PAGE = 1024


def search(
    fit: Fit, problem: Problem, gap: float, scales: np.ndarray, seed: list[int]
) -> np.ndarray:
    """For a fit about this far from its optimum. Returns each stored vector's squared norm.

    Its last jobs, which leave the FLOORS, the CEILINGS and what was FOUND, are only added.
    """
    state = fit.state
    # 1. Blocks outline their weights, and slabs say what their rows are looking for.
    squares, jobs = add_outlines(fit, problem, gap, scales), []
    for team in fit.plan.teams:
        for place in problem.slabs_of(team):
            own = problem.keys([OWN_SCORES], [place], fit.plan.blocks_of(team))
            put = partial(put_floors, own_scores=own)
            job = problem.slab_job(put, place, [*FACTS, ROWS, SUMS], [FLOORS, QUOTAS])
            jobs.append(job.also_reading(own))
    wanted = state.run("merge", jobs)
    add_shared_screens(fit)

    # 2. The rows go through the screens.
    parts, jobs = dict(zip(problem.slabs, _count_parts(fit, wanted), strict=True)), []
    for place, n_parts in parts.items():
        reads = problem.keys([SLAB, *FACTS, FLOORS, QUOTAS, SCREENS], [place])
        for part in range(n_parts):
            call = _Screening(problem, place, part, n_parts, seed)
            jobs.append(Job(call, reads, [FOUND(*place, part), LIMITS(*place, part)]))
    state.add("search", jobs)
    state.forget(SCREENS, OWN_SCORES, QUOTAS)

    # 3. Slabs take in the bounds.
    jobs = []
    for place, n_parts in parts.items():
        limits: Keys = [LIMITS(*place, part) for part in range(n_parts)]
        limit = partial(put_limits, limits=limits)
        job = problem.slab_job(limit, place, [*FACTS, ROWS], [ROWS, CEILINGS])
        jobs.append(job.also_reading(limits))
    state.add("merge", jobs)
    state.forget(LIMITS)
    return np.concatenate(squares)


def _count_parts(fit: Fit, wanted: list[int]) -> list[int]:
    """For each slab: as many as its short lists have room in, and enough to busy every thread.

    Each part reads all the screens, so they are as few as they can be if those are in files.
    """
    plan, wave = fit.plan, -(-fit.plan.threads // max(len(wanted), 1))
    room = 2 * plan.run_entries
    if fit.state.has_files(SCREENS):  # a task that has room for two slabs reads only one
        room = 2 * plan.block_entries
        room += plan.slab_entries * (plan.slabs_at_once - 1) * (not plan.keeps_slabs)
    return [wave * max(-(-each // (wave * room)), 1) for each in wanted]


@dataclass(frozen=True)
class _Screening:
    """Takes a part of a slab's rows through every screen."""

    problem: Problem
    place: Place
    part: int
    n_parts: int
    seed: list[int]

    def __call__(self, state: TaskState) -> None:
        problem, place, plan = self.problem, self.place, self.problem.plan
        rows, sets = load_rows(state, place), load_facts(state, place).sets
        quotas = state[QUOTAS(*place)]
        begin, end = self._ends(rows, quotas.sizes)
        sizes, n_boxes = (each[begin:end] for each in quotas)
        floors = state[FLOORS(*place)].rows[begin:end]
        keys = problem.keys([SCREENS]) if begin < end else []
        found = screened(
            rows.between(begin, end),
            (screen for key in keys for screen in state.each(key)),
            sizes,
            np.minimum(floors["loss"], floors["working_set"]),
            sets._replace(indptr=sets.indptr[begin : end + 1]),
        )
        state.put(LIMITS(*place, self.part), Limits.of(found, n_boxes, problem))
        # Rows with more violators than room tend to list the same few: with an intercept, those
        # whose intercepts are the highest. Pushing those down just lets the next few take their
        # turn. So a row gets random classes too, as many as its unlisted rivals may be strong.
        hidden = np.nan_to_num(found.ceilings - floors["loss"]).clip(0, 1)
        n_random = np.minimum(TUNING.random_rivals * hidden, sizes).astype("i4")
        lists = found.lists._replace(data=np.empty(0, "f4"))
        del found, rows
        numbers = np.arange(begin, end, dtype="u4")
        seed = int(np.random.default_rng([*self.seed, *place]).integers(2**62))
        drawn = drawn_rivals(n_random, numbers, sets, plan.n_classes, seed)
        pattern = by_class(lists, drawn, numbers, plan.n_classes)
        del lists, drawn
        page = max(plan.run_entries // (2 * self.n_parts), _SHORTEST_PAGE)  # a block reads them all
        writer = Writer(state, FOUND(*place, self.part), min(page, plan.page_entries))
        writer.write(pattern)
        writer.close()

    def _ends(self, rows: Csr, sizes: np.ndarray) -> list[int]:
        """Parts are alike in their work, unless that would give one far more than its room."""
        work = np.diff(rows.indptr) + _ROW_COST + sizes // _PLACES_A_VALUE
        shares = np.append(0, np.cumsum(np.maximum(work / work.sum(), sizes / sizes.sum())))
        ends = shares[-1] * (np.array([self.part, self.part + 1]) / self.n_parts)
        return np.searchsorted(shares, ends).tolist()
