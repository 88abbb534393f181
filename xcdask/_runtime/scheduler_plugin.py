"""Dask never gives a new worker a task that waits for want of any, if it prefers a lost one."""

from typing import Any

from distributed import SchedulerPlugin


class ForgetLostWorkers(SchedulerPlugin):
    """Drops the preference of a fit's task once it has no worker to run on."""

    name, idempotent = "xcdask-forget-lost-workers", True

    def start(self, scheduler: Any) -> None:  # type: ignore[override]
        self._tasks = scheduler.tasks

    def transition(self, key: Any, start: Any, finish: Any, *args: Any, **kwargs: Any) -> None:
        if finish == "no-worker" and "xcdask" in ((task := self._tasks[key]).annotations or ()):
            task.worker_restrictions = None
