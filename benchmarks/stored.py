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
from .measure import reset_peak, status


class Run(NamedTuple):
    """What a fit took, and what it reached."""

    n_rows: int
    plan: Any
    seconds: float
    cpu_seconds: float  # in this process
    added_bytes: int  # by `fit`, to the process that it adds most to
    scoring_bytes: int  # the same, by `fit` and `score`
    model_bytes: int
    history: list[dict[str, Any]]
    accuracy: float
    traffic: tuple[int, int]  # bytes of the fit: over loopback, and to and from files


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
        X, y = xcdask.from_zarr(folder / "train.zarr")

        def everywhere(function: Any, *arguments: Any) -> np.ndarray:
            on_workers = sorted(client.run(function, *arguments).items()) if cluster else []
            return np.array([function(*arguments), *(value for _, value in on_workers)])

        def counts() -> np.ndarray:
            network = psutil.net_io_counters(pernic=True)["lo"].bytes_recv
            files = everywhere(_file_bytes).sum()
            return np.array([time.perf_counter(), time.process_time(), network, files])

        before, earlier = everywhere(reset_peak), counts()
        model.fit(X, y)
        seconds, cpu, *traffic = (counts() - earlier).tolist()
        added = max(everywhere(status, "VmHWM") - before)
        accuracy = model.score(*xcdask.from_zarr(folder / "test.zarr"))
        scoring = max(everywhere(status, "VmHWM") - before)
    sizes = added, scoring, sum(block.nbytes for block in model._fitted.weights.blocks)
    return Run(
        X.shape[0], model.plan_, seconds, cpu, *sizes, model.history_, accuracy, tuple(traffic)
    )


def _file_bytes() -> int:
    counts = psutil.Process().io_counters()
    return counts.read_chars + counts.write_chars


def _warm_up_here(model: Any) -> None:
    """A small fit on the cluster may leave a worker without some of the kernels."""
    with dask.config.set(scheduler="sync"):
        warm_up(model)
