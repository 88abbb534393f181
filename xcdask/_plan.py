"""How large a block and a slab may be, and where the cuts between blocks go."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ._kernels.arrays import ENTRY_BYTES
from ._kernels.scan import SCAN_BYTES

ROW_ENTRIES = 12  # what a row takes besides its values (state, shortlist, ...), in entries
_RESERVE = 20 * 10**6  # graphs, handles, Zarr's buffers and the allocator's slack
_CHUNK_BYTES = 30 * 10**6  # to read, convert and deal or score one chunk of a data store
_LARGEST_BLOCK = 512 * 10**6
_SMALLEST_BLOCK = 10**6
_SLAB_SHARE, _DUALS_SHARE = 4, 12  # a slab, and its duals against a block, are this much smaller
# Two blocks; a new version or a panel; two slabs; duals, shortlists and NumPy's temporaries.
_TASK_BLOCKS = 4.5
_SMALLEST_SLAB = 2**18  # entries: any fewer would not repay a read
_FEWEST_CLASSES = 48  # a block with fewer would not repay its matches
_FIRST_FILL, SPLIT_FILL = 0.8, 0.9


class Shape(NamedTuple):
    """What the plan needs to know of the data."""

    class_rows: np.ndarray  # (classes,)
    class_values: np.ndarray  # (classes,): stored values in each class's rows
    n_columns: int  # columns used
    longest_row: int

    @property
    def class_entries(self) -> np.ndarray:
        """The size of each class's rows, in entries."""
        return self.class_values + ROW_ENTRIES * self.class_rows

    @property
    def class_weights(self) -> np.ndarray:
        """A guess at the number of non-zero weights of each class.

        Like a vocabulary, it grows more slowly than the text. Blocks split if it is too low.
        """
        return np.minimum(90 * np.sqrt(self.class_entries), self.n_columns).astype("i8")


class Workers(NamedTuple):
    """What there is to run on."""

    threads: int  # in all
    threads_a_process: int
    memory_limit: int  # bytes that a fit may add to a process
    shared_memory: bool  # all are threads of this process


class Block(NamedTuple):
    """A run of classes, and how many slabs hold their rows."""

    first: int
    n_classes: int
    n_slabs: int


@dataclass(frozen=True)
class Plan:
    """How a fit is cut up. Print it to see the blocks, slabs, tasks, memory and disk."""

    blocks: tuple[Block, ...]
    n_columns: int
    block_bytes: int  # the most that a block's weights may take
    # The rest follows the workers, and has no effect on the result.
    memory_limit: int = 0
    concurrency: int = 0  # tasks at once in a process
    resident_bytes: int = 0  # how much may stay in memory between rounds
    peak_bytes: int = 0
    rows_bytes: int = 0
    weights_bytes: int = 0

    @property
    def block_entries(self) -> int:
        """The most weights that a block may have."""
        return self.block_bytes // ENTRY_BYTES

    @property
    def duals_entries(self) -> int:
        """The most pairs that a slab may have with a block."""
        return self.block_entries // _DUALS_SHARE

    @property
    def slab_entries(self) -> int:
        """The most that a slab should hold."""
        return self.block_entries // _SLAB_SHARE

    @property
    def n_classes(self) -> int:
        """How many classes the blocks hold."""
        return sum(block.n_classes for block in self.blocks)

    def __str__(self) -> str:
        spills = self.weights_bytes * 2 > self.resident_bytes
        lines = {
            "classes": f"{self.n_classes:,}, over {self.n_columns:,} columns",
            "blocks": f"{len(self.blocks):,}, each split if it nears {_mb(self.block_bytes)}",
            "slabs": f"{sum(block.n_slabs for block in self.blocks):,}, {_mb(self.rows_bytes)}",
            "tasks a round": f"{max(len(self.blocks) // 2, 1):,}, {self.concurrency} at once "
            "in a process",
            "weights": f"about {_mb(self.weights_bytes)}, in {'Zarr' if spills else 'memory'}",
            "memory": f"at most {_mb(self.peak_bytes)} a process, of {_mb(self.memory_limit)}",
            "disk": f"about {_mb(2 * self.rows_bytes + spills * 2 * self.weights_bytes)}",
        }
        return "\n".join(f"{name:<15}{text}" for name, text in lines.items())


def _mb(n_bytes: float) -> str:
    return f"{np.ceil(n_bytes / 1e6):,.0f} MB"


def _process_bytes(shape: Shape) -> int:
    """What a process holds whatever runs in it: mostly the column map and the classes."""
    return _RESERVE + 24 * shape.n_columns + 64 * len(shape.class_rows)


def _scratch_bytes(shape: Shape) -> int:
    return SCAN_BYTES + 12 * shape.n_columns


def _task_bytes(shape: Shape, block_bytes: int) -> int:
    """The most that any one task takes: a match, or a chunk of rows with a block and a panel."""
    chunk = _CHUNK_BYTES + 2 * block_bytes
    return max(int(_TASK_BLOCKS * block_bytes), chunk) + _scratch_bytes(shape)


