"""CSV and TSV files, cut between rows into pieces that pyarrow parses."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain, product
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._utils.messages import Argument, Message
from ..readers.pieces import Piece
from .heading import spelling

SEPARATORS = ",\t;|"
_MOST_ABOVE = 30  # lines of titles and notes, above the heading
_LONGEST_ROW = 2**25  # bytes
_QUOTED = rb'"(?:[^"]++|"")*+"'


class Heading(NamedTuple):
    """The line that names the columns."""

    names: list[str]
    separator: str
    line: int  # counted from 0


def find_heading(first: Piece, wanted: Sequence[str]) -> Heading:
    """The first line, with the first separator, that has the most of the wanted names.

    If none has any, it is the one with the most cells, which is only good for a message.
    """
    lines = first.text[: 2**20].decode("utf-8", "replace").split("\n")[: _MOST_ABOVE + 1]
    spellings, headings = {*map(spelling, wanted)}, [Heading([], ",", 0)]
    for line, separator in product(range(len(lines)), SEPARATORS):
        with suppress(csv.Error):
            rest = (f"{each}\n" for each in lines[line:])
            names = next(csv.reader(rest, delimiter=separator, skipinitialspace=True))
            headings.append(Heading(names, separator, line))

    def merit(heading: Heading) -> tuple[int, int]:
        found = len(spellings.intersection(map(spelling, heading.names)))
        named = sum(bool(name.strip()) for name in heading.names)
        return found, min(named, 2)  # a title may be the name of a column, but stands alone

    return max(headings, key=merit)


def read_rows(pieces: Iterator[Piece], heading: Heading, quoting: bool) -> Iterator[pa.Table]:
    """Every column as text, without the rows that are empty or repeat the heading."""
    first = next(pieces)
    n_lines = heading.line + 1 + "".join(heading.names).count("\n")
    below = Piece(first.file, n_lines + 1, b"".join(first.text.split(b"\n", n_lines)[n_lines:]))
    pieces = chain([below], pieces)
    for piece in _whole_rows(pieces, heading.separator) if quoting else pieces:
        if piece.text:
            yield _with_content(_parse(piece, heading, quoting), heading)


def _whole_rows(pieces: Iterator[Piece], separator: str) -> Iterator[Piece]:
    """Cut outside quotes. pyarrow would let a stray mark swallow the rows up to the next one."""
    between = re.escape(separator).encode() + rb"\n"
    cells = rb'(?:[^"\n]++|(?<=[^%s])"|%s(?=[%s]))*+' % (between, _QUOTED, between)
    rows, row, closed = map(re.compile, (rb"(?:%s\n)*+" % cells, cells, _QUOTED))
    rest = None
    for piece in pieces:
        if rest:
            piece = rest._replace(text=rest.text + piece.text)
        text, rest = piece.text, None
        end = _end(rows, text, 0) if b'"' in text else len(text)
        if end < len(text):
            mark = _end(row, text, end)
            if closed.match(text, mark) or len(text) - end > _LONGEST_ROW:
                raise _stray_quote(piece, mark)
            rest = Piece(piece.file, piece.first_line + text.count(b"\n", 0, end), text[end:])
        yield piece._replace(text=text[:end])
    if rest:
        raise _stray_quote(rest, _end(row, rest.text, 0))


def _end(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    return match.end() if (match := pattern.match(text, start)) else start


def _stray_quote(piece: Piece, mark: int) -> ValueError:
    start = piece.text[mark : mark + 30].partition(b"\n")[0].decode("utf-8", "replace")
    return ValueError(
        Message(
            f"{piece.place(mark)}: the cell {start!r} starts with a quotation mark, but does not "
            "end with one. Quote the whole cell, and double the marks inside it; or, if the file "
            "quotes nothing, pass ",
            Argument("no_quoting", True),
        )
    )


def _parse(piece: Piece, heading: Heading, quoting: bool) -> pa.Table:
    names, refused = [str(at) for at in range(len(heading.names))], []

    def skip_if_empty(row: Any) -> str:
        if not row.text.replace(heading.separator, "").strip():
            return "skip"
        refused.append(row)
        return "error"

    try:
        return pyarrow.csv.read_csv(
            pa.py_buffer(piece.text),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(piece.text) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=heading.separator,
                quote_char='"' if quoting else False,
                newlines_in_values=True,
                invalid_row_handler=skip_if_empty,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not refused:
            raise ValueError(f"{piece.file}: {error}") from None
        row = refused[0]
        place = piece.place((b"\n" + piece.text).find(f"\n{row.text}\n".encode()))
        advice = f"Quote a cell that holds {heading.separator!r}."
        if row.actual_columns < len(names):
            advice = "Remove it if it is a note or a total, and quote a cell that has a line break."
        raise ValueError(
            f"{place}: the row {row.text[:60]!r} has {row.actual_columns} cells, but the heading "
            f"has {len(names)}. {advice}"
        ) from None


def _with_content(table: pa.Table, heading: Heading) -> pa.Table:
    cells = [pc.utf8_trim(column, " \t\n\xa0\ufeff") for column in table.columns]
    empty = reduce(pc.and_, (pc.equal(column, "") for column in cells))
    names = (name.strip() for name in heading.names)
    repeated = reduce(pc.and_, map(pc.equal, cells, names))
    # In a table of one column, a text may well equal the heading.
    return table.filter(pc.invert(pc.or_(empty, repeated) if len(cells) > 1 else empty))
