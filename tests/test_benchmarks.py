import importlib
import pkgutil
import time

import dask
import pytest

import benchmarks
from benchmarks.simulation import simulate

NAMES = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]


@pytest.mark.parametrize("name", NAMES)
def test_every_benchmark_imports(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__


def test_a_simulation_runs_tasks_side_by_side_unless_one_needs_another(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "process_time", lambda: clock[0])

    def work(seconds, *inputs):
        clock[0] += seconds

    def job():
        work(1)
        dask.delayed(work)(3, *[dask.delayed(work)(2) for _ in range(4)]).compute()

    assert [simulate(job, cores)[:3] for cores in (1, 2, 8)] == [
        (12, 12, 1),
        (12, 8, 1),
        (12, 6, 1),
    ]
