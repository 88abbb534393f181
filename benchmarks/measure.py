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


def _status(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def measured(call: Callable[[], Any]) -> tuple[Any, Cost]:
    """The result of a call, and its cost."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the kernel's high-water mark
    before, wall, cpu = _status("VmRSS"), time.perf_counter(), time.process_time()
    result = call()
    wall, cpu, peak = time.perf_counter() - wall, time.process_time() - cpu, _status("VmHWM")
    return result, Cost(wall, cpu, peak, peak - before)


def alone(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call a function in a new process, where no earlier run has left memory behind."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *args, **kwargs).result()
