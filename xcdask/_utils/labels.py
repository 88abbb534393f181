"""Labels as plain arrays of numbers or text, and their comparison."""

import numpy as np

from .messages import Either, Message

_CONTINUOUS = Either(
    "y is continuous, but must hold classes",
    "some labels are fractions; if they name classes, read the files with --text-labels",
)


def plain_labels(labels: np.ndarray) -> np.ndarray:
    """Labels as numbers or fixed-width text, whatever held them."""
    if labels.dtype.kind in "OT":
        values = labels.tolist()
        labels = np.array(values)
        texts = sum(isinstance(value, str) for value in values)
        if labels.dtype.kind == "O" or labels.ndim > 1 or 0 < texts < len(values):
            raise ValueError(
                "Unknown label type: y must hold numbers or strings, "
                "not a mixture or missing values"
            )
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise ValueError("Input y contains NaN or infinity")
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold numbers or strings")
    if labels.dtype.kind not in "biufU":
        raise ValueError(f"Unknown label type: y must hold numbers or strings, not {labels.dtype}")
    return labels


def class_labels(labels: np.ndarray) -> np.ndarray:
    """The same, for labels that must name classes."""
    labels = plain_labels(labels)
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise ValueError(Message("Unknown label type: ", _CONTINUOUS))
    return labels


def check_comparable(truth: np.ndarray, predicted: np.ndarray) -> None:
    """NumPy would find every pair unequal, which would pass for a score of 0."""
    one, other = ("text" if each.dtype.kind == "U" else "numbers" for each in (truth, predicted))
    if len(truth) and one != other:  # an empty chunk's type means nothing
        raise ValueError(f"The true labels are {one}, but the predicted ones are {other}")


def hits(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Whether each row is predicted rightly."""
    truth = class_labels(truth)
    check_comparable(truth, predicted)
    return predicted == truth
