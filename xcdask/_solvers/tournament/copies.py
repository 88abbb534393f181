"""A start for equal rows that have different labels, as where many packages ship one file.

If m classes each have a copy of a row, each copy has the other m − 1 as rivals. Raising all those
duals together pushes each class as hard as it is pulled, which leaves the weights as they are and
only adds to the dual objective. So most of them end at their bound, and all start there. Steps
would take many passes and searches to get them there, since one dual can rise only a little alone.

That holds for Weston-Watkins. The other losses limit the sum of a row's duals, which is soon met.
"""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from ..._kernels.arrays import Csr
from ..._planning.teams import Block, runs_within
from ..._runtime.fit_state import Job
from ..._runtime.keys import Keys, Kind
from ..._runtime.paged import Writer
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import SLAB
from ..tuning import TUNING
from .slabs import FACTS, load_facts, load_rows
from .state import BY_SLAB, DUALS, ROWS, Place, Problem, copy_records
from .weights import PAIR_ENTRIES

# `slab` counts among the problem's. In a group, `weight` is the least of its rows'.
_COPY = np.dtype([("hash", "u8"), ("label", "i4"), ("slab", "i4"), ("row", "i4"), ("weight", "f4")])
# In entries, for each of those: what it takes to sort them, and to keep one beside a run of duals.
_SORTING_ROOM, _KEPT_ROOM = 12, 6

_HASHES = Kind("hashes", np.ndarray, BY_SLAB, travels=True)
_GROUPS = Kind("groups", np.ndarray, ("part",), travels=True)  # _COPY: one for each hash and label


def start_copies(fit: Fit, problem: Problem) -> None:
    """Add the jobs that put their DUALS and their τ, if there are any such rows."""
    state, plan = fit.state, fit.plan
    room = max(plan.block_entries, 0 if plan.keeps_slabs else plan.slab_entries)
    n_parts = 1 + _SORTING_ROOM * int(fit.shape.class_rows.sum()) // room
    parts: Keys = [_GROUPS(part) for part in range(n_parts)]
    state.add("start", problem.slab_jobs(_hash, [SLAB], [_HASHES]))
    group, reads = partial(_group, problem=problem, parts=parts), problem.keys([_HASHES, *FACTS])
    jobs = [Job(partial(group, part=part), reads, [key]) for part, key in enumerate(parts)]
    if any(state.run("start", jobs)):
        jobs = problem.slab_jobs(partial(_put_own, parts=parts), [ROWS], [ROWS])
        jobs += problem.block_jobs(partial(_put_duals, parts=parts), [], [DUALS])
        state.add("start", [job.also_reading(parts) for job in jobs])
    state.forget(_HASHES, _GROUPS)


def _hash(state: TaskState, place: Place, problem: Problem) -> None:
    """Two random projections. Rows that only seem equal get a poor start, which steps correct."""
    directions = np.random.default_rng(0).standard_normal((problem.plan.n_columns, 2), "f4")
    projections = load_rows(state, place).matrix(len(directions)) @ directions
    state.put(_HASHES(*place), projections.view("u8").ravel())


def _group(state: TaskState, problem: Problem, parts: Keys, part: int) -> int:
    """Of a share of the hashes: the largest groups, as many as every task has room for."""
    found = [np.empty(0, _COPY)]
    for slab, place in enumerate(problem.slabs):
        hashes, facts = state[_HASHES(*place)], load_facts(state, place)
        rows = np.flatnonzero((hashes >> np.uint64(8)) % np.uint64(len(parts)) == part)
        found.append(copies := np.empty(len(rows), _COPY))
        copies["hash"], copies["slab"], copies["row"] = hashes[rows], slab, rows
        copies["label"], copies["weight"] = facts.sets.labels[rows], facts.sample_weights[rows]
    copies = np.concatenate(found)
    del found
    copies = copies[np.lexsort((copies["label"], copies["hash"]))]
    copies = copies[_differs(copies["hash"]) | _differs(copies["label"])]
    firsts, sizes = _spans(copies)
    copies["weight"] = np.repeat(np.minimum.reduceat(copies["weight"], firsts), sizes)
    order, is_kept = np.argsort(-sizes, kind="stable"), sizes >= TUNING.least_copies
    most = problem.plan.block_entries // (_KEPT_ROOM * len(parts))
    is_kept[order] &= np.cumsum(sizes[order]) <= most
    state.put(parts[part], copies[np.repeat(is_kept, sizes)])
    return int(is_kept.sum())


def _put_own(state: TaskState, place: Place, problem: Problem, parts: Keys) -> None:
    rows = copy_records(state[ROWS(*place)])
    for copies in map(state.__getitem__, parts):
        _, sizes = _spans(copies)
        own = problem.box * copies["weight"] * np.repeat(sizes - 1, sizes)
        here = copies["slab"] == problem.slabs.index(place)
        rows["own"][copies["row"][here]] = own[here]
    state.put(ROWS(*place), rows)


def _put_duals(state: TaskState, block: Block, problem: Problem, parts: Keys) -> None:
    """Classes × groups, times groups × copies, less each copy's own class."""
    copies, plan = np.concatenate([state[key] for key in parts]), problem.plan
    groups = np.cumsum(_differs(copies["hash"])) - 1
    shape = plan.n_classes, len(copies)
    members = csr_array((np.ones(len(copies), "f4"), (copies["label"], groups)), shape)
    for slab, place in enumerate(problem.slabs):
        here = copies["slab"] == slab
        rows, duals = copies["row"][here], np.float32(problem.box) * copies["weight"][here]
        width = rows.max(initial=0) + 1
        rivals = csr_array((duals, (groups[here], rows)), (len(copies), width))
        own = csr_array((duals, (copies["label"][here], rows)), (plan.n_classes, width))
        writer = Writer(state, DUALS(*place, block.first), plan.page_entries)
        sizes = (members[block.classes] @ np.diff(rivals.indptr)).astype("i8")
        for run in runs_within(block, PAIR_ENTRIES * sizes, plan.run_entries):
            writer.write(Csr.of(members[run.classes] @ rivals - own[run.classes]))
        writer.close()


def _differs(values: np.ndarray) -> np.ndarray:
    """Whether each is unlike the one before."""
    return np.append(True, values[1:] != values[:-1])[: len(values)]


def _spans(copies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each group begins, and its size."""
    firsts = np.flatnonzero(_differs(copies["hash"]))
    return firsts, np.diff(firsts, append=len(copies))
