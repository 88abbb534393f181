"""Build the screens that a search takes rows through, and score each row's own classes."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..._kernels.arrays import Csr, Weights
from ..._kernels.open_class import class_squares
from ..._kernels.rescoring import pair_scores
from ..._kernels.screens import (
    COMMON,
    NEGATIVE,
    POSITIVE,
    PackedScreen,
    count_signs,
    outline,
    screens,
)
from ..._planning.plan import Plan
from ..._planning.teams import Block, Run
from ..._runtime.fit_state import Job
from ..._runtime.keys import Key, Kind
from ..._runtime.task_state import Parcel, TaskState
from ..._utils.sizes import SCREEN_CLASSES
from ..fit import Fit
from ..state import SLAB
from ..tuning import TUNING
from .slabs import FACTS, load_facts, load_rows
from .state import BY_SLAB_AND_BLOCK, Place, Problem
from .weights import SOURCES, Meeting, block_weights

# A page for each screen. Small blocks share one, which goes by the first of them.
SCREENS = Kind("screens", PackedScreen, ("block",), travels=True)
# Of a block's own pulls in a slab, which follow those of the blocks before.
OWN_SCORES = Kind("scores", np.ndarray, BY_SLAB_AND_BLOCK, travels=True)
_OUTLINE = Kind("outline", Csr, ("block",), travels=True)  # of a block too small for a screen
_SIGNS = Kind("signs", np.ndarray, ("part",), travels=True)
_TRAITS = Kind("traits", np.ndarray, travels=True)


def find_traits(fit: Fit, problem: Problem) -> None:
    """Add the jobs that note the signs in each column, and whether it is common."""
    slabs, plan, jobs = problem.slabs, fit.plan, []
    parts = [_SIGNS(part) for part in range(min(len(slabs), len(plan.blocks)))]
    for number, part in enumerate(parts):
        chosen = slabs[number :: len(parts)]
        count = partial(_count, slabs=chosen, plan=plan, part=part)
        jobs.append(Job(count, problem.keys([SLAB, *FACTS], chosen), [part]))
    fit.state.add("start", jobs)
    fit.state.add("start", [Job(partial(_put_traits, parts=parts, plan=plan), parts, [_TRAITS()])])
    fit.state.forget(_SIGNS)


def add_outlines(fit: Fit, problem: Problem, gap: float, scales: np.ndarray) -> list[np.ndarray]:
    """Add the jobs that put OWN_SCORES and most SCREENS, for a fit about this far from its optimum.

    Once they have run, the list has the squared norms of each block's vectors.
    """
    length = float(np.float32(fit.rows.mean_square)) ** 0.5 or 1  # its last bits follow the chunks
    share, jobs = TUNING.negligible * min(gap / TUNING.rough_gap, 1), []
    teams = {block: team for team in fit.plan.teams for block in fit.plan.blocks_of(team)}
    for block in fit.plan.blocks:
        own = problem.slabs_of(teams[block])
        call = partial(_outline, own=own, scales=scales[block.classes], share=share, length=length)
        jobs.append(
            problem.block_job(call, block, [*SOURCES, _TRAITS], [SCREENS, _OUTLINE, OWN_SCORES])
        )
    return fit.state.add("outline", jobs)


def add_shared_screens(fit: Fit) -> None:
    """Add the jobs that put the rest, since a row pays something for each screen that it visits."""
    jobs = []
    for blocks in _neighbours(fit):
        reads, key = [_OUTLINE(block.first) for block in blocks], SCREENS(blocks[0].first)
        jobs.append(Job(partial(_share, outlines=reads, key=key, plan=fit.plan), reads, [key]))
    fit.state.add("screens", jobs)
    fit.state.forget(_OUTLINE)


def _outline(
    state: TaskState,
    block: Block,
    problem: Problem,
    own: list[Place],
    scales: np.ndarray,
    share: float,
    length: float,
) -> np.ndarray:
    traits, squares = state[_TRAITS()], np.empty(block.n_classes)
    builder = _Builder(state, block, problem.plan)

    def outlined(run: Run, weights: Csr) -> None:
        at = run.within(block)
        squares[at] = class_squares(Weights.of(weights))
        least = share * np.minimum(scales[at] * np.sqrt(squares[at]), TUNING.most_norm / length)
        builder.add(outline(weights, scales[at], traits, least.astype("f4")))

    first, *others = problem.in_turns(problem.slabs if problem.rebuilds else own)
    for slabs in [first, *others]:
        _score_own(state, block, problem, slabs, own, scales, outlined if slabs is first else None)
    builder.close()
    return squares


def _score_own(
    state: TaskState,
    block: Block,
    problem: Problem,
    slabs: list[Place],
    own: list[Place],
    scales: np.ndarray,
    also: Callable[[Run, Csr], None] | None,
) -> None:
    held = [Meeting(state, place, block) for place in slabs]
    w = np.zeros(problem.plan.n_columns, "f4")
    scores: dict[Meeting, list[np.ndarray]] = {each: [] for each in held if each.place in own}
    for run, weights in block_weights(state, block, problem, held):
        for meeting, found in scores.items():
            pulls = meeting.pulls(run, meeting.facts.sets.places)
            found.append(pair_scores(weights, scales[run.within(block)], meeting.rows, pulls, w))
        if also:
            also(run, weights)
        del weights  # before the next ones are built
    for meeting, found in scores.items():
        state.put(OWN_SCORES(*meeting.place, block.first), np.concatenate(found))


class _Builder:
    """Gathers a block's outline until there is enough for a screen."""

    def __init__(self, state: TaskState, block: Block, plan: Plan) -> None:
        self._state, self._block, self._plan = state, block, plan
        n_classes = -(-block.n_classes // -(-block.n_classes // SCREEN_CLASSES))
        self._lines = Csr.empty(n_classes, min(plan.block_entries, n_classes * plan.n_columns))
        self._first, self._count, self._pages = block.first, 0, list[Parcel]()

    def add(self, part: Csr) -> None:
        while size := len(part.indptr) - 1:
            indptr, indices, data = self._lines
            at, free = indptr[self._count], len(indptr) - 1 - self._count
            count = min(int(np.searchsorted(part.indptr, len(data) - at, side="right")) - 1, free)
            taken, part = part.between(0, count), part.between(count, size)
            indptr[self._count :][: count + 1] = at + taken.indptr
            end, self._count = at + len(taken.data), self._count + count
            indices[at:end], data[at:end] = taken.indices, taken.data
            if count < size:
                self._build()

    def close(self) -> None:
        kept = self._lines.between(0, self._count)
        is_small = (
            2 * self._count <= SCREEN_CLASSES and 2 * len(kept.data) <= self._plan.block_entries
        )
        if is_small and not self._pages:
            self._state.put(_OUTLINE(self._first), Csr(*(array.copy() for array in kept)))
        else:
            self._build()
        self._state.put_pages(SCREENS(self._block.first), self._pages)

    def _build(self) -> None:
        key, kept = SCREENS(self._block.first), self._lines.between(0, self._count)
        self._pages += _screens(self._state, key, kept, self._first, self._plan)
        self._first, self._count = self._first + self._count, 0


def _neighbours(fit: Fit) -> Iterator[list[Block]]:
    """One task builds each screen while the other workers wait, so many blocks make several."""
    blocks, nbytes, n_blocks = list[Block](), 0, len(fit.plan.blocks)
    most = n_blocks / max(round(n_blocks**0.5 / 2), 1)
    for block in (b for b in fit.plan.blocks if _OUTLINE(b.first) in fit.state):
        size = fit.state.nbytes(_OUTLINE(block.first))
        if blocks and (
            len(blocks) >= most
            or block.first != blocks[-1].classes.stop
            or block.classes.stop - blocks[0].first > SCREEN_CLASSES
            or nbytes + size > fit.plan.block_bytes
        ):
            yield blocks
            blocks, nbytes = [], 0
        blocks, nbytes = [*blocks, block], nbytes + size
    if blocks:
        yield blocks


def _share(state: TaskState, outlines: list[Key[Csr]], key: Key[PackedScreen], plan: Plan) -> None:
    kept = Csr.stacked([state[each] for each in outlines])
    state.put_pages(key, _screens(state, key, kept, key.numbers[0], plan))


def _screens(
    state: TaskState, key: Key[PackedScreen], kept: Csr, first: int, plan: Plan
) -> list[Parcel]:
    return [*map(partial(state.page, key), screens(kept, first, plan.n_columns, plan.block_bytes))]


def _count(state: TaskState, slabs: list[Place], plan: Plan, part: Key[np.ndarray]) -> None:
    counts = np.zeros(2 * plan.n_columns, "f4")  # which cannot wrap round to zero
    for place in slabs:
        sets = load_facts(state, place).sets
        count_signs(load_rows(state, place), sets, np.full(len(counts), -1, "i4"), counts)
    state.put(part, counts)


def _put_traits(state: TaskState, parts: list[Key[np.ndarray]], plan: Plan) -> None:
    counts = np.zeros((plan.n_columns, 2), "f4")
    for part in parts:
        counts += state[part].reshape(-1, 2)
    traits = (counts > 0) @ np.array([POSITIVE, NEGATIVE], "u1")
    traits[counts.sum(axis=1) > TUNING.common * plan.n_classes] |= COMMON
    state.put(_TRAITS(), traits)
