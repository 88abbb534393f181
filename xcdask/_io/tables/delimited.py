"""CSV and TSV files, by the standard library's strict reader, with checks for what it lets pass."""

import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, product
from typing import Any, NamedTuple

from ..._utils.messages import Argument, Either, Message
from ..readers.lines import is_total
from ..readers.pieces import Piece
from .heading import find_columns, spelling
from .roles import MAX_ROW, Request

_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\0"  # for a table of one column: no file that gets here has it
_RULE = re.compile(r"[-:+ ]{6,}")  # under the heading of a database's export
_MOST_ABOVE = 30  # lines of titles and notes, above the heading
_NO_QUOTING = Either("quoting=False", "--no-quoting")
_IF_NO_HEADING = (
    " If it has no heading, name them all, as in ",
    Argument("heading", ["text", "label"]),
)


class Heading(NamedTuple):
    """The names of the columns."""

    names: Sequence[str]
    separator: str
    n_lines: int  # before the first row


def find_heading(text: str, request: Request) -> Heading:
    """The first line, with the first separator, that has the most of the wanted names.

    If none has any, it is the first with several cells, which is only good for a message.
    """
    lines = [*islice(io.StringIO(text[: 2**20], newline=""), 2 * _MOST_ABOVE)]
    if names := request.heading:  # texts hold commas far more often than tabs
        widths = {each: len(_first_rows(lines, each)[0][0]) for each in "\t,;|"}
        separator = max(widths, key=lambda each: (widths[each] == len(names), widths[each] > 1))
        return Heading(names, separator if len(names) > 1 else _NO_SEPARATOR, 0)
    wanted, merits = {*map(spelling, request.names)}, {}
    for line, separator in product(range(min(len(lines), _MOST_ABOVE + 1)), _SEPARATORS):
        (names, n_lines), (below, _) = _first_rows(lines[line:], separator)
        heading = Heading((*names,), separator if len(names) > 1 else _NO_SEPARATOR, line + n_lines)
        # A title may be the name of a column, but stands alone.
        is_wide = sum(bool(name.strip()) for name in names) > 1
        found = len(wanted.intersection(map(spelling, names)))
        merits[heading] = found, is_wide and (len(below) == len(names) or len(wanted) != 1)
    return max(merits, key=merits.__getitem__)


