"""A pack of independent classes, as a task takes it through the slabs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._kernels import packs
from ..._kernels.open_class import squared_norm
from ..._kernels.packs import Costs, Pack, PackRows
from ..._kernels.queue import shuffle
from ..._kernels.simd import line_aligned
from ..._kernels.slab_sets import SlabSets
from ..._planning.plan import Plan
from ..._planning.teams import Block, Run
from ..._runtime.keys import Key, Keys
from ..._runtime.task_state import TaskState
from ..._utils import interrupts
from ..._utils.sizes import PACK
from ..certificate import check_feasible
from ..regularisers.strips import block_cells, load_block
from ..regularisers.uncoupled import Uncoupled
from ..state import SETS, SHARED, SLAB
from .state import OFFSETS, USUAL, Offsets

# A sweep takes the rows that are awake, and one in every *stride* of those that are asleep.
_FIRST_STRIDES = 16, 4  # untrained weights would wake every row, so they meet samples first
_PROBING_STRIDE = 32  # enough to tell whether much is being missed
SETTLED = 0.1  # of a pack's first residual in a pass, at which its sweeps stop


class Effort(NamedTuple):
    """What a pass does with each pack and slab."""

    searches: bool  # begins with every row, and not only those that were awake or had offsets
    sweeps: int  # at most
    settled: float = SETTLED


class VectorRoles(NamedTuple):
    """Which rows each vector sees, and which are its own: see `Pack.spans`."""

    ranks: np.ndarray  # int32 (classes,)
    spans: np.ndarray  # int32 (4, vectors)

    @classmethod
    def flat(cls, n_classes: int) -> "VectorRoles":
        """A vector for each class, which sees every row."""
        each = np.arange(n_classes, dtype="i4")
        return cls(each, np.array([0 * each, 0 * each + n_classes, each, each + 1]))


class ClassProblems(NamedTuple):
    """What all of a fit's blocks have in common."""

    plan: Plan
    costs: Costs
    roles: VectorRoles | None  # if they are not flat
    regulariser: Uncoupled

    def reads(self, block: Block) -> list[Key[Any]]:
        """All that a block's tasks read."""
        numbers = range(self.plan.teams[0].n_slabs)
        slabs: Keys = [kind(0, number) for kind in (SLAB, SETS, USUAL) for number in numbers]
        offsets = [OFFSETS(0, n, part.first) for part in packs_of(block) for n in numbers]
        cells = block_cells(block, self.plan) if self.regulariser.has_priors else []
        return [SHARED(), *slabs, *offsets, *cells]


def packs_of(block: Block) -> Iterator[Run]:
    end = block.first + block.n_classes
    return (Run(first, min(PACK, end - first)) for first in range(block.first, end, PACK))


