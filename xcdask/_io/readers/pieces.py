"""Text files, compressed or not, as a stream of pieces that each hold whole lines."""

import os
import zipfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TextIO

import fsspec
import numpy as np
from fsspec.core import OpenFile

from ..folders import Address, Options

PIECE_LENGTH = 3_000_000  # characters: about one part of a store
MAX_LINE_LENGTH = 2**26


class Piece(NamedTuple):
    """Whole lines of one file, in UTF-8, each ended by a plain newline."""

    file: str
    first_line: int
    text: bytes

    def place(self, position: int) -> str:
        """Return `file:line` for a position in the text."""
        line = self.first_line + self.text.count(b"\n", 0, position)
        return f"{self.file}:{line}"


def find_files(paths: Address | Iterable[Address], storage_options: Options) -> list[OpenFile]:
    """Expand paths, URLs and globs, in the order given; a glob's matches are sorted by name."""
    files = []
    for address in [paths] if isinstance(paths, str | os.PathLike) else paths:
        pattern = os.fspath(address)
        filesystem, path = fsspec.url_to_fs(pattern, **(storage_options or {}))
        found = [path] if filesystem.isfile(path) else sorted(filesystem.glob(path))
        matches = [match for match in found if not filesystem.isdir(match)]
        if found and not matches:
            raise IsADirectoryError(f"{pattern} is a folder; name its files, as in {pattern}/*.svm")
        if not matches:
            raise FileNotFoundError(f"No file matches {pattern}")
        # Bytes that are not UTF-8 pass through, to be refused with their line or left in a comment.
        files += [
            OpenFile(filesystem, match, "rt", "infer", "utf-8-sig", "surrogateescape")
            for match in matches
        ]
    if not files:
        raise ValueError("No files were given")
    return files


def read_pieces(file: OpenFile) -> Iterator[Piece]:
    """Read a file once, from start to end."""
    if file.compression == "zip":
        _check_one_member(file)
    line = 1
    with file as stream:
        while text := _read_lines(stream, file, line):
            piece = Piece(file.path, line, text)
            line += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
            yield piece


def _check_one_member(file: OpenFile) -> None:
    """fsspec would read the first member of an archive and ignore the rest."""
    try:
        with file.fs.open(file.path) as stream:
            n_members = len(zipfile.ZipFile(stream).namelist())
    except zipfile.BadZipFile as error:
        raise ValueError(f"{file.path}: cannot be read as zip; is it cut short?") from error
    if n_members != 1:
        raise ValueError(
            f"{file.path}: the archive has {n_members} members; "
            f"name those to read, as in zip://*.svm::{file.path}"
        )


def _read_lines(stream: TextIO, file: OpenFile, first_line: int) -> bytes:
    try:
        text = stream.read(PIECE_LENGTH)
        rest = stream.readline(MAX_LINE_LENGTH + 1)
    except Exception as error:  # each decompressor has errors of its own
        if file.compression is None:
            raise
        raise ValueError(
            f"{file.path}: cannot be read as {file.compression}; is it cut short? ({error})"
        ) from error
    last_line = text.rfind("\n") + 1
    if len(text) - last_line + len(rest) - rest.endswith("\n") > MAX_LINE_LENGTH:
        line = first_line + text.count("\n")
        raise ValueError(
            f"{file.path}:{line}: the line that starts {(text[last_line:] + rest[:20])[:20]!r} "
            f"is longer than the limit of {MAX_LINE_LENGTH:,} characters"
        )
    text += rest
    if text and not text.endswith("\n"):
        text += "\n"
    return text.encode("utf-8", "surrogateescape")
