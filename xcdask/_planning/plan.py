"""How a fit is cut up, as plain data. `planner` chooses the cuts."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._utils.sizes import ENTRY_BYTES
from .teams import Block, Team

ROW_ENTRIES = 12  # what a row takes besides its values (state, shortlist, ...), in entries
_LONGEST_RUN = 2**22  # entries: a task is no quicker for holding more at once
_PAGES_A_RUN, _LONGEST_PAGE = 8, 2**18
_CLASSES_A_COLUMN = 10
_VERSIONS = 3  # of stored weights in a match: as it found them, and as two slabs in turn leave them
_TINY = 10**6  # bytes of rows and weights
_HEAP_SHARE = 0.03  # of the limit. The planner leaves twice as much unused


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
        weights in its row's class and in several rivals.
        """
        spread = _CLASSES_A_COLUMN * self.n_columns / len(self.class_rows)
        counts = np.maximum(90 * np.sqrt(self.class_entries), spread)
        return np.minimum(counts, self.n_columns).astype("i8")


class Needs(NamedTuple):
    """How a solver's use of memory differs from that of the plain tournament."""

    independent: bool = False  # the classes play no tournament
    column_bytes: int = 0  # more for each column, in every task
    row_entries: int = 0  # more for each row of a slab
    n_vectors: int = 0  # in the blocks, if that is not one for each class
    dense_height: int = 0  # if the weights are dense: the lines of the tallest matrix of a strip
    gram_bytes: int = 0  # for an eigen-decomposition, in any task
    label_sets: bool = False  # a row may have labels in any of the blocks

    @property
    def one_team(self) -> bool:
        """Whether the rows are not to be grouped by class."""
        return self.independent or self.label_sets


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
    block_bytes: int  # the most that a task holds of a block's weights
    slab_bytes: int
    # The rest follows from the data and the workers. Those that follow the workers leave the
    # result alone.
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
        """The most weights that a task holds."""
        return self.block_bytes // ENTRY_BYTES

    @property
    def run_entries(self) -> int:
        """A task takes its block in runs of classes, each of up to so many weights or pairs."""
        return min(self.block_entries, _LONGEST_RUN)

    @property
    def page_entries(self) -> int:
        """How many of those are read or written at once."""
        return min(self.run_entries // _PAGES_A_RUN + 1, _LONGEST_PAGE)

    @property
    def stores_weights(self) -> bool:
        """Whether a tournament keeps its weights. If not, it builds them from the duals each time.

        For that a task must hold all the rows, and it pays only if the weights are the larger.
        """
        holds_all = len(self.teams) <= 2 and all(team.n_slabs == 1 for team in self.teams)
        is_smaller = self.weights_bytes <= self.rows_bytes
        return is_smaller or not holds_all or bool(self.needs.dense_height)

    @property
    def slabs_at_once(self) -> int:
        """How many a task holds. With one, a block's own rows stream past with its weights."""
        return 1 if len(self.teams) > 2 else 2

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
    def favoured_bytes(self) -> int:
        """How much of the first allowance is set aside for stored weights, if they are small.

        A task goes through them once for each slab, and through any other state just once.
        """
        is_streamed_past = any(team.n_slabs > 1 for team in self.teams)
        wanted = _VERSIONS * self.weights_bytes * (is_streamed_past and not self.needs.independent)
        return wanted if 2 * wanted <= self.allowances[0] else 0

    @property
    def heap_slack(self) -> int:
        """How much freed memory each thread may keep."""
        return int(_HEAP_SHARE * self.memory_limit / max(self.concurrency, 1))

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
        """Whether the rows stay in memory. They come before the rest: every block reads them."""
        return slabs_room(self.rows_bytes, self.needs, self.shared_memory) <= self.resident_bytes

    @property
    def _working_bytes(self) -> int:
        """The weights, with their next version if stored; if dense, the strips and theirs too."""
        is_rebuilt = not (self.stores_weights or self.needs.independent)
        return self.weights_bytes * (4 if self.needs.dense_height else 2 - is_rebuilt)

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
        kept = f"in {'Zarr' if spills else 'memory'}"
        if not (self.needs.independent or self.needs.dense_height):
            kept = f"stored {kept}, as " if self.stores_weights else "built from the duals, as "
            if self.weights_bytes <= self.rows_bytes:
                kept += "the rows are larger"
            else:
                kept += f"a task can{'not' * self.stores_weights} hold all the rows"
        gram = {"each pass": gram_cost(self)} if self.needs.gram_bytes else {}
        n_slabs = sum(team.n_slabs for team in self.teams)
        block, tasks = megabytes(self.block_bytes), megabytes(self.memory_limit - self.spare_bytes)
        return {
            "classes": f"{self.n_classes:,}, over {self.n_columns:,} columns",
            "blocks": f"{len(self.blocks):,}{teams}, taken {block} at a time",
            "slabs": f"{n_slabs:,}, {megabytes(self.rows_bytes)} in "
            f"{'memory' if self.keeps_slabs else 'Zarr'}",
            "tasks a round": f"{len(self.blocks):,}, {self.concurrency} at once in a process",
            "weights": f"{'dense,' if self.needs.dense_height else 'about'} "
            f"{megabytes(self.weights_bytes)}, {kept}",
            **gram,
            "memory": f"{tasks} a process for tasks, of {megabytes(self.memory_limit)}",
            "disk": f"about {megabytes(disk)}",
        }


def slabs_room(rows_bytes: int, needs: Needs, shared_memory: bool) -> int:
    """What it takes to keep the rows. Label sets, and a worker that receives one, copy a slab."""
    return int(rows_bytes * (1.2 if shared_memory and not needs.one_team else 2))


def megabytes(n_bytes: float) -> str:
    """A size, for a message."""
    return f"{np.ceil(n_bytes / 1e6):,.0f} MB"


def gram_cost(plan: Plan) -> str:
    """What a plan's eigen-decomposition takes, in words."""
    size = f"{plan.n_classes:,}"
    return f"a {size} × {size} eigen-decomposition takes {megabytes(plan.needs.gram_bytes)}"
