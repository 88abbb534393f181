"""Explanations, reports, and the search for wrong labels."""

from collections import Counter

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

import xcdask
from tests.problems import awkward, tagged, text_like, weights
from tests.texts import products
from xcdask import metrics
from xcdask._io.chunks import row_chunks


def pipeline(**options):
    svc = xcdask.WestonWatkinsSVC(random_state=0)
    return xcdask.Pipeline([("text", xcdask.TextVectorizer(**options)), ("svc", svc)])


def test_the_parts_add_up_to_the_margin(estimator):
    X, y = awkward()
    model = estimator(fit_intercept=True, n_blocks=2, tol=0.5).fit(X, y).normalize(0.5)
    labels, scores = model.predict_top_k(X, 2)
    found = model.explain(row_chunks(X, 99))
    assert [[each.label, each.runner_up] for each in found] == labels.tolist()
    sums = [sum(each.parts.values()) for each in found]
    np.testing.assert_allclose(sums, scores[:, 0] - scores[:, 1], atol=1e-5)
    assert [each.margin for each in found] == pytest.approx(sums, abs=1e-5)


def test_a_part_is_a_value_times_the_difference_of_two_weights():
    X, y = awkward()
    frame = pd.DataFrame(X.toarray(), columns=[*"abcdefghijkl"])
    model = xcdask.WestonWatkinsSVC().fit(frame, y)
    label, runner_up, _, parts = model.explain(frame[:1])[0]
    expected = frame.iloc[0] * (weights(model)[label] - weights(model)[runner_up])
    assert parts == pytest.approx(expected[frame.iloc[0] != 0].to_dict(), abs=1e-6)
    assert list(parts.values()) == sorted(parts.values(), reverse=True)


@pytest.mark.parametrize("n_buckets", [2**20, 64])
def test_hashed_terms_show_as_words(n_buckets):
    table = products()
    model = pipeline(n_buckets=n_buckets).fit(table["name"], table["code"])
    texts = pd.Series(["Électrique drills, drills", "", None, "red drill"])
    first, empty, _, last = found = model.explain(dd.from_pandas(texts, 2))
    assert first.label == "007" and next(iter(first.parts)) == "drills" and not empty.parts
    assert {*last.parts} == {"red", "drill", "red drill"} and "électrique" in first.parts
    for each in found:
        assert sum(each.parts.values()) == pytest.approx(each.margin, abs=1e-5)


def test_several_columns_and_the_prior_are_named():
    table = products().assign(size=lambda table: table["code"].map(len))
    model = pipeline(text="name", numbers="size", word_pairs=False).fit(table, table["code"])
    model.steps[-1] = "svc", model[-1].add_prior(["NA", "NA", "007"])
    (found,) = model.explain(pd.DataFrame({"name": ["sander"], "size": [18]}))
    assert {*found.parts} == {"name: sander", "size", "(baseline)"} and found.parts["size"] > 0
    assert sum(found.parts.values()) == pytest.approx(found.margin, abs=1e-5)


def test_the_report_and_the_confusions_are_those_of_scikit_learn():
    X, y = text_like(600, 12, 40, length=4)
    y = np.array([f"c{label}" for label in y])
    model = xcdask.WestonWatkinsSVC(tol=0.3).fit(X[:300], y[:300])
    X, y, guesses = row_chunks(X[300:], 200), ["unseen", *y[301:]], model.predict(X[300:]).tolist()
    report = pd.DataFrame(metrics.class_report(model, X, y))
    expected = reference.precision_recall_fscore_support(
        y, guesses, labels=report["label"], zero_division=0
    )
    np.testing.assert_allclose(report[["precision", "recall", "f1", "rows"]].T, expected)
    assert report["rows"].is_monotonic_decreasing and report["predicted"].sum() == 300
    pairs = Counter(pair for pair in zip(y, guesses, strict=True) if pair[0] != pair[1])
    found = pd.DataFrame(metrics.confusions(model, X, y, n=5)).to_numpy().tolist()
    assert [rows for *_, rows in found] == [rows for _, rows in pairs.most_common(5)]
    assert all(pairs[label, guess] == rows for label, guess, rows in found)


def test_reports_of_label_sets():
    X, Y = tagged()
    model = xcdask.WestonWatkinsSVC().fit(X, Y)
    report, marks = metrics.class_report(model, X, Y), Y.toarray()
    expected = reference.f1_score(Y, model.predict(X), average=None)
    np.testing.assert_allclose(report["f1"], expected[report["label"]])
    wrong = marks[np.arange(len(marks)), model.predict_top_k(X, 1)[0][:, 0]] == 0
    assert metrics.confusions(model, X, Y, 99)["rows"].sum() == marks[wrong].sum() > 0
    with pytest.raises(ValueError, match="one label a row"):
        metrics.likely_mislabelled(model, X, Y)


def test_copies_of_a_row_do_not_vouch_for_each_other():
    table = products().drop_duplicates("name", ignore_index=True)
    table.loc[0, "code"] = table["code"][table["code"] != table["code"][0]].iloc[0]
    table = table.iloc[[*[0] * 30, *range(1, len(table))]]
    found = metrics.likely_mislabelled(pipeline(), table["name"], table["code"], 30, random_state=0)
    assert sorted(found["row"]) == [*range(30)]


def test_changed_labels_lead_the_list_and_a_class_of_one_row_is_not_in_it():
    table = products()
    codes, changed = table["code"].copy(), table.index[table["code"] == "007"][[0, 9, 20]]
    codes[changed], codes[table.index[table["code"] == "NA"][0]] = "1.10", "alone"
    found = metrics.likely_mislabelled(pipeline(), table["name"], codes, 3, folds=3, random_state=0)
    assert sorted(found["row"]) == changed.tolist() and (np.diff(found["margin"]) <= 0).all()
    assert {*found["label"]} == {"1.10"} and {*found["suggested"]} == {"007"}
