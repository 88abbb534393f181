"""Tables of results on standard output: a line for each row, with tabs between its fields."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import pyarrow as pa
import typer

from .messages import one_line


def print_rows(batches: Iterable[pa.Table]) -> None:
    """In UTF-8 as in the files, whatever the locale."""
    for batch in batches:
        rows = zip(*map(_fields, batch.columns, batch.column_names), strict=True)
        typer.echo("".join("\t".join(row) + "\n" for row in rows).encode(), nl=False)


def _fields(column: pa.ChunkedArray, name: str) -> list[str]:
    values = column.to_pylist()
    if pa.types.is_list(column.type):
        return ["\t".join(map(_label, labels)) for labels in values]
    if pa.types.is_float32(column.type):
        return ["" if value is None else f"{value:.6g}" for value in values]
    if name == "remembered":
        return [name * value for value in values]
    return ["" if value is None else _label(value) for value in values]


@lru_cache(2**16, typed=True)
def _label(label: Any) -> str:
    # A backslash is doubled, so that an escape can be told from the same letters in a label.
    return one_line(str(label).replace("\\", "\\\\"))
