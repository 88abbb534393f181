"""LIBSVM (SVMlight) files, parsed in parallel pieces into a temporary data store."""

import operator
import re
import warnings
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Literal, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.system import CPU_COUNT
from fsspec.core import OpenFile

from ..._utils.messages import Argument, Message
from .. import dataset
from ..folders import Address, Folder, Options
from ..groups import Record
from ..stores import Store, create_store
from ..temporary import TemporaryFolder
from .labels import INTEGER, WORD, as_numbers
from .parse import Settings, Summary, parse
from .pieces import Piece, find_files, read_pieces
from .scanner import MAX_INDEX

# "rows columns labels", as the Extreme Classification Repository's files begin.
_HEADER = re.compile(
    rb"(?:[ \t]*(?:#[^\n]*)?\n)*+[ \t]*(?P<header>(?P<rows>\d{1,18})[ \t]+(?P<columns>\d{1,18})"
    rb"[ \t]+\d+)[ \t]*(?:#[^\n]*)?\n"
)
_MAX_THREADS = 8  # one thread reads, and cannot feed more


class _Header(NamedTuple):
    quoted: str
    n_rows: int
    width: int


class _File(NamedTuple):
    path: str
    header: _Header | None
    pieces: list[Future[tuple[list[Record], Summary]]]


def read_svmlight(
    paths: Address | Iterable[Address],
    *,
    n_features: int | None = None,
    ignore_features: Iterable[int] | None = None,
    multilabel: Literal["error", "first"] = "error",
    labels: bool | Literal["text"] = True,
    storage_options: Options = None,
) -> tuple[da.Array, Any]:
    """Read LIBSVM files, once and now, into a temporary Zarr store behind two Dask arrays.

    A value's column is its index as written, so a file that counts from 1 has an empty column 0.
    The store is under Dask's `temporary-directory`, and goes when no array refers to it.

    Parameters
    ----------
    paths : path, fsspec URL or glob, or a list of them
        Compression is told by the extension.
    n_features : int, optional
        The number of columns; values in later ones are dropped. By default, the largest index + 1.
    ignore_features : list of int, optional
        Columns to leave empty.
    multilabel : "error" or "first"
        What to do with a row that has several labels.
    labels : bool or "text"
        If false, rows need no labels and y is None. If "text", numbers too stay as written.
    storage_options : dict, optional
        Passed to fsspec.

    Returns
    -------
    X : Dask array of shape (n_rows, n_features)
        Its chunks are float32 `scipy.sparse.csr_array`.
    y : Dask array of shape (n_rows,), or None
        Integers if every label is a whole number, floats if every one is a number, else strings.

    Raises
    ------
    ValueError
        For a malformed file, with its name, the line, the text and the cause.
    """
    settings = _settings(n_features, ignore_features, multilabel, labels)
    files = find_files(paths, storage_options)
    temporary = TemporaryFolder(prefix="xcdask-rows", private=True)
    try:
        with create_store(
            (temporary.folder / "rows.zarr").url, dataset.KIND, dataset.VERSION
        ) as store:
            parts, summaries, width = _gather(_parse_files(files, store.folder, settings))
            label_kind = _label_kind(summaries)
            store.contents.update(dataset.describe(parts, settings.n_features or width))
    except BaseException:
        temporary.close()
        raise
    column = max(summaries, key=lambda summary: summary.n_rows).row_number_column
    if column is not None:
        warnings.warn(
            Message(
                f"Column {column} looks like a row number, not a feature: it gives nearly every "
                "row a whole number of its own. Pass ",
                Argument("ignore_features", [column]),
                " to drop it.",
            ),
            stacklevel=2,
        )
    X, y = dataset.lazy_arrays(Store(temporary.kept_by(store.folder), store.contents))
    if labels and labels != "text" and label_kind != WORD:
        number_type = int if label_kind == INTEGER else float
        y = y.map_blocks(as_numbers, number_type, meta=np.empty(0, number_type))
    return X, y


