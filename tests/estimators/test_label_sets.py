"""Predicting, scoring, searching and saving with several labels a row."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import metrics as reference

import xcdask
from tests.conftest import ESTIMATORS, FOR_SETS
from tests.problems import same_weights, tagged, weights
from xcdask import metrics
from xcdask._io.chunks import row_chunks

X, Y = tagged()
MARKS = Y.toarray()


def as_lists(marks, name=int):
    return [tuple(map(name, np.flatnonzero(row))) for row in marks]


@pytest.fixture(scope="module", params=FOR_SETS)
def model(request):
    return ESTIMATORS[request.param](random_state=0, fit_intercept=True).fit(X, Y)


def test_sets_follow_the_rule_and_come_in_the_form_of_y(model):
    rows = sp.vstack([X] * 7, format="csr")  # too many to be scored without Dask
    scores = rows @ weights(model).T + model.intercept_
    floors = scores.max(axis=1, keepdims=True) * 2 / 3 * isinstance(model, xcdask.WestonWatkinsSVC)
    expected = scores > floors
    assert expected.sum(axis=1).max() > 1
    for found in model.predict(rows), model.predict(row_chunks(rows, 500)).compute():
        assert (found.toarray() == expected).all()
    of_lists = type(model)(**model.get_params()).fit(row_chunks(X, 50), as_lists(MARKS, str))
    assert same_weights(of_lists, model)
    assert of_lists.predict(X).tolist() == as_lists(expected[: len(MARKS)], str)


def test_two_classes_keep_both_scores_and_a_row_without_values_gets_no_label():
    model = xcdask.WestonWatkinsSVC().fit(X, Y[:, :2])
    assert model.decision_function(X).shape == (len(MARKS), 2)
    assert model.predict(np.zeros((1, X.shape[1]))).nnz == 0


def test_a_saved_model_still_predicts_sets(model, tmp_path):
    model.save(tmp_path / "model.zarr")
    for copy in xcdask.load(tmp_path / "model.zarr"), pickle.loads(pickle.dumps(model)):
        assert metrics.evaluate(copy, X, Y) == metrics.evaluate(model, X, Y)


def test_a_later_fit_to_plain_labels_predicts_those():
    model = xcdask.WestonWatkinsSVC().fit(X, Y).fit(X, MARKS.argmax(axis=1))
    assert model.predict(X).shape == (len(MARKS),)


@pytest.mark.parametrize("form", [sp.csr_array, np.array, as_lists, lambda m: da.from_array(m, 7)])
def test_the_metrics_equal_their_definitions(form):
    scores, sizes = np.random.default_rng(0).random(MARKS.shape), MARKS.sum(axis=1)
    top, truth, train = np.argsort(-scores)[:, :3], form(MARKS), MARKS[12:30] * (np.arange(7) > 0)
    right = np.take_along_axis(MARKS, top, axis=1)
    worth = 1 + (np.log(18) - 1) * 3**0.6 * (train.sum(axis=0) + 2) ** -0.6
    assert [
        metrics.precision_at_k(truth, top),
        metrics.recall_at_k(truth, top),
        metrics.ndcg_at_k(truth, top),
        metrics.propensity_precision_at_k(truth, top, form(train), a=0.6, b=2),
        metrics.micro_f1(truth, form(scores > 0.6)),
        metrics.macro_f1(truth, as_lists(scores > 0.6)),
    ] == pytest.approx(
        [
            right.mean(),
            np.mean(right.sum(axis=1) / np.maximum(sizes, 1)),
            reference.ndcg_score(MARKS, scores, k=3),
            (right * worth[top]).sum() / np.sort(MARKS * worth)[:, -3:].sum(),
            reference.f1_score(MARKS, scores > 0.6, average="micro"),
            reference.f1_score(MARKS, scores > 0.6, average="macro"),
        ]
    )


def test_odd_guesses():
    assert metrics.precision_at_k([["a", "b"], []], [["a", "a"], ["a", "b"]]) == 0.25
    assert metrics.micro_f1([["a"], []], [[], []]) == metrics.coverage([[], []], ["a"]) == 0
    with pytest.raises(ValueError, match="one guess a row"):
        metrics.accuracy(Y, Y)
    with pytest.raises(ValueError, match="text, but the predicted ones are numbers"):
        metrics.micro_f1(as_lists(MARKS, str), Y)


def test_evaluate_reads_each_chunk_once_and_agrees_with_the_functions(model):
    rows, reads = da.from_array(X.toarray(), chunks=(20, -1)), []
    rows = rows.map_blocks(lambda chunk: reads.append(len(chunk)) or chunk, meta=rows._meta)
    figures, top = metrics.evaluate(model, rows, as_lists(MARKS)), model.predict_top_k(X)[0]
    assert sorted(reads) == [5, 20, 20]
    assert figures["accuracy"] == figures["precision_at_1"] == model.score(X, Y)
    for name, expected in {
        "precision_at_3": metrics.precision_at_k(Y, top[:, :3]),
        "recall_at_5": metrics.recall_at_k(Y, top),
        "ndcg_at_5": metrics.ndcg_at_k(Y, top),
        "propensity_precision_at_3": metrics.propensity_precision_at_k(Y, top[:, :3], Y),
        "macro_f1": reference.f1_score(Y, model.predict(X), average="macro"),
    }.items():
        assert [figures[name], metrics.scorer(name)(model, X, Y)] == pytest.approx([expected] * 2)


@pytest.mark.parametrize("form", [sp.csr_array, as_lists])
@pytest.mark.slow
def test_the_search_holds_out_sets(model, form):
    seen = []

    def score(fitted, rows, truth):
        seen.append(metrics.evaluate(fitted, rows, truth)["precision_at_1"])
        return seen[-1]

    options = {"C": [0.01, 1], "validation_fraction": 0.4, "random_state": 0}
    search = xcdask.ValidationSearch(model, scoring=score, **options).fit(X, form(MARKS))
    named = xcdask.ValidationSearch(model, scoring="precision_at_1", **options).fit(X, Y)
    assert named.best_score_ == search.best_score_ == max(seen) > 0.5
    refitted = type(model)(**model.get_params() | {"C": search.best_params_["C"]}).fit(X, Y)
    assert metrics.micro_f1(refitted.predict(X), search.predict(X)) == 1


def test_a_pipeline_gives_sets_for_a_dask_series():
    texts = pd.Series(["red apple", "red car", "green apple", "green car"])
    tags = [tuple(sorted(text.split())) for text in texts]
    steps = [("text", xcdask.TextVectorizer()), ("svc", xcdask.WestonWatkinsSVC(C=10))]
    model = xcdask.Pipeline(steps).fit(texts, tags)
    assert model.predict(dd.from_pandas(texts, 2)).compute().tolist() == tags
