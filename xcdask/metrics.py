"""Scores for very many classes, each taken in one pass over the rows.

Labels are numbers or strings, in NumPy or Dask arrays, or in pandas or Dask series.
"""

from typing import Any

from ._estimators.counts import count
from ._estimators.evaluation import _score, evaluate, scorer  # noqa: F401  (pickles name `_score`)
from ._io.chunks import as_array

__all__ = ["accuracy", "coverage", "evaluate", "macro_f1", "micro_f1", "scorer", "top_k_accuracy"]


def accuracy(y_true: Any, y_pred: Any) -> float:
    """The share of rows that are predicted rightly."""
    return count(y_true, y_pred).accuracy()


def top_k_accuracy(y_true: Any, top_labels: Any) -> float:
    """The share of rows whose label is among the (rows, k) labels from `predict_top_k`."""
    return count(y_true, top_labels, 2, ("y_true", "top_labels")).top_k_accuracy()


def micro_f1(y_true: Any, y_pred: Any) -> float:
    """F1 of the counts of all classes together. With one label a row, it equals the accuracy."""
    return accuracy(y_true, y_pred)


def macro_f1(y_true: Any, y_pred: Any) -> float:
    """The mean F1 of the classes that occur in `y_true` or in `y_pred`."""
    return count(y_true, y_pred).macro_f1()


def coverage(y_pred: Any, classes: Any) -> float:
    """The share of `classes`, such as a model's `classes_`, that are predicted at least once."""
    y_pred = as_array(y_pred)
    return count(y_pred, y_pred).coverage(classes)
