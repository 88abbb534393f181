"""A table of answers as a CSV, TSV or Parquet file, which is whole or not there at all."""

import csv
import io
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from fsspec.compression import compr
from fsspec.utils import infer_compression

from ..._utils.messages import Argument, Message
from ..folders import DRAFT, Folder

_FORMAT = re.compile(r"\.(?:(?P<text>csv|tsv)(?P<packed>\.\w+)?|parquet)$", re.IGNORECASE)
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]\d+(\.\d+)?", re.ASCII)
_GROUP_BYTES = 2**24  # of a Parquet file's row groups


class AnswerFile:
    """Where answers will go. Raises now if they could not."""

    def __init__(self, address: str, overwrite: bool) -> None:
        self._file, self._compression = Folder.to_write(address), infer_compression(address)
        named = _FORMAT.search(address)
        if not named or (named["packed"] and not self._compression):
            raise ValueError(f"{address} must end in .csv, .tsv or .parquet; or as in .csv.gz")
        self._separator = {"csv": ",", "tsv": "\t"}.get((named["text"] or "").lower())
        if self._file.fs.isdir(self._file.path):
            raise IsADirectoryError(f"{address} is a folder, and the answers are one file")
        if self._file.exists() and not overwrite:
            raise FileExistsError(
                Message(
                    f"{address} already exists; pass ",
                    Argument("overwrite", True),
                    " to replace it",
                )
            )
        with self._draft() as draft:
            self._file.fs.pipe_file(draft, b"")

    @property
    def path(self) -> str:
        """As its file system names it."""
        return self._file.path

    def write(self, batches: Iterable[pa.Table], between: str | None = None) -> None:
        """Write one or more batches, in order. In text, `between` or "|" joins a cell's list."""
        with self._draft() as draft:
            with self._file.fs.open(draft, "wb") as raw:
                if self._separator is None:
                    _write_parquet(raw, iter(batches))
                else:
                    packed = compr[self._compression](raw, mode="w")
                    _write_text(packed, batches, self._separator, between or "|")
            self._file.fs.mv(draft, self.path)

    @contextmanager
    def _draft(self) -> Iterator[str]:
        draft = f"{self.path}.{uuid.uuid4().hex[:8]}{DRAFT}"
        try:
            yield draft
        except (FileNotFoundError, PermissionError) as error:
            if error.filename != draft:
                raise
            raise type(error)(f"{self._file.url} cannot be written: {error.strerror}") from None
        finally:
            with suppress(OSError):
                self._file.fs.rm_file(draft)


def _write_parquet(file: IO[bytes], batches: Iterator[pa.Table]) -> None:
    held = [next(batches)]
    with pq.ParquetWriter(file, held[0].schema) as writer:
        for batch in batches:
            if sum(each.nbytes for each in held) > _GROUP_BYTES:
                writer.write_table(pa.concat_tables(held))
                held.clear()
            held.append(batch)
        writer.write_table(pa.concat_tables(held))


def _write_text(file: IO[bytes], batches: Iterable[pa.Table], separator: str, between: str) -> None:
    with io.TextIOWrapper(file, "utf-8", newline="") as text:
        writer = csv.writer(text, delimiter=separator)
        for number, batch in enumerate(batches):
            if number == 0:
                writer.writerow(map(_inert, batch.column_names))
            for some in batch.to_batches(max(2**16 // batch.num_columns, 1)):
                writer.writerows(
                    zip(*(_cells(each, between) for each in some.columns), strict=True)
                )


def _cells(column: pa.Array, between: str) -> Iterable[Any]:
    if pa.types.is_list(column.type):
        column = column.cast(pa.list_(pa.string()))
        if pc.any(pc.match_substring(column.flatten(), between)).as_py():
            raise ValueError(f"A label has {between!r} in it, which parts a set: write Parquet")
        column = pc.binary_join(column, between)
    if pa.types.is_string(column.type):
        return map(_inert, column.fill_null("").to_pylist())
    return column.cast(pa.string()).to_pylist()  # a float32 in its fewest digits


def _inert(text: str) -> str:
    """Behind an apostrophe, if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
