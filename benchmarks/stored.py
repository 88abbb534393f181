"""Time a Weston-Watkins fit from Zarr: on threads, on new worker processes or on a scheduler."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import dask
import numpy as np
import psutil
from distributed import Client

import xcdask

from .datasets import warm_up
from .measure import measured, reset_peak, status


class Run(NamedTuple):
    """What a fit took, and what it reached."""

    n_rows: int
    plan: Any
    seconds: float
    cpu_seconds: float  # of `fit` and `score`, in this process
    added_bytes: int  # by `fit` and `score`, to the process that they add most to
    history: list[dict[str, Any]]
    accuracy: float
    traffic: tuple[int, int]  # bytes of the fit: over loopback, and to and from the workers' files

    def median(self, reviewed: bool) -> float:
        """The seconds of a pass that ends in a review, or of a sweep. The first is left out."""
        seconds = np.diff([record["seconds"] for record in self.history])
        kinds = [bool({"gap", "sampled_gap"} & record.keys()) for record in self.history[1:]]
        return np.median(seconds[np.equal(kinds, reviewed)])


def fit(folder: Path, threads: int = 2, cluster: int | str = 0, **parameters: Any) -> Run:
    """Train on the folder's train.zarr. `cluster` is a number of processes, or an address.

    `threads` is for each process.
    """
    model = xcdask.WestonWatkinsSVC(random_state=0, **parameters)
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(num_workers=threads))
        if isinstance(cluster, str):
            client = stack.enter_context(Client(cluster))
        elif cluster:
            local = {"threads_per_worker": threads, "dashboard_address": "127.0.0.1:0"}
            client = stack.enter_context(Client(n_workers=cluster, **local))
        warm_up(model)
        if cluster:
            client.run(_warm_up_here, model)
        before = client.run(reset_peak) if cluster else {}
        X, y = xcdask.from_zarr(folder / "train.zarr")
        test = xcdask.from_zarr(folder / "test.zarr")

        def traffic() -> np.ndarray:
            files = sum(client.run(_file_bytes).values()) if cluster else 0
            return np.array([psutil.net_io_counters(pernic=True)["lo"].bytes_recv, files])

        def train_and_score() -> tuple[float, np.ndarray, float]:
            earlier, began = traffic(), time.perf_counter()
            model.fit(X, y)
            return time.perf_counter() - began, traffic() - earlier, model.score(*test)

        (seconds, moved, accuracy), cost = measured(train_and_score)
        peaks = client.run(status, "VmHWM") if cluster else {}
    added = max(cost.added_bytes, *(peaks[worker] - before[worker] for worker in before), 0)
    times = seconds, cost.cpu_seconds
    return Run(X.shape[0], model.plan_, *times, added, model.history_, accuracy, tuple(moved))


def _file_bytes() -> int:
    counts = psutil.Process().io_counters()
    return counts.read_chars + counts.write_chars


def _warm_up_here(model: Any) -> None:
    """A small fit on the cluster may leave a worker without some of the kernels."""
    with dask.config.set(scheduler="sync"):
        warm_up(model)
