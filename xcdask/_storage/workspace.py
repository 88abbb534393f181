"""The folder that holds a fit's work files, and goes when they are done with."""

import re
import tempfile
import uuid
import weakref

import dask

from .folders import Address, Folder, Options
from .parcels import open_folder

_WORK_FOLDER = re.compile(r"xcdask-[0-9a-f]{32}\.zarr")


class Workspace:
    """Owns a new folder, which is removed by `close`, on collection or at exit."""

    def __init__(self, parent: Address | None = None, storage_options: Options = None) -> None:
        parent = parent or dask.config.get("temporary-directory", None) or tempfile.gettempdir()
        self._parent = Folder.to_write(parent, storage_options)
        self.folder = self._parent / f"xcdask-{uuid.uuid4().hex}.zarr"
        self.close = weakref.finalize(self, self.folder.remove)
        open_folder(self.folder)

    def remove_sibling(self, path: str) -> None:
        """Remove what a killed fit left, if that is a work folder beside this one."""
        parent, _, name = path.rpartition("/")
        if parent == self._parent.path and _WORK_FOLDER.fullmatch(name):
            (self._parent / name).remove()
