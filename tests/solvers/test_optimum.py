"""Every solver against an independent one."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import xcdask
from tests.problems import FOREST, awkward, dense, same_weights, text_like, weights
from tests.reference import assert_optimal, top_down_problems


@pytest.mark.parametrize("n_blocks", [1, 3, 4, 7])
@pytest.mark.slow
def test_any_number_of_blocks(estimator, n_blocks):
    X, y = awkward(seed=n_blocks)
    model = estimator(tol=1e-4, n_blocks=n_blocks).fit(X, y)
    assert len(model.plan_.blocks) == n_blocks
    assert_optimal(model, X, y)


@pytest.mark.parametrize("C", [0.01, 20])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.slow
def test_small_and_large_C_with_row_and_class_weights(estimator, C, fit_intercept):
    X, y = awkward()
    s = np.random.default_rng(0).uniform(0, 2, len(y)).round(1)
    s[3] = 0
    model = estimator(C=C, tol=1e-3, n_blocks=2, fit_intercept=fit_intercept, class_weight={2: 3})
    assert_optimal(model.fit(X, y, sample_weight=s), X, y, s * np.where(y == 2, 3, 1))


def test_balanced_classes(estimator):
    X, y = awkward()
    model = estimator(tol=1e-4, class_weight="balanced").fit(X, y)
    assert_optimal(model, X, y, (len(y) / 7 / np.bincount(y))[y])


@pytest.mark.slow
def test_more_classes_than_a_first_shortlist_holds(tournament):
    X, y = awkward(n_classes=60, n_rows=70, n_columns=8)
    assert_optimal(tournament(C=0.05, tol=1e-3, n_blocks=2).fit(X, y), X, y)


@pytest.mark.slow
def test_teams_of_several_runs(tournament, monkeypatch, tmp_path):
    monkeypatch.setattr("xcdask._planning.teams._FEW_CLASSES", 0)
    X, y = awkward(n_classes=12, n_rows=60)
    y[12:] = np.arange(48) % 4
    model = tournament(tol=1e-4, n_blocks=3, checkpoint=tmp_path).fit(X, y)
    assert max(len(team.runs) for team in model.plan_.teams) > 1
    assert_optimal(model, X, y)
    assert clone(model).fit(X, y).plan_.teams == model.plan_.teams


@pytest.mark.slow
def test_many_blocks_at_once_take_few_more_passes_than_two():
    X, y = text_like(2000, 300)
    two, many = (xcdask.WestonWatkinsSVC(n_blocks=n, random_state=0).fit(X, y) for n in (2, 100))
    assert many.n_iter_ <= two.n_iter_ + 3


@pytest.mark.parametrize("n_teams", [3, 6])
@pytest.mark.slow
def test_more_teams(n_teams, monkeypatch):
    monkeypatch.setattr("xcdask._planning.planner._TEAMS", n_teams)
    X, y = awkward()
    model = xcdask.WestonWatkinsSVC(tol=1e-4, n_blocks=6, random_state=0).fit(X, y)
    assert len(model.plan_.teams) == n_teams
    assert_optimal(model, X, y)


@pytest.mark.parametrize("n_blocks", [1, 2, 10])
@pytest.mark.slow
def test_rows_with_next_to_nothing_in_common_do_not_oscillate(tournament, n_blocks):
    X, y = text_like(400, 10, 50_000, length=40)
    assert tournament(n_blocks=n_blocks).fit(X, y).n_iter_ < 30


def test_two_classes(estimator):
    X, y = awkward(n_classes=2)
    assert_optimal(estimator(tol=1e-4).fit(X, y), X, y)


def test_rows_that_are_all_empty(estimator):
    X, y = awkward()
    X = X * 0
    assert_optimal(estimator().fit(X, y), X, y)


def test_rows_that_no_weights_can_tell_apart(estimator):
    X, y = sp.csr_array([[1.0, 1], [-1, -1], [1, -1], [-1, 1]]), np.array([0, 0, 1, 1])
    assert_optimal(estimator(max_iter=500).fit(X, y), X, y)


@pytest.mark.parametrize("C", [0.2, 5])
@pytest.mark.slow
def test_warm_start_reaches_the_new_optimum(estimator, C):
    X, y = awkward()
    model = estimator(tol=1e-4, n_blocks=3, warm_start=True).fit(X, y)
    cold = model.n_iter_
    assert model.fit(X, y).n_iter_ < cold
    assert_optimal(model.set_params(C=C).fit(X, y), X, y)
    X, y = awkward(seed=5)
    with pytest.warns(UserWarning, match="starts afresh"):
        model.fit(X, y)
    assert_optimal(model, X, y)


def test_crammer_singer_is_liblinear_s():
    X, y = text_like(400, 20, 500)
    X.indices, X.indptr = X.indices.astype("i4"), X.indptr.astype("i4")
    ours = xcdask.CrammerSingerSVC(tol=1e-5, n_blocks=2, random_state=0).fit(X, y)
    theirs = LinearSVC(multi_class="crammer_singer", tol=1e-6, fit_intercept=False).fit(X, y)
    np.testing.assert_allclose(ours.coef_.toarray(), theirs.coef_, atol=5e-3)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_one_vs_rest_is_liblinear_s(loss):
    X, y = text_like(400, 20, 500)
    X.indices, X.indptr = X.indices.astype("i4"), X.indptr.astype("i4")
    ours = xcdask.OneVsRestSVC(loss, tol=1e-5, random_state=0).fit(X, y)
    theirs = LinearSVC(loss=loss, tol=1e-7, max_iter=10**5, fit_intercept=False).fit(X, y)
    np.testing.assert_allclose(ours.coef_.toarray(), theirs.coef_, atol=5e-3)


def test_lee_lin_wahba_is_a_centroid_rule_at_small_C():
    X, y = text_like(400, 20, 500)
    sums = np.eye(20)[y].T @ X
    model = xcdask.LeeLinWahbaSVC(C=0.01).fit(X, y)
    np.testing.assert_allclose(model.coef_, 0.01 * (sums - sums.mean(axis=0)), atol=1e-7)


@pytest.mark.parametrize("p", [1, 1.5, 8])
@pytest.mark.parametrize("estimator", [xcdask.LpNormSVC, xcdask.SchattenSVC])
@pytest.mark.slow
def test_norms_on_both_sides_of_two(estimator, p):
    X, y = awkward(n_classes=5, n_columns=4 if p == 8 else 8)
    assert_optimal(estimator(p, tol=1e-3, random_state=0).fit(X, y), X, y)


@pytest.mark.parametrize("estimator", [xcdask.LpNormSVC, xcdask.SchattenSVC])
def test_p_2_is_crammer_singer(estimator):
    X, y = awkward()
    models = estimator(p=2), xcdask.CrammerSingerSVC()
    one, other = (weights(m.set_params(tol=1e-5, random_state=0).fit(X, y)) for m in models)
    np.testing.assert_allclose(one, other, atol=5e-3)


def test_top_down_is_liblinear_s_at_each_node():
    X, y = text_like(400, 20, 500)
    X.indices, X.indptr = X.indices.astype("i4"), X.indptr.astype("i4")
    model = xcdask.TopDownSVC(FOREST, tol=1e-5, random_state=0).fit(X, y)
    peer = LinearSVC(loss="hinge", tol=1e-7, max_iter=10**5, fit_intercept=False)
    for ours, signs in zip(weights(model), top_down_problems(model, y).T, strict=True):
        theirs = peer.fit(X[signs != 0], signs[signs != 0]).coef_[0] if signs.any() else 0
        np.testing.assert_allclose(ours, theirs, atol=5e-3)


@pytest.mark.parametrize("estimator", [xcdask.WestonWatkinsSVC, xcdask.HierarchicalSVC])
@pytest.mark.slow
def test_overlapping_classes_at_large_C_take_few_passes(estimator, tmp_path):
    """Hundreds, without the proximal term or with a penalty that ignores C."""
    X, y = dense(2000)
    own = {"hierarchy": FOREST} if estimator is xcdask.HierarchicalSVC else {}
    model = estimator(**own, C=100, random_state=0, n_blocks=2).fit(X, y)
    assert model.n_iter_ < 150
    with pytest.warns(ConvergenceWarning):
        stopped = clone(model).set_params(checkpoint=tmp_path, max_iter=4).fit(X, y)
    assert same_weights(stopped.set_params(max_iter=1000).fit(X, y), model)


@pytest.mark.slow
def test_the_proximal_term_leads_to_the_optimum_and_back_from_it(tournament, tmp_path):
    X, y = awkward()
    model = tournament(C=30, tol=1e-3, n_blocks=3, warm_start=True, checkpoint=tmp_path).fit(X, y)
    assert list(tmp_path.glob("*/inertia-*"))
    assert_optimal(model, X, y)
    assert_optimal(model.set_params(C=0.5, checkpoint=None).fit(X, y), X, y)


def test_a_baseline_that_is_slow_to_bound_does_not_hold_a_fit_up():
    rng, y = np.random.default_rng(0), np.arange(120) % 12
    X = normalize(rng.normal(size=(120, 16)) / 3 + np.eye(16)[y])
    model = xcdask.HierarchicalSVC(
        {c: f"g{c // 3}" for c in y}, C=1e4, max_iter=500, random_state=0
    )
    assert model.fit(X, y).duality_gap_ <= model.tol


def test_schatten_settles_with_few_classes():
    assert xcdask.SchattenSVC(C=2, random_state=0).fit(*text_like(200, 5)).n_iter_ < 60


@pytest.mark.parametrize("n_blocks, kind", [(1, UserWarning), (2, ConvergenceWarning)])
@pytest.mark.slow
def test_a_fit_whose_optimum_is_zero_proves_it_or_gives_up_and_says_why(n_blocks, kind):
    rng = np.random.default_rng(0)
    X, y = normalize(rng.normal(size=(300, 2))), rng.integers(10, size=300)
    with pytest.warns(kind, match="No weights do better than none"):
        model = xcdask.CrammerSingerSVC(random_state=0, n_blocks=n_blocks).fit(X, y)
    assert model.n_iter_ < 1000 and not weights(model).any()


def test_top_1_is_crammer_singer():
    X, y = awkward()
    top_1 = xcdask.TopKSVC(k=1, random_state=0).fit(X, y)
    assert same_weights(top_1, xcdask.CrammerSingerSVC(random_state=0).fit(X, y))


def test_a_fit_cut_short_warns_with_its_gap_and_the_likely_cause(estimator):
    X, y = awkward()
    with pytest.warns(ConvergenceWarning, match="scale them") as caught:
        model = estimator(tol=1e-6, max_iter=3).fit(X * 100, y)
    assert model.n_iter_ == 3
    assert f"gap of {model.duality_gap_:.3g}" in str(caught[0].message)


def test_warm_start_says_when_it_starts_afresh():
    X, y = awkward()
    model = xcdask.WestonWatkinsSVC(warm_start=True, random_state=0).fit(X, y)
    with warnings.catch_warnings(action="error"):
        model.set_params(C=2).fit(X, y)
    with pytest.warns(UserWarning, match="because the data, labels or weights differ: .* afresh"):
        model.fit(X[:30], y[:30])
    with pytest.warns(UserWarning, match="because a parameter .* has changed"):
        model.set_params(fit_intercept=True).fit(X[:30], y[:30])
