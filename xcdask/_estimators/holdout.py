"""Hold rows out, lazily, so that they stand for new rows.

A *unit* is a group, or else all the copies of one row. Each lies on one side of a split, by its
hash alone: so the chunks do not matter, and a rare class is missing from training as often as a
new row's would be. Copies of a held-out row are scored once.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise, repeat, starmap
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from .._internals.of_dask import meta_of
from .._io.chunks import aligned
from .._io.lazy import chunk_refs, lazy_array, row_numbers, unique
from .._runtime.reductions import reduce_chunks
from .._runtime.repeatable import in_one_order
from .._utils.hashing import KEYS, first_of_each, row_hashes, row_keys, unit_keys

_MOST_SCORED = 2**18  # rows, which is ample for a score, and takes little memory to choose
_FEW_UNITS = 5000  # in a held-out share: a threshold gains much from more
# With five folds, fits to few rows a class fall 0.03 short of the fit to all of them. The smallest
# tables gain the most from each row, and get twice as many.
_FOLDS = 10


class HeldOut(NamedTuple):
    """Some rows, with their labels and groups; and all the rows, with no weight for those."""

    X: da.Array
    y: da.Array
    groups: da.Array | None
    training: tuple[da.Array, da.Array, da.Array]


class _Rows(NamedTuple):
    """The different rows of the units with the least keys."""

    units: np.ndarray
    keys: np.ndarray
    numbers: np.ndarray

    def first(self) -> "_Rows":
        order = np.lexsort((row_hashes(self.numbers, 0), self.keys, self.units))
        chosen = order[first_of_each(self.units[order], self.keys[order])][:_MOST_SCORED]
        return _Rows(*(each[chosen] for each in self))


class Splits:
    """The ways to split some rows. Those of weight zero are on neither side."""

    def __init__(
        self, data: tuple[da.Array, ...], groups: Any, seed: int, concurrency: int
    ) -> None:
        self._X, self._y, self._weights = in_one_order(data, concurrency)  # rows go by number
        self._groups = None if groups is None else aligned(groups, self._X, "groups")
        self._keys, self._units = keys_and_units(self._X, self._groups, seed)
        self._numbers, self._concurrency = row_numbers(self._y), concurrency
        arrays = [self._units, self._keys, self._numbers, self._weights]
        self._least_units, self._rows = reduce_chunks("draw", _draw, _merge, arrays, concurrency)
        self.n_rows = len(np.unique(self._rows.keys))  # different ones, up to a bound
        if len(self._least_units) < 2:
            raise ValueError(
                "No row can be held out for validation: that takes more than one sample with a "
                f"weight above zero, in different {'features' if groups is None else 'groups'}"
            )

    def folds(self, fraction: float, wants_many: bool) -> list[Iterator[HeldOut]]:
        """Those that make up this share. Then, if it is few units and fits are cheap, the rest."""
        units, n_units = self._least_units, len(self._least_units)
        is_cheap = self._X.shape[0] < _MOST_SCORED
        if wants_many and is_cheap and fraction * n_units < _FEW_UNITS:
            n_folds = min(_FOLDS * (1 + (n_units < _FEW_UNITS)), n_units)
            cuts = [*units[np.arange(n_folds) * n_units // n_folds], KEYS]
        elif n_units < _MOST_SCORED:
            cuts = [0, units[min(max(round(fraction * n_units), 1), n_units - 1)]]
        else:
            cuts = [0, max(int(fraction * KEYS), units[1])]
        bounds = [*pairwise(cuts)]
        n_first = max(round(fraction * len(bounds)), 1)
        parts = bounds[:n_first], bounds[n_first:]
        return [filter(None, starmap(self._held_out, part)) for part in parts]

    def _held_out(self, low: int, high: int) -> HeldOut | None:
        weigh = partial(_weight_outside, low, high)
        weights = by_chunk("training-weights", weigh, [self._units, self._weights], "f8")
        units, keys, numbers = self._rows
        inside = np.flatnonzero((low <= units) & (units < high))
        keys, firsts = np.unique(keys[inside], return_index=True)
        numbers = numbers[inside][firsts]
        if self._groups is not None:  # a row that has a copy in training is no new row
            arrays, find = [self._keys, weights], partial(_are_trained_on, keys)
            numbers = numbers[
                ~reduce_chunks("copies", find, np.logical_or, arrays, self._concurrency)
            ]
        if not len(numbers):
            return None
        taken = partial(_taken, numbers=np.sort(numbers))
        groups = None if self._groups is None else taken(self._groups)
        return HeldOut(taken(self._X), taken(self._y), groups, (self._X, self._y, weights))


def keys_and_units(X: da.Array, groups: da.Array | None, seed: int) -> tuple[da.Array, da.Array]:
    """For each row, a hash of its features and one of its unit."""
    keys = by_chunk("row-keys", partial(row_keys, seed=seed), [X], "i8")
    if groups is None:
        return keys, keys
    return keys, by_chunk("unit-keys", partial(unit_keys, seed=seed), [keys, groups], "i8")


def by_chunk(name: str, function: Any, arrays: list[da.Array], dtype: Any) -> da.Array:
    """A value for each row, from the matching chunks of some arrays."""
    calls = zip(repeat(function), *map(chunk_refs, arrays))
    return lazy_array(unique(name), calls, arrays[0].chunks[0], np.empty(0, dtype), arrays)


def _taken(array: da.Array, numbers: np.ndarray) -> da.Array:
    bounds = np.cumsum((0, *array.chunks[0]))
    chosen = np.split(numbers, np.searchsorted(numbers, bounds[1:-1]))
    calls = [
        (_take, chunk, own - start)
        for chunk, own, start in zip(chunk_refs(array), chosen, bounds, strict=False)
        if len(own)
    ]
    sizes = [len(own) for *_, own in calls]
    return lazy_array(unique("held-out"), calls, sizes, meta_of(array), [array], array.shape[1:])


def _take(chunk: Any, rows: np.ndarray) -> Any:
    return chunk[rows]


def _draw(units: Any, keys: Any, numbers: Any, weights: np.ndarray) -> tuple[np.ndarray, _Rows]:
    used = weights.astype("f8") > 0
    return np.unique(units[used]), _Rows(units[used], keys[used], numbers[used]).first()


def _merge(one: Any, other: Any) -> tuple[np.ndarray, _Rows]:
    rows = _Rows(*map(np.concatenate, zip(one[1], other[1], strict=True)))
    return np.union1d(one[0], other[0])[:_MOST_SCORED], rows.first()


def _weight_outside(low: int, high: int, units: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights.astype("f8") * ((units < low) | (high <= units))  # so that NaN is still refused


def _are_trained_on(held: np.ndarray, keys: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.isin(held, keys[weights > 0])
