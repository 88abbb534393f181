"""Scores for very many classes, each taken in one pass over the rows.

Labels are numbers or strings, in NumPy or Dask arrays, or in pandas or Dask series. Several labels
a row are lists, or an indicator matrix. `top_labels` are the (rows, k) labels from `predict_top_k`.
"""

from typing import Any

import numpy as np

from ._estimators.coding import compare
from ._estimators.counts import Propensities, count, count_ranked
from ._estimators.evaluation import _score, evaluate, scorer  # noqa: F401  (pickles name `_score`)
from ._estimators.mislabelled import likely_mislabelled
from ._estimators.reports import class_report, confusions, reliability, tested_threshold
from ._io.targets import as_labels
from ._model.thresholds import CONFIDENCE
from ._utils.checks import check_not_negative, check_positive

__all__ = [
    "acceptance_curve",
    "accuracy",
    "calibration_error",
    "class_report",
    "compare",
    "confusions",
    "coverage",
    "evaluate",
    "likely_mislabelled",
    "macro_f1",
    "micro_f1",
    "ndcg_at_k",
    "precision_at_k",
    "propensity_precision_at_k",
    "recall_at_k",
    "scorer",
    "threshold_for_precision",
    "top_k_accuracy",
]


def accuracy(y_true: Any, y_pred: Any) -> float:
    """The share of rows whose one predicted label is right."""
    return count(y_true, y_pred).accuracy()


def top_k_accuracy(y_true: Any, top_labels: Any) -> float:
    """The share of rows that have a label among the (rows, k) labels from `predict_top_k`."""
    return float(count_ranked(y_true, top_labels).ranks.any_right[-1])


def precision_at_k(y_true: Any, top_labels: Any) -> float:
    """The share of the (rows, k) labels from `predict_top_k` that are right."""
    return float(count_ranked(y_true, top_labels).ranks.precision[-1])


def recall_at_k(y_true: Any, top_labels: Any) -> float:
    """The mean share of a row's labels that are among its k best. A row with none scores 0."""
    return float(count_ranked(y_true, top_labels).ranks.recall[-1])


def ndcg_at_k(y_true: Any, top_labels: Any) -> float:
    """The mean of Σ 1 / log2(1 + rank) over a row's right labels, over the most that it can be."""
    return float(count_ranked(y_true, top_labels).ranks.ndcg[-1])


def propensity_precision_at_k(
    y_true: Any, top_labels: Any, y_train: Any, *, a: float = 0.55, b: float = 1.5
) -> float:
    """Precision in which rare labels count for more, over the most that it can be.

    A label of m rows among the n of `y_train` counts 1 + (log n − 1) ((b + 1) / (b + m))^a, as in
    Jain, Prabhu and Varma (KDD 2016).
    """
    check_not_negative(a, "a")
    check_positive(b, "b")
    y_train = as_labels(y_train, "y_train")
    train = count(y_train, y_train, ("y_train", "y_train"))
    propensities = Propensities(train.labels, train.true, train.n_rows, a, b)
    counts = count_ranked(y_true, top_labels, propensities=propensities)
    return float(counts.ranks.propensity_precision()[-1])


def micro_f1(y_true: Any, y_pred: Any) -> float:
    """F1 of the counts of all classes together. With one label a row, it equals the accuracy."""
    return count(y_true, y_pred).micro_f1()


def macro_f1(y_true: Any, y_pred: Any) -> float:
    """The mean F1 of the classes that occur in `y_true` or in `y_pred`."""
    return count(y_true, y_pred).macro_f1()


def coverage(y_pred: Any, classes: Any) -> float:
    """The share of `classes`, such as a model's `classes_`, that are predicted at least once."""
    y_pred = as_labels(y_pred, "y_pred")
    return count(y_pred, y_pred).coverage(classes)


def calibration_error(model: Any, X: Any, y: Any) -> float:
    """How far the best class's probability is from its accuracy, in ten bins of equal count."""
    return reliability(model, X, y).calibration_error()


def acceptance_curve(model: Any, X: Any, y: Any) -> dict[str, np.ndarray]:
    """For each `threshold` on the best class's probability: the share of the rows that are
    `accepted`, and the `precision` of those. Thresholds ascend, in steps of 0.0001 or more.
    """
    return reliability(model, X, y).curve()


def threshold_for_precision(
    model: Any,
    X: Any,
    y: Any,
    precision: float,
    *,
    confidence: float = CONFIDENCE,
    groups: Any = None,
) -> float:
    """The least probability at which answers keep this precision on new rows like these.

    That holds with this `confidence`. Copies of a row count once, and rows of one of the `groups`
    are not taken to be independent. If the rows support no threshold, it warns, says how many
    would, and returns infinity, which no answer reaches.
    """
    return tested_threshold(model, X, y, precision, confidence, groups).or_warning()
