"""Keep a model's files for as long as a cluster may read them.

A persisted result forgets its graph, and so the model. The scheduler does not: it knows the model's
task until no result that follows from it is left. So once the model has gone here, we ask there.
"""

import threading
import time
import weakref
from contextlib import suppress
from typing import Any, NamedTuple

from .workers import current_client

_INTERVAL = 0.5  # seconds


class _Kept(NamedTuple):
    owner: Any
    model: weakref.ref[Any]
    client: weakref.ref[Any]
    key: str


_KEPT: dict[str, _Kept] = {}
_LOCK = threading.Lock()


def keep_for_cluster(owner: Any, model: Any, key: str) -> None:
    """Keep `owner` from being collected while `model` lives, or the scheduler knows its `key`."""
    if owner is None or not (client := current_client()):
        return
    with _LOCK:
        if not _KEPT:
            threading.Thread(target=_watch, name="xcdask-keeping", daemon=True).start()
        _KEPT[key] = _Kept(owner, weakref.ref(model), weakref.ref(client), key)


def _watch() -> None:
    while True:
        time.sleep(_INTERVAL)
        unused = [kept.key for kept in list(_KEPT.values()) if _is_unused(kept)]
        with _LOCK:
            for key in unused:
                del _KEPT[key]
            if not _KEPT:
                return


def _is_unused(kept: _Kept) -> bool:
    client = kept.client()
    if client is None or client.status == "closed":
        return True
    if kept.model() is None:
        with suppress(Exception):  # the scheduler is out of reach, and is asked again
            pending = [key for key, future in dict(client.futures).items() if not future.done()]
            return not client.run_on_scheduler(_may_need, kept.key, pending)
    return False


def _may_need(key: str, pending: list[Any], dask_scheduler: Any) -> bool:
    """A future that the scheduler does not know belongs to a graph that is still on its way."""
    known = dask_scheduler.tasks
    is_known = key in known or (key, 0) in known  # as dask.dataframe renames it
    return is_known or any(each not in known for each in pending)
