"""How large a block and a slab may be, and how many tasks may run at once."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._utils.messages import Argument, Message
from .._utils.sizes import ENTRY_BYTES, PACK, SCAN_BYTES
from .teams import Block, Team, divided, fair_teams, total

ROW_ENTRIES = 12  # what a row takes besides its values (state, shortlist, ...), in entries
_RESERVE = 20 * 10**6  # graphs, handles, Zarr's buffers and the allocator's slack
_CHUNK_BYTES = 30 * 10**6  # to read, convert and deal or score one chunk of a data store
_LARGEST_BLOCK = 512 * 10**6
_SMALLEST_BLOCK = 10**6
# A match holds two slabs; a block and its new version or a panel; and a third block's worth of
# duals and shortlists.
_TASK_SLABS, _TASK_BLOCKS = 2, 3.5
_SLAB_SHARE = 0.27  # the most of a task's memory that one slab may take
_DUALS_SHARE, _SHORTLIST_SHARE = 8, 4  # these are so many times smaller than a block
_SMALLEST_SLAB = 2**18  # entries: any fewer would not repay a read
_SMALLEST_MATCH = 10**5  # entries: two teams with fewer would not repay a task
_MOST_INDEPENDENT = 1024  # classes in a task, so that Ctrl-C need not wait long
_FIRST_FILL, SPLIT_FILL = 0.7, 0.9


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
    def weight_counts(self) -> np.ndarray:
        """A guess at the number of non-zero weights of each class.

        Like a vocabulary, it grows more slowly than the text. Blocks split if it is too low.
        """
        return np.minimum(90 * np.sqrt(self.class_entries), self.n_columns).astype("i8")


class Needs(NamedTuple):
    """How a solver's use of memory differs from that of the plain tournament."""

    one_team: bool = False  # classes are independent, so the rows need not be grouped by class
    column_bytes: int = 0  # more for each column, in every task
    row_entries: int = 0  # more for each row of a slab
    n_vectors: int = 0  # in the blocks, if that is not one for each class
    dense_height: int = 0  # if the weights are dense: the lines of the tallest matrix of a strip
    gram_bytes: int = 0  # for an eigen-decomposition, in any task


class Workers(NamedTuple):
    """What there is to run on."""

    threads: int  # in all
    threads_a_process: int
    memory_limit: int  # bytes that a fit may add to a process
    shared_memory: bool  # all are threads of this process


