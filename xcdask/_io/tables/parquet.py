"""Parquet files, in batches whose size is known before they are inflated."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..._utils.memory import limit_for
from ..._utils.messages import Argument, Message
from ..readers.files import File
from ..readers.pieces import PIECE_LENGTH
from .heading import find_columns
from .roles import BATCH_ROWS, MAX_ROW, Request

_PAGE_COPIES = 6  # pyarrow holds a dictionary and a page, each as stored, inflated and decoded


@contextmanager
def opened(file: File) -> Iterator[tuple[pq.ParquetFile, IO[bytes]]]:
    """The file, and its bytes."""
    with file.open_raw() as raw:
        is_plain = raw.read(4) == b"PAR1"  # a name such as a.parquet.gz often means its pages
        raw.seek(0)
        source = raw if is_plain else file.inflated(raw)
        try:  # with a buffer, or a whole row group would be read at once
            yield pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False), source
        except (pa.ArrowInvalid, EOFError, IndexError, OSError) as error:
            raise ValueError(f"{file.name} cannot be read as Parquet: {error}") from None


def batches(file: File, request: Request) -> Iterator[dict[str, list[Any]]]:
    """The cells of the wanted columns, a few megabytes at a time."""
    limit = limit_for(request.memory_limit)
    with file.open_raw() as raw:
        if not raw.read(1):  # as a job's part that got no rows
            return
    with opened(file) as (parquet, source):
        heading = parquet.schema_arrow.names
        places = find_columns(request.names, heading, file.name, request.optional)
        columns = {name: heading[at] for name, at in places.items()}
        cells: dict[str, list[Any]] = {name: [] for name in columns}
        size = n_rows = 0
        for group in range(parquet.num_row_groups):
            longest = _longest_row(parquet.metadata.row_group(group), columns, source, limit)
            if _PAGE_COPIES * longest > limit:
                raise _too_large(f"{file.name} has a page or a row of {longest / 1e6:,.0f} MB")
            at_once = min(max(limit // 8 // longest, 1), BATCH_ROWS)
            read = parquet.iter_batches(at_once, [group], [*{*columns.values()}], False)
            for piece, more in (each for batch in read for each in _in_pieces(batch, file.name)):
                for name, column in columns.items():
                    cells[name] += _listed(piece[column], name in request.numbers)
                size, n_rows = size + more, n_rows + len(piece)
                if size > PIECE_LENGTH or n_rows >= BATCH_ROWS:
                    yield cells
                    cells, size, n_rows = {name: [] for name in columns}, 0, 0
        if n_rows:
            yield cells


def _too_large(what: str) -> ValueError:
    cause = f"{what}, which must be inflated whole, and is too much for "
    advice = f". A row may have {MAX_ROW:,} bytes. If none has more, write smaller row groups."
    return ValueError(Message(cause, Argument("memory_limit"), advice))


def _longest_row(group: Any, columns: dict[str, str], source: IO[bytes], limit: int) -> int:
    """A bound, in bytes: no value is longer than its page, though many rows may share it."""
    longest = 1
    for chunk in map(group.column, range(group.num_columns)):
        if any(f"{chunk.path_in_schema}.".startswith(f"{name}.") for name in columns.values()):
            size = chunk.total_uncompressed_size if chunk.physical_type == "BYTE_ARRAY" else 0
            if size > limit // 512:  # which is too loose a bound
                size = max(_page_sizes(chunk, source), default=size)
            longest += size + 8 * chunk.num_values // max(group.num_rows, 1)
    return longest


def _page_sizes(chunk: Any, source: IO[bytes]) -> Iterator[int]:
    """As inflated. pyarrow does not give them, but they are field 2 of each page's header."""
    start = min(filter(None, [chunk.data_page_offset, chunk.dictionary_page_offset]), default=0)
    at = start
    while at < start + chunk.total_compressed_size:
        source.seek(at)
        _, inflated, stored, *_ = _thrift_struct(source)
        at = source.tell() + max(stored, 0)
        yield inflated


def _thrift_struct(source: IO[bytes]) -> list[int]:
    """The numbers among its fields, in Thrift's compact protocol. A header has no lists."""
    numbers = []
    while field := source.read(1)[0]:
        if field < 16:  # its id follows
            _varint(source)
        if (kind := field & 15) in (4, 5, 6):
            numbers.append(_varint(source) >> 1)
        elif kind == 8:
            source.seek(_varint(source), 1)
        elif kind == 12:
            _thrift_struct(source)
    return numbers


def _varint(source: IO[bytes]) -> int:
    byte = source.read(1)[0]
    return byte if byte < 128 else byte - 128 + (_varint(source) << 7)


def _in_pieces(batch: pa.RecordBatch, file: str) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Each with the size of its cells."""
    if (size := sum(map(_size, batch.columns))) > MAX_ROW and len(batch) == 1:
        raise ValueError(f"{file} has a row of {size:,} bytes, over the limit of {MAX_ROW:,}")
    if size <= PIECE_LENGTH or len(batch) == 1:
        yield batch, size
    else:
        yield from _in_pieces(batch[: len(batch) // 2], file)
        yield from _in_pieces(batch[len(batch) // 2 :], file)


def _size(column: pa.Array) -> int:
    """Rows may share a text in Arrow, but each gets a copy of it in Python."""
    if pa.types.is_dictionary(column.type) and re.search("string|binary", str(column.type)):
        return pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0
    if hasattr(column.type, "value_field"):
        return _size(column.flatten())
    return (column.cast(pa.large_binary()) if "_view" in str(column.type) else column).nbytes


def _listed(column: pa.Array, is_numbers: bool) -> list[Any]:
    if is_numbers and pa.types.is_nested(column.type):  # lists take eight times the memory
        return list(column.to_numpy(zero_copy_only=False))
    is_short = not is_numbers and re.search(r"\bfloat\b", str(column.type))
    return [*map(_in_fewest_digits, column.to_pylist())] if is_short else column.to_pylist()


def _in_fewest_digits(cell: Any) -> Any:
    """The code 1.1 is 1.100000023841858 in float32."""
    if isinstance(cell, list):
        return [*map(_in_fewest_digits, cell)]
    return float(str(np.float32(cell))) if isinstance(cell, float) and cell % 1 else cell
