"""A column's cells as texts, numbers or codes, whatever file or frame they came from."""

import math
import re
import sys
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache, partial
from typing import Any

import numpy as np

from ..._utils.messages import Argument, Message

MAX_LABEL = 1000  # letters
_NO_NUMBER = {"", "na", "n/a", "#n/a", "nan", "null", "none", "[]"}
_VECTOR = re.compile(r"\[(.*)\]", re.DOTALL)
_COMMA_NUMBER = re.compile(r"\s*[-+]?(\d{1,3}([. \xa0\u202f]\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?\s*")
_GROUPED = re.compile(r"[-+]?\d{1,3}((,\d{3})+\.\d*|(,\d{3}){2,})")  # but 1,234 may be 1.234
_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+[1-9]\d")  # as spreadsheets show a long code
_WHOLE = re.compile(r"(0|-?[1-9][0-9]*)([.,]0+)?|[1-9](\.[0-9]+E|e\+0)[0-9]{1,2}")
_NOTHING = np.empty(0)


class CellError(ValueError):
    """A cell that cannot be used. Whoever knows where the rows are from says so."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(row, cause)
        self.row, self.cause = row, cause

    def __str__(self) -> str:
        return self.cause


def is_empty(cell: Any) -> bool:
    """Whether it is one of the ways in which Python, NumPy and pandas say that there is nothing."""
    if isinstance(cell, float | np.floating):
        return math.isnan(cell)
    return cell is None or cell is getattr(sys.modules.get("pandas"), "NA", None)


def texts(cells: Sequence[Any], column: str | None) -> list[str]:
    """Cells that must be text already: a number has lost how it was written."""
    if {*map(type, cells)} <= {str}:
        return list(cells)
    for row, cell in enumerate(cells):
        if not (isinstance(cell, str) or is_empty(cell)):
            raise _refusal(row, column, cell, "which is not text")
    return [cell if isinstance(cell, str) else "" for cell in cells]


def written(cells: Sequence[Any], column: str) -> list[str]:
    """Single values of any type as text. A file with types may hold a code as 7 or as 7.0."""
    if {*map(type, cells)} <= {str}:
        return list(cells)
    return [_written(row, cell, column) for row, cell in enumerate(cells)]


def codes(cells: Sequence[Any], column: str) -> list[str]:
    """Labels or ids, as they are written."""
    found = written(cells, column)
    if max(map(len, found), default=0) > MAX_LABEL:
        row = max(range(len(found)), key=lambda row: len(found[row]))
        cause = f"which is too long for a label or an id: the limit is {MAX_LABEL:,} letters"
        raise _refusal(row, column, found[row], cause)
    return found


def labels(cells: Sequence[Any], column: str, separator: str | None) -> list[tuple[str, ...]]:
    """The labels of each row, from a text or from a list. There may be none."""
    found, split = [], cache(partial(_split, separator))
    for row, cell in enumerate(cells):
        try:
            if isinstance(cell, list):
                found.append((*filter(None, map(_label, codes(cell, column))),))
            else:
                found.append(split(cell if type(cell) is str else _written(row, cell, column)))
        except CellError as error:
            raise CellError(row, error.cause) from None
        except ValueError as error:
            raise _refusal(row, column, cell, error.args[0]) from None
    return found


def whole_number(label: str) -> str | None:
    """Its digits, if it is one as programs write floats: 101.0, Java's 1.0101E7 or R's 1e+05."""
    number = Decimal(label.replace(",", ".")) if _WHOLE.fullmatch(label) else None
    return str(int(number)) if number is not None and number == int(number) else None


def whole_numbers(labels: set[str]) -> dict[str, str]:
    """pandas writes 101 as 101.0 in a column with a blank. But beside 1.1, 1.0 is a name too."""
    whole = {label: digits for label in labels if (digits := whole_number(label))}
    if any(re.search(r"\d[.,]\d", label) for label in labels - whole.keys()):
        return {}
    are_floats = len(whole) == len(labels) and not any(re.search("[.,]00+$|,", a) for a in labels)
    return {a: b for a, b in whole.items() if a != b and (are_floats or b in labels)}


def with_points(cells: Sequence[Any], column: str) -> list[Any]:
    """Numbers that are written with a decimal comma, as in 1.234,5, with a point in its place."""
    for row, cell in enumerate(cells):
        if isinstance(cell, str) and "." in cell and not _COMMA_NUMBER.fullmatch(cell):
            raise _refusal(row, column, cell, "but the decimal mark was said to be a comma")
    marks = str.maketrans(",", ".", ". \xa0\u202f")
    is_number = [isinstance(cell, str) and _COMMA_NUMBER.fullmatch(cell) for cell in cells]
    return [c.translate(marks) if is_so else c for c, is_so in zip(cells, is_number, strict=True)]


def vector_width(cells: Sequence[Any], column: str) -> int:
    """How many numbers the first cell that is not empty has, or 0."""
    widths = (len(_numbers(row, cell, column)) for row, cell in enumerate(cells))
    return next(filter(None, widths), 0)


def vectors(cells: Sequence[Any], column: str, width: int) -> np.ndarray:
    """(cells, width + 1): each cell's numbers, and then a 1 if it is empty."""
    values = np.zeros((len(cells), width + 1), "f4")
    with np.errstate(over="ignore"):
        for row, cell in enumerate(cells):
            if len(found := _numbers(row, cell, column)) not in (0, width):
                cause = f"which is {len(found):,} numbers where other rows have {width:,}"
                raise _refusal(row, column, cell, cause)
            values[row, :width], values[row, width] = (found, 0) if len(found) else (0, 1)
    if len(rows := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise _refusal(rows[0], column, cells[rows[0]], "which is not finite in float32")
    return values


def weights(cells: Sequence[Any], column: str) -> np.ndarray:
    """A number for every row, none of them negative."""
    values, empty = vectors(cells, column, 1).T
    if len(rows := np.flatnonzero((values < 0) | (empty > 0))):
        raise _refusal(rows[0], column, cells[rows[0]], "but a weight is a number, 0 or more")
    return values


def _split(separator: str | None, cell: str) -> tuple[str, ...]:
    return (*filter(None, map(_label, cell.split(separator) if separator else [cell])),)


def _label(text: str) -> str:
    """In one Unicode form, and without what cannot be seen around it."""
    if len(text) > MAX_LABEL:
        raise ValueError(f"which is too long for a label: the limit is {MAX_LABEL:,} letters")
    if _ROUNDED.fullmatch(text):
        raise ValueError("which is a long code that has lost its digits: save the column as text")
    return unicodedata.normalize("NFC", text).strip().strip("\u200b\u200e\u200f\ufeff").strip()


def _written(row: int, cell: Any, column: str) -> str:
    if is_empty(cell):
        return ""
    if isinstance(cell, dict):
        raise _refusal(row, column, cell, "which is an object: keep only the field that you need")
    if isinstance(cell, list | tuple | np.ndarray):
        raise _refusal(row, column, cell, "which is a list, where a single value is needed")
    if isinstance(cell, bytes):
        try:
            return cell.decode()
        except UnicodeDecodeError:
            raise _refusal(row, column, cell, "which is not UTF-8 text") from None
    is_whole = isinstance(cell, float | Decimal) and math.isfinite(cell) and cell == int(cell)
    return str(int(cell)) if is_whole else format(cell, "f" * isinstance(cell, Decimal))


def _numbers(row: int, cell: Any, column: str) -> np.ndarray:
    if is_empty(cell) or (isinstance(cell, str) and cell.strip().casefold() in _NO_NUMBER):
        return _NOTHING
    if isinstance(cell, str) and "," in cell and _GROUPED.fullmatch(cell.strip()):
        cell = cell.replace(",", "")
    # Only brackets make a vector of a text, since 1,5 may be one and a half.
    bracketed = isinstance(cell, str) and _VECTOR.fullmatch(cell.strip())
    with suppress(ValueError, TypeError):
        found = np.array(bracketed[1].replace(",", " ").split() if bracketed else cell, "f8")
        if found.ndim < 2:
            return found.reshape(-1)
    cause = "which is neither a number such as 1234.5 nor a vector such as [0.1, -2]"
    if isinstance(cell, str) and _COMMA_NUMBER.fullmatch(cell):
        cause = Message(
            cause,
            ". Take out a mark of thousands; for a decimal comma, pass ",
            Argument("decimal", ","),
        )
    raise _refusal(row, column, cell, cause)


def _refusal(row: int, column: str | None, cell: Any, cause: str) -> CellError:
    shown = repr(cell) if len(repr(cell)) <= 40 else f"{repr(cell)[:37]}..."
    holder = "X" if column is None else f"column {column!r}"
    return CellError(int(row), Message(f"{holder} holds {shown}, ", cause))
