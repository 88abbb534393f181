"""Time a Weston-Watkins fit from Zarr: on threads, on new worker processes or on a scheduler."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import dask
import numpy as np
from datasets import warm_up
from distributed import Client
from measure import measured, reset_peak, status

import xcdask


class Run(NamedTuple):
    """What a fit took, and what it reached."""

    n_rows: int
    plan: Any
    seconds: float
    added_bytes: int  # by `fit` and `score`, to the process that they add most to
    history: list[dict[str, Any]]
    accuracy: float

    def median(self, scans: bool) -> float:
        """The seconds of a pass of this kind. The first one also shuffles the rows."""
        seconds = np.diff([record["seconds"] for record in self.history])
        return np.median(seconds[[r["scan"] == scans and "gap" not in r for r in self.history[1:]]])


def fit(folder: Path, threads: int = 2, cluster: int | str = 0, **parameters: Any) -> Run:
    """Train on the folder's train.zarr. `cluster` is a number of processes, or an address."""
    model = xcdask.WestonWatkinsSVC(random_state=0, **parameters)
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(num_workers=threads))
        if isinstance(cluster, str):
            client = stack.enter_context(Client(cluster))
        elif cluster:
            local = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
            client = stack.enter_context(Client(n_workers=cluster, **local))
        warm_up(model)
        before = client.run(reset_peak) if cluster else {}
        X, y = xcdask.from_zarr(folder / "train.zarr")
        test = xcdask.from_zarr(folder / "test.zarr")
        began = time.perf_counter()
        (ended, accuracy), cost = measured(
            lambda: (model.fit(X, y) and time.perf_counter(), model.score(*test))
        )
        peaks = client.run(status, "VmHWM") if cluster else {}
    added = max(cost.added_bytes, *(peaks[worker] - before[worker] for worker in before), 0)
    return Run(X.shape[0], model.plan_, ended - began, added, model.history_, accuracy)
