"""Hold rows out for validation, lazily, and leave every class a row to train on."""

from functools import partial
from itertools import compress, repeat
from operator import getitem
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from .._io.lazy import chunk_refs, lazy_array, lazy_rows, row_numbers, unique
from .._runtime.reductions import each_chunk, reduce_chunks
from .._runtime.repeatable import in_one_order
from .._utils.hashing import row_hashes
from .._utils.label_sets import LabelSets
from .._utils.labels import alike, coded_classes


class HeldOut(NamedTuple):
    """Some rows, and their labels; and all the rows, with weights that are zero for those."""

    X: da.Array
    y: da.Array
    training: tuple[da.Array, da.Array, da.Array]


class _Drawn(NamedTuple):
    """Rows, with their labels and their random hashes."""

    labels: np.ndarray
    hashes: np.ndarray
    numbers: np.ndarray

    def winners(self) -> "_Drawn":
        """The row with the highest hash in each class."""
        order = np.lexsort((self.numbers, -self.hashes))
        chosen = order[np.unique(self.labels[order], return_index=True)[1]]
        return _Drawn(*(array[chosen] for array in self))


def hold_out(
    X: da.Array, y: da.Array, weights: da.Array, fraction: float, seed: int, concurrency: int
) -> HeldOut:
    """Hold out each row with this probability, unless it has no weight or wins a class's draw."""
    X, y, weights = in_one_order([X, y, weights], concurrency)  # rows are chosen by their numbers
    heights, bounds = y.chunks[0], np.cumsum((0, *y.chunks[0]))
    numbers = row_numbers(y)
    draw = partial(_draw, seed=seed)
    kept = np.sort(reduce_chunks("draw", draw, _merge, [y, weights, numbers], concurrency).numbers)
    choose = partial(_choose, fraction=fraction, seed=seed)
    winners = np.split(kept, np.searchsorted(kept, bounds[1:-1]))
    calls = zip(repeat(choose), chunk_refs(weights), chunk_refs(numbers), winners)
    held = lazy_array(unique("held-out"), calls, heights, np.empty(0, bool), [weights, numbers])
    sizes = np.array(each_chunk("count-held-out", np.sum, [held], concurrency))
    if not sizes.any():
        raise ValueError(
            "No row could be held out for validation: every class keeps one sample for training, "
            "and too few classes have a second row. Add rows, or train on them all"
        )
    masks, used = chunk_refs(held), sizes > 0
    rows, labels = (compress(zip(repeat(getitem), chunk_refs(a), masks), used) for a in (X, y))
    zeroed = zip(repeat(np.where), masks, repeat(0), chunk_refs(weights))
    weights = lazy_array(
        unique("training-weights"), zeroed, heights, weights._meta, [held, weights]
    )
    return HeldOut(
        lazy_rows(unique("validation-rows"), rows, sizes[used], X.shape[1], [X, held]),
        lazy_array(
            unique("validation-labels"), labels, sizes[used], y._meta, [y, held], y.shape[1:]
        ),
        (X, y, weights),
    )


def _draw(y: Any, weights: np.ndarray, numbers: np.ndarray, seed: int) -> _Drawn:
    sets = LabelSets.of(y)
    hashes = np.where(weights.astype("f8") > 0, row_hashes(numbers, seed), -1)
    drawn = _Drawn(sets.codes, hashes[sets.rows], numbers[sets.rows])
    return drawn.winners()._replace(labels=coded_classes(sets.names).names)


def _merge(one: _Drawn, other: _Drawn) -> _Drawn:
    if not len(one.labels) or not len(other.labels):  # an empty chunk's type means nothing
        return one if len(one.labels) else other
    pairs = alike(one.labels, other.labels), *zip(one[1:], other[1:], strict=True)
    return _Drawn(*map(np.concatenate, pairs)).winners()


def _choose(
    weights: np.ndarray, numbers: np.ndarray, kept: np.ndarray, fraction: float, seed: int
) -> np.ndarray:
    weights = weights.astype("f8")
    held = (row_hashes(numbers, seed) < fraction * 2**32) & (weights > 0) & np.isfinite(weights)
    return held & ~np.isin(numbers, kept)
