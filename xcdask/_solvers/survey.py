"""The first look at the data: check it, and count its classes and columns."""

from typing import NamedTuple

import dask.array as da
import numpy as np
from scipy.sparse import csr_array

from .._graph.layers import reduce_chunks
from .._labels import class_labels
from .._plan import Shape
from .._tally import Tally

_LONGEST_ROW = 1e15  # its square, times a dual, must stay far inside float32


class Survey(NamedTuple):
    """What is known of the data before it is regrouped."""

    classes: np.ndarray  # sorted
    class_mass: np.ndarray  # the sum of each class's sample weights
    columns: np.ndarray  # those used, the commonest first, which keeps them together in the cache
    shape: Shape


def survey(
    X: da.Array, y: da.Array, weights: da.Array, intercept: bool, concurrency: int
) -> Survey:
    """Read the data once. Raises ValueError if it cannot be trained on."""
    classes, columns, longest = reduce_chunks(
        "survey", _summarise, _merge, [X, y, weights], concurrency
    )
    if len(classes.keys) < 2:
        raise ValueError(f"y needs at least two classes, but has {len(classes.keys)} class")
    n_rows, n_values, mass = classes.sums
    if not mass.any():
        raise ValueError("Sample weights must contain at least one non-zero number")
    shape = Shape(
        n_rows.astype("i8"),
        (n_values + intercept * n_rows).astype("i8"),
        len(columns.keys) + intercept,
        longest + intercept,
    )
    return Survey(
        classes.keys, mass, columns.keys[np.argsort(-columns.sums[0], kind="stable")], shape
    )


def _summarise(X: csr_array, y: np.ndarray, weights: np.ndarray) -> tuple[Tally, Tally, int]:
    weights = weights.astype("f8")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite, and not negative")
    if max(X.data.max(initial=0), -X.data.min(initial=0)) > _LONGEST_ROW:
        raise ValueError(f"X has a value beyond ±{_LONGEST_ROW:g}: scale its rows")
    classes, codes = np.unique(class_labels(y), return_inverse=True)
    lengths = np.diff(X.indptr)
    sums = [np.bincount(codes, each, len(classes)) for each in (None, lengths, weights)]
    return (
        Tally(classes, np.array(sums, "f8")),
        Tally.of_columns(X.indices),
        int(lengths.max(initial=0)),
    )


def _merge(
    one: tuple[Tally, Tally, int], other: tuple[Tally, Tally, int]
) -> tuple[Tally, Tally, int]:
    return one[0].plus(other[0]), one[1].plus(other[1]), max(one[2], other[2])
