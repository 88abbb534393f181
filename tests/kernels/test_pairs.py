import numpy as np
import pytest
import scipy.sparse as sp

from xcdask._kernels.arrays import Csr, Slab
from xcdask._kernels.pairs import Pairs, Report, admitted
from xcdask._kernels.selection import NO_CLASS


@pytest.fixture
def duals():
    """Six classes by 40 rows, with stored zeros and duals at the bound of 2."""
    rng = np.random.default_rng(0)
    duals = Csr.of(sp.random_array((6, 40), density=0.15, format="csr", dtype="f4", rng=rng))
    return duals._replace(data=rng.integers(3, size=len(duals.data)).astype("f4"))


def entries(duals):
    classes = np.repeat(np.arange(6), np.diff(duals.indptr))
    return list(zip(classes.tolist(), duals.indices.tolist(), duals.data.tolist(), strict=True))


def test_candidates_join_once_and_old_pairs_keep_their_duals(duals):
    best = np.random.default_rng(1).random((40, 9)).argsort()[:, :3].astype("u4")
    best[::4, 0] = NO_CLASS
    parts = []
    for first in (0, 20):
        lists = Csr(3 * np.arange(21), best[first : first + 20].ravel(), np.zeros(60, "f4"))
        parts.append(Pairs.of(lists, first, 0, 9).between(slice(2, 8)))
    expected = {(c - 2, i): 0 for i, line in enumerate(best.tolist()) for c in line if 2 <= c < 8}
    expected |= {(c, i): alpha for c, i, alpha in entries(duals)}
    assert sorted(entries(admitted(duals, parts, 40))) == sorted(
        (*k, v) for k, v in expected.items()
    )


def test_a_report_has_every_row_that_is_touched(duals):
    slab = Slab(*Csr.empty(40), np.zeros(40, "i4"), *np.ones((2, 40), "f4"))
    rows, sums = Report.of(duals, slab, 2.0, slice(30, 40))
    assert rows.tolist() == sorted({*duals.indices.tolist(), *range(30, 40)})
    table = duals.matrix(40).toarray()[:, rows]
    assert sums.tolist() == list(
        zip(table.sum(0), (table > 0).sum(0), (table == 2).sum(0), strict=True)
    )
