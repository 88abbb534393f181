"""Checks of arguments that several public functions take. scikit-learn's ranges let NaN pass."""

import math
from numbers import Real
from typing import Any

from sklearn.utils import check_scalar

from .messages import Argument, Message


def check_positive(value: float, name: str, below: float = math.inf) -> None:
    """Raise unless 0 < value < below."""
    check_scalar(value, name, Real)
    if not 0 < value < below:
        allowed = "positive and finite" if below == math.inf else f"between 0 and {below}"
        raise ValueError(Message(Argument(name), f" must be {allowed}, not {value}"))


def check_not_negative(value: float, name: str) -> None:
    """Raise unless 0 ≤ value < ∞."""
    if not (isinstance(value, Real) and 0 <= value < math.inf):
        raise ValueError(Message(Argument(name), f" must be finite, and not negative: {value!r}"))


def check_not_empty(shape: tuple[Any, ...]) -> None:
    """Raise unless X has rows and columns, in the words that scikit-learn's checks look for."""
    for count, what in zip(shape, ("sample(s)", "feature(s)"), strict=True):
        if count == 0:
            raise ValueError(
                f"Found array with 0 {what} (shape={shape}) while a minimum of 1 is required."
            )
