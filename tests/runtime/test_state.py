import platform
import subprocess
import sys
import threading
from pathlib import Path

import dask
import numpy as np
import pytest

from xcdask._io.temporary import TemporaryFolder
from xcdask._kernels.arrays import Csr
from xcdask._planning.plan import Plan
from xcdask._runtime.fit_state import FitState, Job
from xcdask._runtime.keys import Kind
from xcdask._runtime.resident import Allowance
from xcdask._runtime.task_state import UndeclaredKeyError

NUMBER, LINES = Kind("number", float, ("which",)), Kind("lines", Csr)


@pytest.fixture(params=[0, 10**6], ids=["spilled", "held"])
def state(request, tmp_path):
    work = TemporaryFolder(tmp_path)
    plan = Plan((), (), 0, 0, 0, 0, concurrency=2, spare_bytes=request.param, shared_memory=True)
    yield FitState(work.folder, plan)
    work.close()


def test_values_come_back_with_their_types(state):
    def put(task):
        task.put(NUMBER(3), 0.5)
        task.put(LINES(), Csr.empty(2))

    state.run("put", [Job(put, [])])
    assert state.read(NUMBER(3)) == 0.5 and state.read(LINES()).indptr.tolist() == [0, 0, 0]
    with pytest.raises(TypeError, match="lines holds Csr, not ndarray"):
        state.put(LINES(), np.zeros(3))
    with pytest.raises(TypeError, match="numbered by"):
        NUMBER(1, 2)


@pytest.mark.parametrize("read", [lambda s: s.get(NUMBER(1)), lambda s: NUMBER(1) in s])
def test_only_a_declared_key_can_be_absent(state, read):
    assert not state.run("read", [Job(read, [NUMBER(1)])])[0]
    with pytest.raises(UndeclaredKeyError, match="number-1"):
        state.run("read", [Job(read, [NUMBER(2)])])


def add_one(task):
    task.put(NUMBER(0), (task.get(NUMBER(0)) or 0.0) + 1)
    return task[NUMBER(0)]


def test_a_graph_s_jobs_see_what_those_before_them_wrote_and_old_files_go(state):
    job = Job(add_one, [NUMBER(0)], [NUMBER(0)], "owner")
    results = [state.add("add", [job]) for _ in range(3)]
    seen = state.run("read", [Job(lambda task: task[NUMBER(0)], [NUMBER(0)])])
    assert (results, seen) == ([[1], [2], [3]], [3])
    assert len(state.folder.entries()) <= 2
    state.forget(NUMBER)
    assert state.folder.entries() == ["zarr.json"] and state.run("add", [job]) == [1]
    with pytest.raises(UndeclaredKeyError, match="wrote number-0"):
        state.run("add", [job._replace(writes=[])])


def test_a_slow_job_holds_up_only_those_that_read_from_it(state, monkeypatch):
    monkeypatch.setattr(Plan, "is_tiny", False)
    overtaken = threading.Event()
    quick = Job(add_one, [NUMBER(0)], [NUMBER(0)], "quick")
    with dask.config.set(num_workers=2):
        waited = state.add("first", [Job(lambda _: overtaken.wait(30), [], []), quick])
        state.run("second", [Job(lambda _: overtaken.set(), [NUMBER(0)])])
    assert waited[0]


def test_an_allowance_is_freed_with_its_parcel():
    allowance = Allowance("a test", 100)
    first = allowance.hold([np.zeros(10)])
    assert first and allowance.hold([np.zeros(10)]) is None
    del first
    assert allowance.hold([np.zeros(10)])


@pytest.mark.parametrize("share, n_releases", [(0.1, 0), (0.6, 1), (1.1, 1)])
def test_freed_memory_goes_back_well_before_the_allowance_is_full(
    share, n_releases, tmp_path, monkeypatch
):
    releases = []
    monkeypatch.setattr("xcdask._runtime.bundles.tidy_heap", releases.append)
    work = TemporaryFolder(tmp_path)
    plan = Plan((), (), 0, 0, 0, 0, concurrency=1, spare_bytes=8000, shared_memory=True)
    put = Job(lambda task: task.put(LINES(), Csr.empty(int(1000 * share))), [])
    FitState(work.folder, plan).run("put", [put])
    work.close()
    assert len(releases) == n_releases


HOLES = """
import numpy as np
from benchmarks.measure import status
from xcdask._utils.memory import tidy_heap

tidy_heap(40 * 10**6)
before = status("VmRSS")
for n_arrays in (20, 200):
    kept = [np.ones(10**6, "u1") for _ in range(n_arrays)].pop()  # above the others, on the heap
    tidy_heap(40 * 10**6)
    print((status("VmRSS") - before) // 10**6)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="is about glibc's allocator")
def test_a_little_freed_memory_is_kept_for_the_next_task_and_much_is_returned():
    printed = subprocess.check_output([sys.executable, "-c", HOLES], cwd=Path(__file__).parents[2])
    after_little, after_much = map(int, printed.split())
    assert after_much < 10 < after_little
