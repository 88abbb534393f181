"""The files of a table, whatever their format, as batches of the columns that are wanted."""

import json
import re
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..._utils.messages import Argument, Message
from ..folders import Options
from ..readers.files import File, Readables, each_given, find_files, job_parts, plain_lines
from ..readers.pieces import Piece, read_pieces
from . import delimited, parquet
from .heading import find_columns, spelling
from .roles import BATCH_ROWS, MAX_ROW, Request

_PACKED = r"(\.(gz|bz2|xz|lzma|zip|zstd?|lz4|gzip|snappy))?(\?.*)?$"
_TABLE = re.compile(
    rf"\.((?P<parquet>parquet|parq|pq)|(?P<workbook>xlsx?|ods)|csv|tsv|tab|jsonl?|ndjson|part)"
    rf"{_PACKED}",
    re.IGNORECASE,
)
_TEXT = re.compile(rf"(/part-[^/.]*|\.txt){_PACKED}", re.IGNORECASE)
_HIDDEN = re.compile(r"(?i)/([.~]|_[^/.=]*(/|$)|(readme|licen[cs]e)(\.\w+)?$)")
_ASIDE = re.compile(r"/_(?![^/]*=)")
_COPY = r"(bak|backups?|copy( \(?\d+\)?)?|old|orig|tmp)"
_BACKUP = re.compile(rf"(?i)([ ._-]+\(?{_COPY}\)?(?=\.[^/]*$|$)|/{_COPY}(?=/[^/]*$)|copy of |~$)")
_FASTTEXT = "__label__"

Cells = dict[str, list[Any]]


class Batch(NamedTuple):
    """Some rows of a file, as a list of cells for each wanted column that they have."""

    file: str
    first_row: int  # counted from 1, without the heading or empty rows
    n_rows: int
    cells: Cells

    def place(self, row: int) -> str:
        """Where a row of the batch is, for a message."""
        return f"{self.file}, row {self.first_row + row:,} of the data"


def find_tables(paths: Readables, options: Options = None) -> list[File]:
    """Expand paths, URLs, globs and folders. Their files come by name, with 2 before 10."""
    tables = []
    for each in each_given(paths):
        files = find_files(each, options, _tables_in)
        kept = _without_backups([file.name for file in files])
        tables += sorted((file for file in files if file.name in kept), key=_natural_order)
    return tables or find_files([], options)


def is_table(file: File) -> bool:
    """Whether it is named as tables are."""
    return bool(_TABLE.search(file.name))


def read_heading(file: File, request: Request) -> list[str]:
    """The names of the columns, as far as they can be told with none to look for."""
    if _is_parquet(file):
        with parquet.opened(file) as (opened, _):
            return opened.schema_arrow.names
    first = next(_pieces(file, request), Piece(file.name, 1, "\n"))
    if parse := _line_parser(first, request):
        return [*dict.fromkeys(chain.from_iterable(islice(parse(first), 1000)))]
    return [*delimited.find_heading(first.text, request).names]


def read_batches(file: File, request: Request) -> Iterator[Batch]:
    """Read a file once, a few megabytes at a time. Cells that are text stay as they are written."""
    # Spark and Dask keep a partition's column in the name of its folder.
    keys = {spelling(unquote(k)): v for k, v in re.findall(r"([^/=]+)=([^/]*)(?=/)", file.below)}
    constants = {name: keys[spelling(name)] for name in request.names if spelling(name) in keys}
    request, row = request._replace(optional=[*request.optional, *constants]), 1
    read = parquet.batches if _is_parquet(file) else _text_batches
    for cells in read(file, request):
        n_rows = len(next(iter(cells.values())))
        for name, value in constants.items():
            is_null = value == "__HIVE_DEFAULT_PARTITION__"
            cells.setdefault(name, [None if is_null else unquote(value)] * n_rows)
        yield Batch(file.name, row, n_rows, cells)
        row += n_rows


def _natural_order(file: File) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(40), file.name)


def _tables_in(folder: str, paths: list[str]) -> list[str]:
    """Without what Spark, Dask and editors keep beside them."""
    inside = {path: "/" + path.removeprefix(folder).lstrip("/") for path in paths}
    if any(path.endswith(".metadata.json") for path in paths):
        raise ValueError(
            f"{folder} is an Iceberg table, with deleted rows too: export the live ones"
        )
    shown = _without_backups([path for path in paths if not _HIDDEN.search(inside[path])])
    is_table = {
        p: (_TABLE.search(p) or _TEXT.search(p)) and not _ASIDE.search(inside[p]) for p in shown
    }
    tables, others = ([p for p in shown if bool(is_table[p]) == kind] for kind in (True, False))
    if tables and others:
        warnings.warn(f"Not named as tables are, so not read: {_few(others)}", stacklevel=2)
    return tables or job_parts(folder, paths)


