"""Jupyter's stop button signals a LocalCluster's workers too, and they would close for good."""

import os
import signal
import socket
import sys
import threading
import weakref
from contextlib import suppress
from typing import Any

_SPARED: weakref.WeakSet[Any] = weakref.WeakSet()


def spare_local_workers() -> None:
    """Leave SIGINT to this process, if it has started the workers of the current client."""
    distributed = sys.modules.get("distributed")
    if not (distributed and hasattr(signal, "pthread_sigmask") and _in_main_thread()):
        return
    with suppress(Exception):  # there is no client; or a fault that the work itself will name
        client = distributed.Client.current()
        if client in _SPARED or client.asynchronous or client.status != "running":
            return
        # A process inherits the signal mask of the thread that starts it: so for later workers.
        getattr(client.cluster, "loop", client.loop).add_callback(_block_off_the_main_thread)
        client.run(_leave_interrupts_to, os.getpid(), socket.gethostname(), on_error="ignore")
        _SPARED.add(client)


def _leave_interrupts_to(pid: int, host: str, dask_worker: Any) -> None:
    """This module imports little, so that a new worker answers at once."""
    if dask_worker.nanny and (os.getppid(), socket.gethostname()) == (pid, host):
        signal.signal(signal.SIGINT, signal.SIG_IGN)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _block_off_the_main_thread() -> None:
    if not _in_main_thread():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
