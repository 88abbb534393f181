"""A place on any file system: what stores, checkpoints and work files all lie in."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

Address = str | os.PathLike[str]
Options = Mapping[str, Any] | None

METADATA = "zarr.json"  # a folder is open for as long as this exists


class Folder:
    """A path or an fsspec URL, which the options are for. It is small, and tasks may take it."""

    def __init__(self, address: Address, storage_options: Options = None) -> None:
        self.url = re.sub(r"(?<=[^:/])/+$", "", os.fspath(address))
        if not self.url:
            raise ValueError("A path or a URL is needed, but the one given is empty")
        self.options = dict(storage_options) if storage_options and "://" in self.url else None
        self.fs, self.path = fsspec.url_to_fs(self.url, **(self.options or {}))
        if isinstance(self.fs, LocalFileSystem):
            # Absolute, for workers; and a plain path, for which Zarr's writes are atomic.
            self.url, self.options = self.path, None

    @classmethod
    def to_write(cls, address: Address, storage_options: Options = None) -> "Folder":
        """One that we may delete in. fsspec would take a remote path with these for a pattern."""
        folder = cls(address, storage_options)
        if re.search(r"[*?[]", folder.path) and not isinstance(folder.fs, LocalFileSystem):
            raise ValueError(f"A URL to write to cannot have *, ? or [ in it: {folder.url}")
        return folder

    def __truediv__(self, name: str) -> "Folder":
        return Folder(f"{self.url}/{name}", self.options)

    def exists(self, name: str = "") -> bool:
        """Unlike fsspec's, this never takes a passing fault for absence: we delete on its word."""
        self.fs.invalidate_cache()
        try:
            self.fs.info(f"{self.path}/{name}" if name else self.path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def entries(self) -> list[str]:
        """The names of what it holds. A file holds itself."""
        paths = self.fs.ls(self.path, detail=False) if self.exists() else []
        paths = [path.rstrip("/") for path in paths]
        # Some object stores list an empty folder's own marker.
        return [p.rpartition("/")[2] for p in paths if p != self.path or self.fs.isfile(p)]

    def check_visible(self, marker: str = METADATA) -> None:
        """Raise an error that says what to do, unless this process sees the folder's marker."""
        if not self.exists(marker):
            raise FileNotFoundError(
                f"This process cannot see {self.url}. If it is a Dask worker on another machine, "
                "put stores, work_dir= and checkpoint= (or else Dask's temporary-directory) on a "
                "file system that every worker mounts at the same path, or use a URL such as "
                "s3://. Otherwise it has been replaced or removed since it was opened."
            )

    def remove(self) -> None:
        """Close the folder, then delete it. What a running task leaves in it is harmless."""
        with suppress(OSError):
            self.fs.rm_file(f"{self.path}/{METADATA}")
        self.fs.invalidate_cache()
        with suppress(OSError):
            self.fs.rm(self.path, recursive=True)
