"""The folder that holds a fit's work files, and goes when they are done with."""

import json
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
        self.fs.invalidate_cache(self.path)
        if not self.fs.exists(f"{self.path}/zarr.json"):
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


def filesystem(
    location: Any, storage_options: dict[str, Any] | None
) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system and path of a path or URL. The options are for URLs."""
    options = storage_options if storage_options and "://" in str(location) else {}
    fs, path = fsspec.url_to_fs(str(location), **options)
    return fs, path.rstrip("/")
