"""The folder that holds a fit's work files, and goes when they are done with."""

import json
import re
import tempfile
import uuid
import weakref
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import dask
import fsspec

from .parcels import Arrays, Parcel, Stored, store

GROUP = {"zarr_format": 3, "node_type": "group"}
_WORK_FOLDER = re.compile(r"xcdask-[0-9a-f]{32}\.zarr")


class Folder(NamedTuple):
    """Where tasks put parcels. It is open for as long as its group's metadata exists."""

    fs: fsspec.AbstractFileSystem
    path: str

    def create(self) -> None:
        """Make the folder, and open it."""
        self.fs.makedirs(self.path)
        self.fs.pipe_file(f"{self.path}/zarr.json", json.dumps(GROUP).encode())

    def check(self) -> None:
        """Raise unless this process sees the folder, and it is still open."""
        if not exists(self.fs, f"{self.path}/zarr.json"):
            raise FileNotFoundError(
                f"A worker cannot see {self.path}. Give work_dir= and checkpoint= paths or URLs "
                "that the client and all workers share, such as a network mount or s3://..."
            )

    def put(self, name: str, arrays: Arrays, durable: bool = False) -> Stored:
        """Store a parcel. A task that outlives its fit stops here, and leaves nothing behind."""
        try:
            return store(self.fs, self.path, name, arrays, durable)
        finally:
            try:
                self.check()
            except FileNotFoundError:
                self.remove()
                raise

    def discard(self, parcels: Iterable[Parcel]) -> None:
        """Delete those of the parcels that are stored here."""
        for parcel in parcels:
            if isinstance(parcel, Stored) and parcel.path.startswith(f"{self.path}/"):
                self.fs.rm(parcel.path, recursive=True)

    def remove_sibling(self, path: str) -> None:
        """Remove what a killed fit left, if that is a work folder beside this one."""
        parent, _, name = path.rpartition("/")
        if parent == self.path.rpartition("/")[0] and _WORK_FOLDER.fullmatch(name):
            Folder(self.fs, path).remove()

    def remove(self) -> None:
        """Close the folder, then delete it."""
        with suppress(FileNotFoundError):
            self.fs.rm_file(f"{self.path}/zarr.json")
        with suppress(OSError):  # a task is still writing: it removes the rest, in `put`
            self.fs.rm(self.path, recursive=True)


class Workspace:
    """Owns a new folder, which is removed by `close`, on collection or at exit."""

    def __init__(self, parent: Any = None, storage_options: dict[str, Any] | None = None) -> None:
        parent = parent or dask.config.get("temporary-directory", None) or tempfile.gettempdir()
        fs, root = filesystem(parent, storage_options)
        self.folder = Folder(fs, f"{root}/xcdask-{uuid.uuid4().hex}.zarr")
        self.close = weakref.finalize(self, self.folder.remove)
        self.folder.create()


def exists(fs: fsspec.AbstractFileSystem, path: str) -> bool:
    """Unlike fsspec's, this does not take a passing fault for absence: we delete on its word."""
    fs.invalidate_cache(path)
    try:
        fs.info(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def filesystem(
    location: Any, storage_options: dict[str, Any] | None
) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system and path of a path or URL. The options are for URLs."""
    options = storage_options if storage_options and "://" in str(location) else {}
    fs, path = fsspec.url_to_fs(str(location), **options)
    return fs, path.rstrip("/")