def _first_rows(lines: list[str], separator: str) -> list[tuple[list[str], int]]:
    """The first two that are not blank, each with the number of lines up to its end."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):
        return [*islice(chain(((r, reader.line_num) for r in reader if r), [([], 0)] * 2), 2)]
    return [([], 0)] * 2


class Rows:
    """The wanted cells of one file's rows. Give it each piece in turn, and then call `end`."""

    def __init__(self, first: Piece, request: Request) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))
        self._file, self._request = first.file, request
        names, self._separator, self._n_above = find_heading(first.text, request)
        self._places: dict[str, int] = {}
        self._take_heading(names)
        self.names = [*self._places]
        # No writer that doubles its quotation marks can put this in a file, but people type it.
        between = re.escape(self._separator)
        self._spaced = re.compile(rf'{between} +"(?!["{between}\r\n])')
        self._rest = first._replace(text="")  # the start of a row that goes on in the next piece
        self._n_empty, self._first_empty = 0, ""  # rows since the last one that had a value
        self._left_out, self._last_labelled = "", ([""], 0)

    def of(self, piece: Piece) -> Iterator[list[str]]:
        """Those that end in this piece."""
        request, text = self._request, piece.text
        if request.backslash_escapes:
            text = re.sub(r'\\(["\\])', lambda mark: '""' if mark[1] == '"' else "\\", text)
        first_line = self._rest.first_line if self._rest.text else piece.first_line
        text, self._rest = self._rest.text + text, piece._replace(text="")
        lines = io.StringIO(text, newline="").readlines()[self._n_above :]
        first_line, self._n_above, done, doubtful = first_line + self._n_above, 0, 0, []
        reader = csv.reader(
            lines,
            delimiter=self._separator,
            quoting=csv.QUOTE_NONE if request.quoting is False else csv.QUOTE_MINIMAL,
            skipinitialspace=bool(self._spaced.search(text)),
            strict=True,
        )
        try:
            for row in reader:
                yield from self._wanted(row, first_line + done)
                start, done = done, reader.line_num
                if done > start + 1 and self._could_be_rows(own := lines[start:done]):
                    doubtful += [(row, first_line + start)] * ("".join(own).count('"') < 4)
        except csv.Error as error:
            self._rest = Piece(self._file, first_line + done, "".join(lines[done:]))
            if "end of data" not in str(error) or len(self._rest.text) > MAX_ROW:
                raise self._bad_quote(is_long="expected after" not in str(error)) from None
        if doubtful and request.quoting is None:
            self._check_no_row_is_swallowed(lines[:done], doubtful)

    def end(self) -> None:
        """Check how the file ends."""
        if self._rest.text:
            raise self._bad_quote(is_long=False)
        if is_total(row := self._last_labelled[0]):
            place = f"{self._file}:{self._last_labelled[1]}"
            shown = self._separator.join(row)[:60]
            raise ValueError(f"{place}: the last row, {shown!r}, looks like a total: remove it")
        lost = self._left_out or (self._n_empty and self._keeps_empty and self._first_empty)
        if lost and not self._request.roles.label:
            warnings.warn(f"Empty rows get no answer: the first is {lost}", stacklevel=2)

    def _take_heading(self, names: Sequence[str]) -> None:
        request = self._request
        optional = [name for name in request.optional if name not in self._places]
        found = find_columns(request.names, names, self._file, optional, _IF_NO_HEADING)
        self._places = {name: found[name] for name in self._places or found}
        self._width, self._spellings = len(names), {*map(spelling, names)} - {""}
        self._named_at = [at for at, name in enumerate(names) if name.strip()][:2]
        self._label_at = [found[name] for name in request.roles.labels if name in found]
        # Where all columns are features, nothing else could show that an empty row is a row.
        features = {found.get(name) for name in (*request.text, *request.numbers)}
        self._keeps_empty = features >= {*range(len(names))}

    def _wanted(self, row: list[str], line: int) -> list[list[str]]:
        """Its cells if it is a row of data, after those of the empty rows that waited for one."""
        if not any(map(str.strip, row)):
            if self._width > 1 and len(row) != self._width:
                return []
            self._first_empty = self._first_empty if self._n_empty else f"{self._file}:{line}"
            if self._width > 1 or not row:  # which is as likely to be padding, if it comes last
                self._n_empty += 1
                return []
        if self._width > 1 and self._is_heading(row):
            self._take_heading([name.replace("\ufeff", "").strip('"') for name in row])
            return []
        if self._width > 1 and line < _MOST_ABOVE and _RULE.fullmatch("".join(row)):
            return []
        if len(row) != self._width:
            raise self._bad_width(row, line)
        if self._label_at and row[self._label_at[0]]:
            self._last_labelled = row, line
        cells = [[row[at] for at in self._places.values()]]
        if n_empty := self._n_empty:
            self._n_empty = 0
            if self._keeps_empty:
                return [[""] * len(self._places)] * n_empty + cells
            self._left_out = self._left_out or self._first_empty
        return cells

    def _is_heading(self, row: list[str]) -> bool:
        """As where files were joined: it names the wanted columns, in any order."""
        cells = (row[at] for at in self._named_at if at < len(row))
        if not any(len(cell) < 100 and _bare(cell) in self._spellings for cell in cells):
            return False
        found = self._spellings.intersection(map(_bare, row))
        return len(found) > 1 and found >= {*map(spelling, self._places)}

    def _could_be_rows(self, lines: list[str]) -> bool:
        return all(a.count(self._separator) == self._width - 1 or a.isspace() for a in lines)

    def _check_no_row_is_swallowed(self, lines: list[str], doubtful: list[Any]) -> None:
        """One stray mark at a cell's start, and a later one at a cell's end, make a valid file."""
        separator, width, quotes_nothing = self._separator, self._width, self._could_be_rows(lines)
        rows = csv.reader(lines, delimiter=separator)
        known = {(at, _shape(c)) for row in rows for at, c in enumerate(row) if 0 < len(c) < 200}
        only_two_marks = sum(line.count('"') for line in lines) == 2
        for row, line in doubtful:
            at, cell = next(each for each in enumerate(row) if re.search("[\r\n]", each[1]))
            parts = re.split(rf"\r\n?|\n|{re.escape(separator)}", cell)
            others = {(n % width, _shape(p)) for n, p in enumerate(parts, at) if n % width != at}
            if width == 1:  # where only a mark that stands for inches can tell
                is_stray = cell[-1].isdigit() and only_two_marks
            else:  # texts hold commas by chance, so those must also part what looks like cells
                is_long = len(parts) > width + 1 and all(shape for _, shape in others)
                is_like = others <= known or (quotes_nothing and bool(others & known or is_long))
                is_stray = any(shape for _, shape in others) and (separator == "\t" or is_like)
            if is_stray:
                raise ValueError(
                    Message(
                        f"{self._file}:{line}: the quotation mark before "
                        f"{parts[0][:30]!r} makes one cell of what look like rows. For rows, pass ",
                        _NO_QUOTING,
                        "; for one cell, ",
                        Argument("quoting", True),
                    )
                )

    def _bad_quote(self, is_long: bool) -> ValueError:
        row = f"{self._rest.place(0)}: the row {self._rest.text[:60].splitlines()[0]!r} "
        advice: list[Any] = ["If the file quotes nothing, pass ", _NO_QUOTING]
        if '\\"' in self._rest.text[:10_000] and not self._request.backslash_escapes:
            advice = ['If it writes a mark as \\", pass ', Argument("backslash_escapes", True)]
        if is_long:
            row += f"is longer than the limit of {MAX_ROW:,} characters, or "
        cause = (
            "has a cell that starts with a quotation mark, but does not end with one. Quote the "
            "whole cell, and double the marks inside it. "
        )
        return ValueError(Message(row, cause, *advice))

    def _bad_width(self, row: list[str], line: int) -> ValueError:
        advice: list[Any] = [f"Quote a cell that holds {self._separator!r}, and name every column."]
        if any(cell.endswith("\\") for cell in row) and not self._request.backslash_escapes:
            advice = ['If it writes a mark as \\", pass ', Argument("backslash_escapes", True)]
        elif len(row) < self._width:
            advice = ["Remove it if it is a note or a total, and quote a cell with a line break."]
        shown = f"{self._file}:{line}: the row {self._separator.join(row)[:60]!r}"
        counts = f" has {len(row)} cells, but the heading has {self._width}. "
        return ValueError(Message(shown, counts, *advice))


def _bare(cell: str) -> str:
    """A byte-order mark keeps the quotation marks after it from being taken for such."""
    return spelling(cell).strip('"')


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell.strip())
