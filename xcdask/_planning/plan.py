"""How a fit is cut up, as plain data. `planner` chooses the cuts."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._utils.sizes import ENTRY_BYTES
from .teams import Block, Team

ROW_ENTRIES = 12  # what a row takes besides its values (state, shortlist, ...), in entries
DUALS_SHARE, _SHORTLIST_SHARE = 8, 4  # these are so many times smaller than a block
_CLASSES_A_COLUMN = 10
_TINY = 10**6  # bytes of rows and weights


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

        Like a vocabulary, it grows more slowly than the text. But even a column of one value has
        weights in its row's class and in several rivals. Blocks split if the guess is too low.
        """
        spread = _CLASSES_A_COLUMN * self.n_columns / len(self.class_rows)
        counts = np.maximum(90 * np.sqrt(self.class_entries), spread)
        return np.minimum(counts, self.n_columns).astype("i8")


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
    processes: int = 0  # the workers of a cluster, which keep state in memory between tasks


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
    processes: int = 0
    strip_width: int = 0  # in columns, if the weights are dense. This does have an effect

    @property
    def block_entries(self) -> int:
        """The most weights that a block may have."""
        return self.block_bytes // ENTRY_BYTES

    @property
    def duals_entries(self) -> int:
        """A block is split once a slab has more pairs with it than this."""
        return self.block_entries // DUALS_SHARE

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
        """How much may stay in a process's memory between tasks."""
        return self.spare_bytes * bool(self.shared_memory or self.processes)

    @property
    def allowances(self) -> tuple[int, int]:
        """How much of that a process may fill, besides slabs: with what stays there, and with what
        it makes for others. On a cluster, each worker may get a copy of all that travels.
        """
        free = self.resident_bytes - self.rows_bytes * self.keeps_slabs
        return (free // 2, free // (2 * self.processes)) if self.processes else (free, free)

    @property
    def threads(self) -> int:
        """How many tasks can run at once, in all."""
        return self.concurrency * max(self.processes, 1)

    @property
    def is_tiny(self) -> bool:
        """Whether its tasks are over sooner than a thread could be handed them."""
        return self.rows_bytes + self.weights_bytes < _TINY

    @property
    def keeps_slabs(self) -> bool:
        """Whether the rows stay in memory. They come before the weights: every block reads them."""
        return 2 * self.rows_bytes <= self.resident_bytes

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
        spills = self._working_bytes > self.allowances[0] * max(self.processes, 1)
        teams = "" if self.needs.one_team else f", in {len(self.teams):,} teams"
        disk = 2 * self.rows_bytes * (not self.keeps_slabs) + self._working_bytes * spills
        gram = {"each pass": gram_cost(self)} if self.needs.gram_bytes else {}
        n_slabs = sum(team.n_slabs for team in self.teams)
        block, tasks = megabytes(self.block_bytes), megabytes(self.memory_limit - self.spare_bytes)
        return {
            "classes": f"{self.n_classes:,}, over {self.n_columns:,} columns",
            "blocks": f"{len(self.blocks):,} of at most {block} each{teams}",
            "slabs": f"{n_slabs:,}, {megabytes(self.rows_bytes)} in "
            f"{'memory' if self.keeps_slabs else 'Zarr'}",
            "tasks a round": f"{len(self.blocks):,}, {self.concurrency} at once in a process",
            "weights": f"{'dense,' if self.needs.dense_height else 'about'} "
            f"{megabytes(self.weights_bytes)}, in {'Zarr' if spills else 'memory'}",
            **gram,
            "memory": f"{tasks} a process for tasks, of {megabytes(self.memory_limit)}",
            "disk": f"about {megabytes(disk)}",
        }


def megabytes(n_bytes: float) -> str:
    """A size, for a message."""
    return f"{np.ceil(n_bytes / 1e6):,.0f} MB"


def gram_cost(plan: Plan) -> str:
    """What a plan's eigen-decomposition takes, in words."""
    size = f"{plan.n_classes:,}"
    return f"a {size} × {size} eigen-decomposition takes {megabytes(plan.needs.gram_bytes)}"