class Stepper:
    """Holds one pack and one slab."""

    def __init__(self, state: TaskState, block: Block, problem: ClassProblems) -> None:
        plan, self._state, self.costs, self._first = problem.plan, state, problem.costs, block.first
        self._roles = problem.roles or VectorRoles.flat(plan.n_classes)
        self.numbers = [s for s in range(plan.teams[0].n_slabs) if SLAB(0, s) in state]
        self.pack = Pack.allocate(plan.n_columns)
        self.total = np.zeros(plan.n_columns * problem.regulariser.sets_shared)  # Σ_c d_c
        self.dense = load_block(state, block, plan) if problem.regulariser.has_priors else None
        self._shared = self._or_zeros(SHARED(), plan.n_columns)
        self._shared_square = squared_norm(self._shared)
        self._loaded: dict[int, PackRows] = {}
        self._sets: SlabSets | None = None  # of the slab that is loaded
        self._marked = -1  # the pack that its marks are for

    def rows(self, number: int) -> PackRows:
        if number not in self._loaded:
            self._loaded.clear()
            slab, self._sets = self._state[SLAB(0, number)], self._state.get(SETS(0, number))
            ranks = 0 * slab.labels if self._sets else self._roles.ranks[slab.labels]
            usual = self._or_zeros(USUAL(0, number), len(ranks))
            scores = slab.rows.matrix(len(self._shared)) @ self._shared
            offsets = line_aligned(np.zeros, len(usual), PACK)
            self._loaded[number] = PackRows(
                slab, ranks, usual, scores, offsets, np.zeros_like(ranks, "u4")
            )
            self._marked = -1
        rows, sets, first = self._loaded[number], self._sets, self.pack.first
        if sets and self._marked != first:
            own, self._marked = slice(*sets.starts(first, self.pack.n_classes)[[0, -1]]), first
            rows.marks.fill(0)
            np.add.at(rows.marks, sets.rows[own], (1 << sets.labels[own] - first).astype("u4"))
        return rows

    def seen(self, rows: PackRows, own: bool = False) -> np.ndarray:
        """The rows that some lane may see, or have as its own."""
        first, last = self.pack.spans[2:] if own else self.pack.spans[:2]
        least = first[first < last].min(initial=last.max())
        return np.flatnonzero((least <= rows.ranks) & (rows.ranks < last.max()) | (rows.marks > 0))

    def columns(self) -> np.ndarray:
        """Those in which the pack may have weights."""
        return np.flatnonzero(self.pack.touched)

    def open(self, part: Run) -> None:
        self.pack = self.pack._replace(first=part.first, n_classes=part.n_classes)
        self.pack.spans.fill(0)
        self.pack.spans[:, : part.n_classes] = self._roles.spans[:, part.classes]
        if any(SETS(0, number) in self._state for number in self.numbers[:1]):
            self.pack.spans[2:] = 0  # the marks say which rows are whose own
        if self.dense is not None:
            self.pack.d[:, : part.n_classes] = self._dense_lines().T
            self.pack.touched.fill(True)

    def add_offsets(self) -> None:
        for number in self.numbers:
            packs.add_rows(self.pack, self.rows(number).slab, *self.offsets(number))

    def close(self, columns: np.ndarray) -> None:
        if self.dense is not None:
            self._dense_lines()[:] = self.pack.d[:, : self.pack.n_classes].T
        packs.empty_into(self.pack, columns, self.total)

    def regulariser(self, columns: np.ndarray) -> float:
        squares = packs.sum_squares(self.pack, columns, self._shared)
        return (squares + self.pack.n_classes * self._shared_square) / 2

    def sum_duals(self, number: int, certifies: bool = True) -> float:
        """For a certificate, raises if any is outside its bounds. A warm start's may be."""
        rows, offsets = self.rows(number), self.offsets(number)
        total, excess = packs.sum_duals(self.pack, rows, self.costs, *offsets)
        check_feasible(excess if certifies else 0)
        return total

    def step(self, number: int, effort: Effort, rng: np.random.Generator) -> float:
        """Returns an estimate of the pack's share of the duality gap, on this slab."""
        rows, (chosen, offsets) = self.rows(number), self.offsets(number)
        seen, awake = self.seen(rows), np.zeros(len(rows.usual), bool)
        rows.offsets[chosen], awake[chosen] = offsets, True
        visited = awake.copy()

        def sweep(stride: int) -> tuple[float, float]:
            # In one order: a run of sleeping rows alone would push all the scores one way.
            interrupts.check()
            taken = awake.copy()
            taken[seen[rng.integers(stride) :: stride]] = True
            shuffle(order := np.flatnonzero(taken), rng.integers(2**63, dtype="u8"))
            residual, found = packs.step_rows(self.pack, rows, self.costs, order, awake)
            np.logical_or(visited, awake, out=visited)
            return residual, stride * found

        if effort.searches and self._key(number) not in self._state:
            for stride in _FIRST_STRIDES:
                sweep(stride)
        stride, first, last = 1 if effort.searches else _PROBING_STRIDE, 0.0, 0.0
        for turn in range(effort.sweeps):
            residual, missed = sweep(stride)
            last = residual + missed
            first = last if turn == 0 else first
            if last <= effort.settled * first:
                break
            stride = 1 if stride > 1 and missed > residual else _PROBING_STRIDE
        kept = np.flatnonzero(visited)
        offsets = np.empty(len(kept) * PACK, "f4")
        count = packs.move_out(rows.offsets, kept, awake, offsets)
        offsets.resize(count * PACK, refcheck=False)
        self._state.put(self._key(number), Offsets(kept[:count].copy(), offsets))
        return last

    def _dense_lines(self) -> np.ndarray:
        assert self.dense is not None
        return self.dense[Run(self.pack.first - self._first, self.pack.n_classes).classes]

    def _or_zeros(self, key: Key[np.ndarray], length: int) -> np.ndarray:
        return self._state[key] if key in self._state else np.zeros(length, "f4")

    def _key(self, number: int) -> Key[Offsets]:
        return OFFSETS(0, number, self.pack.first)

    def offsets(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have offsets, and those. At first, own classes have α = 0."""
        if self._key(number) in self._state:
            chosen, offsets = self._state[self._key(number)]
            return chosen, offsets.reshape(-1, PACK)
        rows, (first, last) = self.rows(number), self.pack.spans[2:]
        chosen = self.seen(rows, own=True)
        ranks = rows.ranks[chosen, None]
        is_marked = rows.marks[chosen, None] >> np.arange(PACK, dtype="u4") & 1 > 0
        return chosen, rows.usual[chosen, None] * ((first <= ranks) & (ranks < last) | is_marked)
