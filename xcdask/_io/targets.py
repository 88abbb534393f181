"""y, with one label a row or several, as a Dask array whose chunks match those of the rows."""

from typing import Any

import dask.array as da
import numpy as np
import scipy.sparse as sp

from .._internals.of_dask import meta_of
from .._utils.label_sets import LIST_TYPES
from .chunks import aligned, as_array, recut, row_chunks
from .lazy import mapped

_ORDERED = (list, tuple, np.ndarray)
_NOT_INDICATOR = (
    "A matrix of labels must hold only 0 and 1, with a column for each class, but this has {}. "
    "If each row lists its labels, pass the rows as lists"
)
_AMBIGUOUS = (
    "Every row of {0} has {1} values that are all 0 or 1, so it may be an indicator matrix or "
    "lists of labels. Pass np.array({0}) for the first, or a set for each row for the second"
)


def is_matrix(y: Any) -> bool:
    """Whether y stands for an indicator matrix. One dense column is a label for each row."""
    if sp.issparse(y) or sp.issparse(meta_of(y)):
        return y.ndim == 2
    return getattr(y, "ndim", 0) == 2 and y.shape[1] != 1


def is_lists(y: Any) -> bool:
    """Whether y is a Python sequence of label lists, and not a column written row by row."""
    return _has_lists(y) and not all(isinstance(row, _ORDERED) and len(row) == 1 for row in y)


def as_labels(y: Any, name: str = "y") -> Any:
    """As `as_array`, but lists become an array of them, and an indicator matrix lazy CSR chunks."""
    if is_matrix(y):
        if getattr(y, "dtype", np.dtype(bool)).kind in "OSUT":
            raise ValueError(_NOT_INDICATOR.format("text or objects"))
        rows = row_chunks(y)
        return mapped(name, _indicator, rows, meta_of(rows), rows.shape[1:])
    if _has_lists(y):
        if _may_be_matrix(y):
            raise ValueError(_AMBIGUOUS.format(name, len(y[0])))
        return np.fromiter(y, object, len(y))
    return as_array(y)


def aligned_labels(y: Any, X: da.Array, name: str = "y", x_name: str = "X") -> da.Array:
    """Return `as_labels` in chunks that match the row chunks of X."""
    labels = as_labels(y, name)
    return (recut if is_matrix(labels) else aligned)(labels, X, name, x_name)


def _has_lists(y: Any) -> bool:
    return isinstance(y, list | tuple) and any(isinstance(row, LIST_TYPES) for row in y)


def _may_be_matrix(y: Any) -> bool:
    ordered = all(isinstance(row, _ORDERED) for row in y)
    if not ordered or len(y[0]) < 2 or any(len(row) != len(y[0]) for row in y):
        return False
    return all(np.isscalar(label) and label in (0, 1) for row in y for label in row)


def _indicator(chunk: sp.csr_array) -> sp.csr_array:
    if len(others := chunk.data[chunk.data != 1]):
        raise ValueError(_NOT_INDICATOR.format(f"{others[0]:g}"))
    return chunk
