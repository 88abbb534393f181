"""The prior, probabilities and thresholds."""

import pickle

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone

import xcdask
from tests.problems import FOREST, awkward, tagged, text_like
from tests.texts import products
from xcdask import metrics
from xcdask._estimators import outcomes
from xcdask._io.chunks import row_chunks

ROWS, LABELS = text_like(12_000, 150, 500, length=6, giant=0.05)
TRAIN, HELD, TEST = ((ROWS[at], LABELS[at]) for at in np.s_[:2000, 2000:6000, 6000:])


@pytest.fixture(scope="module")
def model():
    return xcdask.WestonWatkinsSVC(random_state=0, n_blocks=3).fit(*TRAIN)


@pytest.fixture(scope="module")
def sure(model):
    return model.calibrate(*HELD)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("kind", [xcdask.WestonWatkinsSVC, xcdask.LeeLinWahbaSVC])
def test_a_prior_adds_the_log_of_the_counts(kind, intercept, tmp_path):
    X, y = awkward()
    plain = kind(fit_intercept=intercept, n_blocks=2).fit(X, y).normalize(0.5)
    plain.add_prior(y, 0.3).save(tmp_path)
    logs = np.log(np.bincount(y))
    expected = plain.decision_function(X) + 0.3 * (logs - logs.mean())
    np.testing.assert_allclose(xcdask.load(tmp_path).decision_function(X), expected, atol=1e-5)


def test_a_prior_leads_a_descent_to_the_largest_branch():
    model = xcdask.TopDownSVC(FOREST).fit(np.eye(4), [1, 2, 3, 4])
    assert model.add_prior([1, 1, 2, 3, 3, 4, 4, 4, 4]).predict(np.zeros((1, 4))) == [1]
    with pytest.raises(ValueError, match="none of the model's classes"):
        model.add_prior([77])


def test_probabilities_are_calibrated_on_new_rows(sure):
    X, y = TEST
    labels, chances = sure.predict_top_k(X, k=2, probabilities=True)
    right, first = labels == y[:, None], chances[:, 0]
    bins = np.array_split(np.argsort(first), 10)
    error = sum(abs((first - right[:, 0])[rows].sum()) for rows in bins) / len(y)
    assert error < 0.025 and first[bins[0]].mean() < 0.3 < 0.7 < first[bins[-1]].mean()
    assert metrics.calibration_error(sure, X, y) == pytest.approx(error, abs=1e-3)
    assert chances[:, 1].mean() == pytest.approx(right[:, 1].mean(), abs=0.015)


@pytest.mark.parametrize("n_classes", [2, 7, 40])
def test_the_table_adds_up_to_one_and_agrees_with_the_ranking(n_classes):
    X, y = text_like(900, n_classes, 60, length=4)
    sure = xcdask.WestonWatkinsSVC(tol=0.3).fit(X[:600], y[:600]).calibrate(X[600:], y[600:])
    table, (labels, chances) = sure.predict_proba(X), sure.predict_top_k(X, 30, probabilities=True)
    np.testing.assert_allclose(table.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(table, labels, 1), chances, atol=1e-6)
    assert (np.diff(chances) <= 0).all() and table.min() >= 0
    assert (labels == sure.predict_top_k(X, 30)[0]).all()


def test_a_calibration_belongs_to_its_copy_and_to_its_weights(model, sure, tmp_path):
    sure.save(tmp_path)
    X = TEST[0][:9]
    for copy in xcdask.load(tmp_path), pickle.loads(pickle.dumps(sure)):
        np.testing.assert_allclose(copy.predict_proba(X), sure.predict_proba(X), atol=1e-6)
        assert copy.duality_gap_ == model.duality_gap_
    for other in model, sure.normalize(), clone(sure), copy.fit(np.eye(2), [0, 1]):
        assert not hasattr(other, "predict_proba")
    with pytest.raises(ValueError, match=r"calibrate\(X, y\)"):
        model.predict_top_k(X, probabilities=True)


def test_a_sample_of_the_rows_is_kept_whatever_the_chunks(model, sure, monkeypatch):
    monkeypatch.setattr(outcomes, "_SAMPLE_ROWS", 2000)
    X, y = HELD
    sampled = model.calibrate(X, y)._fitted.calibration
    assert (
        sampled == model.calibrate(row_chunks(X, 5000), da.from_array(y, 700))._fitted.calibration
    )
    assert sampled != sure._fitted.calibration


def test_a_threshold_is_the_least_that_keeps_its_precision(sure):
    def precision(X, y, least):
        labels, chances = sure.predict_top_k(X, 1, probabilities=True)
        return (labels[:, 0] == y)[chances[:, 0] >= least].mean(), (chances >= least).mean()

    least = metrics.threshold_for_precision(sure, *HELD, 0.8)
    curve = metrics.acceptance_curve(sure, *HELD)
    at = curve["threshold"].tolist().index(least)
    assert precision(*HELD, least) == (curve["precision"][at], curve["accepted"][at])
    assert curve["precision"][:at].max() < 0.8 <= curve["precision"][at]
    assert precision(*TEST, least)[0] == pytest.approx(0.8, abs=0.04)
    with pytest.warns(match="No threshold"):
        assert metrics.threshold_for_precision(sure, HELD[0], HELD[1] + 999, 0.5) == np.inf
    with pytest.raises(ValueError, match="between 0 and 1"):
        metrics.threshold_for_precision(sure, *HELD, 95)


def test_each_label_of_a_set_has_its_own_probability():
    X, Y = tagged()
    model = xcdask.WestonWatkinsSVC().fit(X, Y)
    table = model.calibrate(sp.vstack([X] * 9), sp.vstack([Y] * 9)).predict_proba(X)
    assert table.sum() == pytest.approx(Y.sum(), rel=0.05) and table.sum(axis=1).max() > 2
    assert table[Y.toarray() > 0].mean() > table[Y.toarray() == 0].mean() + 0.2


def test_the_search_chooses_a_prior_and_calibrates_without_counting_held_out_rows():
    X, y = TRAIN
    seen = []

    def score(fitted, rows, truth):
        seen.append((fitted.intercept_, truth.compute()))
        return fitted.score(rows, truth)

    svc = xcdask.WestonWatkinsSVC(random_state=0)
    options = {"prior": [0.02, 5], "calibrate": True, "random_state": 0}
    search = xcdask.ValidationSearch(svc, [1], scoring=score, **options).fit(X, y)
    intercepts, held = seen[-1]
    logs = np.log(np.bincount(y) - np.bincount(held, minlength=150))
    np.testing.assert_allclose(intercepts, 5 * (logs - logs.mean()), atol=1e-5)
    assert search.best_params_ == {"C": 1, "gamma": 0, "prior": 0.02}
    labels, chances = search.predict_top_k(np.zeros((1, 500)), 1, probabilities=True)
    assert labels == [0] and chances < 0.2
    assert metrics.calibration_error(search, *TEST) < 0.06


def test_a_pipeline_is_calibrated_as_a_copy(tmp_path):
    train, held = products(), products(40, seed=1)
    search = xcdask.ValidationSearch(xcdask.WestonWatkinsSVC(), [1])
    model = xcdask.Pipeline([("text", xcdask.TextVectorizer()), ("svc", search)])
    model.fit(train["name"], train["code"]).calibrate(held["name"], held["code"]).save(tmp_path)
    known, unknown = xcdask.load(tmp_path).predict_proba(["red drill", "?"]).max(axis=1)
    assert known > 0.9 and unknown < 0.5 and not hasattr(model, "predict_proba")
