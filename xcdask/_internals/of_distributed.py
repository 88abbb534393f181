"""What a worker, a scheduler and a cluster object know. Nothing here imports `distributed`."""

import math
import sys
from collections.abc import Callable
from typing import Any


def running_key() -> Any:
    """That of the task which this thread runs for a worker, or None."""
    worker = sys.modules.get("distributed.worker")
    return worker and getattr(worker.thread_state, "key", None)


def is_wanted(worker: Any, key: Any) -> bool:
    """Whether the scheduler has not cancelled a worker's task."""
    task = worker.state.tasks.get(key)
    return task is not None and task.state != "cancelled"


def is_running(token: str, dask_worker: Any) -> bool:
    """Whether a worker is at a task with this in its key, cancelled or not."""
    return any(token in str(task.key) for task in dask_worker.state.executing)


def threads_and_memory(worker: Any) -> tuple[int, float]:
    """The memory is infinite if it has no limit."""
    return worker.state.nthreads, worker.memory_manager.memory_limit or math.inf


def most_workers(cluster: Any) -> float:
    """How many a cluster that adapts may grow to. Infinite for any other."""
    return getattr(getattr(cluster, "_adaptive", None), "maximum", math.inf)


def add_page(scheduler: Any, name: str, application: Any, handler: Callable[..., Any]) -> None:
    """Serve a page from the dashboard, and take reports for it under the same name."""
    if name not in scheduler.handlers:
        scheduler.handlers[name] = handler
        scheduler.http_application.add_application(application)
        if dashboard := sys.modules.get("distributed.dashboard.scheduler"):  # which needs Bokeh
            dashboard.template_variables(scheduler)["pages"].append(name)


def report(client: Any, name: str, timeout: float, **fields: Any) -> Any:
    """That handler's answer. `run_on_scheduler` would log each call, and `log_event` keep it."""
    return client.sync(getattr(client.scheduler, name), **fields, callback_timeout=timeout)
