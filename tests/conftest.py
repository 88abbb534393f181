import os
import subprocess
import sys
import time
from functools import partial

import dask
import dask.array as da
import pytest
from distributed import Client

import xcdask
from tests.problems import FOREST

TOURNAMENTS = {
    "weston-watkins": xcdask.WestonWatkinsSVC,
    "crammer-singer": xcdask.CrammerSingerSVC,
    "top-3": partial(xcdask.TopKSVC, k=3),
    "lp-4": xcdask.LpNormSVC,
}
ESTIMATORS = TOURNAMENTS | {
    "lee-lin-wahba": xcdask.LeeLinWahbaSVC,
    "one-vs-rest": xcdask.OneVsRestSVC,
    "one-vs-rest-squared": partial(xcdask.OneVsRestSVC, loss="squared_hinge"),
    "schatten-4": xcdask.SchattenSVC,
    "hierarchical": partial(xcdask.HierarchicalSVC, hierarchy=FOREST),
    "hierarchical-logistic": partial(xcdask.HierarchicalLogisticRegression, hierarchy=FOREST),
    "top-down": partial(xcdask.TopDownSVC, hierarchy=FOREST),
}

FOR_SETS = ["weston-watkins", "one-vs-rest", "one-vs-rest-squared"]


needs_graph_arrays = pytest.mark.skipif(
    da.Array is not da.core.Array,
    reason="with array.query-planning, Dask itself cannot yet make this test's input",
)


@pytest.fixture(autouse=True)
def synced(monkeypatch):
    """The inodes that were to be put on the disk. Only a power cut could tell that they are not,
    and waiting for it is most of the time of a tiny fit with a checkpoint.
    """
    inodes = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: inodes.add(os.fstat(descriptor).st_ino))
    return inodes


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    """Each estimator in turn, seeded."""
    return partial(ESTIMATORS[request.param], random_state=0)


@pytest.fixture(params=[name for name in ESTIMATORS if name != "top-down"])
def linear(request):
    """Each estimator that has a vector for each class, seeded."""
    return partial(ESTIMATORS[request.param], random_state=0)


@pytest.fixture(params=TOURNAMENTS)
def tournament(request):
    """Each estimator whose classes play matches, seeded."""
    return partial(ESTIMATORS[request.param], random_state=0)


def wait_until(condition):
    """For what another thread or process brings about. The deadline only ends a failure."""
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Cluster:
    """`dask scheduler` and `dask worker` processes, started as a user would, on loopback."""

    def __init__(self, folder, options=("--no-dashboard",), log=subprocess.DEVNULL):
        self._log = log
        self.file, self.processes = str(folder / "scheduler.json"), []
        self._start("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0", *options)
        self.client = Client(scheduler_file=self.file, set_as_default=False, timeout=60)

    def add_worker(self, *options):
        quiet = ["--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return self._start("worker", "--nthreads", "1", *quiet, *options)

    def _start(self, role, *options):
        command = [sys.executable, "-m", "dask", role, "--scheduler-file", self.file]
        command += ["--host", "127.0.0.1", *options]
        process = subprocess.Popen(command, stderr=self._log)
        self.processes.append(process)
        return process

    def __enter__(self):
        self._default = dask.config.set(scheduler=self.client.get)
        return self

    def __exit__(self, *error):
        self._default.__exit__(*error)
        self.client.close()
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture
def cluster(tmp_path):
    """A scheduler with no workers yet, in force."""
    with Cluster(tmp_path) as running:
        yield running
