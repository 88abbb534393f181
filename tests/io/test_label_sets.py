"""Several labels a row, from files and through the data store."""

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import xcdask
from tests.conftest import needs_graph_arrays
from tests.problems import tagged
from xcdask._io import dataset
from xcdask._io.readers import pieces

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, Y = tagged()
LISTS = [tuple(np.flatnonzero(row).tolist()) for row in Y.toarray()]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_LENGTH", 10)

    def read(content, multilabel="all", **options):
        (tmp_path / "rows.svm").write_bytes(content)
        X, y = xcdask.read_svmlight(tmp_path / "rows.svm", multilabel=multilabel, **options)
        return X.compute(), y if y is None else y.compute().tolist()

    return read


def test_a_file_is_read_as_scikit_learn_reads_it(tmp_path):
    kept = np.diff(X.indptr) > 0
    dump_svmlight_file(X[kept], Y[kept], path := str(tmp_path / "rows.svm"), multilabel=True)
    rows, sets = dask.compute(*xcdask.read_svmlight(path, multilabel="all"))
    their_rows, their_sets = load_svmlight_file(path, multilabel=True, zero_based=True)
    assert sets.tolist() == their_sets and () in their_sets
    np.testing.assert_allclose(rows.toarray(), their_rows.toarray())


def test_labels_are_sorted_and_get_one_type(read):
    rows, sets = read(b"4 6 13\n12,2 1:1\n 2:1 3:1\n7, +7,12, 4:1\n3\n")
    assert (rows.indptr.tolist(), sets) == ([0, 1, 3, 4, 4], [(2, 12), (), (7, 12), (3,)])
    assert read(b"1:1 2:1 3:1\n2,1 1:1\nC#,3 1:1\n")[1] == [(), ("1", "2"), ("3", "C#")]
    assert read(b"01,1 1:1\n", labels="text")[1] == [("01", "1")]


def test_the_limit_is_on_each_label_and_not_on_the_list(read):
    many = ",".join(map(str, range(900))).encode() + b" 1:1\n"
    assert read(many)[1] == [tuple(range(900))]
    assert read(many, "first")[1] == [0] and read(many, labels=False)[1] is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1 1:1\n3,12:1 5:1\n", "svm:2: .*label:weight"),
        (b"1,\xe2\x80\x83 1:1\n", "svm:1: .*invisible"),
        (b", 1:1\n", "svm:1: .*empty"),
        (b"1,01 1:1\n", "same number"),
        (b"1:1\n2:1\n", "svm:1: .*like all rows, has no label"),
        (b"id,tags\n1,2 1:1\n", "svm:1: .*lone word"),
        (b"1," + b"a" * 1001 + b" 1:1\n", "longer than the limit"),
    ],
)
def test_malformed_sets_are_refused(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_a_blank_line_may_be_a_row_and_so_is_counted(read):
    with pytest.warns(UserWarning, match="Skipped 1 blank line"):
        assert read(b"1,2 1:1\n \n3 1:1\n")[1] == [(1, 2), (3,)]


def stored(tmp_path, y):
    xcdask.to_zarr(X, y, tmp_path / "data.zarr")
    return xcdask.from_zarr(tmp_path / "data.zarr")[1].compute()


@pytest.mark.parametrize("kind", [list, set, np.array])
def test_lists_come_back_as_tuples(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(dataset, "CHUNK_VALUES", 30)
    words = [tuple(f"é{label}" for label in row) for row in [()] * 12 + LISTS[12:]]
    assert stored(tmp_path, [kind(row[::-1]) for row in words]).tolist() == words


@pytest.mark.parametrize("kind", [sp.coo_matrix, sp.csr_array.toarray])
def test_a_matrix_comes_back_with_all_its_columns(tmp_path, kind):
    wide = sp.hstack([Y, sp.csr_array((len(LISTS), 3))], format="csr")
    assert (stored(tmp_path, kind(wide)).toarray() == wide.toarray()).all()


@needs_graph_arrays
def test_lazy_sets_need_not_be_chunked_as_the_rows_are(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "CHUNK_VALUES", 100)
    assert (stored(tmp_path / "a", da.from_array(Y, (7, 4), asarray=False)) != Y).nnz == 0
    lists = da.from_array(pd.Series(LISTS).to_numpy(), 7)
    assert stored(tmp_path / "b", lists).tolist() == LISTS


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (2 * Y, "only 0 and 1.* has 2"),
        (2 * Y.toarray() - 1, "only 0 and 1.* has -1"),
        (np.full((len(LISTS), 2), "1"), "has text"),
        (Y.toarray().tolist(), "may be an indicator matrix or lists"),
        ([*LISTS[1:], "word"], "all must be"),
        (pd.Series([*LISTS[1:], None]), "all must be"),
        ([*LISTS[1:], ["word"]], "mixture"),
        (Y[1:], "inconsistent numbers of samples"),
    ],
)
def test_what_is_not_plainly_sets_is_refused(tmp_path, y, cause):
    with pytest.raises(ValueError, match=cause):
        stored(tmp_path, y)
