"""LIBSVM (SVMlight) files, parsed in parallel pieces into a temporary data store."""

import operator
import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Literal

import dask
import dask.array as da
import numpy as np
from dask.system import CPU_COUNT

from ..._utils.messages import Argument, Message
from .. import dataset
from ..chunks import as_array
from ..folders import Folder, Options
from ..lazy import mapped
from ..stores import Store, create_store
from ..temporary import TemporaryFolder
from .files import Readable, TextFile, find_files
from .findings import Findings, Header, StoredPiece
from .labels import INTEGER, WORD, as_numbers, check_distinct
from .parse import Settings, parse
from .pieces import Piece, read_pieces
from .scanner import MAX_INDEX

_HEADER = re.compile(
    rb"(?:[ \t]*(?:#[^\n]*)?\n)*+[ \t]*(?P<header>(?P<rows>\d{1,18})[ \t]+(?P<columns>\d{1,18})"
    rb"[ \t]+\d+)[ \t]*(?:#[^\n]*)?\n"
)
_PAIR = re.compile(rb"^[ \t]*+(?!#).*?\d:", re.MULTILINE)
_MOST_BEFORE_A_PAIR = 2**22  # bytes
_MAX_THREADS = 8  # one thread reads, and cannot feed more


def read_svmlight(
    paths: Readable | Iterable[Readable],
    *,
    n_features: int | None = None,
    ignore_features: Iterable[int] | None = None,
    multilabel: Literal["error", "first", "all"] = "error",
    labels: bool | Literal["text"] = True,
    storage_options: Options = None,
) -> tuple[da.Array, Any]:
    """Read LIBSVM files, once and now, into a temporary Zarr store behind two Dask arrays.

    A value's column is its index as written, so a file that counts from 1 has an empty column 0.
    The store is under Dask's `temporary-directory`, and goes when no array refers to it.

    Parameters
    ----------
    paths : path, fsspec URL, glob or open file, or a list of them
        Compression is told by the extension. A path may be a pipe, or a folder of `part-*` files.
    n_features : int, optional
        The number of columns; values in later ones are dropped. By default, the largest index + 1.
    ignore_features : list of int, optional
        Columns to leave empty.
    multilabel : "error", "first" or "all"
        What to do with a row that has several labels, or none. "first" skips those that have none.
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
        With `multilabel="all"`, each row has a sorted tuple of those.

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
            found = _parse_files(files, store.folder, settings)
            found.check_rows([file.name for file in files], bool(labels))
            label_kind = found.label_kind()
            number_type = int if label_kind == INTEGER else float
            if has_numbers := labels and labels != "text" and label_kind != WORD:
                check_distinct(found.label_places, number_type)
            store.contents.update(dataset.describe(found.parts, settings.n_features or found.width))
    except BaseException:
        temporary.close()
        raise
    found.warn()
    X, y = dataset.lazy_arrays(Store(temporary.kept_by(store.folder), store.contents))
    if has_numbers:
        convert = partial(as_numbers, number_type=number_type)
        meta = np.empty(0, object if multilabel == "all" else number_type)
        y = mapped("as-numbers", convert, as_array(y), meta)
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
    if multilabel not in ("error", "first", "all"):
        raise ValueError(f'multilabel must be "error", "first" or "all", not {multilabel!r}')
    if labels not in (True, False, "text"):
        raise ValueError(f'labels must be True, False or "text", not {labels!r}')
    width = n_features and int(n_features)
    return Settings(width, np.array(ignored, np.int64), multilabel, labels)


def _parse_files(files: list[TextFile], folder: Folder, settings: Settings) -> Findings:
    """Read the files in this thread, while others parse and store a few pieces at a time."""
    n_threads = min(dask.config.get("num_workers", None) or CPU_COUNT, _MAX_THREADS)
    found = Findings()
    waiting: deque[Future[StoredPiece] | Header | None] = deque()  # a file's header comes last

    def take_all_but(count: int) -> None:
        while len(waiting) > count:
            if isinstance(first := waiting.popleft(), Future):
                found.add(first.result())
            else:
                found.end_file(first)

    with ThreadPoolExecutor(n_threads) as pool:
        for file in files:
            header = None
            for piece in _unless_pairless(read_pieces(file)):
                if piece.first_line == 1:
                    header, piece = _split_header(piece)
                waiting.append(pool.submit(_store_piece, piece, folder, settings))
                take_all_but(n_threads + 1)
            waiting.append(header)
        take_all_but(0)
    return found


def _unless_pairless(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """Give up early on a file that has no values, which may inflate to any size."""
    held: list[Piece] = []
    for piece in pieces:
        held.append(piece)
        if _PAIR.search(piece.text):
            break
        if (size := sum(len(each.text) for each in held)) > _MOST_BEFORE_A_PAIR:
            start = held[0].text[:20].decode("utf-8", "replace")
            raise ValueError(
                f"{held[0].place(0)}: it starts {start!r}, and has no index:value pair in its "
                f"first {size / 1e6:.0f} MB; this is not LIBSVM's `label index:value ...` in UTF-8"
            )
    while held:
        yield held.pop(0)
    yield from pieces


def _split_header(piece: Piece) -> tuple[Header | None, Piece]:
    match = _HEADER.match(piece.text)
    if match is None:
        return None, piece
    quoted = f"{piece.place(match.start('header'))}: {match['header'].decode()!r}"
    rest = Piece(piece.file, 1 + match.group().count(b"\n"), piece.text[match.end() :])
    return Header(quoted, int(match["rows"]), int(match["columns"])), rest


def _store_piece(piece: Piece, folder: Folder, settings: Settings) -> StoredPiece:
    rows, labels, label_lines, summary = parse(piece, settings)
    return StoredPiece(piece.file, dataset.write_parts(folder, rows, labels), label_lines, summary)
