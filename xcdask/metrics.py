"""Scores for very many classes, each taken in one pass over the rows.

Labels are numbers or strings, in NumPy or Dask arrays, or in pandas or Dask series.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import sklearn.pipeline

from ._counts import count
from ._estimators.pipeline import Pipeline
from ._storage.chunks import as_array

__all__ = ["accuracy", "coverage", "evaluate", "macro_f1", "micro_f1", "scorer", "top_k_accuracy"]

_FIGURE = re.compile(r"accuracy|macro_f1|micro_f1|coverage|top_(?P<k>[1-9][0-9]*)_accuracy")


def evaluate(model: Any, X: Any, y: Any, *, k: int = 5) -> dict[str, float]:
    """Predict X once, and return every figure for a fitted SVM, or a pipeline that ends in one.

    The keys are `accuracy`, `macro_f1`, `micro_f1`, `coverage` and `top_5_accuracy` (for k = 5).
    """
    if isinstance(model, sklearn.pipeline.Pipeline):
        model = Pipeline(model.steps)
    counts = count(y, model.predict_top_k(X, k=k)[0], 2, ("y", "X"))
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


def _score(name: str, k: int, model: Any, X: Any, y: Any) -> float:
    return evaluate(model, X, y, k=k)[name]
