"""With scikit-learn's and Dask-ML's own tools, on Dask collections."""

import pickle

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_ml import model_selection as dask_selection
from dask_ml.feature_extraction.text import HashingVectorizer
from sklearn import model_selection
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import xcdask
from tests.conftest import needs_graph_arrays
from tests.problems import same_weights, text_like
from xcdask._estimators.pipeline import Pipeline
from xcdask._io.chunks import row_chunks

pytestmark = pytest.mark.slow

X, y = text_like(180, 6, 150, length=6)
NAMES = np.array([f"topic {c}" for c in y])
TEXTS = [" ".join(f"word{column}" for column in row) for row in X.tolil().rows]


def svc(**parameters):
    return xcdask.WestonWatkinsSVC(random_state=0, n_blocks=1, **parameters)


def pipeline():
    return Pipeline([("tfidf", xcdask.TfidfTransformer()), ("svc", svc())])


def sparse_chunks():
    return row_chunks(X, 400)


def refuse(*args, **kwargs):
    raise AssertionError("computed early")


@pytest.mark.parametrize(
    "texts",
    [db.from_sequence(TEXTS, npartitions=3), da.from_array(np.array(TEXTS, object), chunks=70)],
    ids=["bag", "array"],
)
@needs_graph_arrays
def test_hashed_text_gives_the_model_that_it_does_in_memory(texts):
    labels = dd.from_pandas(pd.Series(NAMES), npartitions=2)
    hashed, expected = HashingVectorizer().transform(texts), HashingVectorizer().transform(TEXTS)
    assert hashed.shape[1] == 2**20 and expected.min() < 0
    model = svc().fit(hashed, labels)
    assert same_weights(model, svc().fit(expected, NAMES))
    np.testing.assert_array_equal(model.predict(hashed).compute(), model.predict(expected))
    assert model.score(hashed, labels) == model.score(expected, NAMES) > 0.9


@needs_graph_arrays
def test_a_pipeline_from_text_to_top_labels():
    texts = db.from_sequence(TEXTS, npartitions=3)
    model = Pipeline([("hash", HashingVectorizer(norm=None)), *pipeline().steps]).fit(texts, NAMES)
    labels = model.predict_top_k(texts, k=3)[0].compute()
    np.testing.assert_array_equal(labels, model.predict_top_k(TEXTS, k=3)[0])
    assert xcdask.metrics.evaluate(model, texts, NAMES)["accuracy"] > 0.9


@pytest.mark.parametrize("dtype", ["str", "object", "category", "Int64"])
@pytest.mark.parametrize("lazy", [False, True])
def test_labels_in_a_series(dtype, lazy):
    plain = y if dtype == "Int64" else NAMES
    labels = pd.Series(plain, index=np.arange(180)[::-1], dtype=dtype)
    if lazy:
        labels = dd.from_pandas(labels, npartitions=4, sort=False)
    model = svc().fit(sparse_chunks(), labels)
    assert same_weights(model, svc().fit(X, y))
    assert model.classes_.tolist() == sorted(set(plain.tolist()))
    assert model.score(sparse_chunks(), labels) == np.mean(model.predict(X) == plain)


@needs_graph_arrays
def test_dask_mls_train_test_split():
    rows = sparse_chunks()
    labels = da.from_array(NAMES, chunks=rows.chunks[:1])
    parts = dask_selection.train_test_split(rows, labels, test_size=0.3, random_state=0)
    train, test, train_labels, test_labels = parts
    model = pipeline().fit(train, train_labels)
    expected = pipeline().fit(train.compute(), train_labels.compute())
    assert same_weights(model[-1], expected[-1])
    assert model.score(test, test_labels) == expected.score(*dask.compute(test, test_labels)) > 0.5


def test_a_clone_has_the_parameters_and_not_the_fit(estimator):
    model = estimator(C=3, class_weight={0: 2}, warm_start=True).fit(X, y)
    copy = clone(model)
    assert copy.get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        copy.predict(X)
    assert same_weights(copy.fit(sparse_chunks(), y), model)


@pytest.mark.parametrize("library", [model_selection, dask_selection], ids=["sklearn", "dask-ml"])
@needs_graph_arrays
def test_grid_search_with_our_scorers(library):
    rows = sparse_chunks()
    labels = da.from_array(NAMES, chunks=rows.chunks[:1])
    scoring = {name: xcdask.metrics.scorer(name) for name in ("macro_f1", "top_2_accuracy")}
    folds = model_selection.KFold(2)
    search = library.GridSearchCV(
        pipeline(), {"svc__C": [0.01, 1]}, scoring=scoring, refit="macro_f1", cv=folds
    ).set_params(error_score="raise")
    search.fit(rows, labels)
    best = pipeline().set_params(**search.best_params_)
    assert same_weights(search.best_estimator_[-1], clone(best).fit(X, NAMES)[-1])
    expected = xcdask.metrics.evaluate(best.fit(X[90:], NAMES[90:]), X[:90], NAMES[:90], k=2)
    for name in scoring:
        found = search.cv_results_[f"split0_test_{name}"][search.best_index_]
        assert found == pytest.approx(expected[name])


def test_evaluate_is_a_scorer_of_all_five_figures():
    results = model_selection.cross_validate(svc(), X, y, cv=2, scoring=xcdask.metrics.evaluate)
    assert (results["test_top_5_accuracy"] > results["test_accuracy"]).all()


def test_a_pipeline_predicts_lazily_with_its_model_and_table_once():
    wide, labels = text_like(400, 10, 50_000, length=40)
    model = make_pipeline(xcdask.TfidfTransformer(), svc()).fit(wide, labels)
    rows = row_chunks(wide, 400)
    with dask.config.set(scheduler=refuse):
        predicted = model.predict(rows)
    assert predicted.numblocks[0] > 30
    # Pickled apart, as a scheduler sends tasks to its workers.
    (optimised,) = dask.optimize(predicted)
    sizes = [len(pickle.dumps(task)) for task in dict(optimised.dask).values()]
    assert sum(size > 20_000 for size in sizes) == 2
    np.testing.assert_array_equal(predicted.compute(), model.predict(wide))
