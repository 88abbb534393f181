import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference
from sklearn.pipeline import make_pipeline

import xcdask
from tests.problems import text_like
from xcdask import metrics

random = np.random.default_rng(0)
TRUTH = random.integers(40, size=300)
GUESS = np.where(random.random(300) < 0.5, TRUTH, random.integers(10, 60, size=300))

FORMS = {
    "numpy": lambda labels, size: labels,
    "list": lambda labels, size: labels.tolist(),
    "series": lambda labels, size: pd.Series(labels),
    "categories": lambda labels, size: pd.Series(labels, dtype="category"),
    "dask": lambda labels, size: da.from_array(labels, chunks=((size, 0, 300 - size),)),
    "dask series": lambda labels, size: dd.from_pandas(pd.Series(labels), chunksize=size),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", [int, str])
def test_they_equal_scikit_learns(form, kind):
    truth, guess = TRUTH.astype(kind), GUESS.astype(kind)
    pair = FORMS[form](truth, 170), FORMS[form](guess, 110)
    assert metrics.accuracy(*pair) == reference.accuracy_score(truth, guess)
    for ours, average in [(metrics.micro_f1, "micro"), (metrics.macro_f1, "macro")]:
        assert ours(*pair) == pytest.approx(reference.f1_score(truth, guess, average=average))
    classes = np.arange(100).astype(kind)
    assert metrics.coverage(pair[1], classes) == len(set(GUESS)) / 100


def test_top_k_accuracy_equals_scikit_learns():
    scores = random.random((300, 40))
    best = np.argsort(-scores)[:, :7]
    expected = reference.top_k_accuracy_score(TRUTH, scores, k=7, labels=range(40))
    assert metrics.top_k_accuracy(TRUTH, best) == expected
    assert metrics.top_k_accuracy(TRUTH, da.from_array(best, chunks=(70, 3))) == expected


def test_a_class_for_every_row_needs_no_square_matrix():
    labels = np.arange(300_000)
    assert metrics.macro_f1(labels, np.where(labels % 2, labels, -labels - 1)) == pytest.approx(
        1 / 3
    )


@pytest.mark.parametrize(
    "function, arguments, message",
    [
        (metrics.accuracy, ([1, 2], ["1", "2"]), "numbers, but the predicted ones are text"),
        (metrics.coverage, ([1, 2], ["1", "2"]), "text"),
        (metrics.coverage, ([1, 2], []), "no classes"),
        (metrics.accuracy, ([1, 2], [1]), "y_pred has 1 rows, but y_true has 2"),
        (metrics.accuracy, ([], []), "no predictions"),
        (metrics.accuracy, ([1, 2], [[1], [2]]), "1d"),
        (metrics.top_k_accuracy, ([1, 2], [1, 2]), "2d"),
        (metrics.top_k_accuracy, ([0, 1], [[0.9, 0.1], [0.2, 0.8]]), "continuous"),
        (metrics.macro_f1, (pd.Series(["a", None]), ["a", "b"]), "missing"),
        (metrics.scorer, ("top_0_accuracy",), "not one of"),
    ],
)
def test_mistakes_are_named(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)


def test_evaluate_reads_each_chunk_once():
    X, y = text_like(500, 80, 300, length=6)
    model = make_pipeline(xcdask.TfidfTransformer(), xcdask.WestonWatkinsSVC(random_state=0))
    model.fit(X[:150], y[:150])
    X, y, reads = X[400:], y[400:], []
    assert set(y) - set(model.classes_)

    rows = da.from_array(X.toarray(), chunks=(40, -1))
    rows = rows.map_blocks(lambda chunk: reads.append(len(chunk)) or chunk, meta=rows._meta)
    figures = metrics.evaluate(model, rows, y)
    assert sorted(reads) == [20, 40, 40]

    best = model[-1].predict_top_k(model[0].transform(X), k=5)[0]
    assert figures == pytest.approx(
        {
            "accuracy": reference.accuracy_score(y, best[:, 0]),
            "macro_f1": reference.f1_score(y, best[:, 0], average="macro"),
            "micro_f1": reference.f1_score(y, best[:, 0], average="micro"),
            "coverage": len(set(best[:, 0])) / len(model.classes_),
            "top_5_accuracy": np.mean([label in row for label, row in zip(y, best, strict=True)]),
        }
    )
    for name, figure in figures.items():
        assert pickle.loads(pickle.dumps(metrics.scorer(name)))(model, X, y) == figure
