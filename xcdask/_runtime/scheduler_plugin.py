"""Keep our tasks going when a cluster loses workers.

Dask blames a task for each dead worker that it was assigned to, and fails it at the fourth. When a
machine dies, the scheduler notices its workers one by one, and hands their tasks on to those that
it has not noticed yet. So a task that has been blamed waits here for a worker that has been heard
from since the last death. A machine then costs it one blame, and a task that kills workers four.
"""

import asyncio
from typing import Any

from distributed import SchedulerPlugin
from distributed.metrics import time

MARK = "xcdask"  # the annotation of our tasks
_NOBODY = "no worker yet"
_INTERVAL = 0.1  # seconds


class SurviveLostWorkers(SchedulerPlugin):
    """It also drops a task's preference for a lost worker, which would keep it from a new one."""

    name, idempotent = "xcdask-survive-lost-workers", True

    def start(self, scheduler: Any) -> None:  # type: ignore[override]
        self._scheduler, self._lost_at, self._held = scheduler, 0.0, set[Any]()

    def remove_worker(self, *arguments: Any, **options: Any) -> None:
        self._lost_at = time()

    def transition(self, key: Any, start: Any, finish: Any, *args: Any, **kwargs: Any) -> None:
        task = self._scheduler.tasks.get(key)
        if task is None or MARK not in (task.annotations or ()):
            return
        if finish == "memory" and task.suspicious:  # it was not the cause
            task.suspicious, task.worker_restrictions = 0, None
        elif finish in ("released", "waiting") and task.suspicious:
            task.worker_restrictions, task.loose_restrictions = {_NOBODY}, False
        elif finish == "no-worker" and not task.suspicious:
            task.worker_restrictions = None
        elif finish == "no-worker":
            if not self._held:
                asyncio.get_running_loop().call_later(_INTERVAL, self._release)
            self._held.add(key)

    def _release(self) -> None:
        scheduler = self._scheduler
        alive = {each.address for each in scheduler.running if each.last_seen > self._lost_at}
        tasks = filter(None, map(scheduler.tasks.get, self._held))
        waiting = [task for task in tasks if task.state == "no-worker"]
        self._held = set() if alive else {task.key for task in waiting}
        if self._held:
            asyncio.get_running_loop().call_later(_INTERVAL, self._release)
        elif alive:
            for task in waiting:
                task.worker_restrictions = {*alive}
            scheduler.transitions({task.key: "processing" for task in waiting}, self.name)
