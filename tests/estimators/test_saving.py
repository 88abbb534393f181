import json
import pickle
import shutil
import zipfile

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
@pytest.mark.slow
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
    assert json.loads(manifest)["attributes"]["xcdask"]["version"] == 3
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


def test_a_zip_file_is_a_whole_model(tmp_path):
    path, texts = tmp_path / "new/model.zip", [f"w{label}" for label in y]
    model = Pipeline([("text", xcdask.TextVectorizer()), ("svc", xcdask.WestonWatkinsSVC())])
    for address in (path, f"memory:/{path}"):
        model.fit(texts, y).save(address)
        with pytest.raises(FileExistsError, match="overwrite=True"):
            model.save(address)
        model.fit(texts, NAMES).save(address, overwrite=True)
        for opened in (xcdask.load(address), xcdask.ServingModel(address)):
            assert opened.predict(texts).tolist() == NAMES.tolist()
    assert list(path.parent.iterdir()) == [path] and zipfile.is_zipfile(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="cut short"):
        xcdask.load(path)
    with pytest.raises(FileNotFoundError, match="no store at"):
        xcdask.load(tmp_path / "absent.zip")


def test_other_archives_are_kept_and_a_folder_that_is_named_as_one_still_opens(tmp_path):
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("beach.jpg", "years ago")
    model = xcdask.WestonWatkinsSVC().fit(X, y)
    with pytest.raises(FileExistsError, match="never overwritten"):
        model.save(tmp_path / "photos.zip", overwrite=True)
    model.save(tmp_path / "model")
    assert same_weights(xcdask.load((tmp_path / "model").rename(tmp_path / "model.zip")), model)


def test_a_pickle_needs_no_store_and_names_none_of_the_model_s_parts(tmp_path):
    texts = [f"w{label}" for label in y]
    model = Pipeline([("text", xcdask.TextVectorizer()), ("svc", xcdask.WestonWatkinsSVC())])
    model.fit(texts, y).calibrate(texts, y).save(tmp_path / "model")
    serving = xcdask.ServingModel(tmp_path / "model")
    loaded = pickle.dumps(xcdask.load(tmp_path / "model", memory_limit="63MB"))
    shutil.rmtree(tmp_path / "model")
    for pickled in (loaded, pickle.dumps(serving)):
        assert pickle.loads(pickled).predict(texts).tolist() == y.tolist()
        assert not any(name in pickled for name in (b"._io", b"._kernels", b"Calibration"))


def test_a_pipeline_is_edited_as_its_svm_is():
    counts = (10 * X).ceil()
    model = Pipeline([("tfidf", xcdask.TfidfTransformer()), ("svc", xcdask.WestonWatkinsSVC())])
    before = model.fit(counts, y).decision_function(counts)
    edited, svc = (each.prune(0.05).normalize(0.5).add_prior(y, 0.1) for each in (model, model[1]))
    scores = edited.decision_function(counts)
    assert (scores == svc.decision_function(model[0].transform(counts))).all()
    assert (scores != before).any() and (model.decision_function(counts) == before).all()


def test_what_a_fit_has_found_cannot_be_assigned(tmp_path):
    (model := xcdask.WestonWatkinsSVC().fit(X, y)).save(tmp_path)
    search = xcdask.ValidationSearch(model, [1]).fit(X, y)
    for each in (model, search, Pipeline([("svc", model)]), xcdask.ServingModel(tmp_path)):
        with pytest.raises(AttributeError):
            each.classes_ = each.classes_[::-1]
        with pytest.raises(ValueError, match="read-only"):
            each.classes_[0] = 99
    with pytest.raises(AttributeError, match="cannot be set"):
        model.coef_ = 0 * model.coef_
