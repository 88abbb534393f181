"""The tasks of the models whose classes are independent, given one shared vector.

A task takes a block's classes through all the rows, a group at a time. Only offsets of the duals
are kept between passes: a group's weights are built afresh from them, so no rounding piles up.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._graph.ledger import Desk, Key
from .._kernels import groups
from .._kernels.arrays import Csr, Slab, Weights
from .._kernels.groups import GROUP, Group, Loss, Rows
from .._kernels.open_class import squared_norm
from .._kernels.simd import line_aligned
from .._plan import Plan
from .._teams import Block
from . import keys
from .strips import block_cells, load_block, put_block

_SETTLED = 0.05  # stop sweeping a slab once its residual is down to this share


class Effort(NamedTuple):
    """What a pass does with each group and slab."""

    scans: bool  # steps every row, and not only those that were awake or had offsets
    sweeps: int  # at most
    sums: bool = False  # also puts the sum of the block's vectors


class Casting(NamedTuple):
    """Which rows each vector sees, and which are its own: see `Group.spans`."""

    ranks: np.ndarray  # int32 (classes,)
    spans: np.ndarray  # int32 (4, vectors)

    @classmethod
    def flat(cls, n_classes: int) -> "Casting":
        """A vector for each class, which sees every row."""
        each = np.arange(n_classes, dtype="i4")
        return cls(each, np.array([0 * each, 0 * each + n_classes, each, each + 1]))


class Problem(NamedTuple):
    """What all of a fit's blocks have in common."""

    plan: Plan
    loss: Loss
    casting: Casting | None  # if it is not flat

    @property
    def has_priors(self) -> bool:
        """Whether each class starts from a dense vector of its own, and ends in its place."""
        return bool(self.plan.needs.dense_height)

    def keys(self, block: Block) -> list[Key]:
        """All that a block's tasks read."""
        (team,), parts = self.plan.teams, list(_groups(block))
        slabs = (key for number in range(team.n_slabs) for key in keys.of_slab(team, number, parts))
        return [keys.SHARED, *slabs, *(block_cells(block, self.plan) if self.has_priors else [])]


def sum_key(block: Block) -> Key:
    """Σ_c d_c over a block."""
    return "sum", block.first


def step_groups(
    desk: Desk, block: Block, problem: Problem, effort: Effort, seed: list[int]
) -> tuple[float, float]:
    """Step a block. Returns its residual, and its share of the dual objective."""
    bench, rng = _Bench(desk, block, problem), np.random.default_rng([*seed, block.first])
    residual = dual = 0.0
    for part in _groups(block):
        bench.open(part)
        bench.add_offsets()
        for number in rng.permutation(bench.numbers).tolist():
            residual += bench.step(number, effort, rng)
            dual += bench.sum_duals(number)
        dual -= bench.regulariser()
        bench.close()
    if effort.sums:
        desk.put(sum_key(block), [bench.total])
    if bench.dense is not None:
        put_block(desk, block, problem.plan, bench.dense)
    return residual, dual


def certify_groups(desk: Desk, block: Block, problem: Problem) -> tuple[float, float]:
    """Put a block's weights. Returns its primal and its dual: less the regulariser, with priors."""
    bench, writer = _Bench(desk, block, problem), _Writer(desk, block, problem.plan)
    primal = dual = 0.0
    for part in _groups(block):
        bench.open(part)
        if not problem.has_priors:
            bench.add_offsets()
            regulariser = bench.regulariser()
            primal, dual = primal + regulariser, dual - regulariser
        for number in bench.numbers:
            rows = bench.rows(number)
            primal += groups.sum_losses(bench.group, rows, problem.loss, bench.seen(rows))
            dual += bench.sum_duals(number)
        writer.write(bench.group, bench.columns())
        bench.close()
    writer.flush()
    return primal, dual


def _groups(block: Block) -> Iterator[Block]:
    end = block.first + block.n_classes
    return (Block(first, min(GROUP, end - first)) for first in range(block.first, end, GROUP))


