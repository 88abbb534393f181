"""The training rows whose labels the other rows speak against."""

from functools import partial
from itertools import repeat
from operator import or_
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from dask.task_spec import TaskRef
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._internals.of_dask import meta_of
from .._io.chunks import aligned
from .._io.lazy import chunk_refs, lazy_array, mapped, row_numbers, unique
from .._io.tables.spool import ROWS
from .._io.tables.table import Table
from .._kernels.scan import Scores
from .._model.linear import Model
from .._runtime.reductions import reduce_chunks
from .._runtime.repeatable import in_one_order
from .._runtime.workers import reading_threads
from .._utils.hashing import KEYS
from .._utils.label_sets import form_of
from .._utils.labels import coded
from .._utils.queries import check_count
from .base import in_chunks
from .chunkwise import shared_model
from .counts import rows_by_class
from .holdout import keys_and_units
from .reports import with_titles
from .search import earlier_steps, svc_of


class _Suspects(NamedTuple):
    rows: np.ndarray
    labels: np.ndarray  # as places in the model's classes
    suggested: np.ndarray  # likewise
    margins: np.ndarray

    def worst(self, n: int) -> "_Suspects":
        chosen = np.lexsort((self.rows, -self.margins))[:n]
        return _Suspects(*(column[chosen] for column in self))


class _OfClass:
    """A selection of one class's score for each row."""

    def __init__(self, classes: np.ndarray) -> None:
        self._classes, self.values = classes, np.empty(len(classes), "f4")

    def take(self, scores: Scores) -> None:
        places = self._classes[scores.first_row :][: len(scores.values)] - scores.first_class
        rows = np.flatnonzero((places >= 0) & (places < scores.n_classes))
        self.values[scores.first_row + rows] = scores.values[rows, places[rows]]


def likely_mislabelled(
    estimator: Any,
    X: Any,
    y: Any,
    n: int = 100,
    *,
    folds: int = 5,
    random_state: Any = None,
    groups: Any = None,
) -> dict[str, np.ndarray]:
    """The `n` rows that another class wins by the most, in fits that did not see them.

    It fits a copy of an SVM, or of a pipeline that ends in one, once for each of the `folds`.
    Copies of a row are in one fold; or, with `groups`, the rows of each group are.
    The result has each `row`'s place in X, its `label`, the class `suggested`, and the `margin` by
    which that wins; and the `id`, if X is a `Table` that has them, whose places also count the
    rows that it left out. A row is not judged if no row
    of another fold has its label.
    """
    check_count(n, "n")
    check_count(folds, "folds", least=2)
    svc = clone(svc_of(estimator)).set_params(checkpoint=None, warm_start=False)
    table = X if isinstance(X, Table) else None
    if earlier := earlier_steps(estimator):
        X = earlier.fit_transform(X, y)
    X, y = in_one_order(in_chunks(X, y, None)[:2], reading_threads(svc.memory_limit))
    y = mapped("single", _single_labels, y, meta_of(y), y.shape[1:])
    seed = int(check_random_state(random_state).randint(2**31))
    _, units = keys_and_units(X, None if groups is None else aligned(groups, X, "groups"), seed)
    numbers, found = row_numbers(y), []
    for fold in range(folds):
        weigh = partial(_fold_weights, folds=folds, fold=fold)
        weights = mapped("fold", weigh, units, np.empty(0))
        model = svc.fit(X, y, weights)._fitted.weights
        was_seen = rows_by_class(y, model.classes, weights) > 0
        shared = shared_model(model, outlives_call=False)
        judge = partial(_judge, n=n, was_seen=was_seen)
        sources = X, y, weights, numbers
        calls = zip(repeat(judge), repeat(TaskRef(shared.key)), *map(chunk_refs, sources))
        judged = lazy_array(unique("judge"), calls, y.chunks[0], np.empty(0), [shared, *sources])
        merge = partial(_merged, n)
        found.append(reduce_chunks("suspects", merge, merge, [judged], model.concurrency))
        del model, shared, judged, svc._fitted  # before the next fit
    rows, labels, suggested, margins = _merged(n, *found)
    classes = svc.classes_
    suspects = {
        "row": _at(table._spool.lazy(ROWS, "i8"), rows) if table and table._spool else rows,
        **({"id": _at(table.ids, rows).astype(str)} if table and table.ids is not None else {}),
        "label": classes[labels],
        "suggested": classes[suggested],
        "margin": margins,
    }
    return with_titles(estimator, suspects, "suggested")


def _at(ids: Any, rows: np.ndarray) -> np.ndarray:
    found = reduce_chunks("ids", partial(_chosen, rows), or_, [ids, row_numbers(ids)])
    return np.array([found[row] for row in rows], ids.dtype)


def _chosen(rows: np.ndarray, ids: np.ndarray, numbers: np.ndarray) -> dict[int, str]:
    is_chosen = np.isin(numbers, rows)
    return dict(zip(numbers[is_chosen], ids[is_chosen], strict=True))


def _single_labels(y: Any) -> Any:
    if form_of(y):
        raise ValueError("likely_mislabelled takes one label a row, not sets of them")
    return y


def _fold_weights(units: np.ndarray, folds: int, fold: int) -> np.ndarray:
    return (units * (folds / KEYS) // 1 != fold).astype("f8")


def _judge(
    model: Model,
    X: sp.csr_array,
    y: np.ndarray,
    weights: np.ndarray,
    numbers: np.ndarray,
    n: int,
    was_seen: np.ndarray,
) -> _Suspects:
    names, codes = coded(y)
    labels = np.searchsorted(model.classes, names.astype(model.classes.dtype))[codes]
    held = np.flatnonzero((weights == 0) & was_seen[labels])
    X, labels = X[held], labels[held]
    best, scores = model.top_k(X, 1)
    model._scan_classes(X, own := _OfClass(labels))
    suggested = np.searchsorted(model.classes, best[:, 0])
    every = _Suspects(numbers[held], labels, suggested, scores[:, 0] - own.values)
    return _Suspects(*(column[every.margins > 0] for column in every)).worst(n)


def _merged(n: int, *parts: _Suspects) -> _Suspects:
    return _Suspects(*map(np.concatenate, zip(*parts, strict=True))).worst(n)
