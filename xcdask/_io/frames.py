"""Dask DataFrames as arrays, in such a way that a row stays with its label.

Rows need not come in the same order each time that they are computed: after a shuffle, they do not.
So X and y must come from the very same tasks, and be computed in one graph.
"""

import re
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.task_spec import TaskRef

from .._internals.of_dask import meta_of
from .lazy import lazy_array, unique

# The keys of Dask's shuffles in which rows arrive in no set order.
_UNORDERED = re.compile(r"(diskshuffle|p2pshuffle|hashjoinp2p)-\w+")


def as_dask_array(collection: Any) -> da.Array:
    """A Dask array as it is, and a DataFrame or a series with a chunk for each partition."""
    if isinstance(collection, da.Array):
        return collection
    if not hasattr(collection, "to_dask_array"):
        kind = type(collection).__name__
        raise TypeError(f"A Dask array, DataFrame or series is needed, not a {kind}")
    # The optimiser would give each selection of columns its own copy of the steps that they share.
    steps = (type(step).__name__ for step in collection.expr.walk())
    only_reads = all(step.startswith(("Projection", "ReadParquet")) for step in steps)
    partitions = collection.to_delayed(optimize_graph=only_reads)
    calls = [(np.asarray, TaskRef(partition.key)) for partition in partitions]
    empty, sizes = np.asarray(meta_of(collection)), [np.nan] * len(calls)
    meta = np.empty((0,) * empty.ndim, empty.dtype)
    return lazy_array(unique("values"), calls, sizes, meta, partitions[:1], empty.shape[1:])


def check_shuffled_together(X: da.Array, values: Any, x_name: str, name: str) -> None:
    """For arrays that the caller has made from a DataFrame, where it is too late to share tasks."""
    if _shuffles(X) != _shuffles(values):
        raise ValueError(
            f"Rows would be paired with other rows' values: {x_name} and {name} do not come from "
            "one and the same shuffle, merge or set_index, whose order changes from run to run. "
            'Pass the columns themselves, as in df[columns] and df["label"]; or persist or store '
            "the DataFrame before making arrays of it."
        )


def check_in_order(X: Any) -> None:
    """For answers that go back to the caller, who has only their order to match them by."""
    if dask.is_dask_collection(X) and _shuffles(as_dask_array(X)):
        raise ValueError(
            "The answers would not line up with the rows: X comes from a shuffle, merge or "
            "set_index, whose order changes from run to run. Persist or store the DataFrame first."
        )


def _shuffles(array: Any) -> set[str]:
    keys = array.__dask_graph__() if isinstance(array, da.Array) else ()
    names = {str(key[0]) for key in keys if isinstance(key, tuple)}
    return set(filter(_UNORDERED.fullmatch, names))
