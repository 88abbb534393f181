"""The order of a block's steps, and what is common to the kernels that take them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._utils import interrupts
from .arrays import Csr
from .jit import inlined, inner, kernel
from .open_class import OpenClass, Summands, close_class, discard_class, squared_norm
from .slab_sets import SlabFacts

_VALUES_AT_ONCE = 2**24  # of rows and weights, between two looks for an interrupt


class Rules(NamedTuple):
    """The problem's bounds for a row of weight 1, and how the steps are taken."""

    box: float
    budget: float
    proximal_step: float  # 1 / κ: the share of a dual's change that the weights take at once
    near: float  # a pair whose dual is zero is dropped once its margin is clear by this much
    most_turns: int  # see `Steps.shuffled`


class Side(NamedTuple):
    """A slab, as a block sees it in a round."""

    rows: Csr
    targets: np.ndarray  # the block's own copy, which steps change in place


class Leg(NamedTuple):
    """The visitors' rows meet a run of the hosts' classes. At home the two sides are the same."""

    visitors: Side
    hosts: Side
    facts: SlabFacts  # of the hosts
    pairs: Csr  # the visitors' duals against the classes, which steps change in place
    starts: np.ndarray  # of each class's pulls among the hosts', and the end of the last one's
    pulls: np.ndarray  # of those alone, with τ as `own`, which steps change in place
    scales: np.ndarray  # float32 (classes,)


class Steps(NamedTuple):
    """The steps to take, class by class, and what they leave.

    The classes keep their order, so that between two steps of a τ each of its duals has had one.
    """

    vector: OpenClass
    queue: np.ndarray  # int32: the steps in order, as a pair's place for α, or ~ a pull's for τ
    ends: np.ndarray  # (classes,): where each one's steps end
    stores: bool  # whether the stepped weights are wanted
    new: Csr  # then they go here
    squares: np.ndarray  # float64 (classes,): their squared norms
    residual: np.ndarray  # float64 (1,): about the pairs' share of the gap, before their step

    @classmethod
    def shuffled(
        cls,
        leg: Leg,
        rules: Rules,
        vector: OpenClass,
        n_weights: int | None,
        rng: np.random.Generator,
    ) -> "Steps":
        """`n_weights` is the most that the classes may come to have, if they are to be stored.

        Each τ gets a turn, and more if it is of many plain steps, and so likely to have far to go.
        Those turns are no more than the pairs, so they can at most double the work.
        """
        rows = leg.facts.sets.rows[leg.starts[0] : leg.starts[-1]]
        sizes = rules.proximal_step * leg.pulls["own"].astype("f8") * leg.facts.squares[rows]
        more, n_pairs = np.fmin(sizes * (1 + sizes), rules.most_turns), len(leg.pairs.data)
        turns = 1 + (more * min(n_pairs / max(np.floor(more).sum(), 1), 1)).astype("i4")
        n_classes, at_home = len(leg.scales), leg.visitors is leg.hosts
        work = cls(
            vector,
            np.empty(n_pairs + turns.sum() + at_home * len(turns), "i4"),
            np.empty(n_classes, "i8"),
            n_weights is not None,
            Csr.empty(n_classes, (n_weights or 0) + 1),
            np.empty(n_classes),
            np.zeros(1),
        )
        _fill_queue(leg.pairs, leg.starts, turns, at_home, rng.integers(2**63, dtype="u8"), work)
        return work

    def run(self, step: Callable[..., None], leg: Leg, rules: Rules, summands: Summands) -> None:
        """Call a kernel such as `steps.step_classes` for a few classes at a time."""
        length = max(len(side.rows.data) // len(side.rows.indptr) for side in leg[:2])
        n_classes, n_values = len(self.ends), len(summands.stored.data) + length * len(self.queue)
        at_once = max(n_classes * _VALUES_AT_ONCE // (n_values + 1), 1)
        for begin in range(0, n_classes, at_once):
            interrupts.check()
            step(leg, rules, summands, self, begin, min(begin + at_once, n_classes))


@inner
def close_line(work: Steps, n_fresh: int, summands: Summands, c: int) -> None:
    """Close the class that has had its steps."""
    if work.stores:
        begin = work.new.indptr[c]
        end = work.new.indptr[c + 1] = close_class(
            work.vector, n_fresh, summands, c, work.new, begin
        )
        work.squares[c] = squared_norm(work.new.data[begin:end])
    else:
        work.squares[c] = discard_class(work.vector, n_fresh)


@kernel
def count_values(rows: Csr, pairs: Csr, counts: np.ndarray) -> None:
    """Add to each class's count the values of the rows in its line."""
    for c in range(len(counts)):
        for i in pairs.indices[pairs.indptr[c] : pairs.indptr[c + 1]]:
            counts[c] += rows.indptr[i + 1] - rows.indptr[i]


@kernel
def _fill_queue(
    duals: Csr, starts: np.ndarray, turns: np.ndarray, at_home: bool, seed: np.uint64, work: Steps
) -> None:
    """Shuffle each class's steps of α and τ together. At home, each τ then has a last one."""
    end = 0
    for c in range(len(work.ends)):
        queue, count = work.queue[end:], 0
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
        end = work.ends[c] = end + count


@kernel
def shuffle(order: np.ndarray, seed: np.uint64) -> None:
    """In place, and several times as fast as NumPy's."""
    for k in range(len(order)):
        seed = _insert(order, k, order[k], seed)


@inlined
def _insert(queue: np.ndarray, count: int, item: int, seed: np.uint64) -> np.uint64:
    """Put an item at a random place among so many (Fisher-Yates, with Knuth's generator)."""
    seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    other = ((seed >> np.uint64(32)) * np.uint64(count + 1)) >> np.uint64(32)
    queue[count] = queue[other]
    queue[other] = item
    return seed
