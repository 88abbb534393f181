"""A cluster's workers: waiting for them, checking them, and what a task does on one."""

import importlib.util
import logging
import math
import os
import signal
import socket
import sys
import uuid
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from .._io.folders import Folder
from .._planning.plan import Workers
from .._utils import interrupts
from .._utils.memory import limit_for, machine_memory
from .._utils.messages import Argument, Message
from .workers import current_client, local_workers

T = TypeVar("T")

_MOST_EXPECTED = 1024  # workers, of a cluster that adapts
_SEEN: set[str] = set()  # the work folders that this process is known to see


def find_workers(memory_limit: int | str, folder: Folder) -> Workers:
    """What the scheduler in force runs on. Raises if a worker could not take part."""
    client = current_client()
    if client is None:
        return local_workers(memory_limit)
    _check_installed({"the scheduler": client.run_on_scheduler(importlib.util.find_spec, "xcdask")})
    from .scheduler_plugin import ForgetLostWorkers  # threads alone need not import distributed

    client.register_plugin(ForgetLostWorkers())
    found: dict[str, tuple[int, int]] = {}
    while not found:  # those that were there may have been lost since
        _wait_for_a_worker(client)
        _check_installed(_ask_workers(client, importlib.util.find_spec, "xcdask"))
        found = _ask_workers(client, _describe_worker, folder)
    _ask_workers(client, _leave_interrupts_to, os.getpid(), socket.gethostname())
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
    worker = sys.modules.get("distributed.worker")
    if not (worker and getattr(worker.thread_state, "key", None)):
        return call(*arguments)
    with interrupts.checking(_check_not_cancelled):
        return call(*arguments)


def is_running(token: str, dask_worker: Any) -> bool:
    """Whether a worker is at a task with this in its key, cancelled or not."""
    return any(token in str(task.key) for task in dask_worker.state.executing)


def _check_not_cancelled() -> None:
    from distributed import Reschedule, get_worker
    from distributed.worker import thread_state

    task = get_worker().state.tasks.get(thread_state.key)
    if task is None or task.state == "cancelled":
        raise Reschedule  # and no error, in case the scheduler has changed its mind since


def _wait_for_a_worker(client: Any) -> None:
    if not client.nthreads():
        logging.getLogger("xcdask").warning("Waiting for workers: the cluster has none yet.")
        # A cluster that adapts starts a worker only once there is a task for it.
        client.submit(int, key=f"wait-for-workers-{uuid.uuid4().hex}").result()


def _expected_workers(client: Any) -> int:
    """How many the client's own cluster has been asked for, or may grow to."""
    most = getattr(getattr(client.cluster, "_adaptive", None), "maximum", math.inf)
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


def _leave_interrupts_to(pid: int, host: str, dask_worker: Any) -> None:
    """Jupyter's stop button signals a LocalCluster's workers too, and they would close for good."""
    if dask_worker.nanny and (os.getppid(), socket.gethostname()) == (pid, host):
        signal.signal(signal.SIGINT, signal.SIG_IGN)


def _describe_worker(folder: Folder, dask_worker: Any) -> tuple[int, int]:
    folder.check_visible(dask_worker=dask_worker)
    memory = min(dask_worker.memory_manager.memory_limit or math.inf, machine_memory())
    return dask_worker.state.nthreads, int(memory)
