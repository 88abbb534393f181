import numba
import numpy as np
import pytest

from xcdask._kernels.arrays import Csr
from xcdask._kernels.open_class import OpenClass, add, dot


@numba.njit
def added_twice(vector, rows):
    n_fresh = add(vector, add(vector, 0, np.float32(1), rows, 0), np.float32(2), rows, 1)
    return n_fresh, dot(vector.w, rows, 1)


def swapped(columns, at):
    columns[[at, at + 1]] = columns[[at + 1, at]]
    return columns


RUN = np.arange(3, 103)


@pytest.mark.parametrize("first", [RUN, RUN[::2]])
@pytest.mark.parametrize(
    "second",
    [RUN, [190, 1, *RUN], [150, *RUN, 199], RUN[:49], swapped(RUN.copy(), 70), [*RUN, 190, 180]],
)
def test_runs_of_consecutive_columns_count_as_any_others(first, second):
    indices, rng = np.array([*first, *second], "u4"), np.random.default_rng(0)
    rows = Csr(np.array([0, len(first), len(indices)]), indices, rng.random(len(indices), "f4"))
    dense, vector = rows.matrix(200).toarray(), OpenClass.allocate(200)
    n_fresh, score = added_twice(vector, rows)
    np.testing.assert_allclose(vector.w, dense[0] + 2 * dense[1], rtol=1e-6)
    assert sorted(vector.fresh[:n_fresh]) == sorted({*indices})
    assert score == pytest.approx(vector.w @ dense[1], 1e-5)
