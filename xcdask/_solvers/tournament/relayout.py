"""Take over the state of a fit whose rows and classes were cut up in another way.

A row is known by its number. So each slab finds its own among the saved slabs' rows, and each block
then gathers its classes' pairs with those.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._kernels.arrays import ROW_STATE, Csr
from ..._kernels.pairs import joined
from ..._planning.teams import Block, Run, runs_within
from ..._runtime.fit_state import Parcels
from ..._runtime.keys import Key, Kind
from ..._runtime.paged import Reader, Writer
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import NUMBERS, VECTORS
from .state import BY_SLAB, CANDIDATES, DUALS, ROWS, Place, Problem
from .weights import PAIR_ENTRIES, put_weights

# A page for each saved slab: where each of its rows is in this one, or −1. Empty if none is here.
_MOVES = Kind("moves", np.ndarray, BY_SLAB, travels=True)


def relayout(fit: Fit, problem: Problem, blocks: Sequence[Block], saved: Parcels) -> None:
    """Put in the state what a fit of the same rows in these blocks has saved."""
    state = fit.state
    places = [(key.numbers[0], key.numbers[1]) for key in saved if key.kind == ROWS]
    state.restore({key: pages for key, pages in saved.items() if not key.numbers}, fit.owner)
    of_rows = {key: pages for key, pages in saved.items() if key.kind in (ROWS, NUMBERS)}
    move = partial(_move_rows, places=places, saved=of_rows)
    state.add("restore", problem.slab_jobs(move, [NUMBERS], [ROWS, _MOVES]))
    jobs = []
    for block in fit.plan.blocks:
        shared = {old: run for old in blocks if (run := old.shared_with(block))}
        firsts = {old.first for old in shared}
        own = {
            k: v
            for k, v in saved.items()
            if k.kind.numbers[-1:] == ("block",) and k.numbers[-1] in firsts
        }
        move = partial(_move_classes, places=places, shared=shared, saved=own)
        writes = [DUALS, CANDIDATES, *[VECTORS] * (VECTORS(0) in saved)]
        jobs.append(problem.block_job(move, block, [_MOVES, DUALS, CANDIDATES], writes))
    state.add("restore", jobs)
    state.forget(_MOVES)
    state.anchor()  # what was saved may go before this fit ends


def _move_rows(
    state: TaskState, place: Place, problem: Problem, places: list[Place], saved: Parcels
) -> None:
    numbers, pages = state[NUMBERS(*place)], []
    pulls = numbers.pulls if problem.loss.several_labels else numbers.rows
    rows, orders = np.empty(len(pulls), ROW_STATE), [np.argsort(numbers.rows), np.argsort(pulls)]
    for old_place in places:
        old = _loaded(saved, NUMBERS(*old_place))
        moves = _find(old.rows, numbers.rows, orders[0])
        if is_shared := (moves >= 0).any():
            at = _find(old.pulls, pulls, orders[1]) if problem.loss.several_labels else moves
            rows[at[at >= 0]] = _loaded(saved, ROWS(*old_place))[at >= 0]
        pages.append(state.page(_MOVES(*place), moves if is_shared else moves[:0].copy()))
    state.put(ROWS(*place), rows)
    state.put_pages(_MOVES(*place), pages)


def _move_classes(
    state: TaskState,
    block: Block,
    problem: Problem,
    places: list[Place],
    shared: dict[Block, Run],
    saved: Parcels,
) -> None:
    def saved_lines(
        kind: Kind[Csr], *numbers: int, beside: Any = None
    ) -> Iterator[tuple[Run, Csr]]:
        for old, run in shared.items():
            reader = Reader(saved.get(kind(*numbers, old.first), ()), run, old.first)
            sizes = reader.sizes + (0 if beside is None else beside[run.within(block)])
            for part in runs_within(run, 2 * PAIR_ENTRIES * sizes, problem.plan.run_entries):
                yield part, reader.take(part)

    if any(key.kind == VECTORS for key in saved):
        put_weights(state, VECTORS(block.first), problem, saved_lines(VECTORS))
    for place in problem.slabs:
        for old_place, moves in zip(places, state.each(_MOVES(*place)), strict=True):
            for kind in (DUALS, CANDIDATES) if len(moves) else ():
                gathered = Reader(state.pages(key := kind(*place, block.first)), block)
                writer = Writer(state, key, problem.plan.page_entries)
                for run, pairs in saved_lines(kind, *old_place, beside=gathered.sizes):
                    both = joined([gathered.take(run), _moved(pairs, moves)])
                    writer.write(both if kind is DUALS else both._replace(data=both.data[:0]))
                writer.close()


def _moved(pairs: Csr, moves: np.ndarray) -> Csr:
    """Those whose rows have a place, with the rows in their places."""
    kept = (rows := moves[pairs.indices]) >= 0
    indptr = np.append(0, np.cumsum(kept))[pairs.indptr]
    return Csr(indptr, rows[kept].view("u4"), pairs.data[kept[: len(pairs.data)]])


def _find(wanted: np.ndarray, numbers: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Where each is among the numbers, or −1."""
    if not len(numbers):
        return np.full(len(wanted), -1, "i4")
    at = order.take(np.searchsorted(numbers, wanted, sorter=order), mode="clip")
    return np.where(numbers[at] == wanted, at, -1).astype("i4")


def _loaded(saved: Parcels, key: Key[Any]) -> Any:
    return key.kind.decode(saved[key][0].load())
