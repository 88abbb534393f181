"""A screen never hides a class: each one is listed, or scores no more than its row's ceiling."""

import numpy as np
import pytest
import scipy.sparse as sp

from xcdask._kernels.arrays import Csr
from xcdask._kernels.screening import screened
from xcdask._kernels.screens import NEGATIVE, POSITIVE, outline, screens
from xcdask._kernels.selection import NO_CLASS
from xcdask._kernels.slab_sets import SlabSets

N_ROWS, N_COLUMNS = 1200, 300


def problem(n_classes, spread):
    """Lists and dense columns, of sizes that differ by `spread`; some columns have both signs."""
    rng = np.random.default_rng(n_classes)
    W = rng.normal(size=(n_classes, N_COLUMNS)) * spread ** rng.uniform(-1, 1, N_COLUMNS)
    W *= rng.random(W.shape) < np.linspace(0, 1, N_COLUMNS) ** 4
    X = rng.random((N_ROWS, N_COLUMNS)) - rng.choice([0, 0, 0.5, 1], N_COLUMNS)
    X *= rng.random(X.shape) < np.linspace(0, 1, N_ROWS)[:, None]
    return sp.csr_array(W.astype("f4")), sp.csr_array(X.astype("f4"))


def shortlisted(W, X, least, max_bytes, size, floors):
    dense, n_classes = X.toarray(), W.shape[0]
    traits = (POSITIVE * (dense > 0).any(axis=0) + NEGATIVE * (dense < 0).any(axis=0)).astype("u1")
    ones = np.ones(n_classes, "f4")
    kept = outline(Csr.of(W), ones, traits, least * ones)
    own = np.arange(N_ROWS, dtype="i4") % n_classes
    parts = screens(kept, 0, N_COLUMNS, max_bytes)
    found = screened(Csr.of(X), parts, np.full(N_ROWS, size), floors, SlabSets.single(own))
    scores = dense.astype("f8") @ W.toarray().T
    scores[np.arange(N_ROWS), own] = -np.inf
    return found, scores


@pytest.mark.parametrize("least, spread", [(0, 1), (0.5, 1), (0.01, 1000)])
@pytest.mark.parametrize("n_classes, max_bytes", [(2, 10**9), (129, 20_000), (9000, 10**9)])
def test_no_unlisted_class_is_over_the_ceiling(n_classes, max_bytes, least, spread):
    W, X = problem(n_classes, spread)
    floors = np.random.default_rng(0).normal(3, 4, N_ROWS)
    found, scores = shortlisted(W, X, least, max_bytes, 6, floors)
    rounding = 1e-6 * (abs(X) @ abs(W).max(axis=0).toarray().ravel())
    places = np.flatnonzero(found.lists.indices != NO_CLASS)
    rows, classes = places // 6, found.lists.indices[places]
    assert len(places) and np.isfinite(scores[rows, classes]).all()
    assert (scores[rows, classes] <= found.lists.data[places] + rounding[rows]).all()
    scores[rows, classes] = -np.inf
    assert (scores.max(axis=1) <= found.ceilings + rounding).all()


def test_with_every_weight_kept_the_bounds_are_within_the_slack():
    found, scores = shortlisted(*problem(500, 1), 0, 10**9, 3, np.full(N_ROWS, -np.inf))
    third = np.sort(scores)[:, -3]
    assert (found.ceilings <= third + found.slack + 1e-4).all()
    assert np.median(found.slack) < 0.2 * np.median(third)


def bounds_of(W, x, floor):
    """Of every class but the first, for one row."""
    n_classes = W.shape[0]
    parts = screens(Csr.of(sp.csr_array(W, dtype="f4")), 0, W.shape[1], 10**9)
    row, sizes = Csr.of(sp.csr_array(x[None], dtype="f4")), np.array([n_classes])
    own = SlabSets.single(np.zeros(1, "i4"))
    lists = screened(row, parts, sizes, np.array([floor]), own).lists
    listed, bounds = lists.indices != NO_CLASS, np.full(n_classes, -np.inf)
    bounds[lists.indices[listed]] = lists.data[listed]
    return bounds[1:]


@pytest.mark.parametrize("n_values", [1, 128, 129, 70_000])
@pytest.mark.parametrize("n_classes", [3, 100])  # which makes lists, and dense columns
def test_sums_do_not_wrap_round_when_every_weight_is_at_its_peak(n_classes, n_values):
    signs = np.resize([1, 1, -1], n_classes)
    W, x = np.outer(signs, np.full(n_values, 0.999)), np.full(n_values, 1 / n_values)
    excess = bounds_of(W, x, -np.inf) - 0.999 * signs[1:]
    assert excess.min() >= -1e-4 and excess.max() < 0.02


def test_rounding_does_not_list_a_class_that_shares_no_column_with_the_row():
    W = np.zeros((40_000, 3))  # several screens
    W[::5, 0], W[::700, 1], W[:, 2] = 1, 0.5, 1
    listed = np.isfinite(bounds_of(W, np.array([1, 1, 0]), 1e-4))
    assert np.array_equal(listed, W[1:, :2].any(axis=1))
