"""The first look at the data: check it, and count its classes and columns."""

from typing import NamedTuple

import dask.array as da
import numpy as np
from scipy.sparse import csr_array

from .._graph import reduce_chunks
from .._plan import Shape

_LONGEST_ROW = 1e15  # its square, times a dual, must stay far inside float32


class Tally(NamedTuple):
    """Sums for each of some sorted keys."""

    keys: np.ndarray
    sums: np.ndarray  # (quantities, keys)

    def plus(self, other: "Tally") -> "Tally":
        """The sums of both."""
        if not len(self.keys) or not len(other.keys):  # an empty chunk's type means nothing
            return self if len(self.keys) else other
        keys = np.sort(np.concatenate([self.keys, other.keys]), kind="stable")
        keys = keys[np.concatenate([[True], keys[1:] != keys[:-1]])]
        sums = np.zeros((len(self.sums), len(keys)), self.sums.dtype)
        for part in (self, other):
            sums[:, np.searchsorted(keys, part.keys)] += part.sums
        return Tally(keys, sums)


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


def plain_labels(labels: np.ndarray) -> np.ndarray:
    """Labels as numbers or fixed-width text, whatever held them."""
    if labels.dtype.kind in "OT":
        values = labels.tolist()
        labels = np.array(values)
        texts = sum(isinstance(value, str) for value in values)
        if labels.dtype.kind == "O" or 0 < texts < len(values):
            raise ValueError("Unknown label type: y has missing labels, or mixes text and numbers")
    if labels.dtype.kind == "f":
        if not np.isfinite(labels).all():
            raise ValueError("Input y contains NaN or infinity")
        if (labels % 1).any():
            raise ValueError("Unknown label type: y is continuous, but must hold classes")
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold classes")
    return labels


def _summarise(X: csr_array, y: np.ndarray, weights: np.ndarray) -> tuple[Tally, Tally, int]:
    weights = weights.astype("f8")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite, and not negative")
    if max(X.data.max(initial=0), -X.data.min(initial=0)) > _LONGEST_ROW:
        raise ValueError(f"X has a value beyond ±{_LONGEST_ROW:g}: scale its rows")
    classes, codes = np.unique(plain_labels(y), return_inverse=True)
    lengths = np.diff(X.indptr)
    sums = [np.bincount(codes, each, len(classes)) for each in (None, lengths, weights)]
    columns, counts = np.unique(X.indices, return_counts=True)
    return (
        Tally(classes, np.array(sums, "f8")),
        Tally(columns.astype("i8"), counts[None]),
        int(lengths.max(initial=0)),
    )


def _merge(
    one: tuple[Tally, Tally, int], other: tuple[Tally, Tally, int]
) -> tuple[Tally, Tally, int]:
    return one[0].plus(other[0]), one[1].plus(other[1]), max(one[2], other[2])
