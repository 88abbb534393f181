"""The tasks of the models whose classes are independent, given one shared vector.

A task takes a block's classes through all the rows, a pack at a time. Only offsets of the duals
are kept between passes: a pack's weights are built afresh from them, so no rounding piles up.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._kernels import packs
from ..._kernels.arrays import Csr, Weights
from ..._kernels.open_class import squared_norm
from ..._kernels.packs import Costs, Pack, Rows
from ..._kernels.simd import line_aligned
from ..._planning.plan import Plan
from ..._planning.teams import Block, Run
from ..._runtime.keys import Key
from ..._runtime.task_state import TaskState
from ..._utils import interrupts
from ..._utils.sizes import PACK
from ..certificate import check_feasible
from ..regularisers.strips import block_cells, load_block, put_block
from ..regularisers.uncoupled import Uncoupled
from ..state import SHARED, SLAB, WEIGHTS
from .state import OFFSETS, USUAL, Offsets

_SETTLED = 0.05  # stop sweeping a slab once its residual is down to this share


class Effort(NamedTuple):
    """What a pass does with each pack and slab."""

    scans: bool  # steps every row, and not only those that were awake or had offsets
    sweeps: int  # at most


class Roles(NamedTuple):
    """Which rows each vector sees, and which are its own: see `Pack.spans`."""

    ranks: np.ndarray  # int32 (classes,)
    spans: np.ndarray  # int32 (4, vectors)

    @classmethod
    def flat(cls, n_classes: int) -> "Roles":
        """A vector for each class, which sees every row."""
        each = np.arange(n_classes, dtype="i4")
        return cls(each, np.array([0 * each, 0 * each + n_classes, each, each + 1]))


class Problem(NamedTuple):
    """What all of a fit's blocks have in common."""

    plan: Plan
    costs: Costs
    roles: Roles | None  # if they are not flat
    regulariser: Uncoupled

    def reads(self, block: Block) -> list[Key[Any]]:
        """All that a block's tasks read."""
        numbers = range(self.plan.teams[0].n_slabs)
        slabs = [kind(0, number) for kind in (SLAB, USUAL) for number in numbers]
        offsets = [OFFSETS(0, n, part.first) for part in _packs(block) for n in numbers]
        cells = block_cells(block, self.plan) if self.regulariser.has_priors else []
        return [SHARED(), *slabs, *offsets, *cells]


def step_packs(
    state: TaskState, block: Block, problem: Problem, effort: Effort, seed: list[int]
) -> tuple[float, float]:
    """Step a block. Returns its residual, and its share of the dual objective."""
    stepper, rng = _Stepper(state, block, problem), np.random.default_rng([*seed, block.first])
    residual = dual = 0.0
    for part in _packs(block):
        stepper.open(part)
        stepper.add_offsets()
        for number in rng.permutation(stepper.numbers).tolist():
            residual += stepper.step(number, effort, rng)
            dual += stepper.sum_duals(number)
        dual -= stepper.regulariser()
        stepper.close()
    problem.regulariser.after_block(state, block, stepper.total)
    if stepper.dense is not None:
        put_block(state, block, problem.plan, stepper.dense)
    return residual, dual


def certify_packs(state: TaskState, block: Block, problem: Problem) -> tuple[float, float]:
    """Put a block's weights. Returns its primal and its dual: less the regulariser, with priors."""
    stepper, writer = _Stepper(state, block, problem), _Writer(state, block, problem.plan)
    primal = dual = 0.0
    for part in _packs(block):
        stepper.open(part)
        if not problem.regulariser.has_priors:
            stepper.add_offsets()
            regulariser = stepper.regulariser()
            primal, dual = primal + regulariser, dual - regulariser
        for number in stepper.numbers:
            rows = stepper.rows(number)
            primal += packs.sum_losses(stepper.pack, rows, problem.costs, stepper.seen(rows))
            stepper.check_duals(number)
            dual += stepper.sum_duals(number)
        writer.write(stepper.pack, stepper.columns())
        stepper.close()
    writer.flush()
    return primal, dual


def _packs(block: Block) -> Iterator[Run]:
    end = block.first + block.n_classes
    return (Run(first, min(PACK, end - first)) for first in range(block.first, end, PACK))


