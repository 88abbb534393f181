"""One piece of LIBSVM text as rows and labels, or an error that names the line and the cause."""

import re
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse as sp

from ..._kernels.arrays import csr_view
from ..._utils.messages import Message
from ..csr import as_csr, select_columns
from . import scanner
from .labels import INTEGER, WORD, kind_of, read_labels
from .pieces import Piece

_CAUSES = {
    scanner.BAD_INDEX: "is not index:value with a whole number from 0 up as its index",
    scanner.LARGE_INDEX: f"has an index above the limit of {scanner.MAX_INDEX} (2**62 - 1)",
    scanner.BAD_VALUE: "has a value that is not a finite number such as 2, 0.5 or 6e-05",
    scanner.LARGE_VALUE: "has a value too large for float32",
}
_WORD = re.compile(rb"[^ \t\n]*")
_LINE = re.compile(rb"[^\n]*")
_BLANK_LINE = re.compile(rb"^[ \t]*\n", re.MULTILINE)
_SHOWN_BYTES = 60
_ROWS_TO_SUSPECT = 20


class Settings(NamedTuple):
    """The options of `read_svmlight` that each piece needs."""

    n_features: int | None
    ignore_features: np.ndarray
    multilabel: str
    labels: bool | Literal["text"]


class Skipped(NamedTuple):
    """Lines that gave no row."""

    n_lines: int = 0
    first: str = ""  # its place

    def plus(self, later: "Skipped") -> "Skipped":
        """These, and some that come after them."""
        return Skipped(self.n_lines + later.n_lines, self.first or later.first)


class Summary(NamedTuple):
    """What a piece adds to the decisions that need the whole input."""

    n_rows: int
    width: int  # the largest index written, plus one
    label_kind: int  # over the rows that have values
    bare_kind: int  # over the rows that have none
    first_row: str  # quoted, with its place
    bare_word: str  # likewise, the first row that is only a word; "" if there is none
    row_number_column: int | None
    lacks_label: bool  # some row does
    unlabelled: Skipped  # rows that `multilabel="first"` leaves out
    blank: Skipped  # where rows need no label: the blank lines before the last row
    blank_after: Skipped  # and those after it


class Parsed(NamedTuple):
    """A piece's canonical rows, and their labels as text: one each, or a tuple."""

    rows: sp.csr_array
    labels: np.ndarray | None
    label_lines: dict[str, int]  # where each label is first
    summary: Summary


def parse(piece: Piece, settings: Settings) -> Parsed:
    """Raises a `ValueError` for the first malformed line."""
    text = np.frombuffer(piece.text, np.uint8)
    n_lines, n_colons = scanner.count_lines_and_colons(text)
    out = scanner.Scanned(
        np.empty(n_colons, np.float32),
        *(np.empty(size, np.int64) for size in (n_colons, n_lines + 1, n_lines, n_lines)),
    )
    n_rows, fault, position = scanner.scan(text, out)
    starts, stops = out.label_starts[:n_rows], out.label_stops[:n_rows]
    sets, codes = _read_labels(piece, starts, stops, settings)  # on the lines before any fault
    if fault:
        raise _refusal(piece, position, _WORD, _CAUSES[fault])

    indptr = out.indptr[: n_rows + 1]
    data, indices = out.data[: indptr[-1]], out.indices[: indptr[-1]]
    width = int(indices.max(initial=-1)) + 1
    rows = _select_columns(piece, csr_view(data, indices, indptr, width), starts, settings)

    is_bare, unlabelled, blanks = np.diff(indptr) == 0, Skipped(), (Skipped(), Skipped())
    keeps_all = settings.multilabel == "all"
    if (keeps_all or not settings.labels) and n_rows < n_lines:
        blanks = _blank_lines(piece, starts[-1] if n_rows else 0)
    if settings.labels and not keeps_all and () in sets:
        kept = codes != sets.index(())
        unlabelled = Skipped(int((~kept).sum()), piece.place(starts[kept.argmin()]))
        rows, codes, starts, is_bare = rows[kept], codes[kept], starts[kept], is_bare[kept]

    kind = cache(kind_of)
    row_kinds = np.array([max(map(kind, each), default=INTEGER) for each in sets], np.int8)[codes]
    bare_words = np.flatnonzero(is_bare & (row_kinds == WORD))
    summary = Summary(
        len(codes),
        width,
        label_kind=int(row_kinds[~is_bare].max(initial=INTEGER)),
        bare_kind=int(row_kinds[is_bare].max(initial=INTEGER)),
        first_row=_quote(piece, starts[0], _LINE) if len(codes) else "",
        bare_word=_quote(piece, starts[bare_words[0]], _LINE) if len(bare_words) else "",
        row_number_column=_row_number_column(rows),
        lacks_label=() in sets,
        unlabelled=unlabelled,
        blank=blanks[0],
        blank_after=blanks[1],
    )
    if not settings.labels:
        return Parsed(rows, None, {}, summary)
    used, firsts = np.unique(codes, return_index=True)
    lines = piece.first_line + np.searchsorted(np.flatnonzero(text == ord("\n")), starts[firsts])
    label_lines: dict[str, int] = {}
    for code, line in zip(used, lines.tolist(), strict=True):
        for name in sets[code]:
            label_lines.setdefault(name, line)
    labels = np.fromiter(sets if keeps_all else map("".join, sets), object, len(sets))
    return Parsed(rows, labels[codes], label_lines, summary)


