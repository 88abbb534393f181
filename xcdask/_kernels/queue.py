"""The order of a block's steps, and what is common to the kernels that take them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._utils import interrupts
from .arrays import Csr, Slab, Weights
from .jit import inlined, kernel
from .open_class import OpenClass, successor

CLEAR = 0.04  # a pair whose dual is zero is dropped once its margin is clear by this much
DROPPED = -1.0
_MOST_TURNS = 1024
_VALUES_AT_ONCE = 2**24  # of rows and weights, between two looks for an interrupt


class Stepped(NamedTuple):
    """A block, after its steps."""

    weights: Weights
    duals: Csr
    residual: float  # about the pairs' share of the duality gap, before their step
    full: bool  # some steps were left out, for want of room for new weights


class Work(NamedTuple):
    """The steps to take, class by class."""

    vector: OpenClass
    classes: np.ndarray  # the order in which to take them
    queue: np.ndarray  # int32: the steps in order. That of α is its pair's place; of τ, ~i
    ends: np.ndarray  # (classes,): where each one's steps end
    tally: np.ndarray  # float64 (2,): the residual, and the steps left out

    @classmethod
    def shuffled(
        cls,
        duals: Csr,
        starts: np.ndarray,
        more_turns: np.ndarray,
        at_home: bool,
        n_columns: int,
        rng: np.random.Generator,
    ) -> "Work":
        """Each τ gets a turn, and about so many more.

        The further turns are no more than the pairs, so they can at most double the work.
        """
        more = np.minimum(np.nan_to_num(more_turns), _MOST_TURNS)
        more *= min(len(duals.data) / max(np.floor(more).sum(dtype="f8"), 1), 1)
        turns, n_classes = 1 + more.astype("i4"), len(starts) - 1
        work = cls(
            OpenClass.allocate(n_columns),
            rng.permutation(n_classes),
            np.empty(len(duals.data) + turns.sum() + at_home * len(turns), "i4"),
            np.empty(n_classes, "i8"),
            np.zeros(2),
        )
        _fill_queue(duals, starts, turns, at_home, rng.integers(2**63, dtype="u8"), work)
        return work

    def run(
        self, step: Callable[..., int], weights: Weights, duals: Csr, growth: int, max_entries: int
    ) -> Stepped:
        """Call `step(weights, new, self, begin, end, waiting)` for a few classes at a time.

        It returns `waiting`: the weights of the classes still to come, which must fit too.
        """
        n_classes, waiting = len(self.classes), len(weights.data)
        new = successor(weights, min(waiting + growth, max_entries))
        at_once = max(n_classes * _VALUES_AT_ONCE // (growth + waiting + 1), 1)
        for begin in range(0, n_classes, at_once):
            interrupts.check()
            waiting = step(weights, new, self, begin, min(begin + at_once, n_classes), waiting)
        _remove_dropped(duals)
        Csr(*new[:3]).trim()
        duals.trim()
        return Stepped(new, duals, float(self.tally[0]), bool(self.tally[1]))


@kernel
def count_values(slab: Slab, rows: np.ndarray) -> int:
    """How many values these rows have."""
    total = 0
    for i in rows:
        total += slab.indptr[i + 1] - slab.indptr[i]
    return total


@kernel
def _fill_queue(
    duals: Csr, starts: np.ndarray, turns: np.ndarray, at_home: bool, seed: np.uint64, work: Work
) -> None:
    """Shuffle each class's steps of α and τ together. At home, each τ then has a last one."""
    end = 0
    for line in range(len(work.classes)):
        c, queue, count = work.classes[line], work.queue[end:], 0
        for pair in range(duals.indptr[c], duals.indptr[c + 1]):
            seed = _insert(queue, count, pair, seed)
            count += 1
        for i in range(starts[c], starts[c + 1]):
            for _ in range(turns[i - starts[0]]):
                seed = _insert(queue, count, ~i, seed)
                count += 1
        again = queue[count:]
        for k in range((starts[c + 1] - starts[c]) * at_home):
            seed = _insert(again, k, ~(starts[c] + k), seed)
            count += 1
        end = work.ends[line] = end + count


@inlined
def _insert(queue: np.ndarray, count: int, item: int, seed: np.uint64) -> np.uint64:
    """Put an item at a random place among so many (Fisher-Yates, with Knuth's generator)."""
    seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    other = ((seed >> np.uint64(32)) * np.uint64(count + 1)) >> np.uint64(32)
    queue[count] = queue[other]
    queue[other] = item
    return seed


@kernel
def _remove_dropped(duals: Csr) -> None:
    begin = kept = 0
    for c in range(len(duals.indptr) - 1):
        end = duals.indptr[c + 1]
        for k in range(begin, end):
            duals.indices[kept], duals.data[kept] = duals.indices[k], duals.data[k]
            kept += duals.data[k] != DROPPED
        begin, duals.indptr[c + 1] = end, kept
