import json

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

import xcdask
from tests.problems import same_weights, text_like
from xcdask._estimators.pipeline import Pipeline

X, y = text_like(400, 30, 900)
NAMES = np.array([f"=é{c}" for c in y])


@pytest.mark.parametrize("labels", [y, NAMES])
def test_a_saved_model_is_whole(estimator, labels, tmp_path):
    model = estimator(C=np.float32(2), n_blocks=3, fit_intercept=True, class_weight={labels[0]: 2})
    model.fit(X, labels).save(tmp_path / "model.zarr")
    (tmp_path / "model.zarr").rename(tmp_path / "moved.zarr")
    loaded = xcdask.load(tmp_path / "moved.zarr")
    assert type(loaded) is type(model) and loaded.get_params() == model.get_params()
    assert same_weights(loaded, model) and loaded.history_ == model.history_
    np.testing.assert_array_equal(loaded.intercept_, model.intercept_)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_weights_too_large_for_the_limit_stay_in_the_store(tmp_path):
    model = xcdask.WestonWatkinsSVC(n_blocks=8).fit(*text_like(1500, 300, 20_000, length=30))
    model.save(tmp_path / "model.zarr")
    rows = text_like(300, 300, 20_000, length=30)[0]  # a few would be served from a mapped copy
    loaded = xcdask.load(tmp_path / "model.zarr", memory_limit="63MB")
    np.testing.assert_allclose(
        loaded.decision_function(rows), model.decision_function(rows), atol=1e-5
    )
    next(tmp_path.glob("model.zarr/*/block-*/data/c.0")).unlink()
    with pytest.raises(ValueError, match="block-.*/data"):
        loaded.predict(rows)


def test_nothing_is_overwritten_unasked_and_no_secret_is_saved(tmp_path):
    model = xcdask.WestonWatkinsSVC(storage_options={"secret": "hunter2"})
    with pytest.raises(NotFittedError):
        model.save(tmp_path)
    model.fit(X, y).save(tmp_path)
    assert "hunter2" not in (manifest := (tmp_path / "zarr.json").read_text())
    assert json.loads(manifest)["attributes"]["xcdask"]["version"] == 2
    with pytest.raises(FileExistsError):
        model.save(tmp_path)
    model.set_params(C=3).fit(X, y).save(tmp_path, overwrite=True)
    assert same_weights(xcdask.load(tmp_path), model)


@pytest.mark.parametrize(
    "settings", [{"sublinear_tf": True}, {"use_idf": False}, {"drop_unseen": True, "norm": "l1"}]
)
def test_a_model_keeps_its_tfidf(settings, tmp_path):
    counts = (10 * X).ceil()
    steps = xcdask.TfidfTransformer(**settings), xcdask.WestonWatkinsSVC(fit_intercept=True)
    fitted = make_pipeline(*steps).fit(counts[:100], NAMES[:100])
    Pipeline(fitted.steps).save(tmp_path / "model.zarr")
    xcdask.load(tmp_path / "model.zarr").save(tmp_path / "copy.zarr")
    loaded = xcdask.load(tmp_path / "copy.zarr")
    assert loaded[0].get_params() == fitted[0].get_params()
    assert type(clone(loaded)) is Pipeline
    np.testing.assert_array_equal(loaded.classes_, fitted.classes_)
    scores = fitted.decision_function(counts)
    np.testing.assert_allclose(loaded.decision_function(counts), scores, atol=1e-6)
    labels, best = loaded.predict_top_k(counts, k=2)
    np.testing.assert_allclose(best[:, 0], scores.max(axis=1), atol=1e-6)
    np.testing.assert_array_equal(labels[:, 0], loaded.predict(counts))
    assert loaded.score(counts, NAMES) == fitted.score(counts, NAMES)


def test_a_pipeline_is_saved_whole_or_not_at_all(tmp_path):
    svc = xcdask.WestonWatkinsSVC().fit(X, y)
    for first, message in [
        (Normalizer(), "Only xcdask's TfidfTransformer"),
        (xcdask.TfidfTransformer(), "not fitted"),
        (xcdask.TfidfTransformer().fit(X[:, :5]), "different widths"),
    ]:
        with pytest.raises(ValueError, match=message):
            Pipeline([("first", first), ("svc", svc)]).save(tmp_path / "model.zarr")
    assert not list(tmp_path.iterdir())
