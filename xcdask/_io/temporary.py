"""A folder that goes when it is done with: for a fit's work files, and for parsed rows."""

import re
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import dask

from .._internals.of_fsspec import in_io_thread
from .._internals.of_python import before_pools_end
from .._utils.processes import TOKEN, maker_has_died, new_token
from .folders import Address, Folder, Options

_NAME = re.compile(rf"xcdask(?:-rows)?-(?P<token>{TOKEN})\.zarr")
_KEPT_UNTIL_EXIT: set["TemporaryFolder"] = set()
_OPEN: weakref.WeakSet["TemporaryFolder"] = weakref.WeakSet()


class TemporaryFolder:
    """Owns a new folder, which is removed by `close`, on collection or at exit.

    By default it is under Dask's `temporary-directory`. A `private` one is for this user alone.
    The folders that killed processes of this machine left beside it are removed first.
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
        with suppress(OSError):  # a folder may be for writing only
            for name in self._parent.entries():
                if (found := _NAME.fullmatch(name)) and maker_has_died(found["token"]):
                    (self._parent / name).remove()
        self.token = new_token()
        self.folder = self._named(self.token)
        self.close = weakref.finalize(self, _remove, self.folder)
        _OPEN.add(self)
        self.folder.create(mode=0o700 if private else 0o777)

    def remove_sibling(self, name: str) -> None:
        """Remove what a killed process left beside this folder, by its token or its path."""
        if token := re.search(rf"({TOKEN})(\.zarr)?$", name):
            self._named(token[1]).remove()

    def _named(self, token: str) -> Folder:
        return self._parent / f"{self._prefix}-{token}.zarr"


@contextmanager
def rows_folder() -> Iterator[Folder]:
    """A private folder to parse into. It goes at an error, or else once no graph holds it."""
    owner = TemporaryFolder(prefix="xcdask-rows", private=True)
    try:
        yield _Keeping(owner)
    except BaseException:
        owner.close()
        raise


class _Keeping(Folder):
    def __init__(self, owner: TemporaryFolder) -> None:
        super().__init__(owner.folder.url, owner.folder.options)
        self._owner = owner

    def __reduce__(self) -> tuple[Any, ...]:
        # A graph sent to a cluster, as by `X = X.persist()`, outlives the arrays in this process.
        _KEPT_UNTIL_EXIT.add(self._owner)
        return Folder, (self.url, self.options)


def _remove(folder: Folder) -> None:
    """Garbage may be collected in the very event loop that an object store's client waits for."""
    if folder.is_object_store and in_io_thread():
        threading.Thread(target=folder.remove, daemon=False).start()
    else:
        folder.remove()


def _close_all() -> None:
    for each in list(_OPEN):
        if each.folder.is_object_store:
            each.close()


before_pools_end(_close_all)  # which an object store's client needs
