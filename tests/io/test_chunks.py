import pickle

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sparse

from tests.conftest import needs_graph_arrays
from xcdask._io.chunks import aligned, row_chunks
from xcdask._io.csr import as_csr
from xcdask._io.lazy import delayed_chunks

DENSE = np.array([[0, 2, 0, 0.5], [0, 0, 0, 0], [-1, 0, 3, 0], [0, 0, 0, 4], [5, 6, 0, 0]])


def gcxs(dense, axis):
    matrix = sp.csr_array(dense if axis == 0 else dense.T)
    buffers = matrix.data, matrix.indices, matrix.indptr
    return sparse.GCXS(buffers, shape=dense.shape, compressed_axes=(axis,))


def pydata_coo(dense):
    coords = np.array(dense.nonzero())
    return sparse.COO(coords, dense[dense != 0], dense.shape, has_duplicates=False, sorted=True)


FORMS = {
    "csr_matrix": sp.csr_matrix,
    "csr_array": sp.csr_array,
    "csc": sp.csc_array,
    "coo": sp.coo_array,
    "lil": sp.lil_matrix,
    "numpy": np.asarray,
    "float16": lambda dense: dense.astype(np.float16),
    "list": np.ndarray.tolist,
    "pandas": pd.DataFrame,
    "COO": pydata_coo,
    "GCXS by rows": lambda dense: gcxs(dense, 0),
    "GCXS by columns": lambda dense: gcxs(dense, 1),
}


def assert_rows(X, expected):
    chunks = dask.compute(*delayed_chunks(X))
    assert [chunk.shape[0] for chunk in chunks] == list(X.chunks[0])
    assert all(type(chunk) is sp.csr_array and chunk.dtype == np.float32 for chunk in chunks)
    np.testing.assert_array_equal(X.compute().toarray(), expected)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.slow
def test_every_form_gives_the_same_rows(form):
    np.testing.assert_array_equal(as_csr(form(DENSE)).toarray(), DENSE)
    X = row_chunks(form(DENSE), max_values=3)
    assert X.numblocks[0] > 1
    assert_rows(X, DENSE)


def test_untidy_input_is_tidied_and_left_as_it_was():
    data, indices = np.array([100, 0, 100, 1, 2, -2], np.int8), np.array([3, 2, 3, 0, 1, 1])
    for matrix in (
        sp.csr_array((data.copy(), indices.copy(), [0, 6]), shape=(1, 4)),
        sp.coo_array((data.copy(), (np.zeros(6, int), indices.copy())), shape=(1, 4)),
    ):
        rows = as_csr(matrix)
        assert (rows.indices.tolist(), rows.data.tolist()) == ([0, 3], [1, 200])
        np.testing.assert_array_equal(matrix.data, data)


def test_canonical_input_is_not_copied():
    matrix = sp.csr_array(DENSE, dtype=np.float32)
    for rows in (as_csr(matrix), delayed_chunks(row_chunks(matrix, 2))[0].compute()):
        assert np.shares_memory(rows.data, matrix.data)
        assert np.shares_memory(rows.indices, matrix.indices)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e39, 1j])
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_values_that_are_not_real_float32_are_refused(value, form):
    with pytest.raises(ValueError, match="NaN, infinity|Complex"):
        as_csr(form(np.array([[1, value]])))


def test_wrong_dimensions_and_indices_are_refused():
    for X in ([1, 2], np.zeros((2, 2, 2)), da.ones(3)):
        with pytest.raises(ValueError, match="must be 2-D"):
            row_chunks(X, 10)
    with pytest.raises(ValueError, match="outside its 2 columns"):
        as_csr(sp.csr_array(([1.0], [5], [0, 1]), shape=(1, 2)))


def test_a_matrix_that_is_backed_by_a_file_gets_advice():
    backed = type("_CSRDataset", (), {"shape": (5, 4), "to_memory": None})()  # as anndata's
    with pytest.raises(TypeError, match=r"_CSRDataset.*adata.X.to_memory\(\)"):
        row_chunks(backed)


def test_hashed_ids_need_little_memory():
    matrix = sp.coo_array(([1.0, 2, 3], ([0, 1, 1], [2**62 - 1, 7, 7])), shape=(2, 2**62))
    rows = row_chunks(matrix, 1).compute()
    assert (rows.indices.tolist(), rows.data.tolist()) == ([2**62 - 1, 7], [1, 5])


@needs_graph_arrays
def test_dask_input_of_unknown_empty_and_column_chunks():
    whole = da.from_array(DENSE, chunks=(2, 3))
    keep = np.array([True, True, False, False, True])
    X = whole[da.from_array(keep, chunks=2)].map_blocks(sp.coo_matrix, meta=np.empty((0, 0)))
    rows = row_chunks(X, 1)
    assert rows.chunks == ((2, 0, 1), (4,))
    assert np.isnan(X.shape[0])
    assert_rows(rows, DENSE[keep])


def test_the_graph_holds_the_matrix_once():
    matrix = sp.random_array((2000, 100), density=0.5, format="csr", rng=0)
    X = row_chunks(matrix, 2000)
    assert X.numblocks[0] > 40
    assert len(pickle.dumps(dict(X.dask))) < 1.1 * len(pickle.dumps(matrix))


@needs_graph_arrays
def test_labels_follow_the_row_chunks():
    import dask.dataframe as dd

    X = row_chunks(da.from_array(DENSE, chunks=((2, 0, 3), 4)), 10)
    words = ["a", "bb", "c", "dddd", "e"]
    padded = da.from_array(np.array(["", "", *words]), chunks=((2, 1, 3, 1),))
    for y in (
        words,
        pd.Series(words, index=[9, 8, 7, 6, 5]),
        padded[padded != ""],
        dd.from_pandas(pd.Series(words), npartitions=2),
        dd.from_pandas(pd.Series(words, dtype="category"), npartitions=2),
    ):
        chunks = dask.compute(*delayed_chunks(aligned(y, X, "y")))
        assert all(type(chunk) is np.ndarray for chunk in chunks)
        assert [chunk.tolist() for chunk in chunks] == [words[:2], [], words[2:]]


def test_labels_of_another_length_or_shape_are_refused():
    X = row_chunks(DENSE, 10)
    with pytest.raises(ValueError, match="5 rows, but sample_weight has 4"):
        aligned(da.ones(4), X, "sample_weight")
    with pytest.raises(ValueError, match="y should be a 1d array"):
        aligned(np.ones((5, 2)), X, "y")
