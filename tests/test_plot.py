import subprocess
import sys

import dask.array as da
import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.exceptions import NotFittedError

import xcdask
from tests.problems import text_like, weights
from xcdask import plot

X, y = text_like(300, 20)
matplotlib.use("agg")


@pytest.fixture(autouse=True)
def drawn():
    """Text is only laid out, and formulas only parsed, when a figure is drawn."""
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")


def test_convergence_draws_the_history_of_several_models_on_one_axes(tmp_path):
    models = [xcdask.WestonWatkinsSVC(tol=tol).fit(X, y) for tol in (0.5, 1e-3)]
    models[1].history_[-1]["seconds"] = 100.0
    models[1].save(tmp_path / "model")
    ax = plot.convergence(xcdask.Pipeline([("svc", models[0])]))
    assert plot.convergence(xcdask.load(tmp_path / "model"), label=r"$\nothing$", ax=ax) is ax
    for model, line in zip(models, ax.lines[::2], strict=True):
        assert line.get_xdata().tolist() == [
            record["seconds"] for record in model.history_ if {"gap", "sampled_gap"} & {*record}
        ]
        assert line.get_ydata()[line.get_markevery()[-1]] == model.duality_gap_
    assert ax.get_xlim()[1] >= 100


@pytest.mark.parametrize("teams", [1, 2, 7, 200])
def test_no_team_plays_twice_in_a_round_of_the_schedule(teams):
    table = plot.schedule(teams).images[0].get_array()
    assert table.shape == (teams, teams) and (table == table.T).all() and table.min() == 1
    assert all(len(set(row)) == teams for row in table.tolist())


def test_the_schedule_of_a_plan():
    ax = plot.schedule(xcdask.WestonWatkinsSVC(n_blocks=4).plan(X, y))
    assert len(ax.texts) == 4 and len(plot.schedule(4).texts) == 16
    with pytest.raises(ValueError, match="no tournament"):
        plot.schedule(xcdask.OneVsRestSVC().plan(X, y))


def test_the_validation_curve_has_a_line_for_each_gamma_and_rings_the_best():
    search = xcdask.ValidationSearch(xcdask.WestonWatkinsSVC(), [1, 0.1], gamma=[0, 1], refit=False)
    with pytest.raises(NotFittedError):
        plot.validation_curve(search)
    *lines, best = plot.validation_curve(search.fit(X, y)).lines
    for gamma, line in enumerate(lines):
        expected = [[each["C"], each["score"]] for each in search.results_[gamma::2]]
        assert line.get_xydata().tolist() == expected
    assert len(lines) == 2
    assert best.get_xydata().tolist() == [[search.best_params_["C"], search.best_score_]]


@pytest.mark.parametrize("array", [np.array, lambda labels: da.from_array(np.array(labels), 3)])
def test_coverage_and_recall_by_hand(array):
    train, true, predicted = "abccddd" + "e" * 8, "aaccccdz", "acccceca"
    ax = plot.coverage_and_recall(*(array(list(labels)) for labels in (train, true, predicted)))
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["1\n(2)", "2–3\n(2)", "8–15\n(1)"]
    coverage, recall = (bars.datavalues for bars in ax.containers)
    np.testing.assert_array_equal(coverage, [1 / 2, 1 / 2, 1])
    np.testing.assert_array_equal(recall, [1 / 2, (3 / 4 + 0) / 2, np.nan])
    with pytest.raises(ValueError, match="text"):
        plot.coverage_and_recall([1, 2], ["a"], ["a"])


def test_the_strongest_features_are_those_of_coef(estimator):
    model = estimator(n_blocks=3, fit_intercept=True).fit(X, y).normalize(0.5)
    ax = plot.strongest_features(model, 17, n=6)
    assert "coef_" not in vars(model)
    columns = [int(tick.get_text().split()[1]) for tick in ax.get_yticklabels()]
    line = model.nodes_.tolist().index("17") if hasattr(model, "nodes_") else 17
    row, bars = weights(model)[line], ax.containers[0].datavalues
    np.testing.assert_allclose(bars, row[columns], rtol=1e-5)
    np.testing.assert_allclose(np.sort(abs(bars)), np.sort(abs(row))[-6:], rtol=1e-5)


def test_names_are_not_formulas_and_mistakes_are_named():
    labels = np.array([rf"$\class{n}$" for n in y])
    model = xcdask.WestonWatkinsSVC().fit(X, labels)
    names = [rf"$\word{n}$" for n in range(X.shape[1])]
    ax = plot.strongest_features(model, labels[0], names)
    assert ax.get_yticklabels()[0].get_text().startswith(r"\$\word")
    with pytest.raises(ValueError, match="not one of the model's classes"):
        plot.strongest_features(model, 0)
    with pytest.raises(ValueError, match="3 feature names for 4000 columns"):
        plot.strongest_features(model, labels[0], names[:3])
    with pytest.raises(NotFittedError):
        plot.convergence(xcdask.WestonWatkinsSVC())
    with pytest.raises(TypeError, match="best_estimator_"):
        plot.convergence(xcdask.ValidationSearch(model))


@pytest.mark.slow
def test_matplotlib_is_needed_only_to_draw():
    code = "import sys; sys.modules['matplotlib'] = None; import xcdask.plot as p; p.schedule(2)"
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert errors.endswith("xcdask.plot needs matplotlib: `pip install matplotlib`\n")


def test_acceptance_draws_precision_against_the_share_accepted():
    sure = xcdask.WestonWatkinsSVC().fit(X[:60], y[:60]).calibrate(X[60:], y[60:])
    shares, precisions = plot.acceptance(sure, X, y, label="$x").lines[0].get_data()
    assert (shares[0], precisions[0]) == (1, sure.score(X, y))
    assert precisions[-1] > precisions[0] and (np.diff(shares) < 0).all()
    assert plot.acceptance(sure, X, y).yaxis.get_major_formatter()(0.975, 0) == "97.5%"
