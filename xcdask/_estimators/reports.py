"""Where a fitted model goes wrong: by class, by pair of classes, and by how sure it was."""

from collections import Counter
from operator import add
from typing import Any

import numpy as np

from .._io.chunks import as_array, row_chunks
from .._io.targets import aligned_labels
from .._runtime.reductions import reduce_chunks
from .._utils.checks import check_count
from .._utils.label_sets import LabelSets, hits
from .counts import count, ratio
from .feature_names import check_names
from .outcomes import Reliability
from .pipeline import last_step
from .predictor import Predictor


def class_report(model: Any, X: Any, y: Any) -> dict[str, np.ndarray]:
    """For each `label`: its `rows`, how often it is `predicted`, `precision`, `recall` and `f1`.

    The labels are those that occur in y or are predicted, the commonest first. A share of no rows
    is 0. `pandas.DataFrame` takes the result.
    """
    svc, rows = _svc_and_rows(model, X)
    guesses = svc.predict(rows) if svc._sets else _first_guesses(svc, rows)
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
    svc, rows = _svc_and_rows(model, X)
    guesses = _first_guesses(svc, rows)
    arrays = [aligned_labels(y, guesses), guesses]
    pairs = reduce_chunks("confusions", _mistakes, add, arrays, svc._model.concurrency)
    commonest = sorted(pairs, key=lambda pair: (-pairs[pair], pair))[:n]
    return {
        "label": np.array([label for label, _ in commonest]),
        "predicted": np.array([guess for _, guess in commonest]),
        "rows": np.array([pairs[pair] for pair in commonest], "i8"),
    }


def reliability(model: Any, X: Any, y: Any) -> Reliability:
    """How a calibrated model's first guesses fare."""
    svc, rows = _svc_and_rows(model, X)
    labels, chances = svc.predict_top_k(rows, 1, probabilities=True)
    return Reliability.of(labels, chances, y, svc._model.concurrency)


def _svc_and_rows(model: Any, X: Any) -> tuple[Predictor, Any]:
    """In chunks of known sizes, so that the results are lazy."""
    svc, X = last_step(model, X)
    if not isinstance(svc, Predictor):
        raise TypeError(f"Expected one of xcdask's fitted SVMs, or a pipeline of one, not {svc!r}")
    check_names(svc, X)
    return svc, row_chunks(X)


def _first_guesses(svc: Predictor, rows: Any) -> Any:
    return as_array(svc.predict_top_k(rows, 1)[0])[:, 0]


def _mistakes(y: Any, guesses: np.ndarray) -> Counter[tuple[Any, Any]]:
    truth = LabelSets.of(y)
    wrong = ~hits(truth, LabelSets.of(guesses))[truth.rows]
    pairs = truth.names[truth.codes[wrong]].tolist(), guesses[truth.rows[wrong]].tolist()
    return Counter(zip(*pairs, strict=True))
