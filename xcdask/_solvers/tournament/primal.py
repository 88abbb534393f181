"""The loss of the weights, exactly or by an unbiased estimate, from what a search has left.

The search has scored each row's listed rivals exactly, and bounded all the others. That *settles*
most rows: no unlisted rival can count. The rest are scanned against every class, or a sample is.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._kernels.arrays import Csr
from ..._kernels.open_class import pruned
from ..._kernels.pairs import Pairs
from ..._kernels.panels import panel_bytes, panels
from ..._kernels.rescoring import Hinges
from ..._kernels.scan import Scores
from ..._kernels.selection import hide_active
from ..._model.scan import Best, Scorer, scan
from ..._planning.plan import ROW_ENTRIES, Plan
from ..._planning.teams import Block
from ..._runtime.fit_state import Job
from ..._runtime.keys import Key, Keys, Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import SLAB, WEIGHTS
from .losses import SHIFTS, AllRivals, Violations
from .search import CEILINGS, block_shortlist_sizes
from .state import DUALS, Place, load_duals, places
from .working_set import FLOORS, HINGES, admit

_LEAST_SAMPLE, _SAMPLED_SHARE = 128, 1 / 2048  # of all the rows


class _Unsettled(NamedTuple):
    """Some rows of a slab, to be scanned."""

    indptr: np.ndarray  # as in Csr
    indices: np.ndarray
    data: np.ndarray
    labels: np.ndarray
    rows: np.ndarray  # their places in the slab
    floors: np.ndarray
    factors: np.ndarray  # s_i, over the chance of being in the sample


_UNSETTLED = Kind("unsettled", _Unsettled, ("team", "slab", "piece"), travels=True)
_VIOLATIONS = Kind("violations", Violations, ("team", "slab", "piece", "block"), travels=True)
_MISSED = Kind("missed", Pairs, ("team", "slab", "piece", "block"))


def total_loss(fit: Fit, loss: AllRivals, scales: np.ndarray, seed: list[int] | None) -> np.ndarray:
    """C Σ_i s_i L_i over the slabs, with the hinges less each of SHIFTS. With a seed, an estimate.

    Without one, the scan also admits the rivals that did not fit in the search's short lists.
    """
    state, plan, slabs, jobs = fit.state, fit.plan, places(fit), []
    size = (_LEAST_SAMPLE + _SAMPLED_SHARE * fit.shape.class_rows.sum()) / max(len(slabs), 1)
    for place in slabs:
        hinges = [HINGES(*place, block.first) for block in plan.blocks]
        call = _Settling(place, hinges, loss, plan, seed, size)
        jobs.append(Job(call, [SLAB(*place), FLOORS(*place), CEILINGS(*place), *hinges]))
    sums = state.run("certify-listed", jobs)
    if pieces := state.keys(_UNSETTLED):
        state.add(
            "certify", [_scan_job(b, pieces, loss, plan, scales, not seed) for b in plan.blocks]
        )
        jobs = []
        for piece in pieces:
            parts = [_VIOLATIONS(*piece.numbers, block.first) for block in plan.blocks]
            add_up = partial(_add_up, piece=piece, parts=parts, loss=loss, plan=plan)
            jobs.append(Job(add_up, [piece, *parts], ()))
        sums += state.run("certify-primal", jobs)
        if not seed:
            admit(fit, loss.bounds(plan.n_classes)[0], state.keys(_MISSED))
        state.forget(_UNSETTLED, _VIOLATIONS, _MISSED)
    return loss.bounds(plan.n_classes)[0] * sum(sums, np.zeros(len(SHIFTS)))


@dataclass(frozen=True)
class _Settling:
    """Puts the rows of a slab that are to be scanned, and returns the rest of its loss."""

    place: Place
    hinges: list[Key[Hinges]]
    loss: AllRivals
    plan: Plan
    seed: list[int] | None
    sample_size: float

    def __call__(self, state: TaskState) -> np.ndarray:
        slab, floors = state[SLAB(*self.place)], state[FLOORS(*self.place)]["loss"]
        parts = filter(None, map(state.get, self.hinges))
        counted, weakest = self.loss.counted(parts, len(floors), self.plan.n_classes)
        doubts = state[CEILINGS(*self.place)] - floors - weakest
        rows = np.flatnonzero(~(doubts <= 0))
        rows, chances = self._sample(rows, slab.sample_weights[rows] * doubts[rows])
        factors = slab.sample_weights.copy()
        scanned = (factors[rows] / chances).astype("f4")
        factors[rows] -= scanned  # so a sample stands only for what the lists lack
        entries = np.diff(slab.indptr)[rows] + ROW_ENTRIES + self.plan.needs.row_entries
        for number, piece in enumerate(_pieces(entries, self.plan.shortlist_entries)):
            taken = slab.take(chosen := rows[piece])
            unsettled = _Unsettled(*taken[:4], chosen.astype("u4"), floors[chosen], scanned[piece])
            state.put(_UNSETTLED(*self.place, number), unsettled)
        return self.loss.add_up(counted, factors)

    def _sample(self, rows: np.ndarray, doubts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some rows, and each one's chance. A few can hold most of the loss, so doubt raises it."""
        if not self.seed or len(rows) <= self.sample_size:
            return rows, np.ones(len(rows))
        sizes = np.nan_to_num(doubts).astype("f8") ** 2
        chances = np.minimum(self.sample_size / 2 * (sizes / sizes.sum() + 1 / len(rows)), 1)
        chosen = np.random.default_rng([*self.seed, *self.place]).random(len(rows)) < chances
        return rows[chosen], chances[chosen]


