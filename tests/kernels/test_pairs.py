import numpy as np
import pytest
import scipy.sparse as sp

from xcdask._kernels.arrays import Csr
from xcdask._kernels.pairs import (
    DROPPED,
    RowSums,
    by_class,
    distinct,
    drawn_rivals,
    joined,
    separated,
)
from xcdask._kernels.selection import NO_CLASS
from xcdask._kernels.slab_sets import SlabSets


@pytest.fixture
def duals():
    """Six classes by 40 rows, with stored zeros."""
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
    for rows in np.arange(40, dtype="u4").reshape(2, 20):
        lists = Csr(3 * np.arange(21), best[rows].ravel(), np.zeros(60, "f4"))
        parts.append(by_class(lists, lists, rows, 9).between(2, 8))
    expected = {(c - 2, i): 0 for i, line in enumerate(best.tolist()) for c in line if 2 <= c < 8}
    expected |= {(c, i): alpha for c, i, alpha in entries(duals)}
    found = entries(distinct(joined([duals, *parts]), 40))
    assert sorted(found) == sorted((*k, v) for k, v in expected.items())


def test_duals_are_kept_apart_from_zeros_and_only_dropped_pairs_go(duals):
    duals.data[::5] = DROPPED
    with_duals, zeros = separated(duals)
    assert with_duals.data.min() > 0 and len(zeros.indices) > len(zeros.data) == 0
    kept = [entry for entry in entries(duals) if entry[2] != DROPPED]
    assert sorted(entries(joined([with_duals, zeros]))) == sorted(kept)


def test_a_report_has_every_row_that_is_touched(duals):
    added = RowSums(40, np.arange(30, 40))
    for lines in (duals.between(0, 2), duals.between(2, 6)):
        added.add(lines)
    rows, sums = added.result()
    assert rows.tolist() == sorted({*duals.indices.tolist(), *range(30, 40)})
    table = duals.matrix(40).toarray()[:, rows]
    assert sums.tolist() == list(zip(table.sum(0), (table > 0).sum(0), strict=True))


def test_random_rivals_are_even_and_never_a_row_s_own_labels():
    sets, rows = SlabSets.of(2 * np.arange(501), np.tile([1, 3], 500)), np.arange(500, dtype="u4")
    drawn = drawn_rivals(np.full(500, 10), rows, sets, 5, seed=7).indices
    counts = np.bincount(drawn[drawn != NO_CLASS], minlength=5)
    assert counts[[1, 3]].tolist() == [0, 0] and abs(counts[[0, 2, 4]] - 1000).max() < 100
