"""One pass over the chunks of some arrays, as tasks that the dashboard shows under our names."""

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from operator import add
from typing import Any

import dask.array as da
from dask.core import flatten
from dask.task_spec import Task, TaskRef

from .._io.retries import retried
from .._utils.interrupts import interruptible
from .cluster import cancellable, finished, submitted
from .workers import at_most, current_client, reading_threads, scheduler


def each_chunk(
    name: str,
    function: Callable[..., Any],
    arrays: Sequence[da.Array],
    concurrency: int | None = None,
) -> list[Any]:
    """A small result for each of the arrays' matching chunks, in order."""
    return reduce_chunks(name, partial(_listed, function), add, arrays, concurrency)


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
    graph: dict[Any, Any] = {}
    for array in arrays:
        graph.update(array.__dask_graph__())
    token, chunks = uuid.uuid4().hex, [flatten(array.__dask_keys__()) for array in arrays]
    keys = [(f"{name}-{token}", i) for i in range(arrays[0].numblocks[0])]
    for key, *sources in zip(keys, *chunks, strict=True):
        graph[key] = Task(key, cancellable, summarise, *map(TaskRef, sources))
    while len(keys) > 1:
        pairs, keys = zip(keys[::2], keys[1::2], strict=False), keys[len(keys) // 2 * 2 :]
        for at, pair in enumerate(pairs):
            key = (f"{name}-merge-{token}", len(graph))
            graph[key] = Task(key, merge, *map(TaskRef, pair))
            keys.insert(at, key)
    with interruptible():
        if client := current_client():
            return retried(_on_cluster)(client, graph, keys)
        return retried(scheduler())(graph, keys, **at_most(concurrency or reading_threads()))[0]


def _on_cluster(client: Any, graph: dict[Any, Any], keys: list[Any]) -> Any:
    (future,) = submitted(client, graph, keys)
    try:
        return next(finished(client, [future])).result()
    finally:
        future.release()


def _listed(function: Callable[..., Any], *chunks: Any) -> list[Any]:
    return [function(*chunks)]