def _settings(
    n_features: int | None, ignore_features: Iterable[int] | None, multilabel: str, labels: Any
) -> Settings:
    if n_features is not None and not 0 < operator.index(n_features) <= MAX_INDEX + 1:
        raise ValueError(
            Message(Argument("n_features"), f" must be from 1 to 2**62, not {n_features}")
        )
    ignored = [] if ignore_features is None else [*map(operator.index, ignore_features)]
    if not all(0 <= column <= MAX_INDEX for column in ignored):
        raise ValueError("ignore_features must hold column indices, from 0 to 2**62 - 1")
    if multilabel not in ("error", "first"):
        raise ValueError(f'multilabel must be "error" or "first", not {multilabel!r}')
    if labels not in (True, False, "text"):
        raise ValueError(f'labels must be True, False or "text", not {labels!r}')
    width = n_features and int(n_features)
    return Settings(width, np.array(ignored, np.int64), multilabel, bool(labels))


def _parse_files(files: list[OpenFile], folder: Folder, settings: Settings) -> list[_File]:
    """Read the files in this thread, while others parse and store a few pieces at a time."""
    n_threads = min(dask.config.get("num_workers", None) or CPU_COUNT, _MAX_THREADS)
    parsed = []
    running: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for file in files:
            header, pieces = None, []
            for piece in read_pieces(file):
                if piece.first_line == 1:
                    header, piece = _split_header(piece)
                pieces.append(pool.submit(_store_piece, piece, folder, settings))
                running.append(pieces[-1])
                if len(running) > n_threads + 1:
                    running.popleft().result()
            parsed.append(_File(file.path, header, pieces))
    return parsed


def _split_header(piece: Piece) -> tuple[_Header | None, Piece]:
    match = _HEADER.match(piece.text)
    if match is None:
        return None, piece
    quoted = f"{piece.place(match.start('header'))}: {match['header'].decode()!r}"
    rest = Piece(piece.file, 1 + match.group().count(b"\n"), piece.text[match.end() :])
    return _Header(quoted, int(match["rows"]), int(match["columns"])), rest


def _store_piece(piece: Piece, folder: Folder, settings: Settings) -> tuple[list[Record], Summary]:
    rows, labels, summary = parse(piece, settings)
    return dataset.write_parts(folder, rows, labels), summary


def _gather(files: list[_File]) -> tuple[list[Record], list[Summary], int]:
    """Check each file as a whole; return all the parts, their summaries and the width."""
    parts, summaries, width = [], [], 0
    for path, header, pieces in files:
        results = [piece.result() for piece in pieces]
        n_rows = sum(summary.n_rows for _, summary in results)
        if header and header.n_rows != n_rows:
            raise ValueError(
                f"{header.quoted} is a header that promises {header.n_rows} rows, "
                f"but the file has {n_rows}"
            )
        if n_rows == 0:
            raise ValueError(f"{path}: the file is empty: it has no rows")
        parts += [part for records, _ in results for part in records]
        summaries += [summary for _, summary in results if summary.n_rows]
        width = max(width, header.width if header else 0)
    if not any(summary.width for summary in summaries):
        raise ValueError(
            f"{summaries[0].first_row} has no index:value pair, and nor has any other row; "
            "this is not LIBSVM's `label index:value ...`"
        )
    return parts, summaries, max(width, *(summary.width for summary in summaries))


def _label_kind(summaries: list[Summary]) -> int:
    kind = max(summary.label_kind for summary in summaries)
    for summary in summaries:
        # A title or a footer would otherwise be an empty row, and turn all labels into strings.
        if summary.bare_word and kind != WORD:
            raise ValueError(
                f"{summary.bare_word} is a lone word among rows that have no words as labels; "
                "start the line with # if it is a comment"
            )
    return max(kind, *(summary.bare_kind for summary in summaries))
