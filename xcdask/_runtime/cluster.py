"""A cluster's workers: waiting for them, checking them, and what a task does on one."""

import importlib.util
import logging
import uuid
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import dask

from .._internals import of_distributed
from .._io.folders import Folder
from .._planning.plan import Workers
from .._utils import interrupts
from .._utils.memory import limit_for, machine_memory
from .._utils.messages import Argument, Message
from .workers import current_client, local_workers

T = TypeVar("T")

_MOST_EXPECTED = 1024  # workers, of a cluster that adapts
_SEEN: set[str] = set()  # the work folders that this process is known to see
_PREPARED: weakref.WeakSet[Any] = weakref.WeakSet()  # the clients whose scheduler has our plugin


def find_workers(memory_limit: int | str, folder: Folder) -> Workers:
    """What the scheduler in force runs on. Raises if a worker could not take part."""
    client = current_client()
    if client is None:
        return local_workers(memory_limit)
    _PREPARED.discard(client)  # its scheduler may have been restarted
    _prepare(client)
    found: dict[str, tuple[int, int]] = {}
    while not found:  # those that were there may have been lost since
        _wait_for_a_worker(client)
        _check_installed(_ask_workers(client, importlib.util.find_spec, "xcdask"))
        found = _ask_workers(client, _describe_worker, folder)
    threads, memory = zip(*found.values(), strict=True)
    limit = limit_for(memory_limit, min(memory))
    if limit > min(memory):
        excess = f" is {limit / 1e6:,.0f} MB, but a worker has only {min(memory) / 1e6:,.0f} MB"
        advice = ', so Dask may pause or kill it. Lower the limit, or leave it at "auto".'
        warnings.warn(Message(Argument("memory_limit"), excess, advice), stacklevel=4)
    coming = max(_expected_workers(client) - len(found), 0)
    return Workers(sum(threads) + coming * max(threads), max(threads), limit, False, len(found))


def check_visible(folder: Folder) -> None:
    """Raise unless every worker sees the folder."""
    if client := current_client():
        _ask_workers(client, Folder.check_visible, folder)


def on_worker(folder: Folder, call: Callable[..., T], *arguments: Any) -> T:
    """Run a task in another process, which may have joined after the opening checks."""
    if folder.url not in _SEEN:
        folder.check_visible()
        _SEEN.add(folder.url)
    return cancellable(call, *arguments)


def cancellable(call: Callable[..., T], *arguments: Any) -> T:
    """Run a task so that, on a worker, it ends soon after the scheduler has cancelled it."""
    if not of_distributed.running_key():
        return call(*arguments)
    with interrupts.checking(_check_not_cancelled):
        return call(*arguments)


def submitted(client: Any, graph: Any, keys: list[Any], retries: int = 0) -> Any:
    """The futures of some keys, whose tasks survive the loss of workers."""
    from .scheduler_plugin import MARK

    _prepare(client)
    with dask.annotate(**{MARK: True}):
        return client.get(graph, keys, sync=False, retries=retries)


def finished(client: Any, futures: list[Any]) -> Iterator[Any]:
    """Each as it ends. Raises at the first that fails, and leaves no trace if it is interrupted."""
    from distributed import as_completed

    for future in as_completed(futures, loop=client.loop):
        if future.status in ("error", "cancelled"):
            future.result()
        yield future


def _prepare(client: Any) -> None:
    from .scheduler_plugin import SurviveLostWorkers  # threads alone need not import distributed

    if client not in _PREPARED:
        spec = client.run_on_scheduler(importlib.util.find_spec, "xcdask")
        _check_installed({"the scheduler": spec})
        client.register_plugin(SurviveLostWorkers())
        _PREPARED.add(client)


def _check_not_cancelled() -> None:
    from distributed import Reschedule, get_worker

    if not of_distributed.is_wanted(get_worker(), of_distributed.running_key()):
        raise Reschedule  # and no error, in case the scheduler has changed its mind since


def _wait_for_a_worker(client: Any) -> None:
    if not client.nthreads():
        own = getattr(client.cluster, "workers", {}).values()
        have_ended = own and all(getattr(each.status, "name", "") == "closed" for each in own)
        cause = "the cluster's own have closed, as an interrupt can make them. Start a new cluster."
        cause = cause if have_ended else "the cluster has none yet."
        logging.getLogger("xcdask").warning("Waiting for workers: %s", cause)
        # A cluster that adapts starts a worker only once there is a task for it.
        client.submit(int, key=f"wait-for-workers-{uuid.uuid4().hex}").result()


def _expected_workers(client: Any) -> int:
    """How many the client's own cluster has been asked for, or may grow to."""
    most = of_distributed.most_workers(client.cluster)
    asked = len(getattr(client.cluster, "requested", ()))
    return max(asked, int(most) if most <= _MOST_EXPECTED else 0)


def _ask_workers(client: Any, function: Callable[..., T], *arguments: Any) -> dict[str, T]:
    """The answer of each worker that is not lost on the way."""
    from distributed.comm import CommClosedError

    answers = client.run(function, *arguments, on_error="return")
    errors = {at: error for at, error in answers.items() if isinstance(error, BaseException)}
    for error in errors.values():
        if not (isinstance(error, CommClosedError | ConnectionError) or type(error) is OSError):
            raise error
    return {address: answer for address, answer in answers.items() if address not in errors}


def _check_installed(specs: dict[str, Any]) -> None:
    if lacking := [address for address, spec in specs.items() if spec is None]:
        raise ModuleNotFoundError(
            f"xcdask is not installed on {', '.join(lacking)}. Install it in the environment of "
            "the scheduler and of every worker, then restart them."
        )


def _describe_worker(folder: Folder, dask_worker: Any) -> tuple[int, int]:
    folder.check_visible(dask_worker=dask_worker)
    threads, memory = of_distributed.threads_and_memory(dask_worker)
    return threads, int(min(memory, machine_memory()))
