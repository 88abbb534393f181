"""Find the pairs of a row and a rival that are worth stepping.

The search only reads the weights, so it does not follow the teams. The panels are built once,
any number of tasks take rows through all of them, and each block then admits its pairs.
"""

from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ..._kernels.arrays import Csr, Slab
from ..._kernels.pairs import Pairs, admitted
from ..._kernels.scan import Scores
from ..._kernels.selection import hide_active
from ..._model.scan import Best, Scorer, scan
from ..._planning.plan import Plan
from ..._planning.teams import Block
from ..._runtime.fit_state import Job
from ..._runtime.keys import Key, Keys, Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import SLAB
from .excerpts import EXCERPT, renew_excerpt
from .merging import recount
from .search_panels import PANEL, FlatPanel, build_panels
from .state import DUALS, REPORT, ROWS, SUMS, Place, copy_rows, load_duals, places, put_duals

_NEW_RIVALS = 24  # a row may gain this many in a pass, and twice as many again as it has
_DEPTH = 24  # `least` follows the score this many places below the rivals at their bound
_CAUTION = 0.25  # and stays this share of it lower, since scores shrink as training goes on
_ROW_COST = 8  # what a scan spends on a row besides its values, in values

_FOUND = Kind("found", Pairs, ("team", "slab", "part"), travels=True)
_LEAST = Kind("least", np.ndarray, ("team", "slab", "part"), travels=True)
_ADMITTED: tuple[Kind[Any], ...] = (DUALS, REPORT, EXCERPT)


