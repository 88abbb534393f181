"""Where input comes from: files, compressed or not; globs and folders of them; and streams."""

import io
import os
import re
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import IO, Any, NamedTuple

import fsspec
import pyarrow as pa
from fsspec.compression import compr
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import infer_compression

from ..folders import Address, Options

Readable = Address | IO[Any]
Readables = Readable | Iterable[Readable]
Choice = Callable[[str, list[str]], list[str]]
"""Which to read, given a folder and the paths of the files in it."""

# What Spark and Hadoop write beside the parts.
_BOOKKEEPING = re.compile(r"_SUCCESS|\..+\.crc|_(started|committed)_\d+")
_LAKE_LOGS = ("_delta_log", ".hoodie")
_ARROW_CODECS = {"zst": "zstd", "zstd": "zstd", "lz4": "lz4", "gzip": "gzip"}  # beyond fsspec's own


class File(NamedTuple):
    """A file that may be a pipe, and so is read once, from start to end."""

    name: str
    compression: str | None
    open_raw: Callable[[], AbstractContextManager[IO[Any]]]
    below: str = ""  # the part of its path that a folder or a glob led to

    def inflated(self, raw: IO[bytes]) -> IO[bytes]:
        """What `open_raw` gave, without its compression."""
        if self.name.rpartition(".")[2].lower() in _ARROW_CODECS:
            return pa.CompressedInputStream(raw, self.compression)
        if self.compression == "zip":
            _check_one_member(raw, self.name)
        return compr[self.compression](raw, mode="r")

    @contextmanager
    def open(self, encoding: str = "utf-8") -> Iterator[IO[str]]:
        """Bytes that are not text pass through, to be refused with their line or be a comment."""
        with self.open_raw() as raw:
            if isinstance(raw.read(0), str):
                yield raw
                return
            text = io.TextIOWrapper(self.inflated(raw), encoding, "surrogateescape", newline="")
            try:
                yield text
            finally:
                text.detach()  # or it would close a file that is the caller's


def plain_lines(text: str) -> str:
    """Without a byte-order mark, and with a plain newline at the end of each line."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def job_parts(folder: str, paths: list[str]) -> list[str]:
    """The files of a job's output. Any other folder may well hold test rows too."""
    if not paths or not all(path.rpartition("/")[2].startswith("part-") for path in paths):
        raise IsADirectoryError(
            f"{folder} is a folder, and not one of part-* files alone; "
            f"name its files, as in {folder}/*.svm"
        )
    return paths


def each_given(paths: Readables) -> list[Any]:
    """One path or file, or several, as a list."""
    given: Any = paths
    return [paths] if isinstance(paths, str | os.PathLike) or hasattr(paths, "read") else [*given]


def find_files(paths: Readables, options: Options, in_folder: Choice = job_parts) -> list[File]:
    """Expand paths, URLs, globs and folders, in the order given, and each in order of name."""
    files = []
    for each in each_given(paths):
        if each == "-":
            each = sys.stdin.buffer
        if hasattr(each, "read"):
            name = getattr(each, "name", None)
            name = name if isinstance(name, str) and name else "<stream>"
            files.append(File(name, None, partial(nullcontext, each)))  # type: ignore[arg-type]
        else:
            files += _matches(os.fspath(each), options, in_folder)
    if not files:
        raise ValueError("No files were given")
    return files


def _matches(pattern: str, options: Options, in_folder: Choice) -> list[File]:
    filesystem, path = fsspec.url_to_fs(pattern, **(options or {}))
    # fsspec's own files seek to find their size, which a pipe cannot do.
    opener = open if isinstance(filesystem, LocalFileSystem) else filesystem.open
    is_folder = not pattern.startswith("http") and filesystem.isdir(path)
    if not is_folder and filesystem.exists(path):
        matches = [path]
    else:
        found = [path] if is_folder else _without_bookkeeping(filesystem.glob(path))
        matches = [match for match in found if not filesystem.isdir(match)]
        for folder in [] if matches else found:
            paths = _without_bookkeeping(filesystem.find(folder))
            if any("/_temporary/" in each.removeprefix(folder) for each in paths):
                raise ValueError(f"{folder} holds _temporary: its job has not finished")
            matches += in_folder(folder, paths)
    if not matches:
        raise FileNotFoundError(f"No file matches {pattern}")
    tables = {re.sub(r"(/[^/]*=[^/]*)*/[^/]*$", "", match) for match in matches}
    for table in () if pattern.startswith("http") else tables:
        if any(filesystem.exists(f"{table}/{log}") for log in _LAKE_LOGS):
            raise ValueError(
                f"{table} is a Delta Lake or Hudi table, whose files hold its deleted rows too. "
                "Export its live rows as plain Parquet, and read that."
            )
    start = len(re.sub(r"[^/]*[*?[].*", "", path, flags=re.DOTALL).rstrip("/"))
    return [File(m, _compression(m), partial(opener, m, "rb"), m[start:]) for m in matches]


def _compression(path: str) -> str | None:
    return _ARROW_CODECS.get(path.rpartition(".")[2].lower()) or infer_compression(path)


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
