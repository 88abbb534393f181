"""A folder that goes when it is done with: for a fit's work files, and for parsed rows."""

import concurrent.futures.thread  # noqa: F401  (its hook must be registered before ours)
import re
import tempfile
import threading
import uuid
import weakref
from typing import Any

import dask

from .folders import Address, Folder, Options

_KEPT_UNTIL_EXIT: set["TemporaryFolder"] = set()
_OPEN: weakref.WeakSet["TemporaryFolder"] = weakref.WeakSet()


class TemporaryFolder:
    """Owns a new folder, which is removed by `close`, on collection or at exit.

    By default it is under Dask's `temporary-directory`. A `private` one is for this user alone.
    """

    def __init__(
        self,
        parent: Address | None = None,
        storage_options: Options = None,
        *,
        prefix: str = "xcdask",
        private: bool = False,
    ) -> None:
        parent = parent or dask.config.get("temporary-directory", None) or tempfile.gettempdir()
        self._parent, self._prefix = Folder.to_write(parent, storage_options), prefix
        self.folder = self._parent / f"{prefix}-{uuid.uuid4().hex}.zarr"
        self.close = weakref.finalize(self, self.folder.remove)
        _OPEN.add(self)
        self.folder.create(mode=0o700 if private else 0o777)

    def kept_by(self, inner: Folder) -> Folder:
        """A folder inside this one, which keeps all of it for as long as any graph holds that."""
        return _Keeping(inner, self)

    def remove_sibling(self, path: str) -> None:
        """Remove what a killed process left, if that is a folder like this one and beside it."""
        parent, _, name = path.rpartition("/")
        if parent == self._parent.path and re.fullmatch(
            rf"{self._prefix}-[0-9a-f]{{32}}\.zarr", name
        ):
            (self._parent / name).remove()


class _Keeping(Folder):
    def __init__(self, inner: Folder, owner: TemporaryFolder) -> None:
        super().__init__(inner.url, inner.options)
        self._owner = owner

    def __reduce__(self) -> tuple[Any, ...]:
        # A graph sent to a cluster, as by `X = X.persist()`, outlives the arrays in this process.
        _KEPT_UNTIL_EXIT.add(self._owner)
        return Folder, (self.url, self.options)


def _close_all() -> None:
    for each in list(_OPEN):
        if each.folder.is_object_store:
            each.close()


# An object store's client needs thread pools, which are shut down before `atexit` hooks run.
threading._register_atexit(_close_all)  # type: ignore[attr-defined]
