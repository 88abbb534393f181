import pickle
from itertools import product

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction import text
from sklearn.utils.estimator_checks import check_estimator

from tests.conftest import needs_graph_arrays
from xcdask import TfidfTransformer

random = np.random.default_rng(0)
TRAIN, TEST = random.poisson(0.4, (2, 60, 30))
TRAIN[:, [0, 11, 29]] = 0  # columns that only the test rows use
TRAIN[5] = TEST[7] = 0
SEEN = TRAIN.any(axis=0)


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours.toarray(), theirs.toarray(), rtol=1e-6)


def refuse(*args, **kwargs):
    raise AssertionError("computed early")


@pytest.mark.parametrize("norm", ["l2", "l1", None])
@pytest.mark.parametrize(
    "use_idf, smooth_idf, sublinear_tf", list(product([True, False], repeat=3))
)
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_it_equals_scikit_learns(norm, use_idf, smooth_idf, sublinear_tf):
    settings = {"use_idf": use_idf, "smooth_idf": smooth_idf, "sublinear_tf": sublinear_tf}
    theirs = text.TfidfTransformer(norm=norm, **settings).fit(TRAIN)
    ours = TfidfTransformer(norm=norm, **settings)
    ours.fit(da.from_array(TRAIN, chunks=((25, 0, 35), 16)))
    # Unsmoothed, scikit-learn gives an unseen column an infinite weight, and we drop it.
    expected = theirs.transform(TEST * SEEN if use_idf and not smooth_idf else TEST)
    assert isinstance(ours.transform(TEST), sp.csr_array)
    assert_close(ours.transform(TEST), expected)
    assert_close(ours.transform(da.from_array(TEST, chunks=17)).compute(), expected)


def test_idf_and_dropping_unseen_columns():
    theirs = text.TfidfTransformer().fit(TRAIN)
    np.testing.assert_allclose(TfidfTransformer().fit(TRAIN).idf_, theirs.idf_)
    ours = TfidfTransformer(drop_unseen=True).fit(TRAIN).transform(TEST)
    assert_close(ours, theirs.transform(TEST * SEEN))
    assert ours.data.all()


def test_negative_values_are_weighted_but_have_no_logarithm():
    signed = TRAIN * random.choice([-1, 1], TRAIN.shape)
    for norm in ("l1", "l2"):
        expected = text.TfidfTransformer(norm=norm).fit_transform(signed)
        assert_close(TfidfTransformer(norm=norm).fit_transform(signed), expected)
    with pytest.raises(ValueError, match="alternate_sign=False"):
        TfidfTransformer(sublinear_tf=True).fit_transform(signed)


def test_memory_follows_the_columns_used():
    narrow = sp.csr_array(TRAIN)
    columns = narrow.indices.astype("i8") << 57
    wide = sp.csr_array((narrow.data, columns, narrow.indptr), shape=(60, 2**62))
    tfidf = TfidfTransformer().fit(wide)
    rows = tfidf.transform(wide)
    assert rows.shape == wide.shape and len(pickle.dumps(tfidf)) < 2000
    np.testing.assert_array_equal(rows.indices, columns)
    np.testing.assert_array_equal(rows.data, TfidfTransformer().fit_transform(narrow).data)


def test_the_input_is_neither_changed_nor_shared():
    rows = sp.csr_array(TRAIN, dtype="f4")
    result = TfidfTransformer(sublinear_tf=True).fit_transform(rows)
    result.data[:] = 0
    result.eliminate_zeros()
    np.testing.assert_array_equal(rows.toarray(), TRAIN)


@needs_graph_arrays
def test_transform_is_lazy_even_at_unknown_sizes_and_has_its_table_once():
    wide = sp.random_array((40, 50_000), density=0.05, format="csr", rng=0)
    tfidf = TfidfTransformer().fit(wide)
    rows = da.zeros((40, 50_000), chunks=(1, -1))[da.ones(40, dtype=bool, chunks=1)]
    with dask.config.set(scheduler=refuse):
        result = tfidf.transform(rows)
        TfidfTransformer(use_idf=False).fit_transform(rows)
    # Pickled apart, as a scheduler sends tasks to its workers.
    sizes = [len(pickle.dumps(task)) for task in dict(result.dask).values()]
    assert sum(size > 100_000 for size in sizes) == 1
    assert result.compute().shape == (40, 50_000)


@pytest.mark.parametrize("name, value", [("norm", "max"), ("use_idf", 1), ("memory_limit", "lots")])
def test_bad_parameters_are_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        TfidfTransformer(**{name: value}).fit(TRAIN)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks_all_pass():
    results = check_estimator(TfidfTransformer(), on_fail=None)
    assert len(results) > 30
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
