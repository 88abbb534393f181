"""Hold rows out for validation, lazily, and leave every class a row to train on."""

import uuid
from functools import partial
from itertools import pairwise
from operator import getitem
from typing import NamedTuple

import dask.array as da
import numpy as np
from dask.task_spec import TaskRef

from .._io.chunks import lazy_rows, lazy_values
from .._runtime.reductions import reduce_chunks
from .._runtime.workers import at_most
from .._utils.hashing import row_hashes
from .._utils.labels import class_labels


class HeldOut(NamedTuple):
    """The weights of all rows, zero where they are held out; and those rows."""

    training_weights: da.Array
    X: da.Array
    y: da.Array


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
    """Hold out each row with this probability, unless it has no weight or wins its class's draw."""
    token, numbers = uuid.uuid4().hex, da.arange(X.shape[0], chunks=y.chunks)
    draw = partial(_draw, seed=seed)
    kept = np.sort(reduce_chunks("draw", draw, _merge, [y, weights, numbers], concurrency).numbers)
    cuts = np.searchsorted(kept, np.cumsum((0, *y.chunks[0])))
    choose = partial(_choose, fraction=fraction, seed=seed)
    calls = [
        (choose, TaskRef((weights.name, i)), TaskRef((numbers.name, i)), kept[begin:end])
        for i, (begin, end) in enumerate(pairwise(cuts))
    ]
    held = lazy_values(f"held-out-{token}", calls, y.chunks[0], np.dtype(bool), [weights, numbers])
    counts = held.map_blocks(np.sum, keepdims=True, chunks=(1,), dtype="i8")
    sizes = counts.compute(**at_most(concurrency))
    if not sizes.any():
        raise ValueError(
            "No row could be held out for validation: every class keeps one sample for training, "
            f"and too few others have a weight above zero for validation_fraction={fraction:g}"
        )
    chunks = np.flatnonzero(sizes).tolist()
    rows = [(getitem, TaskRef((X.name, i, 0)), TaskRef((held.name, i))) for i in chunks]
    labels = [(getitem, TaskRef((y.name, i)), TaskRef((held.name, i))) for i in chunks]
    return HeldOut(
        da.where(held, 0, weights),
        lazy_rows(f"validation-rows-{token}", rows, sizes[chunks], X.shape[1], [X, held]),
        lazy_values(f"validation-labels-{token}", labels, sizes[chunks], y.dtype, [y, held]),
    )


def _draw(y: np.ndarray, weights: np.ndarray, numbers: np.ndarray, seed: int) -> _Drawn:
    return _Drawn(
        class_labels(y), np.where(weights > 0, row_hashes(numbers, seed), -1), numbers
    ).winners()


def _merge(one: _Drawn, other: _Drawn) -> _Drawn:
    if not len(one.labels) or not len(other.labels):  # an empty chunk's type means nothing
        return one if len(one.labels) else other
    return _Drawn(*map(np.concatenate, zip(one, other, strict=True))).winners()


def _choose(
    weights: np.ndarray, numbers: np.ndarray, kept: np.ndarray, fraction: float, seed: int
) -> np.ndarray:
    held = (row_hashes(numbers, seed) < fraction * 2**32) & (weights > 0) & np.isfinite(weights)
    return held & ~np.isin(numbers, kept)