def _pieces(entries: np.ndarray, room: int) -> Iterator[slice]:
    starts = np.unique(np.cumsum(entries) // room, return_index=True)[1]
    return (slice(*ends) for ends in pairwise([*starts, len(entries)]))


def _scan_job(
    block: Block,
    pieces: list[Key[_Unsettled]],
    loss: AllRivals,
    plan: Plan,
    scales: np.ndarray,
    admits: bool,
) -> Job:
    duals: Keys = [DUALS(*piece.numbers[:2], block.first) for piece in pieces if admits]
    writes = [kind(*p.numbers, block.first) for kind in (_VIOLATIONS, _MISSED) for p in pieces]
    call = _Scan(block, pieces, loss, plan, scales[block.classes], admits)
    return Job(call, [WEIGHTS(block.first), *pieces, *duals], writes, block)


@dataclass(frozen=True)
class _Scan:
    """Scores the unsettled rows against each class of a block."""

    block: Block
    pieces: list[Key[_Unsettled]]
    loss: AllRivals
    plan: Plan
    scales: np.ndarray
    admits: bool

    def __call__(self, state: TaskState) -> None:
        block, plan, used = self.block, self.plan, np.zeros(self.plan.n_columns, bool)
        for key in self.pieces:
            used[state[key].indices] = True
        weights = pruned(state[WEIGHTS(block.first)], np.zeros(block.n_classes, "f4"), used)
        build = partial(panels, weights, 0, plan.n_columns, plan.block_bytes)
        # One set of panels serves every piece, if it fits beside the weights and the shortlists.
        keeps = len(self.pieces) > 1 and panel_bytes(weights, plan.n_columns) <= plan.block_bytes
        kept = list(build()) if keeps else None
        for key in self.pieces:
            piece = state[key]
            selection, violations = self.loss.collector(piece.floors, piece.factors, plan.n_classes)
            missed = [self._missed(state, key, piece)] if self.admits else []
            scorer, own = Scorer(kept or build(), self.scales), piece.labels - block.first
            scan(Csr(*piece[:3]), scorer, [selection, *missed], own)
            state.put(_VIOLATIONS(*key.numbers, block.first), violations())
            for each in missed:
                pairs = Pairs.of(each.lists, 0, 0, block.n_classes)
                state.put(
                    _MISSED(*key.numbers, block.first), pairs._replace(rows=piece.rows[pairs.rows])
                )

    def _missed(self, state: TaskState, key: Key[_Unsettled], piece: _Unsettled) -> "_Missed":
        block, plan = self.block, self.plan
        duals = load_duals(state, (key.numbers[0], key.numbers[1]), block)
        n_rows = int(max(duals.indices.max(initial=0), piece.rows[-1])) + 1
        listed = Csr.of(duals.matrix(n_rows)[:, piece.rows].T.tocsr())
        sizes = block_shortlist_sizes(np.diff(listed.indptr), block, plan)
        return _Missed(sizes, piece.floors, listed)


class _Missed(Best):
    """The strongest violators that are not in the working set. It hides those, so it goes last."""

    def __init__(self, sizes: np.ndarray, floors: np.ndarray, listed: Csr) -> None:
        super().__init__(sizes, floors)
        self._listed = listed

    def take(self, scores: Scores) -> None:
        hide_active(scores, self._listed)
        super().take(scores)


def _add_up(
    state: TaskState,
    piece: Key[_Unsettled],
    parts: list[Key[Violations]],
    loss: AllRivals,
    plan: Plan,
) -> np.ndarray:
    return loss.total((state[key] for key in parts), state[piece].factors, plan.n_classes)