class _Bench:
    """Holds one group and one slab."""

    def __init__(self, desk: Desk, block: Block, problem: Problem) -> None:
        plan, self._desk, self._loss, self._first = problem.plan, desk, problem.loss, block.first
        (self._team,), self._casting = plan.teams, problem.casting or Casting.flat(plan.n_classes)
        self.numbers = [s for s in range(self._team.n_slabs) if keys.slab(self._team, s) in desk]
        self.group, self.total = Group.allocate(plan.n_columns), np.zeros(plan.n_columns)
        self.dense = load_block(desk, block, plan) if problem.has_priors else None
        self._shared = self._or_zeros(keys.SHARED, plan.n_columns)
        self._shared_square = squared_norm(self._shared)
        self._loaded: dict[int, Rows] = {}

    def rows(self, number: int) -> Rows:
        if number not in self._loaded:
            self._loaded.clear()
            slab = Slab(*self._desk[keys.slab(self._team, number)])
            ranks = self._casting.ranks[slab.labels]
            usual = self._or_zeros(keys.state(self._team, number), len(ranks))
            scores = slab.rows.matrix(len(self._shared)) @ self._shared
            offsets = line_aligned(np.zeros, len(usual), GROUP)
            self._loaded[number] = Rows(slab, ranks, usual, scores, offsets)
        return self._loaded[number]

    def seen(self, rows: Rows, own: bool = False) -> np.ndarray:
        """The rows that some lane may see, or have as its own."""
        first, last = self.group.spans[2:] if own else self.group.spans[:2]
        least = first[first < last].min(initial=last.max())
        return np.flatnonzero((least <= rows.ranks) & (rows.ranks < last.max()))

    def columns(self) -> np.ndarray:
        return np.flatnonzero(self.group.touched)

    def open(self, part: Block) -> None:
        self.group = self.group._replace(first=part.first, n_classes=part.n_classes)
        self.group.spans.fill(0)
        self.group.spans[:, : part.n_classes] = self._casting.spans[:, part.classes]
        if self.dense is not None:
            self.group.d[:, : part.n_classes] = self._dense_lines().T
            self.group.touched.fill(True)

    def add_offsets(self) -> None:
        for number in self.numbers:
            groups.add_rows(self.group, self.rows(number).slab, *self._offsets(number))

    def close(self) -> None:
        if self.dense is not None:
            self._dense_lines()[:] = self.group.d[:, : self.group.n_classes].T
        groups.empty_into(self.group, self.columns(), self.total)

    def regulariser(self) -> float:
        squares = groups.sum_squares(self.group, self.columns(), self._shared)
        return (squares + self.group.n_classes * self._shared_square) / 2

    def sum_duals(self, number: int) -> float:
        return groups.sum_duals(self.group, self.rows(number), self._loss, *self._offsets(number))

    def step(self, number: int, effort: Effort, rng: np.random.Generator) -> float:
        """Returns a guess at the residual: the last sweep leaves out the rows that were asleep."""
        rows, (chosen, offsets) = self.rows(number), self._offsets(number)
        rows.offsets[chosen] = offsets
        awake, first, last = chosen.copy(), 0.0, 0.0
        for sweep in range(effort.sweeps):
            if effort.scans and sweep == 0:
                self._sweep(rows, awake, rng)  # so that the own rows have pulled
                awake = self.seen(rows)
            awake, last = self._sweep(rows, awake, rng)
            first = last if sweep == 0 else first
            if last <= _SETTLED * first:
                break
        marks = np.zeros(len(rows.usual), bool)
        marks[awake] = True
        groups.mark_offsets(rows.offsets, marks)
        chosen = np.flatnonzero(marks)
        self._desk.put(self._key(number), [chosen, rows.offsets.take(chosen, axis=0).ravel()])
        rows.offsets[chosen] = 0
        return float(np.sqrt(max(first * last, 0)))

    def _sweep(
        self, rows: Rows, order: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        rng.shuffle(order)
        n_awake, residual = groups.step_rows(self.group, rows, self._loss, order)
        return order[:n_awake], residual

    def _dense_lines(self) -> np.ndarray:
        assert self.dense is not None
        return self.dense[Block(self.group.first - self._first, self.group.n_classes).classes]

    def _or_zeros(self, key: Key, length: int) -> np.ndarray:
        return self._desk[key][0] if key in self._desk else np.zeros(length, "f4")

    def _key(self, number: int) -> Key:
        return keys.duals(self._team, number, Block(*self.group[:2]))

    def _offsets(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have offsets, and those. At first, own classes have α = 0."""
        if self._key(number) in self._desk:
            chosen, offsets = self._desk[self._key(number)]
            return chosen, offsets.reshape(-1, GROUP)
        rows, (first, last) = self.rows(number), self.group.spans[2:]
        chosen = self.seen(rows, own=True)
        ranks = rows.ranks[chosen, None]
        return chosen, rows.usual[chosen, None] * ((first <= ranks) & (ranks < last))


class _Writer:
    """Collects classes into `Weights`, each parcel as large as the plan allows."""

    def __init__(self, desk: Desk, block: Block, plan: Plan) -> None:
        self._desk, self._done = desk, Block(block.first, 0)
        self._size = block.n_classes, min(plan.block_entries, block.n_classes * plan.n_columns) + 1
        self._lines = Csr.empty(*self._size)

    def write(self, group: Group, columns: np.ndarray) -> None:
        for lane in range(group.n_classes):
            if self._lines.indptr[self._done.n_classes] + len(columns) >= len(self._lines.data):
                self.flush()
            groups.copy_class(group, columns, lane, self._lines, self._done.n_classes)
            self._done = Block(self._done.first, self._done.n_classes + 1)

    def flush(self) -> None:
        lines = self._lines._replace(indptr=self._lines.indptr[: self._done.n_classes + 1].copy())
        lines.trim()
        self._desk.put(keys.weights(self._done), Weights.of(lines))
        self._done, self._lines = Block(self._done.classes.stop, 0), Csr.empty(*self._size)
