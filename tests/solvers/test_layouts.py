"""However a fit is cut up, it has one optimum, and can go on under any other plan."""

import sys
import warnings
from functools import partial

import numpy as np
import psutil
import pytest
from sklearn.exceptions import ConvergenceWarning

import xcdask
from tests.problems import awkward, tagged, text_like, weights
from tests.reference import assert_optimal
from xcdask._planning import plan, planner
from xcdask._runtime import fit_state, task_state
from xcdask._solvers.tournament import dual, match
from xcdask._solvers.tournament.floors import CEILINGS, FLOORS
from xcdask._solvers.tournament.search import search
from xcdask._solvers.tournament.solver import Tournament
from xcdask._solvers.tournament.state import FOUND

pytestmark = pytest.mark.slow

# Sizes in bytes and entries, small enough for 45 rows to outgrow.
IN_RUNS = {(plan, "_LONGEST_RUN"): 40}
IN_SLABS = IN_RUNS | {(planner, "_LARGEST_SLAB"): 1200, (planner, "_SMALLEST_BLOCK"): 1200}
LAYOUTS = {
    "stored": {},
    "rebuilt": IN_RUNS | {(plan.Plan, "stores_weights"): False},
    "slabs": IN_SLABS,
    "teams": IN_SLABS | {(planner, "_FAIR"): 0.12, (plan.Plan, "keeps_slabs"): False},
}
PROBLEMS = {
    "weston-watkins": (xcdask.WestonWatkinsSVC, awkward()),
    "proximal": (partial(xcdask.CrammerSingerSVC, C=30), awkward()),
    "lp-4": (xcdask.LpNormSVC, awkward()),
    "ranks": (xcdask.WestonWatkinsSVC, tagged()),
}


def fit_in(layout, model, *data):
    with pytest.MonkeyPatch.context() as patch:
        for (place, name), value in LAYOUTS[layout].items():
            patch.setattr(place, name, value)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return model.fit(*data)


