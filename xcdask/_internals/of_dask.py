"""Dask's pools of threads, and its arrays under query planning."""

from typing import Any

import dask.threaded


def forget_pools() -> None:
    """In a forked child they would wait for ever, for threads that they believe to be idle."""
    dask.threaded.default_pool = None
    dask.threaded.pools.clear()


def array_expression(
    name: str, tasks: dict[Any, Any], keys: list[Any], chunks: Any, meta: Any
) -> Any:
    """Query planning has no public way in for a graph. The token spares it hashing all the data."""
    from dask.array._array_expr._io import FromGraph

    return FromGraph(tasks, meta, chunks, keys, "chunks", _determ_token=name)  # type: ignore[call-arg]


def meta_of(collection: Any) -> Any:
    """An empty chunk or partition of its type. None for anything that is not Dask's."""
    return getattr(collection, "_meta", None)
