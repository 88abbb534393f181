"""Ordinary problems take few passes, or say at the start why they will not."""

import re
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

import xcdask
from benchmarks.ablation import SWITCHES, switched_off
from tests.problems import HARD, text_like, with_a_shared_row

pytestmark = pytest.mark.slow


def passes(X, y, **options):
    return xcdask.WestonWatkinsSVC(random_state=0, max_iter=100, **options).fit(X, y).n_iter_


def with_columns(X, *columns):
    return sp.hstack([X, np.transpose(columns)], format="csr")


def years(n_rows):
    return np.random.default_rng(0).integers(1990, 2025, n_rows)


@pytest.mark.parametrize("n_wordless", [0, 2])  # such a row needs most classes as its rivals
def test_an_intercept_on_short_texts_does_not_stall(n_wordless):
    X, y = text_like(3000, 1500, length=4)
    worded = sp.diags_array(np.arange(len(y)) >= n_wordless, dtype="f4") @ X
    assert passes(worded, y, fit_intercept=True) <= 2.5 * passes(X, y)


@pytest.mark.parametrize("C", [1e-4, 1e-6])
def test_a_small_c_does_not_stall(C):
    X, y = text_like(600, 30)
    assert passes(X, y, C=C) <= 3 * passes(X, y)


def test_a_row_that_many_classes_share_does_not_stall():
    assert passes(*with_a_shared_row()) <= 3 * passes(*text_like(1500, 300))


NEEDED_BY = {
    "a firmer tie in large classes": "large classes",
    "a tie that follows τ": "alike rows",
    "further turns": "an intercept",
    "a start for copies": "a shared row",
    "recentring": "alike rows",
    "the proximal term": "label sets at large C",
    "least own scores": "many classes",
    "quotas that follow τ": "small C",
    "random rivals": "an intercept",
    "a start for small C": "tiny C",
    "bold labels": "label sets",
}


@pytest.mark.parametrize("switch", SWITCHES)
def test_each_special_case_saves_passes(switch):
    model, X, y = HARD[NEEDED_BY[switch]]()
    n_passes = model.set_params(random_state=0, n_blocks=2, max_iter=60).fit(X, y).n_iter_
    with switched_off(switch), warnings.catch_warnings(action="ignore"):
        assert model.set_params(max_iter=2 * n_passes).fit(X, y).n_iter_ > 1.2 * n_passes


@pytest.mark.parametrize("name, value", [("_FIRST_STRIDES", ()), ("_PROBING_STRIDE", 10**6)])
def test_samples_of_the_sleeping_rows_save_one_vs_rest_passes(name, value, monkeypatch):
    X, y = text_like(4000, 320)
    model = xcdask.OneVsRestSVC(fit_intercept=True, random_state=0, n_blocks=2)
    n_passes = model.fit(X, y).n_iter_
    monkeypatch.setattr(f"xcdask._solvers.independent.stepper.{name}", value)
    assert model.fit(X, y).n_iter_ > n_passes


@pytest.mark.parametrize("estimator", [xcdask.CrammerSingerSVC, xcdask.TopKSVC])
def test_short_rows_converge_or_are_named_before_the_first_pass(estimator):
    (X, y), played = text_like(600, 30), []
    assert estimator(random_state=0).fit(X / 300, y).n_iter_ < 20
    with pytest.raises(ConvergenceWarning, match=r"length 0.0001, .* Scale rows to length 1"):
        estimator(callbacks=[played.append]).fit(X / 10_000, y)
    assert not played


def test_rows_of_vast_weight_are_named_before_the_first_pass(estimator):
    (X, y), played = text_like(300, 20), []
    with pytest.raises(ConvergenceWarning, match=r"weigh 1e\+06, where 1.1 is typical"):
        estimator(callbacks=[played.append]).fit(X, y, np.where(np.arange(300) < 2, 1e6, 1))
    assert not played


@pytest.mark.parametrize("most_teams", [2, 32])
def test_several_slabs_leave_about_the_gap_of_one(most_teams, monkeypatch):
    monkeypatch.setattr("xcdask._planning.planner._MOST_TEAMS", most_teams)
    X, y = text_like(20_000, 4000, 5000, length=6)
    model = xcdask.WestonWatkinsSVC(random_state=0, n_blocks=2, max_iter=4, tol=1e-6)
    with pytest.warns(ConvergenceWarning):
        whole = model.fit(X, y).duality_gap_
        monkeypatch.setattr("xcdask._planning.planner._SLAB_SHARE", 0)
        monkeypatch.setattr("xcdask._planning.plan.Plan.keeps_slabs", False)
        model.fit(X, y)
    assert sum(team.n_slabs for team in model.plan_.teams) > 2
    assert most_teams > 2 or min(team.n_slabs for team in model.plan_.teams) > 1
    assert (len(model.plan_.teams) > 2) == (most_teams > 2)
    assert model.duality_gap_ < 1.5 * whole


def test_the_plan_allows_for_columns_that_occur_once():
    rng = np.random.default_rng(0)
    entries = np.repeat(np.arange(1000), 50), rng.integers(2**24, size=50_000)
    X, y = normalize(sp.csr_array((np.ones(50_000), entries))), rng.integers(16, size=1000)
    model = xcdask.WestonWatkinsSVC(random_state=0).fit(X, y)
    assert 0.5 < model.plan_.weights_bytes / (8 * model.coef_.nnz) < 2


@pytest.mark.parametrize("scale_rows", [False, True])
def test_a_dominant_column_is_named_before_the_first_pass(estimator, scale_rows):
    X, y = text_like(300, 20)
    X, played = with_columns(X, years(300)), []
    with pytest.raises(ConvergenceWarning, match=r"Column 4000 of X.* 2,000 times .* alone"):
        estimator(callbacks=[played.append]).fit(normalize(X) if scale_rows else X, y)
    assert not played


def test_the_advice_on_dominant_columns_is_repeated_at_the_end_and_works():
    X, y = text_like(300, 20)
    columns = np.array([years(300), 700 + years(300)[::-1]])
    with pytest.warns(ConvergenceWarning) as caught:
        xcdask.WestonWatkinsSVC(max_iter=3).fit(with_columns(X, *columns), y)
    assert ["Columns 4000, 4001 " in str(each.message) for each in caught] == [True, True]
    centred = columns - columns.mean(axis=1, keepdims=True)
    assert passes(with_columns(X, *centred / abs(centred).max()), y) <= 3 * passes(X, y)


def test_lee_lin_wahba_names_a_c_that_does_not_stall():
    X, y = text_like(3000, 60)
    with pytest.raises(ConvergenceWarning, match=r"C=100\.0 is too large") as caught:
        xcdask.LeeLinWahbaSVC(C=100).fit(X, y)
    C = float(re.search(r"Take C=(\S+) or less", str(caught.value))[1])
    assert xcdask.LeeLinWahbaSVC(C=C, max_iter=50).fit(X, y).n_iter_ > 1


@pytest.mark.parametrize("C", [0.01, 100])
def test_only_a_large_c_is_to_be_lowered(C):
    with pytest.warns(ConvergenceWarning) as caught:
        xcdask.WestonWatkinsSVC(C=C, max_iter=1, tol=1e-12).fit(*text_like(300, 20))
    assert ("lower C" in str(caught[0].message)) == (C > 1)
