"""A table of answers as a CSV, TSV or Parquet file, which is whole or not there at all."""

import csv
import io
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from fsspec.compression import compr
from fsspec.utils import infer_compression

from ..folders import Address, Folder, Options
from ..stores import already_there

_FORMAT = re.compile(r"\.(?:(?P<text>csv|tsv)(?P<packed>\.\w+)?|parquet)$", re.IGNORECASE)
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]\d+(\.\d+)?", re.ASCII)
_GROUP_BYTES = 2**24  # of a Parquet file's row groups


class AnswerFile:
    """Where answers will go. Raises now if they could not."""

    def __init__(
        self, place: Address, overwrite: bool, sources: Iterable[str] = (), options: Options = None
    ) -> None:
        address = os.fspath(place)
        self._file, self._compression = (
            Folder.to_write(address, options),
            infer_compression(address),
        )
        self._overwrite, self._n_guarded = overwrite, 0
        if any(map(self.is_at, sources)):
            raise ValueError(f"{address} is part of the input, which the answers never replace")
        named = _FORMAT.search(address)
        if not named or (named["packed"] and not self._compression):
            raise ValueError(f"{address} must end in .csv, .tsv or .parquet; or as in .csv.gz")
        self._separator = {"csv": ",", "tsv": "\t"}.get((named["text"] or "").lower())
        if self._file.fs.isdir(self._file.path):
            raise IsADirectoryError(f"{address} is a folder, and the answers are one file")
        if self._file.exists() and not overwrite:
            raise already_there(address)
        self._file.check_draftable()

    def is_at(self, path: str) -> bool:
        """Whether a path names this file, by whatever links."""
        with suppress(OSError):
            return self._file.is_local and os.path.samefile(path, self._file.path)
        return os.path.realpath(path) == os.path.realpath(self._file.path)

    def write(self, batches: Iterable[pa.Table], between: str | None = None) -> None:
        """Write one or more batches, in order. In text, `between` or "|" joins a cell's list."""
        with self._file.drafted(self._overwrite) as raw:
            if self._separator is None:
                _write_parquet(raw, iter(batches))
            else:
                packed = compr[self._compression](raw, mode="w")
                self._write_text(packed, batches, self._separator, between or "|")
        if self._n_guarded:
            warnings.warn(
                f"In {self._file.url}, {self._n_guarded:,} cell(s) got an apostrophe, so that no "
                "spreadsheet runs them as formulas. They no longer equal their source: for the "
                "exact values, write Parquet.",
                stacklevel=3,
            )

    def _write_text(
        self, file: IO[bytes], batches: Iterable[pa.Table], separator: str, between: str
    ) -> None:
        with io.TextIOWrapper(file, "utf-8", newline="") as text:
            writer = csv.writer(text, delimiter=separator)
            for number, batch in enumerate(batches):
                if number == 0:
                    writer.writerow(map(self._inert, batch.column_names))
                for some in batch.to_batches(max(2**16 // batch.num_columns, 1)):
                    columns = (self._cells(each, between) for each in some.columns)
                    writer.writerows(zip(*columns, strict=True))

    def _cells(self, column: pa.Array, between: str) -> Iterable[Any]:
        if pa.types.is_list(column.type):
            column = column.cast(pa.list_(pa.string()))
            if pc.any(pc.match_substring(column.flatten(), between)).as_py():
                raise ValueError(f"A label has {between!r} in it, which parts a set: write Parquet")
            column = pc.binary_join(column, between)
        if pa.types.is_string(column.type):
            return map(self._inert, column.fill_null("").to_pylist())
        return column.cast(pa.string()).to_pylist()  # a float32 in its fewest digits

    def _inert(self, text: str) -> str:
        """Behind an apostrophe, if a spreadsheet would run it as a formula."""
        if not _FORMULA.match(text) or _NUMBER.fullmatch(text):
            return text
        self._n_guarded += 1
        return f"'{text}"


def _write_parquet(file: IO[bytes], batches: Iterator[pa.Table]) -> None:
    held = [next(batches)]
    with pq.ParquetWriter(file, held[0].schema) as writer:
        for batch in batches:
            if sum(each.nbytes for each in held) > _GROUP_BYTES:
                writer.write_table(pa.concat_tables(held))
                held.clear()
            held.append(batch)
        writer.write_table(pa.concat_tables(held))
