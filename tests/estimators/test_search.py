"""The search over C and gamma."""

import dask.array as da
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import xcdask
from tests.problems import awkward, same_weights, text_like
from tests.reference import assert_optimal
from xcdask._estimators.base import in_chunks
from xcdask._estimators.holdout import hold_out

X, y = text_like(600, 150, 600, length=6)


def search(estimator=xcdask.WestonWatkinsSVC, checkpoint=None, **parameters):
    model = estimator(random_state=0, checkpoint=checkpoint)
    return xcdask.ValidationSearch(model, **{"random_state": 0} | parameters)


def held_out(X, y, weights=None, fraction=0.5):
    split = hold_out(*in_chunks(X, y, weights), fraction, 7, 2)
    return split, split.training[2].compute() == 0


def test_every_class_keeps_a_row_whatever_the_chunks():
    names = np.array([f"class {label}" for label in y])
    split, held = held_out(X, names, fraction=0.9)
    assert set(names[~held]) == set(names) and held.mean() > 0.6
    assert split.y.compute().tolist() == names[held].tolist()
    assert (split.X.compute() != X[held]).nnz == 0
    chunked = da.from_array(X.toarray(), chunks=((1, 0, 299, 300), -1))
    assert held_out(chunked, names, fraction=0.9)[1].tolist() == held.tolist()


def test_a_row_without_weight_is_neither_kept_for_its_class_nor_scored():
    weights = np.arange(len(y)) % 2
    split, unused = held_out(X, y, weights, fraction=0.99)
    assert set(y[~unused]) == set(y[weights > 0])
    assert split.y.compute().tolist() == y[unused & (weights > 0)].tolist()


def test_each_fit_on_the_way_is_optimal_for_its_C(estimator):
    X, y = awkward()
    model = estimator(tol=1e-3, n_blocks=2)
    for C, fitted in zip([0.1, 2.0], model._path([0.1, 2.0], X, y, None), strict=True):
        assert fitted.C == C
        assert_optimal(fitted, X, y)
    assert model.C == 1


def test_rows_are_read_no_more_often_for_more_values():
    def reads(values):
        count = []
        rows = da.from_array(X.toarray()).map_blocks(lambda x: count.append(1) or x, meta=np.eye(0))
        search(C=values, refit=False, scoring=lambda model, X, y: model.C).fit(rows, y)
        return len(count)

    assert reads([1]) == reads([0.1, 1, 3]) == 3  # for their order, the survey and the shuffle


def test_the_best_is_refitted_on_all_rows():
    found = search(C=[1, 0.001], gamma=[0, 0.5], scoring="macro_f1").fit(X, y)
    assert [(r["C"], r["gamma"]) for r in found.results_] == [
        (C, gamma) for C in (0.001, 1) for gamma in (0, 0.5)
    ]
    scores = [result["score"] for result in found.results_]
    assert found.best_score_ == max(scores) > min(scores)
    C, gamma = found.best_params_.values()
    plain = xcdask.WestonWatkinsSVC(C=C, random_state=0).fit(X, y)
    assert same_weights(found.best_estimator_, plain.normalize(gamma))
    assert found.score(X, y) > found.best_score_ + 0.1  # so those rows were really held out


def test_an_interrupted_search_goes_on_from_its_checkpoints(tmp_path):
    def fail_at_the_second(model, X, y):
        return 1 / (model.C - 1)

    with pytest.raises(ZeroDivisionError):
        search(checkpoint=tmp_path, scoring=fail_at_the_second).fit(X, y)
    assert {path.name for path in tmp_path.iterdir()} == {"C=0.1", "C=1.0"}
    resumed, whole = search(checkpoint=tmp_path).fit(X, y), search().fit(X, y)
    for name in ("score", "n_iter"):
        assert [r[name] for r in resumed.results_] == [r[name] for r in whole.results_]
    assert same_weights(resumed.best_estimator_, whole.best_estimator_)


def test_a_fit_that_falls_short_warns():
    model = xcdask.WestonWatkinsSVC(max_iter=1)
    with pytest.warns(ConvergenceWarning):
        found = xcdask.ValidationSearch(model, refit=False).fit(X, y)
    with pytest.raises(NotFittedError, match="refit=True"):
        found.predict(X)


@pytest.mark.parametrize(
    "parameters, message",
    [
        ({"C": []}, "one or more numbers"),
        ({"C": "0.1,1"}, "one or more numbers"),
        ({"C": [1, -1]}, "C must be positive"),
        ({"gamma": [2]}, "between 0 and 1"),
        ({"scoring": "f1"}, "not one of"),
        ({"validation_fraction": 20}, "between 0 and 1"),
        ({"validation_fraction": 1e-9}, "No row could be held out"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        search(**parameters).fit(X, y)
