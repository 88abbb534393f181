"""Texts as a program passes them: a list, a series or a frame of pandas, Dask, Polars or Arrow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._utils.queries import frame_columns
from .heading import find_columns


def columns_of(X: Any, names: Sequence[Any]) -> Any:
    """The named columns of a DataFrame. Anything else is one column, whatever its name."""
    if isinstance(X, str | bytes):
        raise TypeError("X is a single text: put it in a list")
    if sp.issparse(X) or (getattr(X, "ndim", 1) > 1 and not is_frame(X)):
        raise TypeError("X is a matrix, but this takes texts: a list, a series or a DataFrame")
    if isinstance(X, dict):
        raise TypeError("X is a dict: make a DataFrame of it")
    if not is_frame(X):
        if len(names) > 1:
            raise ValueError(
                f"X must be a DataFrame with the columns {', '.join(map(repr, names))}"
            )
        return X
    heading = frame_columns(X)
    if names == [None]:
        if len(heading) > 1:
            raise ValueError("The model was fitted to texts alone: pass one column of X, not all")
        return X
    places = find_columns(names, [*map(str, heading)], "X")
    chosen = [heading[places[name]] for name in names]
    return X[chosen] if hasattr(type(X), "iloc") else X.select(chosen)


def as_cells(columns: Any) -> np.ndarray:
    """Columns that are in memory as an array of objects, (rows,) or (rows, columns)."""
    if hasattr(columns, "iloc"):
        return columns.to_numpy(object)
    if is_frame(columns):
        return np.column_stack([as_cells(columns[name]) for name in frame_columns(columns)])
    return np.fromiter(columns.to_pylist() if hasattr(columns, "to_pylist") else columns, object)


def by_column(cells: np.ndarray) -> list[list[Any]]:
    """A list of cells for each column."""
    return cells.T.tolist() if cells.ndim > 1 else [cells.tolist()]


def is_frame(X: Any) -> bool:
    """Dask's series have columns too, and are none."""
    return hasattr(X, "columns") and getattr(X, "ndim", 2) == 2
