"""A function of a model and of each chunk of rows, as lazy arrays."""

import math
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.task_spec import TaskRef

from .._io.chunks import cut_finer, fixed_width
from .._io.lazy import chunk_refs, lazy_array, mapped, unique
from .._model.linear import Model
from .._runtime.cluster import cancellable
from .._runtime.keeping import keep_for_cluster
from .._runtime.workers import current_client, total_threads
from .._utils.labels import coded

FEW_ROWS = 256  # these are quicker to score than to hand to Dask
_RESULT_BYTES = 2**23  # rows are cut finer where a chunk's result would be larger than this
_LEAST_SCORES, _MOST_SCORES = 2**22, 2**28  # in a task: to repay it, and to end within a second


def are_few(X: Any) -> bool:
    """Whether these rows are in memory, and best scored at once."""
    return not dask.is_dask_collection(X) and 0 < getattr(X, "shape", (0,))[0] <= FEW_ROWS


def in_tasks(model: Model, rows: da.Array, width: int, dtypes: Sequence[Any]) -> da.Array:
    """The rows, in chunks whose results are small and quick to find."""
    row_bytes = width * sum(np.dtype(dtype).itemsize for dtype in dtypes)
    return cut_finer(rows, _rows_a_task(model, rows.shape[0], row_bytes))


def lazy_tables(
    name: str,
    function: Callable[..., Any],
    model: Model,
    rows: da.Array,
    width: int,
    dtypes: Sequence[Any],
    outlives_call: bool,
    beside: Sequence[da.Array] = (),
) -> list[da.Array]:
    """The (rows, width) arrays that `function(model, chunk)` gives, with any chunks `beside` it."""
    shared = [dask.delayed(function, name=unique(name), traverse=False)]
    shared.append(shared_model(model, outlives_call))
    task, arrays = (
        (cancellable, _compactly, *(TaskRef(each.key) for each in shared)),
        [rows, *beside],
    )
    calls = [(*task, *chunks) for chunks in zip(*map(chunk_refs, arrays), strict=True)]
    results = lazy_array(unique(name), calls, rows.chunks[0], np.empty(0), [*shared, *arrays])
    return [_result(results, i, np.dtype(dtype), width) for i, dtype in enumerate(dtypes)]


def shared_model(model: Model, outlives_call: bool) -> Any:
    """One key for the model, so that a cluster gets it once and not with every chunk."""
    shared = dask.delayed(model, name=unique("model"), traverse=False)
    if outlives_call:
        keep_for_cluster(model.owner, model, shared.key)
    if not model.keeps_panels or current_client():  # a worker builds its own
        return shared
    prepare = dask.delayed(Model.prepare, name=unique("panels"))
    return dask.delayed(_first)(shared, *(prepare(shared, n) for n in range(len(model.blocks))))


def _rows_a_task(model: Model, n_rows: float, row_bytes: int) -> int:
    most = max(_RESULT_BYTES // row_bytes, 1)
    if not model.keeps_panels or math.isnan(n_rows):  # each task would build them anew
        return most
    n_classes = len(model.classes)
    shared = max(math.ceil(n_rows / total_threads()), _LEAST_SCORES // n_classes)
    return min(most, max(min(shared, _MOST_SCORES // n_classes), FEW_ROWS))


def _first(value: Any, *after: Any) -> Any:
    return value


def _compactly(function: Callable[..., Any], *arguments: Any) -> list[np.ndarray]:
    """Results may have to wait for their readers, so text in them is kept as shared objects."""
    return [coded(a).compact() if a.dtype.kind == "U" else a for a in function(*arguments)]


def _result(results: da.Array, number: int, dtype: np.dtype, width: int) -> da.Array:
    meta = np.empty((0, 0), object if dtype.kind == "U" else dtype)
    array = mapped("getitem", itemgetter(number), results, meta, [width])
    return fixed_width(array, dtype) if dtype.kind == "U" else array
