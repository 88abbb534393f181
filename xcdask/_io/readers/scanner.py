"""The compiled scanner of LIBSVM lines: `label index:value index:value ... # comment`.

The text always ends with a newline, which stops every loop here without a bounds check.
"""

from typing import NamedTuple

import numpy as np

from ..._kernels.jit import inner, kernel

MAX_INDEX = 2**62 - 1

NO_FAULT, BAD_INDEX, LARGE_INDEX, BAD_VALUE, LARGE_VALUE = range(5)

_NEWLINE, _SPACE, _TAB, _HASH, _COLON, _COMMA, _POINT, _PLUS, _MINUS, _ZERO = b"\n \t#:,.+-0"
_LOWER_E, _UPPER_E, _Q, _I, _D = b"eEqid"
_MAX_EXPONENT = 100  # with at most 18 digits, far outside float32 in both directions
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(_MAX_EXPONENT + 1)])
_ROUNDS_TO_INFINITY = float(2**128 - 2**103)


class Scanned(NamedTuple):
    """Room for a row for each line, and a value for each colon."""

    data: np.ndarray  # float32
    indices: np.ndarray
    indptr: np.ndarray
    label_starts: np.ndarray  # positions in the text; a row without a label has start == stop
    label_stops: np.ndarray


@kernel
def count_lines_and_colons(text: np.ndarray) -> tuple[int, int]:
    """Return upper bounds on the numbers of rows and of values."""
    lines = colons = 0
    for at in range(len(text)):
        lines += text[at] == _NEWLINE
        colons += text[at] == _COLON
    return lines, colons


@kernel
def scan(text: np.ndarray, out: Scanned) -> tuple[int, int, int]:
    """Fill `out`; return the number of rows, the first fault and where its word starts."""
    at = n_rows = n_values = 0
    out.indptr[0] = 0
    while at < len(text):
        at = _skip_blanks(text, at)
        if not _ends_line(text[at]):
            out.label_starts[n_rows] = at
            at = _skip_label(text, at)
            out.label_stops[n_rows] = at
            at = _skip_blanks(text, _skip_query(text, _skip_blanks(text, at)))
            while not _ends_line(text[at]):
                word = at
                index, at = _read_index(text, at)
                if at == word or text[at] != _COLON:
                    return n_rows, BAD_INDEX, word
                if index > MAX_INDEX:
                    return n_rows, LARGE_INDEX, word
                value, is_number, at = _read_value(text, at + 1)
                if not is_number or not (_is_blank(text[at]) or _ends_line(text[at])):
                    return n_rows, BAD_VALUE, word
                if abs(value) >= _ROUNDS_TO_INFINITY:
                    return n_rows, LARGE_VALUE, word
                out.indices[n_values] = index
                out.data[n_values] = value
                n_values += 1
                at = _skip_blanks(text, at)
            n_rows += 1
            out.indptr[n_rows] = n_values
        while text[at] != _NEWLINE:
            at += 1
        at += 1
    return n_rows, NO_FAULT, at


@inner
def _is_blank(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB)


@inner
def _ends_line(byte: int) -> bool:
    return (byte == _NEWLINE) | (byte == _HASH)


@inner
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _ZERO + 9


@inner
def _skip_blanks(text: np.ndarray, at: int) -> int:
    while _is_blank(text[at]):
        at += 1
    return at


@inner
def _skip_query(text: np.ndarray, at: int) -> int:
    """Skip the `qid:12` of ranking data."""
    if text[at] == _Q and text[at + 1] == _I and text[at + 2] == _D and text[at + 3] == _COLON:
        at += 4
        while not _is_blank(text[at]) and text[at] != _NEWLINE:
            at += 1
    return at


@inner
def _skip_label(text: np.ndarray, at: int) -> int:
    """Skip a label, or a list such as `12, 40`. A `#` inside one, as in `C#`, is no comment."""
    stop = at
    while not _ends_line(text[at]) and _skip_query(text, at) == at:
        after_digits = _read_index(text, at)[1]
        if after_digits > at and text[after_digits] == _COLON:
            break
        while not _is_blank(text[at]) and text[at] != _NEWLINE:
            at += 1
        stop = at
        at = _skip_blanks(text, at)
        if text[stop - 1] != _COMMA and text[at] != _COMMA:
            break
    return stop


@inner
def _read_index(text: np.ndarray, at: int) -> tuple[int, int]:
    """Read digits. A number past the limit comes back as some number past the limit."""
    number = 0
    while _is_digit(text[at]):
        number = number * 10 + (text[at] - _ZERO) if number <= MAX_INDEX // 10 else MAX_INDEX + 1
        at += 1
    return number, at


@inner
def _read_value(text: np.ndarray, at: int) -> tuple[float, bool, int]:
    """Read a decimal number; return it, whether it is well formed, and where it ends."""
    sign = -1.0 if text[at] == _MINUS else 1.0
    if text[at] in (_MINUS, _PLUS):
        at += 1
    mantissa = exponent = 0
    is_number = after_point = False
    while _is_digit(text[at]) or (text[at] == _POINT and not after_point):
        if text[at] == _POINT:
            after_point = True
        else:
            is_number = True
            if mantissa < 10**17:
                mantissa = mantissa * 10 + (text[at] - _ZERO)
            else:
                exponent += 1
            exponent -= after_point
        at += 1
    if text[at] in (_LOWER_E, _UPPER_E):
        is_negative = text[at + 1] == _MINUS
        first_digit = at + 2 if is_negative or text[at + 1] == _PLUS else at + 1
        written, at = _read_index(text, first_digit)
        is_number &= at > first_digit
        exponent += -written if is_negative else written
    scale = _POWERS_OF_TEN[min(abs(exponent), _MAX_EXPONENT)]
    return sign * (mantissa / scale if exponent < 0 else mantissa * scale), is_number, at
