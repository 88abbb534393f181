"""A folder under Dask's `temporary-directory` that lasts as long as something refers to it."""

import os
import shutil
import tempfile
import weakref
from typing import Any

import dask

from .._storage.folders import Folder

_KEPT_UNTIL_EXIT: set["TemporaryFolder"] = set()


class TemporaryFolder(Folder):
    """A folder of groups that tasks hold, so that it lives for as long as any graph does."""

    def __init__(self) -> None:
        parent = dask.config.get("temporary-directory", None)
        if parent:
            os.makedirs(parent, exist_ok=True)
        super().__init__(tempfile.mkdtemp(prefix="xcdask-rows-", suffix=".zarr", dir=parent))
        self.close = weakref.finalize(self, shutil.rmtree, self.url, ignore_errors=True)

    def narrow_to(self, generation: Folder) -> None:
        """Read from a folder inside this one from now on; all of it is still removed."""
        self.url, self.path = generation.url, generation.path

    def __reduce__(self) -> tuple[Any, ...]:
        # A graph sent to a cluster, as by `X = X.persist()`, outlives the arrays in this process.
        _KEPT_UNTIL_EXIT.add(self)
        return Folder, (self.url,)
