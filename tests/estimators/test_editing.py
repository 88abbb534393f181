"""Pruned and normalised copies of a fitted model."""

import pickle

import numpy as np
import pytest

import xcdask
from tests.problems import same_weights, text_like, weights

X, y = text_like(300, 30, 400)


def assert_predicts_by_its_weights(model):
    scores = X @ weights(model).T + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-5)
    np.testing.assert_allclose(model.predict_top_k(X, 3)[1], -np.sort(-scores)[:, :3], atol=1e-5)


def test_normalize_divides_each_class_by_a_power_of_its_norm(linear, tmp_path):
    model = linear(fit_intercept=True).fit(X, y)
    before = np.c_[weights(model), model.intercept_]
    edited = model.normalize(0.5)
    expected = before / np.sqrt(np.linalg.norm(before, axis=1, keepdims=True))
    np.testing.assert_allclose(np.c_[weights(edited), edited.intercept_], expected, atol=1e-5)
    assert_predicts_by_its_weights(edited)
    assert (weights(model) == before[:, :-1]).all() and model.duality_gap_ <= model.tol
    edited.save(tmp_path / "model")
    loaded = xcdask.load(tmp_path / "model")
    assert same_weights(loaded, edited) and loaded.duality_gap_ is None


@pytest.mark.parametrize("in_memory", [True, False])
def test_prune_drops_exactly_the_small_weights(in_memory, tmp_path):
    model = xcdask.WestonWatkinsSVC(n_blocks=3, random_state=0).fit(X, y).normalize(1)
    model._fitted.weights.keeps_panels = in_memory
    pruned, before = model.prune(0.02), weights(model)
    np.testing.assert_array_equal(weights(pruned), np.where(abs(before) < 0.02, 0, before))
    assert 0 < pruned.coef_.nnz < model.coef_.nnz
    assert_predicts_by_its_weights(pruned)
    pruned.save(tmp_path / "model")
    assert same_weights(xcdask.load(tmp_path / "model"), pruned)
    assert same_weights(pickle.loads(pickle.dumps(pruned)), pruned)


def test_pruning_moves_no_weight_by_more_than_the_threshold(estimator):
    model = estimator().fit(X, y)
    assert 0 < abs(weights(model.prune(0.05)) - weights(model)).max() < 0.05 + 1e-6
    assert same_weights(model.prune(0), model)


@pytest.mark.parametrize("method", ["prune", "normalize"])
@pytest.mark.parametrize("value", [-1, np.nan, np.inf, "0.5"])
def test_bad_arguments(method, value):
    with pytest.raises(ValueError, match="must be"):
        getattr(xcdask.WestonWatkinsSVC(), method)(value)