class _Stepper:
    """Holds one pack and one slab."""

    def __init__(self, state: TaskState, block: Block, problem: Problem) -> None:
        plan, self._state, self._costs, self._first = (
            problem.plan,
            state,
            problem.costs,
            block.first,
        )
        self._roles = problem.roles or Roles.flat(plan.n_classes)
        self.numbers = [s for s in range(plan.teams[0].n_slabs) if SLAB(0, s) in state]
        self.pack, self.total = Pack.allocate(plan.n_columns), np.zeros(plan.n_columns)
        self.dense = load_block(state, block, plan) if problem.regulariser.has_priors else None
        self._shared = self._or_zeros(SHARED(), plan.n_columns)
        self._shared_square = squared_norm(self._shared)
        self._loaded: dict[int, Rows] = {}

    def rows(self, number: int) -> Rows:
        if number not in self._loaded:
            self._loaded.clear()
            slab = self._state[SLAB(0, number)]
            ranks = self._roles.ranks[slab.labels]
            usual = self._or_zeros(USUAL(0, number), len(ranks))
            scores = slab.rows.matrix(len(self._shared)) @ self._shared
            offsets = line_aligned(np.zeros, len(usual), PACK)
            self._loaded[number] = Rows(slab, ranks, usual, scores, offsets)
        return self._loaded[number]

    def seen(self, rows: Rows, own: bool = False) -> np.ndarray:
        """The rows that some lane may see, or have as its own."""
        first, last = self.pack.spans[2:] if own else self.pack.spans[:2]
        least = first[first < last].min(initial=last.max())
        return np.flatnonzero((least <= rows.ranks) & (rows.ranks < last.max()))

    def columns(self) -> np.ndarray:
        return np.flatnonzero(self.pack.touched)

    def open(self, part: Run) -> None:
        self.pack = self.pack._replace(first=part.first, n_classes=part.n_classes)
        self.pack.spans.fill(0)
        self.pack.spans[:, : part.n_classes] = self._roles.spans[:, part.classes]
        if self.dense is not None:
            self.pack.d[:, : part.n_classes] = self._dense_lines().T
            self.pack.touched.fill(True)

    def add_offsets(self) -> None:
        for number in self.numbers:
            packs.add_rows(self.pack, self.rows(number).slab, *self._offsets(number))

    def close(self) -> None:
        if self.dense is not None:
            self._dense_lines()[:] = self.pack.d[:, : self.pack.n_classes].T
        packs.empty_into(self.pack, self.columns(), self.total)

    def regulariser(self) -> float:
        squares = packs.sum_squares(self.pack, self.columns(), self._shared)
        return (squares + self.pack.n_classes * self._shared_square) / 2

    def sum_duals(self, number: int) -> float:
        return packs.sum_duals(self.pack, self.rows(number), self._costs, *self._offsets(number))

    def check_duals(self, number: int) -> None:
        rows, offsets = self.rows(number), self._offsets(number)
        check_feasible(packs.worst_excess(self.pack, rows, self._costs, *offsets))

    def step(self, number: int, effort: Effort, rng: np.random.Generator) -> float:
        """Returns a guess at the residual: the last sweep leaves out the rows that were asleep."""
        rows, (chosen, offsets) = self.rows(number), self._offsets(number)
        rows.offsets[chosen] = offsets
        awake, first, last = chosen.copy(), 0.0, 0.0
        for sweep in range(effort.sweeps):
            if effort.scans and sweep == 0:
                self._sweep(rows, awake, rng)  # so that the own rows have been stepped
                awake = self.seen(rows)
            awake, last = self._sweep(rows, awake, rng)
            first = last if sweep == 0 else first
            if last <= _SETTLED * first:
                break
        marks = np.zeros(len(rows.usual), bool)
        marks[awake] = True
        packs.mark_offsets(rows.offsets, marks)
        chosen = np.flatnonzero(marks)
        self._state.put(
            self._key(number), Offsets(chosen, rows.offsets.take(chosen, axis=0).ravel())
        )
        rows.offsets[chosen] = 0
        return float(np.sqrt(max(first * last, 0)))

    def _sweep(
        self, rows: Rows, order: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        interrupts.check()
        rng.shuffle(order)
        n_awake, residual = packs.step_rows(self.pack, rows, self._costs, order)
        return order[:n_awake], residual

    def _dense_lines(self) -> np.ndarray:
        assert self.dense is not None
        return self.dense[Run(self.pack.first - self._first, self.pack.n_classes).classes]

    def _or_zeros(self, key: Key[np.ndarray], length: int) -> np.ndarray:
        return self._state[key] if key in self._state else np.zeros(length, "f4")

    def _key(self, number: int) -> Key[Offsets]:
        return OFFSETS(0, number, self.pack.first)

    def _offsets(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have offsets, and those. At first, own classes have α = 0."""
        if self._key(number) in self._state:
            chosen, offsets = self._state[self._key(number)]
            return chosen, offsets.reshape(-1, PACK)
        rows, (first, last) = self.rows(number), self.pack.spans[2:]
        chosen = self.seen(rows, own=True)
        ranks = rows.ranks[chosen, None]
        return chosen, rows.usual[chosen, None] * ((first <= ranks) & (ranks < last))


class _Writer:
    """Collects classes into `Weights`, each parcel as large as the plan allows."""

    def __init__(self, state: TaskState, block: Block, plan: Plan) -> None:
        self._state, self._done = state, Run(block.first, 0)
        self._size = block.n_classes, min(plan.block_entries, block.n_classes * plan.n_columns) + 1
        self._lines = Csr.empty(*self._size)

    def write(self, pack: Pack, columns: np.ndarray) -> None:
        for lane in range(pack.n_classes):
            if self._lines.indptr[self._done.n_classes] + len(columns) >= len(self._lines.data):
                self.flush()
            packs.copy_class(pack, columns, lane, self._lines, self._done.n_classes)
            self._done = Run(self._done.first, self._done.n_classes + 1)

    def flush(self) -> None:
        lines = self._lines._replace(indptr=self._lines.indptr[: self._done.n_classes + 1].copy())
        lines.trim()
        self._state.put(WEIGHTS(self._done.first), Weights.of(lines))
        self._done, self._lines = Run(self._done.classes.stop, 0), Csr.empty(*self._size)
