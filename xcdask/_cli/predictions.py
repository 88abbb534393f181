"""Predictions as lines of text or as a table in a file, a few chunks at a time."""

import re
from collections.abc import Iterator
from typing import Any

import dask
import dask.array as da
import numpy as np
import pyarrow as pa
import typer
from tqdm import tqdm

from .._io.chunks import aligned, as_array
from .._io.folders import Folder
from .._io.lazy import delayed_chunks
from .._io.tables.answers import AnswerFile
from .._io.tables.files import find_tables
from .._io.tables.store import Table
from .._runtime.workers import current_client, total_threads
from .._utils.labels import coded
from .data import one_store
from .messages import one_line


def answer_file(address: str, overwrite: bool, data: list[str]) -> AnswerFile:
    """Raises now, and not after the rows have been scored, if they could not be written there."""
    if not one_store(data) and Folder(address).path in (file.name for file in find_tables(data)):
        raise ValueError(f"{address} is part of DATA, which the answers never replace")
    return AnswerFile(address, overwrite)


def print_predictions(
    labels: da.Array, scores: da.Array, with_scores: bool, progress: bool
) -> None:
    """On standard output, with a bar on standard error if `progress`."""
    with tqdm(total=labels.shape[0], unit=" rows", disable=not progress, leave=False) as bar:
        for n_rows, text in as_text(labels, scores, with_scores):
            bar.clear()  # the lines may be going to the same terminal
            typer.echo(text.encode(), nl=False)  # UTF-8 as in the files, whatever the locale
            bar.update(n_rows)


def write_predictions(
    file: AnswerFile, ranked: dict[str, da.Array], table: Table | None, progress: bool
) -> None:
    """The table's ids; and for each rank, a column of each (rows, k) array, such as `label_1`."""
    arrays, id_name = [*map(as_array, ranked.values())], table and table.roles.id
    if table and id_name:
        if re.fullmatch(rf"({'|'.join(ranked)})_\d+", id_name):
            raise ValueError(f"The answers have a column {id_name!r} of their own: rename the ids")
        id_type = pa.int64() if table.has_integer_ids else pa.string()
        arrays.append(aligned(table.ids, arrays[0], "ids"))

    def batches() -> Iterator[pa.Table]:
        for chunks in _in_order(*arrays):
            columns = {id_name: pa.array(chunks[-1], pa.string()).cast(id_type)} if id_name else {}
            for rank in range(chunks[0].shape[1]):
                for name, chunk in zip(ranked, chunks, strict=False):
                    columns[f"{name}_{rank + 1}"] = pa.array(chunk[:, rank])
            yield pa.table(columns)
            bar.update(len(chunks[0]))

    with tqdm(total=arrays[0].shape[0], unit=" rows", disable=not progress, leave=False) as bar:
        file.write(batches())


def as_text(labels: da.Array, scores: da.Array, with_scores: bool) -> Iterator[tuple[int, str]]:
    """Yield the number of rows in each chunk and their lines, in order. Tabs part the fields."""
    for best, values in _in_order(as_array(labels), scores):
        yield len(best), _lines(best, values if with_scores else None)


def _in_order(*arrays: Any) -> Iterator[tuple[np.ndarray, ...]]:
    """The matching chunks of some arrays."""
    if current_client():  # or each batch would send the model again
        arrays = dask.persist(*arrays, optimize_graph=False)
    chunks, step = list(zip(*map(delayed_chunks, arrays), strict=True)), total_threads()
    for start in range(0, len(chunks), step):
        yield from dask.compute(*chunks[start : start + step])


def _lines(labels: np.ndarray, scores: np.ndarray | None) -> str:
    distinct, codes = coded(labels)
    # A backslash is doubled, so that an escape can be told from the same letters in a label.
    names = [one_line(str(label).replace("\\", "\\\\")) for label in distinct.tolist()]
    fields = np.array(names, object)[codes]
    if scores is not None:
        fields = fields + np.char.mod("\t%.6g", scores).astype(object)
    return "".join("\t".join(row) + "\n" for row in fields.tolist())