@dataclass(frozen=True, repr=False)
class Plan:
    """How a fit is cut up. Print it to see the blocks, slabs, tasks, memory and disk."""

    teams: tuple[Team, ...]
    blocks: tuple[Block, ...]  # in order
    n_classes: int
    n_columns: int
    block_bytes: int  # the most that a block's weights may take
    slab_bytes: int
    # The rest follows the workers, and has no effect on the result.
    needs: Needs = Needs()
    memory_limit: int = 0
    concurrency: int = 0  # tasks at once in a process
    spare_bytes: int = 0  # what those tasks leave of the limit
    shared_memory: bool = False
    rows_bytes: int = 0
    weights_bytes: int = 0

    @property
    def block_entries(self) -> int:
        """The most weights that a block may have."""
        return self.block_bytes // ENTRY_BYTES

    @property
    def duals_entries(self) -> int:
        """A block is split once a slab has more pairs with it than this."""
        return self.block_entries // _DUALS_SHARE

    @property
    def shortlist_entries(self) -> int:
        """The most new pairs that one scan of a slab may find."""
        return self.block_entries // _SHORTLIST_SHARE

    @property
    def slab_entries(self) -> int:
        """The most that a slab should hold."""
        return self.slab_bytes // ENTRY_BYTES

    @property
    def resident_bytes(self) -> int:
        """How much may stay in memory between rounds."""
        return self.spare_bytes * self.shared_memory

    @property
    def keeps_slabs(self) -> bool:
        """Whether the rows stay in memory. Weights come first: they are written as well as read."""
        return 2 * self.rows_bytes + 1.5 * self._working_bytes <= self.resident_bytes

    @property
    def _working_bytes(self) -> int:
        """The weights and their next version; for dense ones, also the strips and theirs."""
        return self.weights_bytes * (4 if self.needs.dense_height else 2)

    def blocks_of(self, team: Team) -> tuple[Block, ...]:
        """The blocks that hold a team's weights."""
        blocks: tuple[Block, ...] = ()
        for run in team.runs:
            begin, end = (bisect_left(self.blocks, (run.first + n,)) for n in (0, run.n_classes))
            blocks += self.blocks[begin:end]
        return blocks

    def __repr__(self) -> str:
        return "\n".join(f"{name:<15}{text}" for name, text in self.summary().items())

    def summary(self) -> dict[str, str]:
        """A few facts, in words."""
        spills = self._working_bytes > self.resident_bytes
        tasks = len(self.blocks) if self.needs.one_team else max(len(self.teams) // 2, 1)
        teams = "" if self.needs.one_team else f", in {len(self.teams):,} teams"
        disk = 2 * self.rows_bytes * (not self.keeps_slabs) + self._working_bytes * spills
        gram = {"each pass": _gram(self)} if self.needs.gram_bytes else {}
        return {
            "classes": f"{self.n_classes:,}, over {self.n_columns:,} columns",
            "blocks": f"{len(self.blocks):,} of at most {_mb(self.block_bytes)} each{teams}",
            "slabs": f"{sum(team.n_slabs for team in self.teams):,}, {_mb(self.rows_bytes)} in "
            f"{'memory' if self.keeps_slabs else 'Zarr'}",
            "tasks a round": f"{tasks:,}, {self.concurrency} at once in a process",
            "weights": f"{'dense,' if self.needs.dense_height else 'about'} "
            f"{_mb(self.weights_bytes)}, in {'Zarr' if spills else 'memory'}",
            **gram,
            "memory": f"{_mb(self.memory_limit - self.spare_bytes)} a process for tasks, of "
            f"{_mb(self.memory_limit)}",
            "disk": f"about {_mb(disk)}",
        }


def _mb(n_bytes: float) -> str:
    return f"{np.ceil(n_bytes / 1e6):,.0f} MB"


def _gram(plan: Plan) -> str:
    size = f"{plan.n_classes:,}"
    return f"a {size} × {size} eigen-decomposition takes {_mb(plan.needs.gram_bytes)}"


def _weight_counts(shape: Shape, needs: Needs) -> np.ndarray:
    dense = np.full(len(shape.class_rows), shape.n_columns)
    return dense if needs.dense_height else shape.weight_counts


def _process_bytes(plan: Plan) -> int:
    """What a process holds whatever runs in it: mostly the column map and the classes."""
    return _RESERVE + 24 * plan.n_columns + 64 * plan.n_classes


def _scratch_bytes(plan: Plan) -> int:
    return SCAN_BYTES + (12 + plan.needs.column_bytes) * plan.n_columns + plan.needs.gram_bytes


def _task_bytes(plan: Plan) -> int:
    """The most that any one task takes: a match, or a chunk of rows with a block and a panel."""
    match = _TASK_SLABS * plan.slab_bytes + int(_TASK_BLOCKS * plan.block_bytes)
    return max(match, _CHUNK_BYTES + 2 * plan.block_bytes) + _scratch_bytes(plan)


def _at_once(plan: Plan, workers: Workers) -> tuple[int, int]:
    """How many tasks a process can run at once, and the memory that this leaves."""
    needed = 1 if workers.shared_memory else workers.threads_a_process  # only ours can stay idle
    process, task = _process_bytes(plan), _task_bytes(plan)
    if workers.memory_limit < (floor := process + needed * task):
        raise ValueError(
            Message(
                Argument("memory_limit"),
                f" is {_mb(workers.memory_limit)}, below this fit's floor of {_mb(floor)}: "
                f"{_mb(process)} for the column map and what is kept for the classes, and "
                f"{_mb(task)} for a chunk or slab of rows and two classes in each of {needed} "
                "thread(s)." + f" Of that, {_gram(plan)}." * bool(plan.needs.gram_bytes),
            )
        )
    concurrency = min(workers.threads_a_process, (workers.memory_limit - process) // task)
    return concurrency, workers.memory_limit - process - concurrency * task


def reading_concurrency(workers: Workers) -> int:
    """How many chunks may be read at once. Refuses a limit that is too low for any data."""
    return scoring_concurrency(workers, 0, _SMALLEST_BLOCK)[0]


def scoring_concurrency(workers: Workers, n_columns: int, block_bytes: int) -> tuple[int, int]:
    """How many chunks a saved model may score at once, and the memory that this leaves."""
    return _at_once(Plan((), (), 0, n_columns, block_bytes, 0), workers)


def make_plan(shape: Shape, needs: Needs, workers: Workers, n_blocks: int | None) -> Plan:
    """Cut a fit into `n_blocks`, or about two a thread; into more where memory demands it."""
    n_classes = len(shape.class_rows)
    n_vectors = needs.n_vectors or n_classes
    if n_blocks is None and needs.one_team:
        n_blocks = min(2 * workers.threads, -(-n_vectors // PACK))
    elif n_blocks is None:
        pairs = min(workers.threads, shape.class_entries.sum() // _SMALLEST_MATCH, n_classes // 4)
        n_blocks = 2 * max(int(pairs), 1)  # one team alone would take twice as many passes
    entries = shape.class_entries + needs.row_entries * shape.class_rows
    weights = _weight_counts(shape, needs)
    team_runs = fair_teams(entries, 1 if needs.one_team else n_blocks)
    team_entries = np.array([total(entries, runs) for runs in team_runs])

    # The least that will do: one class with a weight in every column, and a few long rows.
    least_block = max(_SMALLEST_BLOCK, ENTRY_BYTES * (shape.n_columns + shape.longest_row))
    least_slab = max(_SMALLEST_BLOCK, 2 * ENTRY_BYTES * shape.longest_row)
    least = Plan((), (), n_classes, shape.n_columns, least_block, least_slab, needs)
    share = (workers.memory_limit - _process_bytes(least)) // _at_once(least, workers)[0]
    free = 0.97 * share - _scratch_bytes(least)  # the rest keeps small parcels in memory

    # Slabs are just large enough to repay going through a rival team's weights once for each.
    worthwhile = max(total(entries if needs.one_team else weights, runs) for runs in team_runs)
    room = min(_SLAB_SHARE * free, (free - _TASK_BLOCKS * least_block) / _TASK_SLABS)
    room = max(min(room, _LARGEST_BLOCK), least_slab)
    slack = 0.95  # rows are dealt at random
    slab = min(max(_SMALLEST_SLAB, worthwhile), slack * room / ENTRY_BYTES)
    n_slabs = np.ceil(team_entries / slab).astype(int)
    slab_bytes = max(int(ENTRY_BYTES * (team_entries / n_slabs).max() / slack), least_slab)

    affordable = min((free - _TASK_SLABS * slab_bytes) / _TASK_BLOCKS, (free - _CHUNK_BYTES) / 2)
    block_bytes = int(max(min(affordable, _largest_block(shape)), least_block))
    teams = tuple(map(Team, team_runs, n_slabs.tolist()))
    if needs.one_team:
        dense_bytes = ENTRY_BYTES * max(shape.n_columns, 1)
        fitting = block_bytes // dense_bytes if needs.dense_height else n_vectors
        blocks = _whole_packs(n_vectors, n_blocks, max(min(fitting, _MOST_INDEPENDENT), 1))
    else:
        blocks = _roomy_blocks(teams, weights, block_bytes)
    plan = Plan(teams, blocks, n_classes, shape.n_columns, block_bytes, slab_bytes, needs)
    return for_workers(plan, shape, workers)


def _roomy_blocks(teams: tuple[Team, ...], weights: np.ndarray, size: int) -> tuple[Block, ...]:
    """The teams' runs, cut so that their weights have room to grow in blocks of this size."""
    blocks: tuple[Block, ...] = ()
    for run in sorted(run for team in teams for run in team.runs):
        filled = ENTRY_BYTES * weights[run.classes].sum() / (_FIRST_FILL * size)
        blocks += divided(run, weights, int(filled) + 1)
    return blocks


def _whole_packs(n_classes: int, n_blocks: int, most: int) -> tuple[Block, ...]:
    """Blocks of independent classes, which all cost the same. A pack costs as much half full."""
    n_blocks *= -(-n_classes // (n_blocks * most))
    step = PACK if n_classes > PACK * (n_blocks - 1) and most >= 2 * PACK else 1
    n_steps = -(-n_classes // step)
    parts = divided(Block(0, n_steps), np.ones(n_steps), n_blocks)
    return tuple(Block(at * step, min(n * step, n_classes - at * step)) for at, n in parts)


def _largest_block(shape: Shape) -> int:
    """No more than one block could ever use, so that a small fit can go on in little memory."""
    n_classes = len(shape.class_rows)
    weights = 2 * n_classes * shape.n_columns + shape.longest_row
    duals = _DUALS_SHARE * n_classes * int(shape.class_rows.sum())
    return min(_LARGEST_BLOCK, ENTRY_BYTES * max(weights, duals))


def for_workers(plan: Plan, shape: Shape, workers: Workers) -> Plan:
    """The same cuts, with as much running at once, and staying in memory, as the limit allows."""
    concurrency, spare = _at_once(plan, workers)
    return replace(
        plan,
        memory_limit=workers.memory_limit,
        concurrency=concurrency,
        spare_bytes=spare,
        shared_memory=workers.shared_memory,
        rows_bytes=ENTRY_BYTES * int(shape.class_values.sum() + 3 * shape.class_rows.sum()),
        weights_bytes=ENTRY_BYTES * int(_weight_counts(shape, plan.needs).sum()),
    )
