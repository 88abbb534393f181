"""Dask arrays made of our own tasks, whether or not `array.query-planning` is on."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
import scipy.sparse as sp
from dask.array.core import Array as GraphArray
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from .._internals.of_dask import array_expression, meta_of

Call = tuple[Any, ...]
"""A function, and then its arguments."""


def unique(name: str) -> str:
    """A name for an array that is like no other."""
    return f"{name}-{uuid.uuid4().hex}"


def lazy_array(
    name: str,
    calls: Iterable[Call],
    sizes: Iterable[float],
    meta: Any,
    sources: Sequence[Any] = (),
    widths: Sequence[int] = (),
) -> da.Array:
    """The array, cut along rows only, with a call for each chunk. A size that is unknown is NaN."""
    keyed = {(name, i, *(0 for _ in widths)): call for i, call in enumerate(calls)}
    tasks: dict[Any, Any] = {key: Task(key, *call) for key, call in keyed.items()}
    heights = tuple(size if np.isnan(size) else int(size) for size in sizes)
    chunks = (heights, *((int(width),) for width in widths))
    if da.Array is GraphArray:
        graph = HighLevelGraph.from_collections(name, tasks, dependencies=sources)
        return da.Array(graph, name, chunks, meta=meta)
    for source in sources:
        tasks.update(source.__dask_graph__())
    return da.Array(array_expression(name, tasks, [*keyed], chunks, meta))  # type: ignore[call-arg]


def lazy_rows(
    name: str,
    calls: Iterable[Call],
    sizes: Iterable[float],
    width: int,
    sources: Sequence[Any] = (),
) -> da.Array:
    """One whose chunks are CSR matrices."""
    return lazy_array(name, calls, sizes, sp.csr_array((0, 0), dtype="f4"), sources, [width])


def mapped(
    name: str, function: Callable[..., Any], array: da.Array, meta: Any, widths: Sequence[int] = ()
) -> da.Array:
    """A function of each chunk of an array that is cut along rows only."""
    calls = [(function, chunk) for chunk in chunk_refs(array)]
    return lazy_array(unique(name), calls, array.chunks[0], meta, [array], widths)


def stacked(top: da.Array, bottom: da.Array) -> da.Array:
    """The chunks of one array, and then those of another."""
    calls = [(_same, chunk) for each in (top, bottom) for chunk in chunk_refs(each)]
    sizes = top.chunks[0] + bottom.chunks[0]
    return lazy_array(unique("stacked"), calls, sizes, meta_of(top), [top, bottom], top.shape[1:])


def _same(chunk: Any) -> Any:
    return chunk


def row_numbers(array: da.Array) -> da.Array:
    """0, 1, 2 and so on, in chunks that match the array's rows."""
    calls = [(np.arange, *pair) for pair in pairwise(np.cumsum((0, *array.chunks[0])))]
    return lazy_array(unique("arange"), calls, array.chunks[0], np.empty(0, "i8"))


def chunk_refs(array: da.Array) -> list[TaskRef]:
    """The chunks, row by row, as arguments for calls."""
    return [TaskRef(key) for key in flatten(array.__dask_keys__())]


def delayed_chunks(array: da.Array) -> list[Delayed]:
    """The chunks, row by row. Optimising arrays apart would compute what they share twice."""
    graph = HighLevelGraph.from_collections(layer := unique("chunks"), dict(array.__dask_graph__()))
    return [Delayed(key, graph, layer=layer) for key in flatten(array.__dask_keys__())]
