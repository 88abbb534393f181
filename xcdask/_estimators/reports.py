"""Where a fitted model goes wrong: by class, by pair of classes, and by how sure it was."""

from collections import Counter
from operator import add
from typing import Any

import numpy as np

from .._io.chunks import as_array
from .._io.targets import aligned_labels
from .._model.thresholds import Threshold
from .._runtime.reductions import reduce_chunks
from .._utils.checks import check_count
from .._utils.label_sets import LabelSets, hits
from .counts import count, ratio
from .outcomes import Reliability
from .pipeline import svc_and_rows
from .predictor import Predictor


def class_report(model: Any, X: Any, y: Any) -> dict[str, np.ndarray]:
    """For each `label`: its `rows`, how often it is `predicted`, `precision`, `recall` and `f1`.

    The labels are those that occur in y or are predicted, the commonest first. A share of no rows
    is 0. `pandas.DataFrame` takes the result.
    """
    svc, rows = svc_and_rows(model, X)
    guesses = svc._predict(rows)
    labels, true, predicted, right, *_ = count(y, guesses, ("y", "X"))
    report = {
        "label": labels,
        "rows": true,
        "predicted": predicted,
        "precision": ratio(right, predicted),
        "recall": ratio(right, true),
        "f1": ratio(2 * right, true + predicted),
    }
    order = np.argsort(-true, kind="stable")
    return {name: column[order] for name, column in report.items()}


def confusions(model: Any, X: Any, y: Any, n: int = 20) -> dict[str, np.ndarray]:
    """The `n` commonest mistakes: the true `label`, the class `predicted`, and in how many `rows`.

    With several labels a row, a wrong first guess counts against each of the row's labels.
    """
    check_count(n, "n")
    svc, rows = svc_and_rows(model, X)
    guesses = _first_guesses(svc, rows)
    arrays = [aligned_labels(y, guesses), guesses]
    pairs = reduce_chunks("confusions", _mistakes, add, arrays, svc._concurrency)
    commonest = sorted(pairs, key=lambda pair: (-pairs[pair], pair))[:n]
    return {
        "label": np.array([label for label, _ in commonest]),
        "predicted": np.array([guess for _, guess in commonest]),
        "rows": np.array([pairs[pair] for pair in commonest], "i8"),
    }


def reliability(model: Any, X: Any, y: Any) -> Reliability:
    """How a calibrated model's first guesses fare."""
    svc, rows = svc_and_rows(model, X)
    labels, _, chances = svc._top_k(rows, 1, probabilities=True)
    return Reliability.of(labels, chances, y, svc._concurrency)


def tested_threshold(
    model: Any, X: Any, y: Any, precision: float, confidence: float, groups: Any
) -> Threshold:
    """The least that these rows support, for a calibrated model."""
    svc, rows = svc_and_rows(model, X)
    calibration, outcomes = svc._fitted.calibrated(), svc._outcomes(rows, y, groups)
    return calibration.evidence(outcomes, len(svc.classes_)).threshold(precision, confidence)


def _first_guesses(svc: Predictor, rows: Any) -> Any:
    return as_array(svc._top_k(rows, 1)[0])[:, 0]


def _mistakes(y: Any, guesses: np.ndarray) -> Counter[tuple[Any, Any]]:
    truth = LabelSets.of(y)
    wrong = ~hits(truth, LabelSets.of(guesses))[truth.rows]
    pairs = truth.names[truth.codes[wrong]].tolist(), guesses[truth.rows[wrong]].tolist()
    return Counter(zip(*pairs, strict=True))
