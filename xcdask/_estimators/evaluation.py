"""All the figures of a fitted model at once, and any one of them as a scorer."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._model.thresholds import CONFIDENCE
from .._utils.labels import comparable
from .._utils.queries import check_count
from .coding import by_level
from .counts import Propensities, count_ranked
from .pipeline import last_step, steps_of
from .predictor import Predictor
from .remembering import remembered_first

_PLAIN = ("accuracy", "macro_f1", "micro_f1", "coverage")
_AT_K = ("precision", "recall", "ndcg", "propensity_precision")
_FIGURE = re.compile(
    "|".join([*_PLAIN, "top_([1-9][0-9]*)_accuracy", f"(?:{'|'.join(_AT_K)})_at_([1-9][0-9]*)"])
)


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    k: int = 5,
    precision: float | None = None,
    confidence: float = CONFIDENCE,
) -> dict[str, float]:
    """Return every figure for a fitted SVM, or a pipeline that ends in one.

    The keys are `accuracy`, `macro_f1`, `micro_f1`, `coverage` and `top_5_accuracy` (for k = 5).
    A model of label sets also has `precision_at_5`, `recall_at_5`, `ndcg_at_5` and
    `propensity_precision_at_5`, and the same at 1 and 3.

    A model with levels has `level_1_accuracy` and so on, from the coarsest. With a `precision`,
    `coded` is the share of the rows that get a safe code, and `coded_precision` how often that is
    right. `level_1_coded` and `level_1_precision` are the same for one level, up to `full_coded`.
    """
    check_count(k, "k")
    figures = _figures(model, X, y, k, is_scorer=False)
    fitted = getattr(steps_of(model)[-1], "_fitted", None)
    has_levels = fitted and fitted.scheme and len(fitted.scheme.ancestors)
    if precision is not None or has_levels or (fitted and fitted.remembered):
        precisions = [] if precision is None else [precision]
        for each in precisions:
            steps_of(model)[-1]._fitted_model().safe(each, confidence).or_warning()
        figures |= by_level(model, X, y, precisions, confidence).figures()
    return figures


def scorer(name: str) -> Callable[[Any, Any, Any], float]:
    """One figure of `evaluate`, such as "macro_f1" or "precision_at_3", for `scoring=`."""
    if not (figure := _FIGURE.fullmatch(name)):
        known = [*_PLAIN, "top_<k>_accuracy", *(f"{each}_at_<k>" for each in _AT_K)]
        raise ValueError(f"{name!r} is not one of {', '.join(known)}")
    return partial(_score, name, int(figure[1] or figure[2] or 1))


def _score(name: str, k: int, model: Any, X: Any, y: Any) -> float:
    if name not in (figures := _figures(model, X, y, k, is_scorer=True)):
        raise ValueError(f"{name} needs a model that was fitted to label sets")
    return figures[name]


def _figures(model: Any, X: Any, y: Any, k: int, is_scorer: bool) -> dict[str, float]:
    first, given = steps_of(model)[0], X
    model, X = last_step(model, X)
    sets, propensities = None, None
    if isinstance(model, Predictor):
        ranked = model._top_k(X := model._in_chunks(X), k)[0]
        ranked = remembered_first(model._fitted, first, given, ranked)
        if trained := model._fitted.sets:
            sets = model._predict(X)
            propensities = Propensities(model.classes_, trained.class_rows, trained.n_rows)
    else:
        ranked = model.predict_top_k(X, k=k)[0]
    counts = count_ranked(y, ranked, ("y", "X"), sets, propensities)
    true = counts.labels[counts.true > 0]
    if not is_scorer and len(true) and not np.isin(*comparable(true, model.classes_)).any():
        raise ValueError(
            f"No label is a class of the model: the labels are such as {true[:3].tolist()}, and "
            f"the classes {model.classes_[:3].tolist()}. Check the column, and write them alike."
        )
    ranks = counts.ranks
    figures = {
        "accuracy": counts.accuracy(),
        "macro_f1": counts.macro_f1(),
        "micro_f1": counts.micro_f1(),
        "coverage": counts.coverage(model.classes_),
        f"top_{k}_accuracy": float(ranks.any_right[-1]),
    }
    curves = [ranks.precision, ranks.recall, ranks.ndcg] if propensities or is_scorer else []
    curves += [ranks.propensity_precision()] if propensities else []
    for name, curve in zip(_AT_K, curves, strict=False):
        for rank in sorted({1, min(3, k), min(5, k), k}):
            figures[f"{name}_at_{rank}"] = float(curve[:rank][-1])  # there may be fewer classes
    return figures
