"""Labels as they are written in text, and the type that they turn out to have."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from ..._utils.label_sets import LabelSets, form_of
from ..._utils.messages import Argument, Either, Message
from ..chunks import as_array
from ..lazy import mapped

MAX_LABEL_BYTES = 1000

# From narrowest to widest: a set of labels has the widest kind of any of them.
INTEGER, REAL, WORD = range(3)

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_WEIGHTED = re.compile(f"{_NUMBER.pattern}:{_NUMBER.pattern}".encode())
_DECORATION = re.compile(r"^\+|\.0*$")  # with or without it, a number is plainly the same label
_INVISIBLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufeff\udc80-\udcff]")
_AS_TEXT = Either('labels="text"', "--text-labels")
_NO_WEIGHTS = Either(
    "take the weights out, and give them to fit as sample_weight", "take the weights out"
)
NO_LABEL = Message(
    "has no label; ",
    Either(
        "pass labels=False to read rows for prediction",
        "only predict and convert --no-labels take such rows",
    ),
    ". Where only some rows have none, ",
    Argument("multilabel", "all"),
    " keeps them",
    ". If it starts with label:weight, as XGBoost writes rows, ",
    _NO_WEIGHTS,
)
_HAS_WEIGHT = Message(
    "starts with what looks like label:weight, as XGBoost writes rows; ",
    _NO_WEIGHTS,
    ". If that is all a label, pass ",
    _AS_TEXT,
)
_EMPTY = "has a label that is empty or holds an invisible character"
_SEVERAL = Message(
    "has several labels (",
    Argument("multilabel", "first"),
    " keeps the first, and ",
    Argument("multilabel", "all"),
    " all of them), or is a row of a CSV table, which is not LIBSVM's `label index:value ...`",
)


def read_labels(written: bytes, multilabel: str, minds_weights: bool) -> tuple[str, ...]:
    """Return those of a row's labels that are kept, or raise a `ValueError` with the cause."""
    parts = [name for part in written.split(b",") if (name := part.strip(b" \t"))]
    if written and not parts:
        raise ValueError(_EMPTY)
    kept = tuple(_name(part, minds_weights) for part in parts[: None if multilabel == "all" else 1])
    if multilabel == "error" and len(parts) != 1:
        raise ValueError(_SEVERAL if parts else NO_LABEL)
    return kept


def _name(written: bytes, minds_weights: bool) -> str:
    if len(written) > MAX_LABEL_BYTES:
        raise ValueError(f"has a label longer than the limit of {MAX_LABEL_BYTES:,} bytes")
    if written.isdigit():
        return written.decode()
    if minds_weights and _WEIGHTED.fullmatch(written):
        raise ValueError(_HAS_WEIGHT)
    if _INVISIBLE.search(name := written.decode("utf-8", "surrogateescape")):
        raise ValueError(_EMPTY)
    return name


def kind_of(label: str) -> int:
    """Return INTEGER, REAL or WORD. A number too large for int64 is a word, and stays exact."""
    if label.isascii() and label.isdigit() and len(label) < 19:
        return INTEGER
    if not _NUMBER.fullmatch(label):
        return WORD
    number = Decimal(label)
    if not -(2**63) <= number < 2**63:
        return WORD
    return INTEGER if number == int(number) else REAL


def as_number(number_type: type, label: str) -> Any:
    """A label of the kind INTEGER as an `int`, or one of the kind REAL as a `float`."""
    if kind_of(label) > (INTEGER if number_type is int else REAL):
        raise ValueError(f"The model's classes are numbers, and the label {label!r} is none")
    return number_type(Decimal(label))


def relabelled(y: da.Array, rename: Callable[[str], Any], dtype: type, sets: bool) -> da.Array:
    """Lazily, with each text among the labels replaced by one of this type."""
    meta: Any = np.empty(0, object if sets else dtype)
    return mapped("relabel", partial(_renamed, rename, dtype), as_array(y), meta)


def check_distinct(places: Mapping[str, str], number_type: type) -> None:
    """Raise if labels, each given with its place, would be merged by becoming numbers."""
    firsts: dict[float, str] = {}
    for label in places:
        first = firsts.setdefault(as_number(number_type, label), label)
        if first != label and _DECORATION.sub("", first) != _DECORATION.sub("", label):
            raise ValueError(
                Message(
                    f"{places[label]}: the label {label!r} is the same number as {first!r} at "
                    f"{places[first]}. If they are different classes, pass ",
                    _AS_TEXT,
                    "; if not, write them alike.",
                )
            )


def _renamed(rename: Callable[[str], Any], dtype: type, chunk: np.ndarray) -> np.ndarray:
    sets = LabelSets.of(chunk)
    labels = np.array([*map(rename, sets.names.tolist())], dtype)[sets.codes]
    return LabelSets.of_flat(labels, sets.sizes).lists() if form_of(chunk) else labels
