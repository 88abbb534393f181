"""Labels as plain arrays of numbers or text, and their comparison.

NumPy's text has the width of its longest item, so only distinct labels are ever put in that form.
A label for each row is an object that equal labels share, or a code.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from .messages import Either, Message

_CONTINUOUS = Either(
    "y is continuous, but must hold classes",
    "some labels are fractions; if they name classes, read the files with --text-labels",
)
_MIXTURE = "Unknown label type: y must hold numbers or strings, not a mixture or missing values"
_INEXACT = "No one type of number holds all the labels exactly: pass them as strings"
_QUOTED_LIST = re.compile(r"""(c?\(|[\[{])\s*['"]""")
_BARE_LIST = re.compile(r"\[.*\]|\{.*\}|\(.*,.*\)", re.DOTALL)
_SEVERAL = re.compile(r",|\d \s*\d|^..$")
_INTERVAL = re.compile(r"[\[(][-+\w.]*\d[\w.]*, ?([-+\w.]*\d[\w.]*|inf)[\])]")
_STEP = 2**13  # rows that are Python objects at once


class Coded(NamedTuple):
    """The labels `names[codes]`."""

    names: np.ndarray  # sorted and distinct: numbers, or text of fixed width
    codes: np.ndarray

    def compact(self) -> np.ndarray:
        """A label for each row, with text as shared objects."""
        names = self.names.astype(object) if self.names.dtype.kind == "U" else self.names
        return names[self.codes]


def label_array(labels: Any) -> np.ndarray:
    """Labels in memory as an array. Those of a list stay objects if NumPy would widen or round."""
    if not isinstance(labels, list | tuple):
        return np.asarray(labels)
    if labels and all(isinstance(label, str) for label in labels):
        return np.array(labels, object)
    array = np.asarray(labels)
    rounded = array.dtype.kind == "f" and (abs(array) >= 2**53).any()
    return np.array(labels, object) if rounded else array


def coded(labels: np.ndarray) -> Coded:
    """Labels of any shape, whatever held them. Raises unless they are all numbers or all text."""
    if labels.dtype.kind not in "OTU":
        names, codes = np.unique(_checked(labels), return_inverse=True)
        return Coded(names, codes.reshape(labels.shape))
    places: dict[Any, int] = defaultdict(count().__next__)
    flat, codes = labels.reshape(-1), np.empty(labels.size, np.intp)
    try:
        for at in range(0, len(flat), _STEP):
            codes[at : at + _STEP] = [*map(places.__getitem__, flat[at : at + _STEP].tolist())]
    except TypeError:  # such as a list for a row
        raise ValueError(_MIXTURE) from None
    names, ranks = np.unique(_checked(_plain(list(places))), return_inverse=True)
    return Coded(names, ranks[codes].reshape(labels.shape))


def coded_classes(labels: np.ndarray) -> Coded:
    """The same, for labels that must name classes."""
    names, codes = coded(labels)
    if names.dtype.kind == "f" and (names % 1).any():
        raise ValueError(Message("Unknown label type: ", _CONTINUOUS))
    return Coded(names, codes)


def printed_list(names: Collection[str]) -> str | None:
    """One of some labels, if they are lists that were turned to text, or pieces of such."""
    opened = [name for name in names if re.fullmatch(r"[\[({][^\])}]*", name)]
    if opened and any(re.fullmatch(r"[^\[({]*[\])}]", name) for name in names):
        return min(opened)
    are_bare = all(map(_BARE_LIST.fullmatch, names)) and not all(map(_INTERVAL.fullmatch, names))
    lists = (n for n in names if _QUOTED_LIST.match(n) or (are_bare and _SEVERAL.search(n)))
    return min(lists, default=None)


def check_not_printed(classes: np.ndarray) -> None:
    """Dask's frames turn lists to strings unasked, and each set would pass for a class."""
    if classes.dtype.kind == "U" and (example := printed_list(classes.tolist())):
        raise ValueError(
            f"The labels are lists that have been turned to text, such as {example!r}. CSV does "
            "that, and so do Dask's frames unless its setting dataframe.convert-string is False."
        )


def alike(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In types that NumPy joins exactly: it would make floats of int64 beside uint64."""
    common = np.result_type(one, other)
    if common.kind != "f" or one.dtype.kind == other.dtype.kind:
        return one, other
    both = _plain(one.tolist() + other.tolist())
    return both[: len(one)], both[len(one) :]


def comparable(truth: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distinct labels, made `alike`. Text would equal no number, and pass for a score of 0."""
    one, other = ("text" if each.dtype.kind == "U" else "numbers" for each in (truth, predicted))
    if len(truth) and one != other:  # an empty chunk's type means nothing
        raise ValueError(f"The true labels are {one}, but the predicted ones are {other}")
    return alike(truth, predicted)


def _plain(values: list[Any]) -> np.ndarray:
    texts = sum(isinstance(value, str) for value in values)
    if 0 < texts < len(values) or any(isinstance(value, tuple) for value in values):
        raise ValueError(_MIXTURE)
    labels = np.array(values)
    if labels.dtype.kind == "f" and np.isfinite(labels).all():
        exact = [int(value) if value % 1 == 0 else value for value in values]
        if labels.tolist() != exact:
            return _integers(exact)
    if labels.dtype.kind == "O":
        raise ValueError(_INEXACT if all(type(value) is int for value in values) else _MIXTURE)
    return labels


def _integers(values: list[Any]) -> np.ndarray:
    for limits in (np.iinfo("i8"), np.iinfo("u8")):
        if all(type(value) is int and limits.min <= value <= limits.max for value in values):
            return np.array(values, limits.dtype)
    raise ValueError(_INEXACT)


def _checked(labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise ValueError("Input y contains NaN or infinity")
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold numbers or strings")
    if labels.dtype.kind not in "biufU":
        raise ValueError(f"Unknown label type: y must hold numbers or strings, not {labels.dtype}")
    return labels
