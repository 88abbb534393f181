"""A place on any file system: what stores, checkpoints and work files all lie in."""

import json
import os
import re
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from .._utils.interrupts import Abandoned
from .._utils.messages import Either, Message
from .retries import retried

Address = str | os.PathLike[str]
Options = Mapping[str, Any] | None

METADATA = "zarr.json"  # a folder is open for as long as this exists
GROUP = {"zarr_format": 3, "node_type": "group"}
DRAFT = ".draft"  # ends the name of a file that is not yet whole
BUFFER = 5 * 2**20  # the least that S3 takes as one part of an upload
ONE_REQUEST = 2**24  # a file up to this size is sent or fetched whole, which takes a copy of it
# In a chain such as zip://inner::archive.zip, the first URL has the folder's own path.
_PATH_IN_URL = re.compile(r"(?<=://).*?(?=::|$)|^(?!.*://).*", re.DOTALL)


class DamagedStoreError(OSError, ValueError):
    """Part of a store, a checkpoint or a work folder is missing, cut short or altered."""


class Folder:
    """A path or an fsspec URL, which the options are for. It is small, and tasks may take it."""

    def __init__(self, address: Address, storage_options: Options = None) -> None:
        self.url = re.sub(r"(?<=[^:/])/+$", "", os.fspath(address))
        if not self.url:
            raise ValueError("A path or a URL is needed, but the one given is empty")
        self.options = dict(storage_options) if storage_options and "://" in self.url else None
        self.fs, self.path = fsspec.url_to_fs(self.url, **(self.options or {}))
        if self.is_local:
            # Absolute, for workers; and a plain path, for which Zarr's writes are atomic.
            self.url, self.options = self.path, None

    @classmethod
    def to_write(cls, address: Address, storage_options: Options = None) -> "Folder":
        """One that we may delete in. fsspec would take a remote path with these for a pattern."""
        if os.fspath(address).startswith(("zip://", "tar://")):
            raise ValueError(f"An archive can only be read: write a folder, not {address}")
        folder = cls(address, storage_options)
        if re.search(r"[*?[]", folder.path) and not folder.is_local:
            raise ValueError(f"A URL to write to cannot have *, ? or [ in it: {folder.url}")
        return folder

    def __truediv__(self, name: str) -> "Folder":
        inner = object.__new__(Folder)  # on the same file system: an archive is slow to open
        inner.url = _PATH_IN_URL.sub(lambda path: _joined(path[0], name), self.url, count=1)
        inner.options, inner.fs, inner.path = self.options, self.fs, _joined(self.path, name)
        return inner

    @property
    def is_local(self) -> bool:
        """Whether it is on this machine's own file system."""
        return isinstance(self.fs, LocalFileSystem)

    @property
    def is_object_store(self) -> bool:
        """Whether each call is a request, and folders exist only in the names of files."""
        return self.fs.async_impl

    def make(self, mode: int = 0o777) -> None:
        """Make the folder, empty. On an object store that would only make a mistyped bucket."""
        if self.is_local:
            os.makedirs(self.path, mode, exist_ok=True)
        elif not self.is_object_store:
            self.fs.makedirs(self.path, exist_ok=True)

    @retried
    def create(self, attributes: dict[str, Any] | None = None, mode: int = 0o777) -> None:
        """Open the folder, as a Zarr group. A local one that is new gets this mode."""
        self.make(mode)
        metadata = GROUP | {"attributes": attributes or {}}
        self.fs.pipe_file(f"{self.path}/{METADATA}", json.dumps(metadata).encode())

    @retried
    def write(self, name: str, pieces: Sequence[Any], durable: bool = False) -> None:
        """Write buffers to a file. A durable one outlasts a power cut."""
        if self.is_object_store and sum(map(len, pieces)) <= ONE_REQUEST:
            self.fs.pipe_file(f"{self.path}/{name}", b"".join(pieces))
            return
        with self.fs.open(f"{self.path}/{name}", "wb", block_size=BUFFER) as file:
            for piece in pieces:
                file.write(piece)
            if durable and self.is_local:
                file.flush()
                os.fsync(file.fileno())

    @contextmanager
    def drafted(self, replace: bool = True) -> Iterator[IO[bytes]]:
        """Write this path as one file: all at once or not at all, and to outlast a power cut."""
        draft = f"{self.path}.{uuid.uuid4().hex[:8]}{DRAFT}"
        try:
            with self.fs.open(draft, "wb") as file:
                yield file
            if self.is_local:
                _sync(draft)
                _rename(draft, self.path, replace)
                _sync(Path(self.path).parent)
            else:
                self.fs.mv(draft, self.path)
        except (FileNotFoundError, PermissionError) as error:
            if error.filename != draft:
                raise
            raise type(error)(f"{self.url} cannot be written: {error.strerror}") from None
        finally:
            if self.fs.exists(draft):
                self.fs.rm_file(draft)

    def check_draftable(self) -> None:
        """Raise now what `drafted` would raise later."""
        with suppress(Abandoned), self.drafted():
            raise Abandoned

    @retried
    def replace_json(self, name: str, content: Any, replace: bool = True) -> None:
        """Write a file in the folder, as `drafted` does."""
        if self.is_object_store:
            self.write(name, [json.dumps(content).encode()])
            return
        with (self / name).drafted(replace) as file:
            file.write(json.dumps(content).encode())
        if self.is_local:
            _sync(Path(self.path).parent)  # the folder itself may be new

    def sync(self) -> None:
        """Put all that a local folder holds on the disk, and its own name too."""
        if self.is_local:
            for path in (*Path(self.path).rglob("*"), self.path, Path(self.path).parent):
                with suppress(FileNotFoundError):  # a draft of a task that ran twice
                    _sync(path)

    @retried
    def read_json(self, name: str) -> Any:
        """What a file holds."""
        try:
            return json.loads(self.fs.cat_file(f"{self.path}/{name}"))
        except ValueError as error:
            raise DamagedStoreError(f"{self.url}/{name} is damaged: {error}") from None

    @retried
    def exists(self, name: str = "") -> bool:
        """Unlike fsspec's, this never takes a passing fault for absence: we delete on its word."""
        self.fs.invalidate_cache()
        try:
            self.fs.info(f"{self.path}/{name}" if name else self.path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    @retried
    def entries(self) -> list[str]:
        """The names of what it holds. A file holds itself."""
        paths = self.fs.ls(self.path, detail=False) if self.exists() else []
        paths = [path.rstrip("/") for path in paths]
        # Some object stores list an empty folder's own marker.
        return [p.rpartition("/")[2] for p in paths if p != self.path or self.fs.isfile(p)]

    def check_visible(self, marker: str = METADATA, dask_worker: Any = None) -> None:
        """Raise an error that says what to do, unless this process sees the folder's marker."""
        if self.exists(marker):
            return
        cause = "has been replaced or removed since it was opened."
        worker = sys.modules.get("distributed.worker")
        if not (dask_worker or (worker and getattr(worker.thread_state, "key", None))):
            raise FileNotFoundError(f"{self.url} {cause}")
        raise FileNotFoundError(
            Message(
                f"A Dask worker cannot see {self.url}. If it is on another machine, put stores, ",
                Either(
                    "work_dir= and checkpoint= (or else Dask's temporary-directory)",
                    "--work-dir and --checkpoint",
                ),
                " on a file system that every worker mounts at the same path, or use a URL such "
                f"as s3://. Otherwise the folder {cause}",
            )
        )

    def delete(self, names: Sequence[str]) -> None:
        """Delete those of these files that exist: on an object store, a thousand to a request."""
        paths = [f"{self.path}/{name}" for name in names]
        delete = retried(self.fs.rm if self.is_object_store else self.fs.rm_file)
        for batch in [paths] * bool(paths) if self.is_object_store else paths:
            with suppress(FileNotFoundError):
                delete(batch)

    def remove(self, marker: str = METADATA) -> None:
        """Delete the folder: its marker first, so that half of it never passes for the whole."""
        with suppress(OSError):
            retried(self.fs.rm_file)(f"{self.path}/{marker}")
        self.fs.invalidate_cache()
        with suppress(OSError):
            retried(self.fs.rm)(self.path, recursive=True)


def is_draft(name: str) -> bool:
    """Whether it is what a killed writer left of a folder's metadata."""
    return name.startswith(METADATA) and name.endswith(DRAFT)


def _rename(source: str, target: str, replace: bool) -> None:
    """In one step. fsspec's `mv` copies on Windows."""
    if not replace:
        with suppress(OSError):  # another writer came first, or the file system has no links
            os.link(source, target)
            return
        if os.path.exists(target):
            raise FileExistsError(f"Another writer has just made {target}")
    os.replace(source, target)


def _sync(path: Address) -> None:
    """Windows syncs only files, and only those that are open for writing."""
    is_posix = os.name == "posix"
    if os.access(path, os.R_OK) and (is_posix or os.path.isfile(path)):
        descriptor = os.open(path, os.O_RDONLY if is_posix else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _joined(path: str, name: str) -> str:
    return f"{path.rstrip('/')}/{name}" if path else name
