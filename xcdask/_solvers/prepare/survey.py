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
from ..._utils.label_sets import UNEVEN, Form, LabelSets, form_of
from ..._utils.labels import check_not_printed, coded_classes
from ..._utils.messages import Argument, Either, Message
from ..._utils.tally import Tally, check_room

_LONGEST_ROW = 1e15  # its square, times a dual, must stay far inside float32
LABEL_VALUES = 2  # a label of a set takes the room of so many values


class SetFacts(NamedTuple):
    """What is known of y, if it holds label sets."""

    form: Form
    class_rows: np.ndarray  # for each class, the rows of some weight that have it
    n_rows: int  # of some weight
    mean_size: float
    several: bool  # if not, each row has just one label, and the fit is as for plain labels


class _Summary(NamedTuple):
    """Of some chunks."""

    # For each class: the rows that are counted under it, with their values and their labels, so
    # that each row counts once; and the weight of the rows that have it, and how many have any.
    classes: Tally
    columns: Tally
    longest: int
    totals: np.ndarray  # rows with no label, and their values; rows of some weight, and with ≠ 1
    forms: frozenset[Form | None]


class Source(NamedTuple):
    """The training data, in matching chunks, and how to put it in the model's terms."""

    X: da.Array
    y: da.Array
    sample_weight: da.Array
    classes: np.ndarray  # sorted
    class_weight: np.ndarray
    columns: ColumnMap  # the commonest first, which keeps them together in the cache
    shape: Shape
    sets: SetFacts | None

    @property
    def several_labels(self) -> bool:
        """Whether some row has other than one label."""
        return bool(self.sets and self.sets.several)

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
    classes, columns, longest, totals, forms = reduce_chunks(
        "survey", _summarise, partial(_merge, memory_limit), [X, y, weights], concurrency
    )
    if len(forms) > 1:
        raise ValueError(UNEVEN)
    if y.ndim == 2:  # every column of a matrix is a class
        classes = classes.plus(Tally(np.arange(y.shape[1]), np.zeros((5, y.shape[1]))))
    if len(classes.keys) < 2:
        needs = Either(
            "y needs at least two classes, but", "Training needs at least two classes, but DATA"
        )
        raise ValueError(Message(needs, f" has {len(classes.keys)} class"))
    check_not_printed(classes.keys)
    n_rows, n_values, n_labels, mass, class_rows = classes.sums
    n_unlabelled, unlabelled_values, n_weighty, n_uneven = totals.tolist()
    if not n_weighty:
        raise ValueError("Sample weights must contain at least one non-zero number")
    n_rows[0] += n_unlabelled
    n_values[0] += unlabelled_values
    n_values += LABEL_VALUES * n_labels * bool(n_uneven)
    (form,), mean_size = forms, float(n_labels.sum() / n_rows.sum())
    sets = form and SetFacts(form, class_rows.astype("i8"), n_weighty, mean_size, bool(n_uneven))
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
    return Source(X, y, weights, classes.keys, factors, used, shape, sets)


def _class_weights(given: Any, classes: list[Any], mass: np.ndarray) -> np.ndarray:
    if given == "balanced":
        mass = mass.astype("f4").astype("f8")  # its last bits follow the chunks
        share = mass.sum() / max(np.count_nonzero(mass), 1)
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


def _summarise(X: csr_array, y: Any, weights: np.ndarray) -> _Summary:
    weights = weights.astype("f8")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite, and not negative")
    if max(X.data.max(initial=0), -X.data.min(initial=0)) > _LONGEST_ROW:
        raise ValueError(f"X has a value beyond ±{_LONGEST_ROW:g}: scale its rows")
    sets, lengths = LabelSets.of(y), np.diff(X.indptr)
    classes, sizes, masses = coded_classes(sets.names).names, sets.sizes, weights[sets.rows]
    rows = np.flatnonzero(sizes)
    under = sets.codes[sets.indptr[rows] + lengths[rows] % sizes[rows]]  # any one of its labels
    sums = [np.bincount(under, each, len(classes)) for each in (None, lengths[rows], sizes[rows])]
    sums += [np.bincount(sets.codes, each, len(classes)) for each in (masses, masses > 0)]
    totals = sizes == 0, lengths[sizes == 0], weights > 0, sizes != 1
    return _Summary(
        Tally(classes, np.array(sums, "f8")),
        Tally.of_columns(X.indices),
        int((lengths + LABEL_VALUES * sizes * (sizes > 1)).max(initial=0)),
        np.array([each.sum() for each in totals], "i8"),
        frozenset([form_of(y)] * bool(len(sizes))),
    )


def _merge(memory_limit: int, one: _Summary, other: _Summary) -> _Summary:
    columns = one.columns.plus(other.columns)
    check_room(columns, memory_limit)  # now, as the plan would do it too late
    classes, longest = one.classes.plus(other.classes), max(one.longest, other.longest)
    return _Summary(classes, columns, longest, one.totals + other.totals, one.forms | other.forms)
