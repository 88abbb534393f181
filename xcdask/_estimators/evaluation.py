"""All the figures of a fitted model at once, and any one of them as a scorer."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from .._io.chunks import row_chunks
from .counts import count
from .feature_names import check_names
from .pipeline import last_step
from .predictor import Predictor

_FIGURE = re.compile(r"accuracy|macro_f1|micro_f1|coverage|top_(?P<k>[1-9][0-9]*)_accuracy")


def evaluate(model: Any, X: Any, y: Any, *, k: int = 5) -> dict[str, float]:
    """Predict X once, and return every figure for a fitted SVM, or a pipeline that ends in one.

    The keys are `accuracy`, `macro_f1`, `micro_f1`, `coverage` and `top_5_accuracy` (for k = 5).
    """
    model, X = last_step(model, X)
    if isinstance(model, Predictor):  # in chunks of known sizes, so that results are small
        check_names(model, X)
        X = row_chunks(X)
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


def _score(name: str, k: int, model: Any, X: Any, y: Any) -> float:
    return evaluate(model, X, y, k=k)[name]
