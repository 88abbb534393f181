"""Rows and labels, in whatever form they come, as Dask arrays of one plain kind of chunk."""

from itertools import pairwise
from operator import methodcaller
from typing import Any

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp

from .._utils.labels import label_array
from .csr import as_csr, check_dimensions, plain_matrix, row_cuts, row_slice
from .frames import as_dask_array, check_shuffled_together
from .lazy import Call, chunk_refs, delayed_chunks, lazy_array, lazy_rows, mapped, unique

CHUNK_VALUES = 500_000  # the most in a chunk that we cut, and in a part of a data store
_COMPACT = "_xcdask_compact"


def row_chunks(X: Any, max_values: int = CHUNK_VALUES, *, count_rows: bool = True) -> da.Array:
    """Return X as a Dask array of `as_csr` chunks, cut along rows only, at known sizes.

    A Dask array keeps its row chunks, and is computed here only if their sizes are unknown;
    without `count_rows`, they stay unknown.
    Anything else is cut, without a copy of CSR or NumPy input, into chunks of about `max_values`.
    """
    if dask.is_dask_collection(X):
        return _from_dask(as_dask_array(X), count_rows)
    matrix = plain_matrix(X)
    n_rows, width = matrix.shape
    if sp.issparse(matrix):
        if matrix.format != "csr":
            matrix = as_csr(matrix)
        cuts = row_cuts(matrix.indptr, max_values)
        calls = [(as_csr, row_slice(matrix, start, stop)) for start, stop in pairwise(cuts)]
    else:
        cuts = [*range(0, max(n_rows, 1), max(max_values // max(width, 1), 1)), n_rows]
        calls = [(as_csr, matrix[start:stop]) for start, stop in pairwise(cuts)]
    return lazy_rows(unique("rows"), calls, np.diff(cuts), width)


def cut_finer(rows: da.Array, most: int) -> da.Array:
    """Return `row_chunks` with at most so many rows in each, or as they are at unknown sizes."""
    if np.isnan(rows.shape[0]) or max(rows.chunks[0]) <= most:
        return rows
    calls = [
        (row_slice, chunk, start, min(start + most, height))
        for chunk, height in zip(chunk_refs(rows), rows.chunks[0], strict=True)
        for start in range(0, max(height, 1), most)
    ]
    sizes = [stop - start for *_, start, stop in calls]
    return lazy_rows(unique("rows"), calls, sizes, rows.shape[1], [rows])


def fixed_width(text: da.Array, dtype: np.dtype) -> da.Array:
    """Return labels that are objects as NumPy's text, in which each has the longest one's width.

    That is for the user. `as_array` goes back to the objects, which equal labels share.
    """
    meta = np.empty((0,) * text.ndim, dtype)
    wide = mapped("fixed-width", methodcaller("astype", dtype), text, meta, text.shape[1:])
    vars(wide)[_COMPACT] = {wide.name: text}  # an array that is changed in place gets a new name
    return wide


def as_array(values: Any) -> Any:
    """Return a Dask collection as a Dask array, cut along rows only and at known sizes.

    Anything else becomes a NumPy array.
    """
    if not dask.is_dask_collection(values):
        return label_array(values)
    values = as_dask_array(values)
    values = vars(values).get(_COMPACT, {}).get(values.name, values)
    if not values.ndim:
        return values
    heights, *others = _known_chunks(values)
    grid = _chunk_grid(values)
    calls = [(_join_values, height, *row) for height, row in zip(heights, grid, strict=True)]
    meta, widths = np.empty((0,) * values.ndim, values.dtype), [*map(sum, others)]
    return lazy_array(unique("values"), calls, heights, meta, [values], widths)


def aligned(values: Any, X: da.Array, name: str, x_name: str = "X") -> da.Array:
    """Return one value a row as a Dask array of NumPy chunks that match the row chunks of X."""
    values = as_array(values)
    if values.ndim != 1:
        raise ValueError(f"{name} should be a 1d array, one value a row, not shape {values.shape}")
    return recut(values, X, name, x_name)


def recut(values: Any, X: da.Array, name: str, x_name: str) -> da.Array:
    """Return what `as_array` or `row_chunks` gave in chunks that match the row chunks of X."""
    lazy, widths = isinstance(values, da.Array), values.shape[1:]
    meta = sp.csr_array((0, *widths), dtype="f4") if widths else np.empty(0, values.dtype)
    sizes = values.chunks[0] if lazy else values.shape
    if sum(sizes) != X.shape[0]:
        raise ValueError(
            f"{x_name} and {name} have inconsistent numbers of samples: "
            f"{x_name} has {X.shape[0]} rows, but {name} has {sum(sizes)} values"
        )
    check_shuffled_together(X, values, x_name, name)
    bounds, chunks = np.cumsum((0, *sizes)), chunk_refs(values) if lazy else []
    calls: list[Call] = []
    for start, stop in pairwise(np.cumsum((0, *X.chunks[0]))):
        if not lazy:
            calls.append((np.asarray, values[start:stop]))
        elif start == stop:
            calls.append((_cut_values, 0, 0, meta))
        else:
            first = int(np.searchsorted(bounds, start, side="right")) - 1
            last = int(np.searchsorted(bounds, stop, side="left"))
            sources = [chunks[i] for i in range(first, last) if sizes[i]]
            calls.append((_cut_values, start - bounds[first], stop - bounds[first], *sources))
    return lazy_array(unique(name), calls, X.chunks[0], meta, [values] if lazy else [], widths)


def _known_chunks(array: da.Array) -> tuple[tuple[int, ...], ...]:
    """Return the chunk sizes, computing those that are unknown and leaving the array as it is."""
    if not np.isnan(sum(array.shape, 0.0)):
        return array.chunks
    blocks = np.empty(np.prod(array.numblocks), object)
    for at, block in enumerate(delayed_chunks(array)):
        blocks[at] = block
    blocks = blocks.reshape(array.numblocks)
    edges = [
        np.moveaxis(blocks, axis, 0).reshape(n, -1)[:, 0] for axis, n in enumerate(blocks.shape)
    ]
    shapes = dask.compute(*([block.shape for block in edge] for edge in edges))
    return tuple(tuple(int(shape[axis]) for shape in edge) for axis, edge in enumerate(shapes))


def _from_dask(X: da.Array, count_rows: bool) -> da.Array:
    check_dimensions(X.shape)
    heights, widths = _known_chunks(X) if count_rows or np.isnan(X.shape[1]) else X.chunks
    calls = [
        (_join_columns, (height, sum(widths)), *row)
        for height, row in zip(heights, _chunk_grid(X), strict=True)
    ]
    return lazy_rows(unique("rows"), calls, heights, sum(widths), [X])


def _chunk_grid(array: da.Array) -> list[list[Any]]:
    """For each chunk of rows, the chunks that lie side by side in it."""
    chunks = chunk_refs(array)
    step = len(chunks) // array.numblocks[0]
    return [chunks[at : at + step] for at in range(0, len(chunks), step)]


def _join_columns(shape: tuple[float, int], *chunks: Any) -> sp.csr_array:
    pieces = [as_csr(chunk) for chunk in chunks]
    rows = pieces[0] if len(pieces) == 1 else as_csr(sp.hstack(pieces, format="csr"))
    if rows.shape[1] != shape[1] or not (np.isnan(shape[0]) or rows.shape[0] == shape[0]):
        raise ValueError(f"A chunk of X has shape {rows.shape}, but its Dask array says {shape}")
    return rows


def _join_values(height: int, *chunks: Any) -> np.ndarray:
    values = np.asarray(chunks[0]) if len(chunks) == 1 else np.hstack(chunks)
    if len(values) != height:
        raise ValueError(f"A chunk has {len(values)} values, but its Dask array says {height}")
    return values


def _cut_values(start: int, stop: int, *chunks: Any) -> Any:
    if len(chunks) == 1:
        return chunks[0][start:stop]
    if sp.issparse(chunks[0]):
        return sp.vstack(chunks, format="csr")[start:stop]
    mixed = len({chunk.dtype.kind for chunk in chunks}) > 1  # NumPy might round them to join them
    return np.concatenate(chunks, dtype=object if mixed else None)[start:stop]
