"""A column's cells as texts, numbers or codes, whatever file or frame they came from."""

import math
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..readers.labels import MAX_LABEL_BYTES

_NO_NUMBER = {"", "na", "n/a", "#n/a", "nan", "null", "none", "[]"}
_VECTOR = re.compile(r"\[(.*)\]", re.DOTALL)
_PRINTED_LIST = re.compile(r"""\[(\s*['"].*['"]\s*|[\d,\s]*)\]""", re.DOTALL)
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
    if max(map(len, found), default=0) > MAX_LABEL_BYTES:
        row = max(range(len(found)), key=lambda row: len(found[row]))
        cause = f"which is too long for a label or an id: the limit is {MAX_LABEL_BYTES:,} letters"
        raise _refusal(row, column, found[row], cause)
    return found


def labels(cells: Sequence[Any], column: str) -> np.ndarray:
    """Each row's label, without the spaces around it. It is "" if there is none."""
    return np.array([*map(str.strip, codes(cells, column))], object)


def label_sets(cells: Sequence[Any], column: str, separator: str) -> np.ndarray:
    """A tuple of labels for each row, from a text or from a list. It may be empty."""
    sets = np.empty(len(cells), object)
    for row, cell in enumerate(cells):
        if isinstance(cell, str) and _PRINTED_LIST.fullmatch(cell.strip()):
            cause = f"which is a printed list: write the bare labels, with {separator!r} between"
            raise _refusal(row, column, cell, cause)
        is_list = isinstance(cell, list | np.ndarray)
        parts = [*cell] if is_list else _written(row, cell, column).split(separator)
        try:
            sets[row] = tuple(filter(None, labels(parts, column)))
        except CellError as error:
            raise CellError(row, error.cause) from None
    return sets


def vector_width(cells: Sequence[Any], column: str) -> int:
    """How many numbers the first cell that is not empty has."""
    widths = (len(_numbers(row, cell, column)) for row, cell in enumerate(cells))
    return next(filter(None, widths), 1)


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


def _written(row: int, cell: Any, column: str) -> str:
    if is_empty(cell):
        return ""
    if isinstance(cell, list | dict | np.ndarray):
        cause = "which is not a single value (for lists of labels, give any --label-separator)"
        raise _refusal(row, column, cell, cause)
    if isinstance(cell, bytes):
        try:
            return cell.decode()
        except UnicodeDecodeError:
            raise _refusal(row, column, cell, "which is not UTF-8 text") from None
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _numbers(row: int, cell: Any, column: str) -> np.ndarray:
    if is_empty(cell) or (isinstance(cell, str) and cell.strip().casefold() in _NO_NUMBER):
        return _NOTHING
    # Only brackets make a vector of a text, since 1,5 may be one and a half.
    bracketed = isinstance(cell, str) and _VECTOR.fullmatch(cell.strip())
    with suppress(ValueError, TypeError):
        found = np.array(bracketed[1].replace(",", " ").split() if bracketed else cell, "f8")
        if found.ndim < 2:
            return found.reshape(-1)
    cause = "which is neither a number such as 1234.5 nor a vector such as [0.1, -2]"
    raise _refusal(row, column, cell, cause)


def _refusal(row: int, column: str | None, cell: Any, cause: str) -> CellError:
    shown = repr(cell) if len(repr(cell)) <= 40 else f"{repr(cell)[:37]}..."
    holder = "X" if column is None else f"column {column!r}"
    return CellError(int(row), f"{holder} holds {shown}, {cause}")