def _without_backups(paths: list[str]) -> dict[str, None]:
    """A backup is named after another of the files."""
    given = {*paths}
    backups = [
        path for path in paths if (first := _BACKUP.sub("", path)) != path and first in given
    ]
    if backups:
        warnings.warn(f"Named as backups are, so not read: {_few(backups)}", stacklevel=2)
    return dict.fromkeys(path for path in paths if path not in backups)


def _few(paths: list[str]) -> str:
    return ", ".join(paths[:3]) + f" and {len(paths) - 3:,} more" * (len(paths) > 3)


def _is_parquet(file: File) -> bool:
    named = _TABLE.search(file.name)
    if named and named["workbook"]:
        raise ValueError(f"{file.name} is a workbook: save its sheet as CSV, in UTF-8")
    return bool(named and named["parquet"])


def _pieces(file: File, request: Request) -> Iterator[Piece]:
    for piece in read_pieces(file, MAX_ROW, request.encoding):
        text = piece.text
        stray = None if text.isascii() else re.search("[\udc80-\udcff]", text)
        if not stray and "\0" not in text:
            yield piece
            continue
        is_wide = (
            bool(re.match("\udcff\udcfe|\udcfe\udcff|.{0,3}\0", text)) and piece.first_line == 1
        )
        flag = Argument("encoding", "utf-16" if is_wide else "cp1252")
        cause: Any = f"is not {request.encoding.upper()} text. Name its encoding, as in ", flag
        if text.startswith(("PAR1", "ARROW1")):
            cause = ["is not text: save the table as Parquet, with a name that ends in .parquet"]
        elif not (stray or is_wide):
            cause = ["holds a zero byte (NUL), as damaged files do: remove it"]
        place = piece.place(stray.start() if stray else text.index("\0"))
        raise ValueError(Message(f"{place}: this line ", *cause))


def _text_batches(file: File, request: Request) -> Iterator[Cells]:
    pieces = _pieces(file, request)
    first = next(pieces, None)
    if first is None or not first.text.strip():  # as a job's part that got no rows
        return
    pieces = chain([first], pieces)
    if parse := _line_parser(first, request):
        yield from _keyed_batches(map(parse, pieces), request, file.name)
        return
    rows = delimited.Rows(first, request)
    for some in chain.from_iterable(map(_batched, map(rows.of, pieces))):
        yield dict(zip(rows.names, map(list, zip(*some, strict=True)), strict=True))
    rows.end()


def _batched(rows: Iterator[Any]) -> Iterator[list[Any]]:
    return iter(lambda: [*islice(rows, BATCH_ROWS)], [])


def _line_parser(first: Piece, request: Request) -> Callable[[Piece], Iterator[Any]] | None:
    """For the formats in which each line names its own columns."""
    if request.heading:
        return None
    if re.match(r'\s*(\[\s*)?\{\s*["}]', first.text) or re.search(r"\.(nd)?jsonl?$", first.file):
        # With numbers as they are written. pyarrow and pandas would round 1.10 and long ids.
        return partial(_records, json.JSONDecoder(parse_int=str, parse_float=str).decode)
    return partial(_records, _fasttext) if first.text.lstrip().startswith(_FASTTEXT) else None


def _fasttext(line: str) -> dict[str, Any]:
    words = line.split()
    labels = [word.removeprefix(_FASTTEXT) for word in words if word.startswith(_FASTTEXT)]
    text = " ".join(word for word in words if not word.startswith(_FASTTEXT))
    return {"text": text, "label": labels if len(labels) > 1 else "".join(labels)}


def _records(decode: Callable[[str], Any], piece: Piece) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(plain_lines(piece.text).split("\n"), piece.first_line):
        if line := line.lstrip("\ufeff").strip():
            try:
                record = decode(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise ValueError(
                    f"{piece.file}:{number}: {line[:40]!r} is not a whole JSON object. "
                    "JSON Lines has one object on each line, with no comma after it."
                )
            yield record


def _keyed_batches(pieces: Iterator[Any], request: Request, file: str) -> Iterator[Cells]:
    """A line without a key has an empty cell. Only a column of texts must be in every file."""
    spelled, seen = lru_cache(2**12)(spelling), dict[str, None]()
    for records in chain.from_iterable(map(_batched, pieces)):
        keys, cells = dict.fromkeys(chain.from_iterable(records)), {}
        seen |= keys if len(seen) < 1000 else {}
        for name in request.names:
            if like := [key for key in keys if spelled(key) == spelled(name)]:
                like.sort(key=name.__ne__)
                seen[like[0]] = None
                cells[name] = [next((r[k] for k in like if k in r), None) for r in records]
        yield cells or {"": [None] * len(records)}
    if not {*map(spelling, request.text)} & {*map(spelling, seen)}:
        find_columns(request.text, [*seen], file, request.optional)
