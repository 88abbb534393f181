"""The certificate is right, whatever the training did, or else it is an error."""

from functools import partial

import cvxpy as cp
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import xcdask
from tests.problems import awkward, text_like, weights
from tests.reference import minimum
from xcdask._kernels.arrays import Csr
from xcdask._kernels.pairs import joined
from xcdask._solvers.certificate import Certificate, CertificateError
from xcdask._solvers.independent.one_vs_rest import OneVsRestSolver
from xcdask._solvers.independent.solver import Independent
from xcdask._solvers.independent.state import OFFSETS
from xcdask._solvers.tournament import search
from xcdask._solvers.tournament.primal import estimated_loss, exact_loss, score_listed
from xcdask._solvers.tournament.solver import Tournament
from xcdask._solvers.tournament.state import DUALS
from xcdask._solvers.tuning import TUNING


def test_a_model_no_better_than_the_baseline_does_not_pass():
    assert Certificate(primal=1000, dual=995, baseline=1000, scale=1).gap == 1
    assert Certificate(primal=100, dual=95, baseline=1000, scale=1).gap == 0.05
    assert Certificate(primal=7, dual=7, baseline=7, scale=1).gap == 0


@pytest.mark.parametrize(
    "bounds",
    [(100, 150, 1000), (np.inf, 5, 1000), (np.nan, 5, 1000), (9, -np.inf, 10), (9, 5, np.nan)],
)
def test_bounds_that_cannot_be_right_are_an_error(bounds):
    with pytest.raises(CertificateError, match="cannot be certified"):
        Certificate(*bounds, scale=1)


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid value")
def test_rows_too_short_for_float32_are_refused_only_where_they_count(estimator):
    X, y = awkward()
    with pytest.raises(ValueError, match="too short for float32"):
        estimator(C=1e50).fit(X * 1e-25, y)
    X = X.multiply(np.where(np.arange(len(y)) == 5, 1e-25, 1)[:, None])
    assert estimator().fit(X, y).duality_gap_ <= 0.05


@pytest.mark.parametrize("factor", [-1, 30])
@pytest.mark.parametrize(
    "model, solver, kind",
    [
        (xcdask.WestonWatkinsSVC, Tournament, DUALS),
        (xcdask.OneVsRestSVC, OneVsRestSolver, OFFSETS),
        (xcdask.LeeLinWahbaSVC, Independent, OFFSETS),
    ],
)
def test_duals_outside_their_bounds_are_an_error(model, solver, kind, factor, monkeypatch):
    certify = solver.certify

    def spoiled(self, fit, review):
        fit.state.change("spoil", kind, partial(kind.type.scaled, factor=factor))
        return certify(self, fit, review)

    monkeypatch.setattr(solver, "certify", spoiled)
    with pytest.raises(CertificateError, match="outside its bounds"):
        model(random_state=0).fit(*awkward())


def test_a_dual_against_a_row_s_own_class_is_an_error(monkeypatch):
    monkeypatch.setattr(search, "drawn_rivals", own_labels)
    with pytest.raises(CertificateError, match="against its own class"):
        xcdask.WestonWatkinsSVC(random_state=0, max_iter=2).fit(*awkward())


def test_two_duals_for_one_pair_are_an_error(monkeypatch):
    certify = Tournament.certify

    def spoiled(self, fit, review):
        fit.state.change("spoil", DUALS, lambda duals: joined([duals, duals]))
        return certify(self, fit, review)

    monkeypatch.setattr(Tournament, "certify", spoiled)
    with pytest.raises(CertificateError, match="two duals against one class"):
        xcdask.WestonWatkinsSVC(random_state=0, max_iter=1).fit(*awkward())


def own_labels(counts, rows, sets, *_):
    return Csr(np.arange(len(rows) + 1), sets.indices[rows].astype("u4"), np.empty(0, "f4"))


def primal(model, X, y):
    W = weights(model).astype("f8")
    scores = X @ W.T
    hinges = np.maximum(1 + scores - scores[np.arange(len(y)), y][:, None], 0)
    hinges[np.arange(len(y)), y] = 0
    if isinstance(model, xcdask.WestonWatkinsSVC):
        losses = hinges.sum()
    else:
        losses = np.sort(hinges)[:, -getattr(model, "k", 1) :].mean(axis=1).sum()
    p, norms = getattr(model, "p", 2), np.linalg.norm(W, axis=1)
    return len(W) / 2 * np.mean(norms**p) ** (2 / p) + model.C * losses