def _read_labels(
    piece: Piece, starts: np.ndarray, stops: np.ndarray, settings: Settings
) -> tuple[list[tuple[str, ...]], np.ndarray]:
    """Return the labels of each distinct text, and each row's place in that list."""
    text = piece.text
    distinct: dict[bytes, int] = {}
    spans = zip(starts.data, stops.data, strict=True)
    places = (distinct.setdefault(text[start:stop], len(distinct)) for start, stop in spans)
    codes = np.fromiter(places, np.intp, len(starts))
    multilabel = settings.multilabel if settings.labels else "first"
    # For prediction, weights matter only beside a row such as `1:0.5 3:1`, which has no sign.
    minds_weights = settings.labels != "text" and bool(settings.labels or b"" in distinct)
    sets = []
    for code, written in enumerate(distinct):
        try:
            sets.append(read_labels(written, multilabel, minds_weights))
        except ValueError as cause:
            raise _refusal(piece, starts[(codes == code).argmax()], _LINE, cause.args[0]) from None
    return sets, codes


def _blank_lines(piece: Piece, last_row: int) -> tuple[Skipped, Skipped]:
    """Those before a position, and those from it on."""
    found = []
    for span in (0, last_row), (last_row, len(piece.text)):
        first = _BLANK_LINE.search(piece.text, *span)
        n_lines = len(_BLANK_LINE.findall(piece.text, *span))
        found.append(Skipped(n_lines, piece.place(first.start()) if first else ""))
    return found[0], found[1]


def _select_columns(
    piece: Piece, rows: sp.csr_array, starts: np.ndarray, settings: Settings
) -> sp.csr_array:
    """Drop the unwanted values, and return the rest as canonical rows with narrow indices."""
    width = rows.shape[1] if settings.n_features is None else settings.n_features
    rows = select_columns(rows, width, settings.ignore_features)
    try:
        return as_csr(rows)
    except ValueError:  # the scanner has checked each value, but not their sums
        rows.sum_duplicates()
        row = np.searchsorted(rows.indptr, np.abs(rows.data).argmax(), side="right") - 1
        cause = "repeats an index whose values add up to more than float32 holds"
        raise _refusal(piece, starts[row], _LINE, cause) from None


def _row_number_column(rows: sp.csr_array) -> int | None:
    """Return the first or last column, if it gives nearly every row a whole number of its own."""
    if rows.shape[0] < _ROWS_TO_SUSPECT:
        return None
    has_values = np.diff(rows.indptr) > 0
    for positions in (rows.indptr[:-1][has_values], rows.indptr[1:][has_values] - 1):
        if len(positions):
            column = rows.indices[positions[-1]]
            values = rows.data[positions[rows.indices[positions] == column]]
            if len(np.unique(values)) >= 0.95 * rows.shape[0] and (values % 1 == 0).all():
                return int(column)
    return None


def _match(piece: Piece, position: int, extent: re.Pattern[bytes]) -> bytes:
    match = extent.match(piece.text, position, position + _SHOWN_BYTES + 1)
    return match.group() if match else b""


def _quote(piece: Piece, position: int, extent: re.Pattern[bytes]) -> str:
    text = _match(piece, position, extent)
    shown = text[:_SHOWN_BYTES].decode("utf-8", "replace") + "..." * (len(text) > _SHOWN_BYTES)
    return f"{piece.place(position)}: {shown!r}"


def _refusal(piece: Piece, position: int, extent: re.Pattern[bytes], cause: str) -> ValueError:
    text = _match(piece, position, extent).decode("utf-8", "surrogateescape")
    if re.search("[\x00\udc80-\udcff]", text[: _SHOWN_BYTES - 3]):
        cause = (
            "is not UTF-8 text; convert a UTF-16 or Latin-1 file to UTF-8, "
            "and give a compressed one its extension, or inflate it"
        )
    return ValueError(Message(_quote(piece, position, extent), " ", cause))
