"""LIBSVM (SVMlight) files, parsed in parallel pieces into a temporary data store."""

import operator
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Literal

import dask.array as da
import numpy as np

from ..._utils.interrupts import interruptible
from ..._utils.messages import Argument, Message
from .. import dataset
from ..folders import Folder, Options
from ..stores import Store
from ..temporary import rows_folder
from .files import File, Readables, find_files, plain_lines
from .findings import Findings, Header, StoredPiece
from .labels import INTEGER, WORD, as_number, check_distinct, relabelled
from .parse import Settings, parse
from .pieces import Piece, pump, read_pieces
from .scanner import MAX_INDEX

_HEADER = re.compile(
    rb"(?:[ \t]*(?:#[^\n]*)?\n)*+[ \t]*(?P<header>(?P<rows>\d{1,18})[ \t]+(?P<columns>\d{1,18})"
    rb"[ \t]+\d+)[ \t]*(?:#[^\n]*)?\n"
)
_PAIR = re.compile(rb"^[ \t]*+(?!#).*?\d:", re.MULTILINE)
_MOST_BEFORE_A_PAIR = 2**22  # bytes
MAX_LINE_LENGTH = 2**26


def read_svmlight(
    paths: Readables,
    *,
    n_features: int | None = None,
    ignore_features: Iterable[int] | None = None,
    multilabel: Literal["error", "first", "all"] = "error",
    labels: bool | Literal["text"] = True,
    memory_limit: int | str = "auto",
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
    memory_limit : int or str
        Limits how many pieces are parsed at once.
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
    files, found = find_files(paths, storage_options), Findings()
    with interruptible(), rows_folder() as folder:
        for piece in pump(partial(_store_piece, folder, settings), _pieces(files), memory_limit):
            found.add(piece)
        found.check_rows([file.name for file in files], bool(labels))
        label_kind = found.label_kind()
        number_type = int if label_kind == INTEGER else float
        if has_numbers := labels and labels != "text" and label_kind != WORD:
            check_distinct(found.label_places, number_type)
    found.warn()
    contents = dataset.describe(found.parts, settings.n_features or found.width)
    X, y = dataset.lazy_arrays(Store(folder, contents))
    if has_numbers:
        y = relabelled(y, partial(as_number, number_type), number_type, multilabel == "all")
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


def _pieces(files: list[File]) -> Iterator[Piece]:
    """As the scanner takes them."""
    for file in files:
        yield from _unless_pairless(map(_encoded, read_pieces(file, MAX_LINE_LENGTH)))


def _encoded(piece: Piece) -> Piece:
    text = plain_lines(piece.text).encode("utf-8", "surrogateescape")
    return piece._replace(text=text if text.endswith(b"\n") else text + b"\n")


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


def _store_piece(folder: Folder, settings: Settings, piece: Piece) -> StoredPiece:
    is_first = piece.first_line == 1
    header, piece = _split_header(piece) if is_first else (None, piece)
    rows, labels, label_lines, summary = parse(piece, settings)
    parts = dataset.write_parts(folder, rows, labels)
    return StoredPiece(piece.file, is_first, header, parts, label_lines, summary)