@pytest.mark.slow
def test_the_primal_of_1500_classes_in_slabs_and_spilled_is_numpy_s(
    tournament, tmp_path, monkeypatch
):
    for size in ("_LARGEST_BLOCK", "_LARGEST_SLAB"):
        monkeypatch.setattr(f"xcdask._planning.planner.{size}", 10**6)
    monkeypatch.setattr("xcdask._planning.planner._MOST_TEAMS", 2)
    X, y = text_like(12_000, 1500, 3000, length=20)
    y = np.unique(y, return_inverse=True)[1]
    with pytest.warns(ConvergenceWarning):
        model = tournament(memory_limit="59MB", n_blocks=2, work_dir=tmp_path, max_iter=3)
        model.fit(X, y)
    assert min(team.n_slabs for team in model.plan_.teams) > 1
    assert list(tmp_path.glob("*/weights-*")) and model.coef_.nnz
    assert model.primal_objective_ == pytest.approx(primal(model, X, y), rel=1e-5)


@pytest.fixture
def no_rivals(monkeypatch):
    def nothing(pairs):
        return [Csr.empty(len(pairs.indptr) - 1)] * 2

    monkeypatch.setattr("xcdask._solvers.tournament.working_set.separated", nothing)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_duals_that_are_only_spread_bound_a_known_optimum(tournament, no_rivals):
    """With K orthogonal rows, each in its own class, W is the centred identity."""
    model = tournament(C=2, max_iter=1, tol=1e-9).fit(np.eye(40), range(40))
    assert model.dual_objective_ <= 39 / 2 <= model.primal_objective_
    assert model.dual_objective_ > 10 or isinstance(model, xcdask.LpNormSVC)


def test_a_search_that_finds_no_rivals_cannot_pass_for_convergence(tournament, no_rivals):
    X, y = text_like(300, 20)
    with pytest.warns(ConvergenceWarning):
        model = tournament(max_iter=30).fit(X, y)
    assert model.primal_objective_ == pytest.approx(primal(model, X, y), rel=1e-5)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("negligible", [0, 0.024, 10])
@pytest.mark.slow
def test_the_primal_is_exact_however_rough_the_screens(negligible, signed, monkeypatch):
    monkeypatch.setattr(TUNING, "negligible", negligible)
    X, y = text_like(900, 200)
    X.data *= np.random.default_rng(0).choice([1, 1, 1 - 2 * signed], X.nnz)
    y = np.unique(y, return_inverse=True)[1]
    for estimator in (xcdask.WestonWatkinsSVC, xcdask.TopKSVC):
        with pytest.warns(ConvergenceWarning):
            model = estimator(max_iter=4, tol=1e-3, random_state=0).fit(X, y)
        assert model.primal_objective_ == pytest.approx(primal(model, X, y), rel=1e-5)


@pytest.mark.slow
def test_the_sampled_loss_has_no_bias(monkeypatch):
    estimates, exact = [], []

    def compared(self, fit, review):
        problem, scales = self.problem(fit), self.regulariser.scales(fit)
        for seed in range(60):
            search.search(fit, problem, review.gap, scales, [seed])
            score_listed(fit, problem, scales, [seed])
            estimates.append(estimated_loss(fit, problem)[0])
        exact.append(exact_loss(fit, problem, scales)[0])
        return certify(self, fit, review)

    certify = Tournament.certify
    monkeypatch.setattr(TUNING, "new_rivals", 2)  # so that the lists leave much out
    monkeypatch.setattr(TUNING, "near", -np.inf)  # and do so every time
    monkeypatch.setattr(Tournament, "certify", compared)
    with pytest.warns(ConvergenceWarning):
        xcdask.WestonWatkinsSVC(max_iter=1, random_state=0).fit(*text_like(2000, 300))
    error = np.std(estimates) / np.sqrt(len(estimates))
    assert 0 < error < 0.03 * exact[0]
    assert abs(np.mean(estimates) - exact[0]) < 3 * error


def test_a_certificate_is_asked_for_about_once():
    history = xcdask.WestonWatkinsSVC(random_state=0, tol=0.01).fit(*text_like(4000, 300)).history_
    assert ["gap" in record for record in history].count(True) == 1
    assert ["sampled_gap" in record for record in history].count(True) > 1


def test_a_fit_that_is_stopped_early_returns_the_weights_that_it_trained(estimator):
    X, y = text_like(600, 30)
    with pytest.warns(ConvergenceWarning):
        model = estimator(C=100, max_iter=1, tol=1e-9, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.5


@pytest.mark.slow
def test_the_baseline_is_the_best_model_with_equal_vectors(estimator):
    """At so small a C it sets the gap. It may be a little low, which only makes the gap larger."""
    X, y = awkward()
    model = estimator(C=0.05, tol=0.9).fit(X, y)
    used = np.abs(weights(model)).any(axis=1) | (not isinstance(model, xcdask.TopDownSVC))
    equal = used[:, None] @ cp.Variable((1, X.shape[1]))
    best = minimum(model, equal, X.toarray().astype("f8"), y, np.ones(len(y)))
    dual = model.dual_objective_
    worth = (model.primal_objective_ - dual) / model.duality_gap_
    assert best - dual < model.primal_objective_
    assert 0.95 * (best - dual) <= worth <= 1.001 * (best - dual)