@pytest.mark.parametrize("layout", ["rebuilt", "slabs", "teams"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_the_optimum_is_the_same(name, layout):
    make, (X, y) = PROBLEMS[name]
    model = fit_in(layout, make(random_state=0, tol=0.02, n_blocks=2), X, y)
    assert_optimal(model, X, y)
    teams = model.plan_.teams
    assert (sum(team.n_slabs for team in teams) > 2) == (layout != "rebuilt")
    assert (len(teams) > 2) == (layout == "teams" and name != "ranks")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_copies_with_different_labels_start_with_their_duals_at_the_bound(layout, monkeypatch):
    X, y = awkward()
    X, s = X[[*[2] * 4, *range(4, 44), 2]], np.append([3, 2, 4, 5], np.ones(41))
    y[-1], s[-1], bounds = y[0], 6, []  # a class has the row twice
    prepare = Tournament._prepare

    def certified(self, fit):
        problem, scales = prepare(self, fit), self.regulariser.scales(fit)
        squares = search(fit, problem, 1.0, scales, [0])
        bounds.append(dual.exact_values(fit, problem, self.regulariser, squares))
        fit.state.forget(FOUND, FLOORS, CEILINGS)
        return problem

    monkeypatch.setattr(Tournament, "_prepare", certified)
    model = xcdask.WestonWatkinsSVC(C=0.5, random_state=0, tol=0.02, n_blocks=2)
    assert_optimal(fit_in(layout, model, X, y, s), X, y, s)
    assert bounds[0].dual == pytest.approx(4 * 3 * 0.5 * 2) and bounds[0].regulariser < 1e-9


@pytest.mark.parametrize("first, second", [("rebuilt", "teams"), ("slabs", "rebuilt")])
@pytest.mark.parametrize("name", PROBLEMS)
def test_a_checkpoint_goes_on_under_another_plan(name, first, second, tmp_path):
    (make, (X, y)), passes = PROBLEMS[name], []
    make = partial(make, random_state=0, tol=0.02, checkpoint=tmp_path)
    before = fit_in(first, make(n_blocks=3, max_iter=3), X, y)
    moved = fit_in(second, make(n_blocks=2, max_iter=3), X, y)
    assert moved.plan_.teams != before.plan_.teams and moved.plan_.blocks != before.plan_.blocks
    np.testing.assert_allclose(weights(moved), weights(before), atol=2e-4)
    assert moved.dual_objective_ == pytest.approx(before.dual_objective_, 1e-4)
    assert_optimal(fit_in(second, make(n_blocks=2, callbacks=[passes.append]), X, y), X, y)
    assert passes[0]["pass"] == 4


def test_a_finished_checkpoint_is_certified_again_under_another_plan(tmp_path, monkeypatch):
    (X, y), reviews, certify = awkward(), [], Tournament.certify
    make = partial(xcdask.WestonWatkinsSVC, random_state=0, checkpoint=tmp_path)
    before = fit_in("stored", make(n_blocks=2), X, y)
    monkeypatch.setattr(Tournament, "certify", lambda *given: reviews.append(1) or certify(*given))
    assert fit_in("stored", make(n_blocks=2), X, y).n_iter_ == before.n_iter_ and not reviews
    assert fit_in("rebuilt", make(n_blocks=3), X, y).n_iter_ == before.n_iter_ and reviews


def test_with_many_teams_a_match_reads_only_one_slab(monkeypatch):
    n_slabs, play = [], match._Leg.play

    def counted(leg, *arguments):
        play(leg, *arguments)
        read = [m for m in (leg._hosts, leg._visitors) if "rows" in vars(m) and len(m.rows.data)]
        n_slabs.append(len({meeting.place for meeting in read}))

    monkeypatch.setattr(match._Leg, "play", counted)
    fit_in("teams", xcdask.WestonWatkinsSVC(max_iter=2, n_blocks=2), *awkward())
    assert max(n_slabs) == 1


def test_small_weights_stay_in_memory_while_the_rest_goes_to_files(tmp_path, monkeypatch):
    stored, store = set(), task_state.store
    monkeypatch.setattr(task_state, "store", lambda *a: stored.add(a[1].split("-")[0]) or store(*a))
    monkeypatch.setattr(plan.Plan, "allowances", (100_000, 100_000))
    monkeypatch.setattr(planner, "_LARGEST_SLAB", 10**6)
    with pytest.warns(ConvergenceWarning):
        model = xcdask.WestonWatkinsSVC(max_iter=2, n_blocks=2, work_dir=tmp_path)
        model.fit(*text_like(20_000, 10, 200))
    assert model.plan_.teams[0].n_slabs > 1
    assert "duals" in stored and "vectors" not in stored


def test_a_sweep_is_one_graph(monkeypatch):
    graphs, counts = [], []
    choose = fit_state.executor
    monkeypatch.setattr(fit_state, "executor", lambda *given: graphs.append(1) or choose(*given))
    model = xcdask.WestonWatkinsSVC(
        random_state=0, callbacks=[lambda _: counts.append(len(graphs))]
    )
    model.fit(*text_like(1500, 20))
    assert np.diff(counts).min() == 1


def test_a_warm_start_goes_on_under_another_plan():
    X, y = awkward()
    model = fit_in("rebuilt", xcdask.WestonWatkinsSVC(random_state=0, warm_start=True), X, y)
    n_cold = model.n_iter_
    assert fit_in("teams", model, X, y).n_iter_ < n_cold / 2


def test_a_checkpoint_holds_duals_and_no_weights(tmp_path):
    model = xcdask.WestonWatkinsSVC(checkpoint=tmp_path).fit(*text_like(length=100))
    assert not model.plan_.stores_weights and "built from the duals" in str(model.plan_)
    saved = sum(path.stat().st_size for path in tmp_path.rglob("c.0"))
    assert saved < 8 * model.coef_.nnz / 4


def test_weights_are_stored_where_the_rows_are_larger():
    found = xcdask.WestonWatkinsSVC().plan(*text_like(5000, 10, 300))
    assert found.stores_weights and "stored in memory, as the rows are larger" in str(found)


@pytest.mark.skipif(sys.platform != "linux", reason="counts bytes through /proc")
def test_a_limit_that_the_weights_outgrow_moves_little_more_than_the_model():
    X, y = text_like(2500, 500, 60_000, length=200)
    make = partial(xcdask.WestonWatkinsSVC, random_state=0, n_blocks=2)
    make(max_iter=9).fit(*text_like(300, 20))  # loads the kernels
    before = psutil.Process().io_counters()
    model = make(memory_limit="75MB").fit(X, y)
    after = psutil.Process().io_counters()
    moved = after.read_chars + after.write_chars - before.read_chars - before.write_chars
    assert (model_bytes := 8 * model.coef_.nnz) > 75e6 and moved < 3 * model_bytes
