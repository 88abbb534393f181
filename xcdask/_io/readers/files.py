"""Where text comes from: files, compressed or not; the parts of a job's output; and streams."""

import io
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import IO, Any, NamedTuple

import fsspec
from fsspec.compression import compr
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import infer_compression

from ..folders import Address, Options

Readable = Address | IO[Any]

# What Spark and Hadoop write beside the parts.
_BOOKKEEPING = re.compile(r"_SUCCESS|\..+\.crc|_(started|committed)_\d+")


class TextFile(NamedTuple):
    """A file that may be a pipe, and so is read once, from start to end."""

    name: str
    compression: str | None
    open_raw: Callable[[], AbstractContextManager[IO[Any]]]

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        """Bytes that are not UTF-8 pass through, to be refused with their line or be a comment."""
        with self.open_raw() as raw:
            if isinstance(raw.read(0), str):
                yield raw
                return
            if self.compression == "zip":
                _check_one_member(raw, self.name)
            inflated = compr[self.compression](raw, mode="r")
            text = io.TextIOWrapper(inflated, "utf-8-sig", "surrogateescape")
            try:
                yield text
            finally:
                text.detach()  # or it would close a file that is the caller's


def plain_lines(text: str) -> str:
    """The text of a file that the caller opened may still have its byte-order mark and CRs."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def find_files(paths: Readable | Iterable[Readable], storage_options: Options) -> list[TextFile]:
    """Expand paths, URLs and globs, in the order given; a glob's matches are sorted by name."""
    given: Any = (
        [paths] if isinstance(paths, str | os.PathLike) or hasattr(paths, "read") else paths
    )
    files = []
    for each in given:
        if hasattr(each, "read"):
            name = getattr(each, "name", None)
            name = name if isinstance(name, str) and name else "<stream>"
            files.append(TextFile(name, None, partial(_left_open, each)))
        else:
            files += _matches(os.fspath(each), storage_options)
    if not files:
        raise ValueError("No files were given")
    return files


@contextmanager
def _left_open(file: IO[Any]) -> Iterator[IO[Any]]:
    yield file


def _matches(pattern: str, storage_options: Options) -> list[TextFile]:
    filesystem, path = fsspec.url_to_fs(pattern, **(storage_options or {}))
    # fsspec's own files seek to find their size, which a pipe cannot do.
    opener = open if isinstance(filesystem, LocalFileSystem) else filesystem.open
    if filesystem.exists(path) and not filesystem.isdir(path):
        matches = [path]
    else:
        found = _without_bookkeeping(filesystem.glob(path))
        matches = [match for match in found if not filesystem.isdir(match)]
        matches = matches or [part for folder in found for part in _parts(filesystem, folder)]
    if not matches:
        raise FileNotFoundError(f"No file matches {pattern}")
    return [TextFile(m, infer_compression(m), partial(opener, m, "rb")) for m in matches]


def _parts(filesystem: fsspec.AbstractFileSystem, folder: str) -> list[str]:
    """The files of a job's output. Any other folder may well hold test rows too."""
    paths = _without_bookkeeping(filesystem.find(folder))
    if any("/_temporary/" in path.removeprefix(folder) for path in paths):
        raise ValueError(f"{folder} holds _temporary: the job that writes it has not finished")
    if not paths or not all(path.rpartition("/")[2].startswith("part-") for path in paths):
        raise IsADirectoryError(
            f"{folder} is a folder, and not one of part-* files alone; "
            f"name its files, as in {folder}/*.svm"
        )
    return paths


def _without_bookkeeping(paths: Iterable[str]) -> list[str]:
    return sorted(path for path in paths if not _BOOKKEEPING.fullmatch(path.rpartition("/")[2]))


def _check_one_member(raw: IO[bytes], name: str) -> None:
    """fsspec would read the first member of an archive and ignore the rest."""
    try:
        n_members = len(zipfile.ZipFile(raw).namelist())
    except zipfile.BadZipFile as error:
        raise ValueError(f"{name}: cannot be read as zip; is it cut short?") from error
    if n_members != 1:
        raise ValueError(
            f"{name}: the archive has {n_members} members; "
            f"name those to read, as in zip://*.svm::{name}"
        )
