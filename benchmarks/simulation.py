"""Estimate the time of a job on more cores than this machine has.

The job is planned for that many threads, but its tasks run one by one, and their CPU times are
noted. Each graph is then played again on imagined cores, where a task starts once its inputs are
there and a core is idle. Whatever ran outside tasks stays serial. Nothing is charged for sharing
memory bandwidth or the GIL, so this is a bound that a real machine will not quite reach.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from heapq import heappop, heappush
from typing import Any, NamedTuple

import dask
from dask.callbacks import Callback
from dask.utils import key_split


class Estimate(NamedTuple):
    """In seconds."""

    cpu: float  # in all
    elapsed: float  # on the imagined cores
    serial: float
    by_name: dict[str, float]  # the CPU time of the tasks of each name


class _Run(NamedTuple):
    inputs: dict[Any, set[Any]]
    seconds: dict[Any, float]  # in the order in which Dask chose the tasks

    def on(self, cores: int) -> float:
        tasks = list(self.seconds)
        missing = [len(self.inputs[task] & self.seconds.keys()) for task in tasks]
        users = defaultdict(list)
        for number, task in enumerate(tasks):
            for each in self.inputs[task]:
                users[each].append(number)
        ready, busy, clock = [n for n, count in enumerate(missing) if not count], [], 0.0
        while ready or busy:
            if ready and len(busy) < cores:
                number = heappop(ready)
                heappush(busy, (clock + self.seconds[tasks[number]], number))
                continue
            clock, number = heappop(busy)
            for user in users[tasks[number]]:
                missing[user] -= 1
                if not missing[user]:
                    heappush(ready, user)
        return clock


def simulate(job: Callable[[], Any], cores: int) -> Estimate:
    """Run the job, on one core."""
    runs: list[_Run] = []

    def graph_begun(graph: Any, state: Any) -> None:
        runs.append(_Run(state["dependencies"], {}))

    def clock_task(key: Any, *_: Any) -> None:
        """Called before a task and after it, which leaves the difference."""
        runs[-1].seconds[key] = time.process_time() - runs[-1].seconds.get(key, 0)

    with (
        ThreadPoolExecutor(1) as one,
        dask.config.set(scheduler="threads", pool=one, num_workers=cores),
        Callback(start_state=graph_begun, pretask=clock_task, posttask=clock_task),
    ):
        cpu = -time.process_time()
        job()
        cpu += time.process_time()
    by_name: Counter[str] = Counter()
    for run in runs:
        for key, seconds in run.seconds.items():
            by_name[key_split(key)] += seconds
    serial = cpu - by_name.total()
    return Estimate(cpu, serial + sum(run.on(cores) for run in runs), serial, dict(by_name))
