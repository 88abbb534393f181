"""Checks of what a fitted model is asked."""

from numbers import Integral
from typing import Any


def check_k(k: Any) -> None:
    """Raise unless so many classes can be asked for."""
    if not isinstance(k, Integral) or k < 1:
        raise ValueError(f"k must be a positive integer, not {k!r}")


def check_width(X: Any, fitted: Any) -> None:
    """Raise unless X is as wide as the rows that an estimator was fitted to."""
    if X.shape[1] != (width := fitted.n_features_in_):
        raise ValueError(
            f"X has {X.shape[1]} features, but {type(fitted).__name__} is expecting {width} "
            f"features as input. For a LIBSVM file, pass n_features={width} to read_svmlight."
        )
