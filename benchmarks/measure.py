"""Time and memory of a call. Memory is read from /proc, so this needs Linux."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple


class Cost(NamedTuple):
    """What a call took."""

    seconds: float
    cpu_seconds: float
    peak_bytes: int  # the process's resident memory at its highest
    added_bytes: int  # the same, less what was resident before


def status(field: str) -> int:
    """A size from the kernel's account of this process."""
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def reset_peak() -> int:
    """Make the high-water mark what is resident now, and return that."""
    Path("/proc/self/clear_refs").write_text("5")
    return status("VmRSS")


def measured(call: Callable[[], Any]) -> tuple[Any, Cost]:
    """The result of a call, and its cost."""
    before, wall, cpu = reset_peak(), time.perf_counter(), time.process_time()
    result = call()
    wall, cpu, peak = time.perf_counter() - wall, time.process_time() - cpu, status("VmHWM")
    return result, Cost(wall, cpu, peak, peak - before)


def alone(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call a function in a new process, where no earlier run has left memory behind."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["xcdask._estimators.svc", "sklearn.svm", "benchmarks.datasets"])
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(function, *args, **kwargs).result()
