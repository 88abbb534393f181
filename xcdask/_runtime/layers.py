"""Layers of Dask tasks, built by hand so that the dashboard shows them under our names."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
from dask.core import flatten
from dask.task_spec import Task, TaskRef

from .workers import at_most, reading_threads, scheduler


def run_layer(
    name: str, calls: Sequence[Callable[..., Any]], arrays: Sequence[da.Array], concurrency: int
) -> Sequence[Any]:
    """The results of the calls, keyed `name-…`. Call i gets chunk i of each of the arrays."""
    return scheduler()(*_layer(name, calls, arrays), **at_most(concurrency))


def reduce_chunks(
    name: str,
    summarise: Callable[..., Any],
    merge: Callable[..., Any],
    arrays: Sequence[da.Array],
    concurrency: int | None = None,
) -> Any:
    """Summarise matching chunks of the arrays, and merge the summaries in pairs down to one.

    By default, it runs on as many threads as there is memory to read with.
    """
    graph, keys = _layer(name, [summarise] * arrays[0].numblocks[0], arrays)
    while len(keys) > 1:
        pairs, keys = zip(keys[::2], keys[1::2], strict=False), keys[len(keys) // 2 * 2 :]
        for at, pair in enumerate(pairs):
            key = (f"{name}-merge-{pair[0][0].rpartition('-')[2]}", len(graph))
            graph[key] = Task(key, merge, *map(TaskRef, pair))
            keys.insert(at, key)
    return scheduler()(graph, keys, **at_most(concurrency or reading_threads()))[0]


def _layer(
    name: str, calls: Sequence[Callable[..., Any]], arrays: Sequence[da.Array]
) -> tuple[dict[Any, Any], list[Any]]:
    graph: dict[Any, Any] = {}
    for array in arrays:
        graph.update(array.__dask_graph__())
    chunks = [list(flatten(array.__dask_keys__())) for array in arrays]
    layer = f"{name}-{uuid.uuid4().hex}"
    for i, call in enumerate(calls):
        graph[layer, i] = Task((layer, i), call, *(TaskRef(keys[i]) for keys in chunks))
    return graph, [(layer, i) for i in range(len(calls))]
