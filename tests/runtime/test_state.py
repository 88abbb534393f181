import numpy as np
import pytest

from xcdask._io.temporary import TemporaryFolder
from xcdask._kernels.arrays import Csr
from xcdask._planning.plan import Plan
from xcdask._runtime.fit_state import FitState, Job
from xcdask._runtime.keys import Kind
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
