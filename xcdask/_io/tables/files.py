"""CSV, TSV, JSON Lines and Parquet files, as batches of the columns that are wanted."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.compression import compr

from ..readers.files import TextFile, find_files
from ..readers.pieces import PIECE_LENGTH, Piece, read_pieces
from . import delimited
from .heading import find_columns, spelling

_TABLE = re.compile(
    r"\.(?:(?P<parquet>parquet|parq|pq)|(?P<workbook>xlsx?|ods)|csv|tsv|tab|jsonl?|ndjson|part)"
    r"(\.\w{2,6})?(\?.*)?$",
    re.IGNORECASE,
)
_MOST_ROWS = 2**13  # of a Parquet file at once: its sizes may be those of a dictionary's codes


class Batch(NamedTuple):
    """Some rows of a file, as a list of cells for each wanted column that it has."""

    file: str
    first_row: int  # counted from 1, without the heading or empty rows
    cells: dict[str, list[Any]]

    def place(self, row: int) -> str:
        """Where a row of the batch is, for a message."""
        return f"{self.file}, row {self.first_row + row:,} of the data"


class Wanted(NamedTuple):
    """The columns to read."""

    required: Sequence[str]
    optional: Sequence[str] = ()

    def places(self, heading: Sequence[str], table: str) -> dict[str, int]:
        """Where each is in a heading."""
        spellings = {*map(spelling, heading)}
        names = [*self.required, *(name for name in self.optional if spelling(name) in spellings)]
        return dict(zip(names, find_columns(names, heading, table), strict=True))


def find_tables(addresses: Iterable[str]) -> list[TextFile]:
    """Expand paths, URLs, globs and folders. Their files come by name, with 2 before 10."""
    files = []
    for address in addresses:
        found = find_files([sys.stdin.buffer] if address == "-" else _tables_in(address), None)
        files += sorted(found, key=lambda file: re.sub(r"\d+", _padded, file.name))
    return files


def is_table(file: TextFile) -> bool:
    """Whether it is named as tables are."""
    return bool(_TABLE.search(file.name))


def read_heading(file: TextFile) -> list[str]:
    """The names of the columns, as far as they can be told with none to look for."""
    if _is_parquet(file):
        with _open_parquet(file) as parquet:
            return parquet.schema_arrow.names
    first = next(_pieces(file))
    return _keys(_objects(first)) if _is_json(first) else delimited.find_heading(first, ()).names


def read_batches(file: TextFile, wanted: Wanted, quoting: bool = True) -> Iterator[Batch]:
    """Read a file once, a few megabytes at a time. Cells that are text stay as they are written."""
    row = 1
    for cells in _parquet(file, wanted) if _is_parquet(file) else _text(file, wanted, quoting):
        if n_rows := len(next(iter(cells.values()))):
            yield Batch(file.name, row, cells)
            row += n_rows


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(40)


def _tables_in(address: str) -> list[str]:
    """Those of a folder, without what Spark, Dask and editors keep beside them."""
    filesystem, folder = fsspec.url_to_fs(address)
    if address.startswith("http") or not filesystem.isdir(folder):
        return [address]
    paths = filesystem.find(folder)
    tables = [path for path in paths if _TABLE.search(path)]
    tables = [path for path in tables if not re.search(r"/[._~]", path[len(folder) :])]
    if not tables or any("/_temporary/" in path[len(folder) :] for path in paths):
        return [address]  # a job's part-* files, or an error that says what is wrong
    return [*map(filesystem.unstrip_protocol, tables)]


def _is_parquet(file: TextFile) -> bool:
    named = _TABLE.search(file.name)
    if named and named["workbook"]:
        raise ValueError(f"{file.name} is a workbook: save its sheet as CSV, in UTF-8")
    return bool(named and named["parquet"])


@contextmanager
def _open_parquet(file: TextFile) -> Iterator[pq.ParquetFile]:
    with file.open_raw() as raw:
        is_plain = raw.read(4) == b"PAR1"  # a name such as a.parquet.gz often means its pages
        raw.seek(0)
        source = raw if is_plain else compr[file.compression](raw, mode="r")
        try:  # with a buffer, or a whole row group would be read at once
            yield pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False)
        except (pa.ArrowInvalid, EOFError) as error:
            raise ValueError(f"{file.name} cannot be read as Parquet: {error}") from None


def _parquet(file: TextFile, wanted: Wanted) -> Iterator[dict[str, list[Any]]]:
    with _open_parquet(file) as parquet:
        heading = parquet.schema_arrow.names
        names = {name: heading[at] for name, at in wanted.places(heading, file.name).items()}
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        row_bytes = max((g.total_byte_size // max(g.num_rows, 1) for g in groups), default=0)
        n_rows = min(PIECE_LENGTH // (row_bytes + 1) + 1, _MOST_ROWS)
        for batch in parquet.iter_batches(n_rows, columns=[*{*names.values()}], use_threads=False):
            yield {name: _cells(batch.column(column)) for name, column in names.items()}


def _cells(column: pa.Array) -> list[Any]:
    if pa.types.is_nested(column.type):  # vectors, as arrays: lists take eight times the memory
        return list(column.to_numpy(zero_copy_only=False))
    return column.to_pylist()


def _pieces(file: TextFile) -> Iterator[Piece]:
    n_pieces = 0
    for piece in read_pieces(file):
        try:
            fault = piece.text.index(b"\0") if "\0" in piece.text.decode() else None
        except UnicodeDecodeError as error:
            fault = error.start
        if fault is not None:
            advice = "save the file as UTF-8"
            if piece.text.startswith(b"PAR1"):
                advice = "if the file is Parquet, end its name with .parquet"
            raise ValueError(f"{piece.place(fault)}: this line is not UTF-8 text: {advice}")
        n_pieces += 1
        yield piece
    if not n_pieces:
        raise ValueError(f"{file.name} is empty")


def _text(file: TextFile, wanted: Wanted, quoting: bool) -> Iterator[dict[str, list[Any]]]:
    first = next(pieces := _pieces(file))
    pieces = chain([first], pieces)
    if _is_json(first):
        yield from _json_lines(pieces, wanted, file.name)
        return
    heading = delimited.find_heading(first, [*wanted.required, *wanted.optional])
    places = wanted.places(heading.names, file.name)
    for table in delimited.read_rows(pieces, heading, quoting):
        yield {name: table.column(at).to_pylist() for name, at in places.items()}


def _is_json(first: Piece) -> bool:
    return bool(re.match(rb'\s*(\[\s*)?\{\s*["}]', first.text))


def _json_lines(
    pieces: Iterator[Piece], wanted: Wanted, file: str
) -> Iterator[dict[str, list[Any]]]:
    """The columns are the keys of the first piece. A line without one of them has an empty cell."""
    keys: dict[str, str] = {}
    for piece in pieces:
        objects = _objects(piece)
        if not keys:
            heading = _keys(objects)
            keys = {name: heading[at] for name, at in wanted.places(heading, file).items()}
        known = {spelling(key): key for key in keys.values()}
        for key in {*_keys(objects)} - {*keys.values()}:
            if (other := known.get(spelling(key))) and any(
                key in each and other not in each for each in objects
            ):
                raise ValueError(f"{file} has {other!r} in some lines, and {key!r} in others")
        yield {name: [each.get(key) for each in objects] for name, key in keys.items()}


def _keys(objects: list[dict[str, Any]]) -> list[str]:
    return [*dict.fromkeys(chain.from_iterable(objects))]


def _objects(piece: Piece) -> list[dict[str, Any]]:
    """With numbers as they are written. pyarrow and pandas would round 1.10 and long ids."""
    decode, objects = json.JSONDecoder(parse_int=str, parse_float=str).decode, []
    for number, line in enumerate(piece.text.decode().split("\n"), piece.first_line):
        if not line.strip():
            continue
        try:
            objects.append(decode(line))
        except (ValueError, RecursionError):
            objects.append(None)
        if not isinstance(objects[-1], dict):
            raise ValueError(
                f"{piece.file}:{number}: {line[:40]!r} is not a whole JSON object. "
                "JSON Lines has one object on each line, with no comma after it."
            )
    return objects
