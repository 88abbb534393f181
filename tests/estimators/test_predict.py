import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

import xcdask
from tests.problems import text_like, weights

X, y = text_like(900, 150, 700)
TRAIN, TEST = slice(500), slice(500, None)


@pytest.fixture
def model(linear):
    return linear(fit_intercept=True).fit(X[TRAIN], 3 * y[TRAIN])


@pytest.mark.slow
def test_predictions_follow_from_coef(model):
    expected = X[TEST] @ weights(model).T + model.intercept_
    assert np.abs(model.intercept_).max() > 0
    np.testing.assert_allclose(model.decision_function(X[TEST]), expected, atol=1e-5)
    labels, scores = model.predict_top_k(X[TEST], k=4)
    np.testing.assert_allclose(scores, -np.sort(-expected)[:, :4], atol=1e-5)
    chosen = np.take_along_axis(expected, np.searchsorted(model.classes_, labels), axis=1)
    np.testing.assert_allclose(scores, chosen, atol=1e-5)
    np.testing.assert_array_equal(model.predict(X[TEST]), labels[:, 0])
    assert model.predict(X[[500]]) == labels[0, 0]


@pytest.mark.slow
def test_unseen_labels_count_as_errors(model):
    labels = 3 * y[TRAIN] + (np.arange(500) < 100)
    assert model.score(X[TRAIN], labels) == np.mean(model.predict(X[TRAIN]) == labels) <= 0.8
    assert model.score(X[TRAIN], labels, sample_weight=np.arange(500) < 100) == 0


def test_dask_input_stays_lazy_and_the_model_is_in_the_graph_once(model):
    def refuse(*args, **kwargs):
        raise AssertionError("computed early")

    rows = da.from_array(X[TEST].toarray(), chunks=((150, 0, 250), -1))
    with dask.config.set(scheduler=refuse):
        labels, scores = model.predict(rows), model.decision_function(rows)
    assert sum(str(key).startswith("model-") for key in labels.dask) == 1
    np.testing.assert_array_equal(labels.compute(), model.predict(X[TEST]))
    np.testing.assert_array_equal(scores.compute(), model.decision_function(X[TEST]))


def test_scores_of_many_rows_come_in_small_chunks():
    model = xcdask.WestonWatkinsSVC().fit(X, y)
    scores = model.decision_function(da.zeros((100_000, 700), chunks=-1))
    assert scores.shape == (100_000, len(model.classes_))
    assert max(scores.chunks[0]) * scores.shape[1] <= 2**21


def test_so_do_those_of_chunks_of_unknown_size():
    model, rows = xcdask.WestonWatkinsSVC(tol=0.9).fit(X, y), da.zeros((20_000, 700), chunks=-1)
    unknown = rows.map_blocks(abs, chunks=((np.nan,), (700,)))
    assert max(model.decision_function(unknown).chunks[0]) * len(model.classes_) <= 2**21


def test_a_pickle_is_whole(model):
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.decision_function(X), model.decision_function(X))


def test_mistakes_are_named(model, estimator):
    with pytest.raises(ValueError, match="n_features=700"):
        model.predict(X[:, :10])
    with pytest.raises(ValueError, match="k must be"):
        model.predict_top_k(X, k=0)
    with pytest.raises(ValueError, match="text"):
        model.score(X, y.astype(str))
    with pytest.raises(NotFittedError):
        estimator().predict(X)


def test_progress_shows_the_gap_only_when_asked(capsys):
    xcdask.WestonWatkinsSVC().fit(X, y)
    assert capsys.readouterr() == ("", "")
    model = xcdask.WestonWatkinsSVC(verbose=True).fit(X, y)
    assert f"pass {model.n_iter_}, gap = {model.duality_gap_:.3g}" in capsys.readouterr().err


@pytest.fixture(params=["many panels", "no room for panels"])
def large(request, monkeypatch):
    """A model that is too large for a row to go through its usual panels, and some rows."""
    X, y = text_like(3000, 1500, length=10)
    model = xcdask.WestonWatkinsSVC(tol=0.9, n_blocks=3, fit_intercept=True).fit(X, y)
    if request.param == "many panels":
        monkeypatch.setattr("xcdask._model.linear._FEW_PANELS", 0)
    else:
        model._fitted.weights.keeps_panels = False
    return model, X[:200]


def test_a_few_rows_cost_no_pass_over_the_weights_after_the_first_call(large, monkeypatch):
    model, X = large
    expected = X @ model.coef_.T.toarray() + model.intercept_
    model.predict(X[:1])
    monkeypatch.setattr("xcdask._model.linear.panels", None)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-5)
    np.testing.assert_allclose(
        model.predict_top_k(X[:1], 3)[1][0], -np.sort(-expected[0])[:3], 1e-4
    )


def test_a_few_rows_need_no_temporary_folder(large, tmp_path):
    model, X = large
    with dask.config.set({"temporary-directory": str(tmp_path / "absent")}):
        scores = model.decision_function(X)
    np.testing.assert_allclose(scores, X @ model.coef_.T.toarray() + model.intercept_, atol=1e-5)
