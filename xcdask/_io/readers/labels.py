"""Labels as they are written in text, and the type that they turn out to have."""

import re
from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from ..._utils.messages import Argument, Either, Message

MAX_LABEL_BYTES = 1000

# From narrowest to widest: a set of labels has the widest kind of any of them.
INTEGER, REAL, WORD = range(3)

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_INVISIBLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufeff\udc80-\udcff]")
_WITHOUT_LABELS = Either(
    "pass labels=False to read rows for prediction",
    "only predict and convert --no-labels take such rows",
)


def read_label(written: bytes, multilabel: str) -> str:
    """Return a row's one label, or raise a `ValueError` that gives the cause."""
    if not written:
        raise ValueError(Message("has no label; ", _WITHOUT_LABELS))
    if len(written) > MAX_LABEL_BYTES:
        raise ValueError(f"has a label longer than the limit of {MAX_LABEL_BYTES:,} bytes")
    if written.isdigit():
        return written.decode()
    names = (name.strip(" \t") for name in written.decode("utf-8", "surrogateescape").split(","))
    first, *others = [name for name in names if name] or [""]
    if not first or _INVISIBLE.search(first):
        raise ValueError("has a label that is empty or holds an invisible character")
    if others and multilabel != "first":
        raise ValueError(
            Message(
                "has several labels (",
                Argument("multilabel", "first"),
                " keeps the first), "
                "or is a row of a CSV table, which is not LIBSVM's `label index:value ...`",
            )
        )
    return first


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


def as_numbers(labels: np.ndarray, number_type: type) -> np.ndarray:
    """Convert labels of the kind INTEGER to `int`, or those of the kind REAL to `float`."""
    written: Iterable[str] = labels.tolist()
    numbers = {label: number_type(Decimal(label)) for label in set(written)}
    return np.array([numbers[label] for label in written], dtype=number_type)
