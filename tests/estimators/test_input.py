"""Arrays as people really have them."""

import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sparse

import xcdask
from tests.problems import awkward, same_weights, text_like

X, y = text_like(300, 12, 200)


def fit(X, y, sample_weight=None, **parameters):
    parameters = {"random_state": 0, "n_blocks": 3} | parameters
    return xcdask.WestonWatkinsSVC(**parameters).fit(X, y, sample_weight)


def dense(chunks):
    return da.from_array(X.toarray(), chunks=chunks)


FORMS = {
    "numpy": lambda: X.toarray(),
    "csc": lambda: sp.csc_matrix(X),
    "pydata": lambda: sparse.GCXS.from_scipy_sparse(X),
    "column chunks": lambda: dense((70, 64)),
    "empty chunks": lambda: dense(((0, 100, 0, 200), -1)),
    "unknown sizes": lambda: dense((50, -1)).map_blocks(np.copy, chunks=((np.nan,) * 6, (200,))),
    "a meta that lies": lambda: dense((90, -1)).map_blocks(sparse.COO, meta=np.empty((0, 0))),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.slow
def test_every_form_of_x_gives_the_same_model(form):
    assert same_weights(fit(FORMS[form](), da.from_array(y, chunks=41)), fit(X, y))


def test_many_slabs_do_not_depend_on_the_chunks():
    """Forty slabs are dealt in two stages."""
    rows, labels = text_like(600, 40, 300)
    chunked = da.from_array(rows.toarray(), chunks=(77, -1))
    assert same_weights(
        fit(chunked, labels, n_blocks=20, tol=0.9), fit(rows, labels, n_blocks=20, tol=0.9)
    )


def test_text_labels_in_a_series():
    names = np.array([f"class é {c:02}" for c in y])
    model = fit(X, pd.Series(names))
    assert same_weights(model, fit(X, y))
    assert model.predict(X).tolist() == names.tolist()


def test_cost_follows_the_columns_used():
    wide = sp.csr_array(([1.0, -1.0], [5_000_000_000, 2**62 - 1], [0, 1, 2]), shape=(2, 2**62))
    model = fit(wide, [7, 12])
    assert model.predict(wide).tolist() == [7, 12]
    assert model.coef_.shape == (2, 2**62) and model.coef_[0, 5_000_000_000] > 0


def test_nearly_as_many_classes_as_rows_sorted_and_with_gaps():
    labels = 5 * np.minimum(np.arange(300), 290)
    with warnings.catch_warnings(action="error"):
        assert fit(X, labels).score(X, labels) > 0.99


def with_value(value):
    rows = X.copy()
    rows.data[7] = value
    return rows


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((X, y * 0), "at least two classes"),
        ((with_value(np.nan), y), "NaN"),
        ((with_value(np.inf), y), "infinity"),
        ((with_value(1e30), y), "scale its rows"),
        ((X, y[1:]), "300 rows, but y has 299"),
        ((X, y + 0.5), "continuous"),
        ((X, np.where(y, y, np.nan)), "NaN"),
        ((X, np.array(["a", None, 1] * 100, object)), "missing values"),
        ((X, y, -np.ones(300)), "not negative"),
        ((X, y, np.zeros(300)), "non-zero"),
        ((X[:0], y[:0]), "0 sample"),
    ],
)
def test_bad_data_is_refused_and_leaves_no_files(arguments, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        fit(*arguments, work_dir=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name, value",
    [
        ("C", 0),
        ("C", np.nan),
        ("tol", -1),
        ("max_iter", 0),
        ("n_blocks", "many"),
        ("memory_limit", "plenty"),
        ("memory_limit", "1MB"),
        ("class_weight", "even"),
        ("class_weight", {"3": 2}),
        ("class_weight", {3: -2}),
        ("fit_intercept", "no"),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        fit(*awkward(), **{name: value})
