"""Scores for very many classes: a few counts for each class, taken in one pass over the rows.

Labels are numbers or strings, in NumPy or Dask arrays, or in pandas or Dask series.
"""

import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import sklearn.pipeline

from ._estimators.pipeline import Pipeline
from ._graph import reduce_chunks
from ._solvers.survey import Tally, plain_labels
from ._storage.chunks import aligned, as_array

__all__ = ["accuracy", "coverage", "evaluate", "macro_f1", "micro_f1", "scorer", "top_k_accuracy"]

_CHUNK_ROWS = 2**17
_FIGURE = re.compile(r"accuracy|macro_f1|micro_f1|coverage|top_(?P<k>[1-9][0-9]*)_accuracy")


def evaluate(model: Any, X: Any, y: Any, *, k: int = 5) -> dict[str, float]:
    """Predict X once, and return every figure for a fitted SVM, or a pipeline that ends in one.

    The keys are `accuracy`, `macro_f1`, `micro_f1`, `coverage` and `top_5_accuracy` (for k = 5).
    """
    if isinstance(model, sklearn.pipeline.Pipeline):
        model = Pipeline(model.steps)
    counts = _count(y, model.predict_top_k(X, k=k)[0], 2, ("y", "X"))
    return {
        "accuracy": counts.accuracy(),
        "macro_f1": counts.macro_f1(),
        "micro_f1": counts.accuracy(),
        "coverage": counts.coverage(model.classes_),
        f"top_{k}_accuracy": counts.top_k_accuracy(),
    }


def scorer(name: str) -> Callable[[Any, Any, Any], float]:
    """One figure of `evaluate`, such as "macro_f1" or "top_3_accuracy", for `scoring=`."""
    if not (figure := _FIGURE.fullmatch(name)):
        raise ValueError(
            f"{name!r} is not one of accuracy, macro_f1, micro_f1, coverage and top_<k>_accuracy"
        )
    return partial(_score, name, int(figure["k"] or 1))


def accuracy(y_true: Any, y_pred: Any) -> float:
    """The share of rows that are predicted rightly."""
    return _count(y_true, y_pred).accuracy()


def top_k_accuracy(y_true: Any, top_labels: Any) -> float:
    """The share of rows whose label is among the (rows, k) labels from `predict_top_k`."""
    return _count(y_true, top_labels, 2, ("y_true", "top_labels")).top_k_accuracy()


def micro_f1(y_true: Any, y_pred: Any) -> float:
    """F1 of the counts of all classes together. With one label a row, it equals the accuracy."""
    return accuracy(y_true, y_pred)


def macro_f1(y_true: Any, y_pred: Any) -> float:
    """The mean F1 of the classes that occur in `y_true` or in `y_pred`."""
    return _count(y_true, y_pred).macro_f1()


def coverage(y_pred: Any, classes: Any) -> float:
    """The share of `classes`, such as a model's `classes_`, that are predicted at least once."""
    y_pred = as_array(y_pred)
    return _count(y_pred, y_pred).coverage(classes)


class _Counts(NamedTuple):
    """For each label, how many rows..."""

    labels: np.ndarray
    true: np.ndarray  # have it
    predicted: np.ndarray  # get it as their first guess
    right: np.ndarray  # have it, and get it as their first guess
    listed: np.ndarray  # have it, and get it among their guesses

    def accuracy(self) -> float:
        return float(self.right.sum() / self.true.sum())

    def top_k_accuracy(self) -> float:
        return float(self.listed.sum() / self.true.sum())

    def macro_f1(self) -> float:
        return float(np.mean(2 * self.right / (self.true + self.predicted)))

    def coverage(self, classes: Any) -> float:
        classes = np.unique(plain_labels(np.asarray(classes)))
        if not len(classes):
            raise ValueError("There are no classes to cover")
        _check_comparable(classes, self.labels)
        return float(np.isin(classes, self.labels[self.predicted > 0]).mean())


def _score(name: str, k: int, model: Any, X: Any, y: Any) -> float:
    return evaluate(model, X, y, k=k)[name]


def _count(
    truth: Any, guesses: Any, ndim: int = 1, names: tuple[str, str] = ("y_true", "y_pred")
) -> _Counts:
    guesses = as_array(guesses)
    if guesses.ndim != ndim:
        raise ValueError(f"{names[1]} should be a {ndim}d array, not shape {guesses.shape}")
    if not guesses.size:
        raise ValueError("There are no predictions to score")
    if not isinstance(guesses, da.Array):
        guesses = da.from_array(guesses, chunks=_CHUNK_ROWS, name=False)
    guesses = guesses[:, None] if ndim == 1 else guesses.rechunk({1: -1}, method="tasks")
    arrays = [aligned(truth, guesses, *names), guesses]
    tally = reduce_chunks("count-labels", _count_chunk, Tally.plus, arrays, sys.maxsize)
    return _Counts(tally.keys, *tally.sums)


def _count_chunk(truth: np.ndarray, guesses: np.ndarray) -> Tally:
    if not len(truth):
        return Tally(np.empty(0), np.empty((4, 0), "i8"))
    truth = plain_labels(truth)
    guesses = plain_labels(np.ravel(guesses)).reshape(len(truth), -1)
    _check_comparable(truth, guesses)
    labels, codes = np.unique(np.concatenate([truth, guesses[:, 0]]), return_inverse=True)
    true, predicted = codes.reshape(2, -1)
    hits = guesses == truth[:, None]
    counted = true, predicted, true[hits[:, 0]], true[hits.any(axis=1)]
    return Tally(labels, np.array([np.bincount(each, minlength=len(labels)) for each in counted]))


def _check_comparable(one: np.ndarray, other: np.ndarray) -> None:
    """NumPy would find every pair unequal, which would pass for a score of 0."""
    kinds = [{"U": "text", "S": "bytes"}.get(each.dtype.kind, "numbers") for each in (one, other)]
    if kinds[0] != kinds[1]:
        raise ValueError(f"The true labels are {kinds[0]}, but the predicted ones are {kinds[1]}")
