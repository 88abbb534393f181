"""Where a fitted model goes wrong: by class, by pair of classes, and by how sure it was."""

from collections import Counter
from operator import add
from typing import Any

import numpy as np

from .._io.chunks import as_array
from .._io.targets import aligned_labels
from .._model.thresholds import Threshold
from .._runtime.reductions import reduce_chunks
from .._utils.label_sets import LabelSets, hits
from .._utils.queries import check_count
from .counts import count, ratio
from .outcomes import Reliability
from .pipeline import ranked_labels, steps_of, svc_and_rows
from .remembering import remembered_first


def class_report(model: Any, X: Any, y: Any) -> dict[str, np.ndarray]:
    """For each `label`: its `rows`, how often it is `predicted`, `precision`, `recall` and `f1`.

    The labels are those that occur in y or are predicted, the commonest first. A share of no rows
    is 0. `pandas.DataFrame` takes the result.
    """
    svc, rows = svc_and_rows(model, X)
    guesses = remembered_first(svc._fitted, steps_of(model)[0], X, svc._predict(rows))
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
    return with_titles(model, {name: column[order] for name, column in report.items()})


def confusions(model: Any, X: Any, y: Any, n: int = 20) -> dict[str, np.ndarray]:
    """The `n` commonest mistakes: the true `label`, the class `predicted`, and in how many `rows`.

    With several labels a row, a wrong first guess counts against each of the row's labels.
    """
    check_count(n, "n")
    guesses = as_array(ranked_labels(model, X, 1))[:, 0]
    arrays = [aligned_labels(y, guesses), guesses]
    pairs = reduce_chunks("confusions", _mistakes, add, arrays, steps_of(model)[-1]._concurrency)
    commonest = sorted(pairs, key=lambda pair: (-pairs[pair], pair))[:n]
    report = {
        "label": np.array([label for label, _ in commonest]),
        "predicted": np.array([guess for _, guess in commonest]),
        "rows": np.array([pairs[pair] for pair in commonest], "i8"),
    }
    return with_titles(model, report, "predicted")


def with_titles(model: Any, table: dict[str, Any], other: str = "") -> dict[str, Any]:
    """If the model has them: `title` after `label`, and likewise after another column."""
    scheme = getattr(getattr(steps_of(model)[-1], "_fitted", None), "scheme", None)
    names, titled = {"label": "title", other: f"{other}_title"}, {}
    for name, column in table.items():
        titled[name] = column
        if scheme and len(scheme.titles) and name in names:
            titled[names[name]] = scheme.titles_of(column)
    return titled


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
    chances = calibration.of_ranked(outcomes.scores, len(svc.classes_))
    return calibration.evidence(chances, outcomes).threshold(precision, confidence)


def _mistakes(y: Any, guesses: np.ndarray) -> Counter[tuple[Any, Any]]:
    truth = LabelSets.of(y)
    wrong = ~hits(truth, LabelSets.of(guesses))[truth.rows]
    pairs = truth.names[truth.codes[wrong]].tolist(), guesses[truth.rows[wrong]].tolist()
    return Counter(zip(*pairs, strict=True))
