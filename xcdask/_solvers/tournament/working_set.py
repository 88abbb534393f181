"""The working set: the pairs of a row and a rival that are stepped. Blocks admit what is found."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ..._kernels.arrays import Csr, Slab
from ..._kernels.pairs import Pairs, admitted
from ..._kernels.rescoring import Hinges, rescore
from ..._planning.plan import Plan
from ..._planning.teams import Block
from ..._runtime.fit_state import Job
from ..._runtime.keys import Key, Keys, Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import SLAB, WEIGHTS
from .excerpts import EXCERPT, renew_excerpt
from .merging import recount
from .state import DUALS, REPORT, Place, load_duals, places, put_duals

FLOORS = Kind("floors", np.ndarray, ("team", "slab"), travels=True)
HINGES = Kind("hinges", Hinges, ("team", "slab", "block"), travels=True)  # of the working set
_ADMITTED: tuple[Kind[Any], ...] = (DUALS, REPORT, EXCERPT)

Found = dict[Place, list[Key[Pairs]]]


def admit(fit: Fit, box: float, keys: Sequence[Key[Pairs]] = ()) -> None:
    """Add the jobs in which each block takes its own of these pairs, and reports its duals.

    They are numbered by the slab, first, and by the block, last.
    """
    found: dict[int, Found] = {b.first: {p: [] for p in places(fit)} for b in fit.plan.blocks}
    for key in keys:
        found[key.numbers[-1]][key.numbers[0], key.numbers[1]].append(key)
    jobs = []
    for block in fit.plan.blocks:
        call = partial(_admit, block=block, found=found[block.first], plan=fit.plan, box=box)
        jobs.append(_admission(call, block, found[block.first]))
    fit.state.add("admit", jobs)
    recount(fit)


def admit_rescored(fit: Fit, box: float, found: Found, scales: np.ndarray) -> None:
    """Add the jobs in which each block scores its pairs, old and new, and keeps those over their
    FLOORS. They leave HINGES.
    """
    jobs = []
    for block in fit.plan.blocks:
        call = partial(_rescore, block=block, found=found, plan=fit.plan, box=box)
        job = _admission(partial(call, scales=scales[block.classes]), block, found)
        reads = [*job.reads, WEIGHTS(block.first), *(FLOORS(*place) for place in found)]
        writes = [*(job.writes or ()), *(HINGES(*place, block.first) for place in found)]
        jobs.append(job._replace(reads=reads, writes=writes))
    fit.state.add("admit", jobs)
    recount(fit)


def _admission(call: Any, block: Block, found: Found) -> Job:
    reads: Keys = [key for p in found for key in (SLAB(*p), DUALS(*p, block.first))]
    writes = [kind(*place, block.first) for kind in _ADMITTED for place in found]
    return Job(call, [*reads, *chain(*found.values())], writes, block)


def _rescore(
    state: TaskState,
    block: Block,
    found: Found,
    plan: Plan,
    box: float,
    scales: np.ndarray,
) -> None:
    weights = state[WEIGHTS(block.first)]
    for place, keys in found.items():
        slab, pairs = state[SLAB(*place)], [state[key].between(block.classes) for key in keys]
        duals = admitted(load_duals(state, place, block), pairs, len(slab.labels))
        del pairs
        hinges = rescore(duals, slab.rows, state[FLOORS(*place)], weights, scales, plan.n_columns)
        state.put(HINGES(*place, block.first), hinges if len(hinges.rows) else None)
        _put_working_set(state, place, block, duals, slab, plan, box)
        del slab, duals, hinges  # before the next ones are read


def _admit(state: TaskState, block: Block, found: Found, plan: Plan, box: float) -> None:
    for place, keys in found.items():
        slab, pairs = state[SLAB(*place)], [state[key] for key in keys]
        duals = admitted(load_duals(state, place, block), pairs, len(slab.labels))
        _put_working_set(state, place, block, duals, slab, plan, box)
        del slab, pairs, duals  # before the next ones are read


def _put_working_set(
    state: TaskState, place: Place, block: Block, duals: Csr, slab: Slab, plan: Plan, box: float
) -> None:
    put_duals(state, place, block, duals, slab, box)
    if not plan.keeps_slabs:
        renew_excerpt(state, place, block, slab)