def _concurrency(shape: Shape, workers: Workers, block_bytes: int) -> int:
    """How many tasks a process can run at once. Only local threads can be told to stay idle."""
    needed = 1 if workers.shared_memory else workers.threads_a_process
    task = _task_bytes(shape, block_bytes)
    floor = _process_bytes(shape) + needed * task
    if workers.memory_limit < floor:
        raise ValueError(
            f"memory_limit is {_mb(workers.memory_limit)}, below this fit's floor of {_mb(floor)}: "
            f"{_mb(_process_bytes(shape))} for the column map and bookkeeping, and {_mb(task)} for "
            f"a chunk or slab of rows and two classes in each of {needed} thread(s)."
        )
    return min(workers.threads_a_process, (workers.memory_limit - _process_bytes(shape)) // task)


def smallest_block(shape: Shape) -> int:
    """Bytes for one class with a weight in every column, or for a slab of the longest rows."""
    entries = max(shape.n_columns + shape.longest_row, 2 * _SLAB_SHARE * shape.longest_row)
    return max(_SMALLEST_BLOCK, ENTRY_BYTES * entries)


def _largest_block(shape: Shape) -> int:
    """No more than one block could ever use, so that a small fit can go on in little memory."""
    n_classes = len(shape.class_rows)
    weights = 2 * n_classes * shape.n_columns + shape.longest_row
    slab = 2 * _SLAB_SHARE * int(shape.class_entries.sum())
    duals = 2 * _DUALS_SHARE * n_classes * int(shape.class_rows.sum())
    return min(_LARGEST_BLOCK, ENTRY_BYTES * max(weights, slab, duals))


def reading_concurrency(workers: Workers) -> int:
    """How many chunks may be read at once. Refuses a limit that is too low for any data."""
    return _concurrency(Shape(np.zeros(0), np.zeros(0), 0, 0), workers, _SMALLEST_BLOCK)


def scoring_concurrency(workers: Workers, n_columns: int, block_bytes: int) -> tuple[int, int]:
    """How many chunks a saved model may score at once, and the memory that this leaves."""
    shape = Shape(np.zeros(0), np.zeros(0), n_columns, 0)
    return _at_once(shape, workers, block_bytes)


def _at_once(shape: Shape, workers: Workers, block_bytes: int) -> tuple[int, int]:
    concurrency = _concurrency(shape, workers, block_bytes)
    busy = _process_bytes(shape) + concurrency * _task_bytes(shape, block_bytes)
    return concurrency, workers.memory_limit - busy


def make_plan(shape: Shape, workers: Workers, n_blocks: int | None) -> Plan:
    """Cut a fit into `n_blocks`, or about two a thread; into more where memory demands it."""
    smallest = smallest_block(shape)
    share = (workers.memory_limit - _process_bytes(shape)) // _concurrency(shape, workers, smallest)
    free = 0.97 * share - _scratch_bytes(shape)  # the rest keeps small parcels in memory
    affordable = min(free // _TASK_BLOCKS, (free - _CHUNK_BYTES) // 2)
    plan = Plan((), shape.n_columns, int(max(min(affordable, _largest_block(shape)), smallest)))
    n_classes = len(shape.class_rows)
    if n_blocks is None:
        n_blocks = max(min(2 * workers.threads, n_classes // _FEWEST_CLASSES // 2 * 2), 1)
    needed = int(np.ceil(shape.class_weights.sum() / (_FIRST_FILL * plan.block_entries)))
    if needed > n_blocks:
        cuts = _even_cuts(shape.class_weights, needed + needed % 2)
    else:
        cuts = _even_cuts(shape.class_entries, n_blocks)
    # Slabs are just large enough to repay going through a rival block's weights once for each.
    worthwhile = max(_SMALLEST_SLAB, np.add.reduceat(shape.class_weights, cuts[:-1]).max())
    slab = min(worthwhile, 0.9 * plan.slab_entries)  # rows are dealt at random: leave some room
    n_slabs = np.ceil(np.add.reduceat(shape.class_entries, cuts[:-1]) / slab).astype(int).tolist()
    blocks = tuple(Block(a, b - a, n) for (a, b), n in zip(pairwise(cuts), n_slabs, strict=True))
    return for_workers(replace(plan, blocks=blocks), shape, workers)


def for_workers(plan: Plan, shape: Shape, workers: Workers) -> Plan:
    """The same cuts, with as much running at once, and staying in memory, as the limit allows."""
    concurrency, spare = _at_once(shape, workers, plan.block_bytes)
    resident = spare if workers.shared_memory else 0
    return replace(
        plan,
        memory_limit=workers.memory_limit,
        concurrency=concurrency,
        resident_bytes=resident,
        peak_bytes=workers.memory_limit - spare + resident,
        rows_bytes=ENTRY_BYTES * int(shape.class_values.sum() + 3 * shape.class_rows.sum()),
        weights_bytes=ENTRY_BYTES * int(shape.class_weights.sum()),
    )


def halves(block: Block, shape: Shape) -> tuple[Block, Block]:
    """A block that has grown too large, as two. Each row stays in the slab of the same number."""
    middle = _even_cuts(shape.class_weights[block.first : block.first + block.n_classes], 2)[1]
    return (
        Block(block.first, middle, block.n_slabs),
        Block(block.first + middle, block.n_classes - middle, block.n_slabs),
    )


def _even_cuts(sizes: np.ndarray, n_parts: int) -> list[int]:
    """Cut into runs that are not empty, each as near as can be to an equal share of the rest."""
    ends, cuts = np.cumsum(sizes), [0]
    middles = ends - sizes / 2
    for remaining in range(min(n_parts, len(sizes)), 1, -1):
        done = ends[cuts[-1] - 1] if cuts[-1] else 0
        cut = int(np.searchsorted(middles, done + (ends[-1] - done) / remaining))
        cuts.append(min(max(cut, cuts[-1] + 1), len(sizes) - remaining + 1))
    return [*cuts, len(sizes)]
