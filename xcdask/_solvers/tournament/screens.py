"""Build the screens that a search takes rows through, and score each row's own class."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._kernels.arrays import Csr
from ..._kernels.open_class import class_squares, own_scores
from ..._kernels.screens import COMMON, NEGATIVE, POSITIVE, Screen, count_signs, outline, screens
from ..._kernels.steps import class_starts
from ..._planning.plan import Plan
from ..._planning.teams import Block
from ..._runtime.fit_state import Job
from ..._runtime.keys import Key, Keys, Kind
from ..._runtime.task_state import TaskState
from ..._utils.sizes import SCREEN_CLASSES
from ..fit import Fit
from ..state import SLAB, WEIGHTS
from .excerpts import load_slab, slab_keys
from .state import Place, places

# A weight that can only lower scores is left out if it is under this share of its class's norm; for
# rows of length 1, a norm counts as 3 at most. Fewer are left out as the gap falls below the rough.
_NEGLIGIBLE, _MOST_NORM, _ROUGH_GAP = 0.024, 3, 0.05
_COMMON = 1 / 16  # a column is common if this share of the classes have a value in it

SCREEN = Kind("screen", Screen, ("first class",), travels=True)
# Of a block's own rows in a slab, which follow those of the blocks before.
OWN_SCORES = Kind("scores", np.ndarray, ("team", "slab", "block"), travels=True)
_OUTLINE = Kind("outline", Csr, ("block",), travels=True)
_SIGNS = Kind("signs", np.ndarray, ("part",), travels=True)
_TRAITS = Kind("traits", np.ndarray, travels=True)


def find_traits(fit: Fit) -> None:
    """Add the jobs that note the signs in each column, and whether it is common. Once a fit."""
    if _TRAITS() in fit.state:
        return
    slabs, plan, jobs = [SLAB(*place) for place in places(fit)], fit.plan, []
    parts = [_SIGNS(part) for part in range(min(len(slabs), len(plan.blocks)))]
    for number, part in enumerate(parts):
        chosen = slabs[number :: len(parts)]
        jobs.append(Job(partial(_count, slabs=chosen, plan=plan, part=part), chosen, [part]))
    fit.state.add("start", jobs)
    fit.state.add("start", [Job(partial(_put_traits, parts=parts, plan=plan), parts, [_TRAITS()])])
    fit.state.forget(_SIGNS)


def build_screens(fit: Fit, gap: float, scales: np.ndarray) -> np.ndarray:
    """Put SCREEN and OWN_SCORES in the state, for a fit that is about this far from its optimum.

    Returns the squared norm of each stored vector.
    """
    length = float(np.float32(fit.rows.mean_square)) ** 0.5 or 1  # its last bits follow the chunks
    share, jobs = _NEGLIGIBLE * min(gap / _ROUGH_GAP, 1), []
    teams = {block: team for team in fit.plan.teams for block in fit.plan.blocks_of(team)}
    for block in fit.plan.blocks:
        slabs = places(fit, teams[block])
        reads: Keys = [key for place in slabs for key in slab_keys(place, block)]
        writes: Keys = [_OUTLINE(block.first), *(OWN_SCORES(*p, block.first) for p in slabs)]
        call = _Outline(block, slabs, scales[block.classes], share, _MOST_NORM / length)
        jobs.append(Job(call, [WEIGHTS(block.first), _TRAITS(), *reads], writes, block))
    squares = fit.state.run("outline", jobs)
    jobs = [
        Job(partial(_build, blocks=blocks, plan=fit.plan), [_OUTLINE(b.first) for b in blocks])
        for blocks in _neighbours(fit)
    ]
    fit.state.run("screens", jobs)
    fit.state.forget(_OUTLINE)
    return np.concatenate(squares)


@dataclass(frozen=True)
class _Outline:
    block: Block
    slabs: list[Place]
    scales: np.ndarray
    share: float
    most_norm: float

    def __call__(self, state: TaskState) -> np.ndarray:
        block, weights, traits = self.block, state[WEIGHTS(self.block.first)], state[_TRAITS()]
        w = np.zeros(len(traits), "f4")
        for place in self.slabs:
            slab = load_slab(state, place, block)
            starts, scores = class_starts(slab, *block), np.empty(len(slab.labels), "f4")
            own_scores(weights, slab.rows, starts, w, scores)
            scaled = scores[starts[0] : starts[-1]] * np.repeat(self.scales, np.diff(starts))
            state.put(OWN_SCORES(*place, block.first), scaled)
            del slab  # before the next one is read
        squares = class_squares(weights)
        least = self.share * np.minimum(self.scales * np.sqrt(squares), self.most_norm)
        state.put(_OUTLINE(block.first), outline(weights, self.scales, traits, least.astype("f4")))
        return squares


def _neighbours(fit: Fit) -> Iterator[list[Block]]:
    """Small blocks share a screen, since a row pays something for each screen that it visits."""
    blocks, n_classes, nbytes = list[Block](), 0, 0
    for block in fit.plan.blocks:
        size = fit.state.nbytes(_OUTLINE(block.first))
        if blocks and (
            n_classes + block.n_classes > SCREEN_CLASSES or nbytes + size > fit.plan.block_bytes
        ):
            yield blocks
            blocks, n_classes, nbytes = [], 0, 0
        blocks, n_classes, nbytes = [*blocks, block], n_classes + block.n_classes, nbytes + size
    yield blocks


def _build(state: TaskState, blocks: list[Block], plan: Plan) -> None:
    kept = Csr.stacked([state[_OUTLINE(block.first)] for block in blocks])
    for screen in screens(kept, blocks[0].first, plan.n_columns, plan.block_bytes):
        state.put(SCREEN(int(screen.span[0])), screen)
        del screen  # before the next one is built


def _count(state: TaskState, slabs: Keys, plan: Plan, part: Key[np.ndarray]) -> None:
    counts = np.zeros(2 * plan.n_columns, "f4")  # which cannot wrap round to zero
    for key in slabs:
        count_signs(state[key], np.full(len(counts), -1, "i4"), counts)
    state.put(part, counts)


def _put_traits(state: TaskState, parts: list[Key[np.ndarray]], plan: Plan) -> None:
    counts = np.zeros((plan.n_columns, 2), "f4")
    for part in parts:
        counts += state[part].reshape(-1, 2)
    traits = (counts > 0) @ np.array([POSITIVE, NEGATIVE], "u1")
    traits[counts.sum(axis=1) > _COMMON * plan.n_classes] |= COMMON
    state.put(_TRAITS(), traits)
