"""The first look at the data: check it, and count its classes and columns."""

from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from scipy.sparse import csr_array

from ..._io.parcels import checksum
from ..._kernels.columns import ColumnMap
from ..._planning.plan import Shape
from ..._runtime.reductions import reduce_chunks
from ..._utils.labels import coded_classes
from ..._utils.messages import Argument, Either, Message
from ..._utils.tally import Tally, lack_of_room

_LONGEST_ROW = 1e15  # its square, times a dual, must stay far inside float32


class Source(NamedTuple):
    """The training data, in matching chunks, and how to put it in the model's terms."""

    X: da.Array
    y: da.Array
    sample_weight: da.Array
    classes: np.ndarray  # sorted
    class_weight: np.ndarray
    columns: ColumnMap  # the commonest first, which keeps them together in the cache
    shape: Shape

    def outline(self) -> list[int]:
        """What tells training sets apart, besides their slabs."""
        checksums = (checksum([self.classes]), checksum([self.columns.originals]))
        return [*self.X.shape, *checksums]


def survey(
    X: da.Array,
    y: da.Array,
    weights: da.Array,
    class_weight: Any,
    intercept: bool,
    concurrency: int,
    memory_limit: int,
) -> Source:
    """Read the data once. Raises ValueError if it cannot be trained on."""
    classes, columns, longest = reduce_chunks(
        "survey", _summarise, partial(_merge, memory_limit), [X, y, weights], concurrency
    )
    if len(classes.keys) < 2:
        needs = Either(
            "y needs at least two classes, but", "Training needs at least two classes, but DATA"
        )
        raise ValueError(Message(needs, f" has {len(classes.keys)} class"))
    n_rows, n_values, mass = classes.sums
    if not mass.any():
        raise ValueError("Sample weights must contain at least one non-zero number")
    shape = Shape(
        n_rows.astype("i8"),
        (n_values + intercept * n_rows).astype("i8"),
        len(columns.keys) + intercept,
        longest + intercept,
    )
    commonest = columns.keys[np.argsort(-columns.sums[0], kind="stable")]
    del columns  # before the map takes as much again
    used = ColumnMap.of(commonest, intercept)
    factors = _class_weights(class_weight, classes.keys.tolist(), mass)
    return Source(X, y, weights, classes.keys, factors, used, shape)


def _class_weights(given: Any, classes: list[Any], mass: np.ndarray) -> np.ndarray:
    if given == "balanced":
        mass = mass.astype("f4").astype("f8")  # its last bits follow the chunks
        share = mass.sum() / np.count_nonzero(mass)
        return np.divide(share, mass, out=np.zeros_like(mass), where=mass > 0)
    if not given:
        return np.ones(len(classes))
    # As in scikit-learn: a fold may lack some classes, but a mistyped label is an error.
    if (unknown := given.keys() - set(classes)) and set(classes) - given.keys():
        cause = f" names {unknown.pop()!r}, which is not a class of y"
        raise ValueError(Message(Argument("class_weight"), cause))
    factors = np.array([given.get(label, 1) for label in classes], "f8")
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(Message(Argument("class_weight"), " must be finite, and not negative"))
    return factors


def _summarise(X: csr_array, y: np.ndarray, weights: np.ndarray) -> tuple[Tally, Tally, int]:
    weights = weights.astype("f8")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite, and not negative")
    if max(X.data.max(initial=0), -X.data.min(initial=0)) > _LONGEST_ROW:
        raise ValueError(f"X has a value beyond ±{_LONGEST_ROW:g}: scale its rows")
    classes, codes = coded_classes(y)
    lengths = np.diff(X.indptr)
    sums = [np.bincount(codes, each, len(classes)) for each in (None, lengths, weights)]
    return (
        Tally(classes, np.array(sums, "f8")),
        Tally.of_columns(X.indices),
        int(lengths.max(initial=0)),
    )


def _merge(
    memory_limit: int, one: tuple[Tally, Tally, int], other: tuple[Tally, Tally, int]
) -> tuple[Tally, Tally, int]:
    columns = one[1].plus(other[1])
    if refusal := lack_of_room(columns, memory_limit):  # now, as the plan would do it too late
        raise ValueError(refusal)
    return one[0].plus(other[0]), columns, max(one[2], other[2])