def search(fit: Fit, gap: float, scales: np.ndarray, box: float, renews_least: bool) -> None:
    """Add the jobs that put each row's strongest violators in the working set."""
    state, plan, slabs = fit.state, fit.plan, places(fit)
    # A slab's shortlists may take the memory of so many tasks. The result follows from that, and
    # not from the number of its parts, which is rounded up to keep all the threads busy to the end.
    n_tasks, wave = (-(-n // max(len(slabs), 1)) for n in (len(plan.blocks), plan.threads))
    n_parts, room = wave * -(-n_tasks // wave), n_tasks * plan.shortlist_entries
    every, jobs = build_panels(fit, gap, scales), []
    for place in slabs:
        sums = [SUMS(*place, team.first) for team in plan.teams]
        for part in range(n_parts):
            call = _Search(place, part, n_parts, every, sums, plan.n_classes, room, renews_least)
            reads: Keys = [SLAB(*place), ROWS(*place), *sums, *every]
            jobs.append(Job(call, reads, [_FOUND(*place, part), _LEAST(*place, part)]))
    state.add("search", jobs)
    state.forget(PANEL)
    if renews_least:
        jobs = []
        for place in slabs:
            parts = [_LEAST(*place, part) for part in range(n_parts)]
            renew = partial(_set_least, place=place, parts=parts)
            jobs.append(Job(renew, [ROWS(*place), *parts], [ROWS(*place)], ROWS(*place)))
        state.add("merge", jobs)
    admit(fit, box, n_parts)
    state.forget(_FOUND, _LEAST)


def admit(fit: Fit, box: float, n_parts: int = 0) -> None:
    """Add the jobs in which each block takes what was found, if anything, and reports its duals."""
    found = {p: [_FOUND(*p, part) for part in range(n_parts)] for p in places(fit)}
    shared: Keys = [*(SLAB(*place) for place in found), *chain(*found.values())]
    jobs = []
    for block in fit.plan.blocks:
        duals: Keys = [DUALS(*place, block.first) for place in found]
        writes: Keys = [kind(*p, block.first) for kind in _ADMITTED for p in found]
        call = partial(_admit, block=block, found=found, plan=fit.plan, box=box)
        jobs.append(Job(call, [*shared, *duals], writes, block))
    fit.state.add("admit", jobs)
    recount(fit)


class LocalSearch:
    """A selection that rides on a block's scan of a slab, and finds pairs that it lacks.

    It hides the pairs that the block has from the scores, so it must be the last selection.
    """

    def __init__(
        self, state: TaskState, place: Place, block: Block, slab: Slab, plan: Plan, box: float
    ) -> None:
        self._admit = partial(_admit_pairs, state, place, block, slab, plan=plan, box=box)
        self._block = block
        self._listed = Csr.of(load_duals(state, place, block).matrix(len(slab.labels)).T.tocsr())
        fresh = max(_NEW_RIVALS * block.n_classes // plan.n_classes, 2)
        sizes = _fitted(
            np.minimum(2 * np.diff(self._listed.indptr) + fresh, block.n_classes),
            plan.shortlist_entries,
        )
        self._best = Best(sizes, _floors(state[ROWS(*place)]))

    def take(self, scores: Scores) -> None:
        hide_active(scores, self._listed, self._block.first)
        self._best.take(scores)

    def finish(self) -> None:
        """Admit what was found."""
        self._admit([Pairs.of(self._best.lists, 0, *self._block)])


@dataclass(frozen=True)
class _Search:
    """Scans a part of a slab's rows against every class."""

    place: Place
    part: int
    n_parts: int
    panels: list[Key[FlatPanel]]
    sums: list[Key[np.ndarray]]
    n_classes: int
    room: int  # for the shortlists of the whole slab
    renews_least: bool

    def __call__(self, state: TaskState) -> None:
        slab, sums = state[SLAB(*self.place)], [state[key] for key in self.sums]
        # The quota grows with the rivals that a row has, since at small C it can need thousands.
        sizes = np.minimum(3 * _count(sums, "active") + _NEW_RIVALS, self.n_classes)
        sizes = _fitted(sizes, self.room)
        work = np.concatenate(
            [[0], np.cumsum(np.diff(slab.indptr) + _ROW_COST + sizes // _NEW_RIVALS)]
        )
        shares = work[-1] * np.array([self.part, self.part + 1]) // self.n_parts
        begin, end = np.searchsorted(work, shares).tolist()
        best = Best(sizes[begin:end], _floors(state[ROWS(*self.place)][begin:end]))
        depths = (_DEPTH + _count([each[begin:end] for each in sums], "bound")) * self.renews_least
        depths *= depths <= 4 * self.room // len(sizes)
        slab, strongest = slab.between(begin, end), Best(depths)
        if begin < end:
            panels = (state[key].panel() for key in self.panels)
            scan(slab.rows, Scorer(panels), [strongest, best], slab.labels)
        state.put(_FOUND(*self.place, self.part), Pairs.of(best.lists, begin, 0, self.n_classes))
        # At the optimum, a rival whose dual is below its bound scores at most the own score less 1.
        least = np.full(len(depths), -np.inf, "f4")
        weakest = strongest.lists.data[strongest.lists.indptr[:-1][depths > 0]]
        least[depths > 0] = 1 + weakest - _CAUTION * np.abs(weakest)
        state.put(_LEAST(*self.place, self.part), least)


def _floors(rows: np.ndarray) -> np.ndarray:
    """A rival that scores over its row's floor would get a dual, if it were stepped."""
    return rows["multiplier"] - 1


def _count(sums: list[np.ndarray], name: str) -> np.ndarray:
    return np.sum([each[name] for each in sums], axis=0, dtype="i8")


def _fitted(sizes: np.ndarray, room: int) -> np.ndarray:
    wanted = int(sizes.sum())
    return sizes if wanted <= room else np.maximum(sizes * room // wanted, 1)


def _set_least(state: TaskState, place: Place, parts: list[Key[np.ndarray]]) -> None:
    rows = copy_rows(state[ROWS(*place)])
    rows["least"] = np.concatenate([state[key] for key in parts])
    state.put(ROWS(*place), rows)


def _admit(
    state: TaskState, block: Block, found: dict[Place, list[Key[Pairs]]], plan: Plan, box: float
) -> None:
    for place, keys in found.items():
        slab, candidates = state[SLAB(*place)], [state[key].between(block.classes) for key in keys]
        _admit_pairs(state, place, block, slab, candidates, plan, box)
        del slab, candidates  # before the next ones are read


def _admit_pairs(
    state: TaskState,
    place: Place,
    block: Block,
    slab: Slab,
    found: list[Pairs],
    plan: Plan,
    box: float,
) -> None:
    duals = admitted(load_duals(state, place, block), found, len(slab.labels))
    put_duals(state, place, block, duals, slab, box)
    if not plan.keeps_slabs:
        renew_excerpt(state, place, block, slab)
