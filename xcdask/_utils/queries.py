"""Checks of what a fitted model is asked."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from .messages import Argument, Message

NAMES = "_xcdask_column_names"  # the attribute under which an array from a store has them


def check_count(value: Any, name: str, least: int = 1) -> None:
    """Raise unless it is a whole number, and large enough."""
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be an integer, {least} or more, not {value!r}")


def check_share(value: Any, name: str) -> None:
    """Raise unless 0 ≤ value ≤ 1."""
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise ValueError(Message(Argument(name), f" must be between 0 and 1, not {value!r}"))


def check_width(X: Any, width: int, estimator: str) -> None:
    """Raise unless X is as wide as the rows that an estimator was fitted to."""
    if X.shape[1] != width:
        raise ValueError(
            f"X has {X.shape[1]} features, but {estimator} is expecting {width} "
            f"features as input. For a LIBSVM file, pass n_features={width} to read_svmlight."
        )


def frame_columns(X: Any) -> list[Any]:
    """What the columns of a frame, or of an array from a store, are called."""
    if hasattr(type(X), "column_names"):  # Arrow's `columns` are the cells
        return X.column_names
    return list(getattr(X, "__dict__", {}).get(NAMES, getattr(X, "columns", ())))


def column_names(X: Any) -> np.ndarray | None:
    """The same, if all are named by strings."""
    names = frame_columns(X)
    is_named = names and all(isinstance(name, str) for name in names)
    return np.array(names, object) if is_named else None


def check_names(fitted: np.ndarray | None, X: Any) -> None:
    """Raise if X names other columns than the fit had, in the words that scikit-learn uses."""
    if fitted is None or (given := column_names(X)) is None or np.array_equal(given, fitted):
        return
    causes = {
        "Feature names unseen at fit time:": {*given} - {*fitted},
        "Feature names seen at fit time, yet now missing:": {*fitted} - {*given},
    }
    lines = [
        "\n- ".join([cause, *sorted(names)[:5], *["..."] * (len(names) > 5)])
        for cause, names in causes.items()
        if names
    ] or ["Feature names must be in the same order as they were in fit."]
    raise ValueError(
        "\n".join(["The feature names should match those that were passed during fit.", *lines, ""])
    )
