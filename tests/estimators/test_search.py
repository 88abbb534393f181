"""The search over C and gamma."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import xcdask
from tests.problems import awkward, same_weights, text_like
from tests.reference import assert_optimal
from xcdask._estimators import holdout
from xcdask._estimators.base import in_chunks

X, y = text_like(600, 150, 600, length=6)


def search(estimator=xcdask.WestonWatkinsSVC, checkpoint=None, **parameters):
    model = estimator(random_state=0, checkpoint=checkpoint)
    return xcdask.ValidationSearch(model, **{"random_state": 0} | parameters)


def folds(X, y, weights=None, groups=None, fraction=0.5, wants_many=False):
    """For each: the rows that are scored, their labels, and which rows are not trained on."""
    parts = holdout.Splits(in_chunks(X, y, weights), groups, 7, 2).folds(fraction, wants_many)
    lazy = [(each.X, each.y, each.training[2] == 0) for part in parts for each in part]
    return [[array.compute() for array in each] for each in lazy]


def test_copies_stay_together_and_are_scored_once_whatever_the_chunks():
    copies = np.random.default_rng(0).permutation(np.arange(1800) % 600)
    ((rows, labels, held),) = folds(X[copies], y[copies])
    originals = np.unique(copies[held])
    assert len(originals) == 300 and held.sum() == 900 and rows.shape[0] == 300
    assert sorted(labels) == sorted(y[originals]) and rows.sum() == pytest.approx(
        X[originals].sum()
    )
    assert {*labels} - {*y[copies][~held]}  # as some new rows are, of classes that training lacks
    chunked = da.from_array(X[copies].toarray(), chunks=((1, 0, 1499, 300), -1))
    ((_, same_labels, same),) = folds(chunked, y[copies])
    assert (same == held).all() and (same_labels == labels).all()


def test_a_group_stays_together_and_a_copy_of_a_training_row_is_not_scored():
    groups = np.array([*(f"shop {row % 20}" for row in range(700)), *[""] * 100], object)
    copies = np.arange(800) % 700 % 600
    copies[600:700] += 1  # so that each is in another group than its original
    ((_, numbers, held),) = folds(X[copies], copies, groups=groups)
    assert not {*groups[:700][held[:700]]} & {*groups[:700][~held[:700]]}
    assert 20 < held[700:].sum() < 80  # an empty cell is no group
    assert sorted(numbers) == sorted({*copies[held]} - {*copies[~held]}) != sorted({*copies[held]})


def test_a_row_without_weight_is_not_scored():
    weights = np.arange(len(y)) % 2
    ((_, labels, unused),) = folds(X, y, weights)
    assert labels.tolist() == y[unused & (weights > 0)].tolist()


def test_few_rows_are_all_held_out_in_turn_and_many_are_sampled(monkeypatch):
    found = folds(X, y, fraction=0.2, wants_many=True)
    assert len(found) == 20 and (sum(held for *_, held in found) == 1).all()
    monkeypatch.setattr(holdout, "_MOST_SCORED", 50)
    ((_, labels, held),) = folds(X, y, fraction=0.2, wants_many=True)
    assert len(labels) == 50 and 90 < held.sum() < 150


def test_repeated_rows_do_not_raise_the_score():
    plain, repeated = (search(C=[1]).fit(sp.vstack([X] * n), np.tile(y, n)) for n in (1, 4))
    assert repeated.best_score_ == pytest.approx(plain.best_score_, abs=0.05)


def test_rows_for_validation_leave_all_of_x_to_train_on():
    found = search(C=[1], calibrate=True).fit(X[:400], y[:400], validation=(X[400:], y[400:]))
    assert found.best_score_ == pytest.approx(found.score(X[400:], y[400:]), abs=0.011)
    assert found.best_estimator_._fitted.evidence.n_rows == 200


def test_too_few_rows_to_calibrate_on_are_refused_with_the_number_that_it_takes():
    with pytest.raises(ValueError, match="at least 50 different rows.* there are 30"):
        search(calibrate=True).fit(sp.vstack([X[:30]] * 9), np.tile(y[:30], 9))
    with pytest.raises(ValueError, match="at least 10 different rows.* there are 9"):
        search().estimator.fit(X, y).calibrate(X[:9], y[:9])
    with pytest.raises(ValueError, match="No row can be held out.* groups"):
        search().fit(X, y, groups=np.zeros(600))


@pytest.mark.slow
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

    assert reads([1]) == reads([0.1, 1, 3]) == 4  # their order, the split, the survey, the shuffle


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
    assert {path.name for path in tmp_path.glob("fold-0/*")} == {"C=0.1", "C=1.0"}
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
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        search(**parameters).fit(X, y)
