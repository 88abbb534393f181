"""Processes for the soak to kill. They are forked, so that a new one has nothing to import."""

import asyncio
import faulthandler
import gc
import importlib
import multiprocessing
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Self

import dask
from distributed import Scheduler, Worker
from distributed.versions import get_versions

N_WORKERS = 6
_FORK = multiprocessing.get_context("fork")
_HUNG = 300  # seconds, after which a client shows its stacks and exits
_OPERATIONS = {"open", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "shutil.rmtree"}
_LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
_DASK = {
    "num_workers": 2,
    "distributed.worker.profile.enabled": False,
    "distributed.comm.timeouts.connect": "10s",
}


class FileClock:
    """Counts the operations on a folder's files, in this process and in all that it forks.

    Unlike seconds, these fall at the same points of a fit however busy the machine is.
    """

    def __init__(self, folder: Path) -> None:
        self._prefix, self._parent = f"{folder}/", os.getpid()
        self._left = _FORK.RawValue("q", sys.maxsize)  # no lock, which a killed holder would keep
        self._counted: list[str] = []
        sys.addaudithook(self._tick)

    def stop_after(self, n_operations: int | None) -> None:
        """Let children go on, and have them wait just before the nth operation from now."""
        self._left.value = n_operations or sys.maxsize

    def has_stopped(self) -> bool:
        """Whether that moment has come."""
        return self._left.value <= 0

    @contextmanager
    def counting(self) -> Iterator[list[str]]:
        """A list of this process's own operations."""
        self._counted = counted = []
        yield counted
        self._counted = []

    def _tick(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _OPERATIONS or not str(arguments[0]).startswith(self._prefix):
            return
        if os.getpid() == self._parent:
            self._counted.append(event)
            return
        if 0 < self._left.value < sys.maxsize:
            self._left.value -= 1
        while self.has_stopped():
            time.sleep(0.005)


class Cluster:
    """A scheduler and its workers on loopback, restarted as a service manager would."""

    def __init__(self, scratch: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.address = f"tcp://127.0.0.1:{self._port}"
        self._config = dask.config.set(_DASK, temporary_directory=str(scratch))
        self.scheduler: Any = None
        self.workers: list[Any] = [None] * N_WORKERS
        get_versions()  # this imports what each process would, and so does the rest
        for role in "scheduler", "worker":
            for module in dask.config.get(f"distributed.{role}.http.routes"):
                importlib.import_module(module)

    def revive(self) -> None:
        """Start whichever is not running. A worker ends by itself once its scheduler has."""
        if not (self.scheduler and self.scheduler.is_alive()):
            self.scheduler = _started(_serve, Scheduler, port=self._port)
        for at, worker in enumerate(self.workers):
            if not (worker and worker.is_alive()):
                self.workers[at] = _started(_serve, Worker, self.address, nthreads=1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        for process in filter(None, [*self.workers, self.scheduler]):
            killed(process)
        self._config.__exit__(*error)


def forked(function: Callable[..., None], *arguments: Any) -> BaseProcess:
    """A child that calls a function, and is given up on if it hangs."""

    def call() -> None:
        faulthandler.dump_traceback_later(_HUNG, exit=True)
        function(*arguments)

    return _started(call)


def finished(process: BaseProcess) -> bool:
    """Whether it ends within a moment."""
    process.join(0.01)
    return not process.is_alive()


def killed(*processes: BaseProcess) -> None:
    """`kill -9`, and wait until that is done."""
    for process in processes:
        process.kill()
    for process in processes:
        process.join()


def _started(function: Callable[..., None], *arguments: Any, **options: Any) -> BaseProcess:
    process = _FORK.Process(target=function, args=arguments, kwargs=options, daemon=True)
    gc.freeze()  # or a child's collector would have every page copied
    process.start()
    gc.unfreeze()
    return process


def _serve(kind: Any, *arguments: Any, **options: Any) -> None:
    async def serve() -> None:
        async with kind(*arguments, **options, **_LOOPBACK) as server:
            await server.finished()

    asyncio.run(serve())
