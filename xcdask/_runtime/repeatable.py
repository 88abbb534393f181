"""For work that knows a row by its number, and so needs every read to come in the same order."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import dask.array as da
import numpy as np
import scipy.sparse as sp

from .._internals.of_dask import meta_of
from .._io.lazy import chunk_refs, lazy_array, unique
from .._io.parcels import checksum
from .._utils.label_sets import LabelSets
from .reductions import each_chunk


def in_one_order(arrays: Sequence[da.Array], concurrency: int | None = None) -> list[da.Array]:
    """Read arrays with matching row chunks, and return ones that raise if a later read differs."""
    first_read = each_chunk("fingerprint", _fingerprints, arrays, concurrency)
    checked = []
    for array, expected in zip(arrays, zip(*first_read, strict=True), strict=True):
        calls, heights = zip(repeat(_unchanged), chunk_refs(array), expected), array.chunks[0]
        name, widths = unique("unchanged"), array.shape[1:]
        checked.append(lazy_array(name, calls, heights, meta_of(array), [array], widths))
    return checked


def _fingerprints(*chunks: Any) -> list[int]:
    return [*map(_fingerprint, chunks)]


def _fingerprint(chunk: Any) -> int:
    if sp.issparse(chunk):
        return checksum([chunk.data, chunk.indices, chunk.indptr])
    return checksum(
        LabelSets.of(chunk) if chunk.dtype.kind in "OTU" else [np.ascontiguousarray(chunk)]
    )


def _unchanged(chunk: Any, expected: int) -> Any:
    if _fingerprint(chunk) != expected:
        raise ValueError(
            "The rows must be read more than once, but they changed, or came in another order, as "
            "they do after a shuffle or a merge. Store them with to_zarr first, or persist them."
        )
    return chunk
