"""The prior, probabilities and thresholds."""

import pickle
import re

import dask.array as da
import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from sklearn.base import clone

import xcdask
from tests.problems import FOREST, awkward, text_like
from tests.texts import products
from xcdask import metrics
from xcdask._estimators import outcomes
from xcdask._io.chunks import row_chunks
from xcdask._model.thresholds import Evidence

ROWS, LABELS = text_like(12_000, 150, 500, length=6, giant=0.05)
TRAIN, HELD, TEST = ((ROWS[at], LABELS[at]) for at in np.s_[:2000, 2000:6000, 6000:])


@pytest.fixture(scope="module")
def model():
    return xcdask.WestonWatkinsSVC(random_state=0, n_blocks=3).fit(*TRAIN)


@pytest.fixture(scope="module")
def sure(model):
    return model.calibrate(*HELD)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("kind", [xcdask.WestonWatkinsSVC, xcdask.LeeLinWahbaSVC])
def test_a_prior_adds_the_log_of_the_counts(kind, intercept, tmp_path):
    X, y = awkward()
    plain = kind(fit_intercept=intercept, n_blocks=2).fit(X, y).normalize(0.5)
    plain.add_prior(y, 0.3).save(tmp_path)
    logs = np.log(np.bincount(y))
    expected = plain.decision_function(X) + 0.3 * (logs - logs.mean())
    np.testing.assert_allclose(xcdask.load(tmp_path).decision_function(X), expected, atol=1e-5)


def test_a_prior_leads_a_descent_to_the_largest_branch():
    model = xcdask.TopDownSVC(FOREST).fit(np.eye(4), [1, 2, 3, 4])
    assert model.add_prior([1, 1, 2, 3, 3, 4, 4, 4, 4]).predict(np.zeros((1, 4))) == [1]
    with pytest.raises(ValueError, match="none of the model's classes"):
        model.add_prior([77])


def test_probabilities_are_calibrated_on_new_rows(sure):
    X, y = TEST
    labels, chances = sure.predict_top_k(X, k=2, probabilities=True)
    right, first = labels == y[:, None], chances[:, 0]
    bins = np.array_split(np.argsort(first), 10)
    error = sum(abs((first - right[:, 0])[rows].sum()) for rows in bins) / len(y)
    assert error < 0.025 and first[bins[0]].mean() < 0.3 < 0.7 < first[bins[-1]].mean()
    assert metrics.calibration_error(sure, X, y) == pytest.approx(error, abs=1e-3)
    assert chances[:, 1].mean() == pytest.approx(right[:, 1].mean(), abs=0.015)


@pytest.mark.parametrize("n_classes", [2, 7, 40])
def test_the_table_adds_up_to_one_and_agrees_with_the_ranking(n_classes):
    X, y = text_like(900, n_classes, 60, length=4)
    sure = xcdask.WestonWatkinsSVC(tol=0.3).fit(X[:600], y[:600]).calibrate(X[600:], y[600:])
    table, (labels, chances) = sure.predict_proba(X), sure.predict_top_k(X, 30, probabilities=True)
    np.testing.assert_allclose(table.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(table, labels, 1), chances, atol=1e-6)
    assert (np.diff(chances) <= 0).all() and table.min() >= 0
    assert (labels == sure.predict_top_k(X, 30)[0]).all()


def test_a_calibration_belongs_to_its_copy_and_to_its_weights(model, sure, tmp_path):
    sure.save(tmp_path)
    X = TEST[0][:9]
    for copy in xcdask.load(tmp_path), pickle.loads(pickle.dumps(sure)):
        np.testing.assert_allclose(copy.predict_proba(X), sure.predict_proba(X), atol=1e-6)
        assert copy.duality_gap_ == model.duality_gap_
        assert copy.threshold_for_precision(0.8) == sure.threshold_for_precision(0.8)
    assert xcdask.ServingModel(tmp_path).threshold_for_precision(0.7) < 1
    for other in model, sure.normalize(), clone(sure), copy.fit(np.eye(2), [0, 1]):
        assert not hasattr(other, "predict_proba")
    with pytest.raises(ValueError, match=r"calibrate\(X, y\)"):
        model.predict_top_k(X, probabilities=True)


def test_a_sample_of_the_rows_is_kept_whatever_the_chunks(model, sure, monkeypatch):
    monkeypatch.setattr(outcomes, "_SAMPLE_ROWS", 2000)
    X, y = HELD
    sampled = model.calibrate(X, y)._fitted.calibration
    assert (
        sampled == model.calibrate(row_chunks(X, 5000), da.from_array(y, 700))._fitted.calibration
    )
    assert sampled != sure._fitted.calibration


def test_a_threshold_keeps_its_precision_and_gives_little_away(sure):
    def precision(X, y, least):
        labels, chances = sure.predict_top_k(X, 1, probabilities=True)
        return (labels[:, 0] == y)[chances[:, 0] >= least].mean(), (chances >= least).mean()

    least = metrics.threshold_for_precision(sure, *HELD, 0.8)
    curve = metrics.acceptance_curve(sure, *HELD)
    at = curve["threshold"].tolist().index(least)
    assert precision(*HELD, least) == (curve["precision"][at], curve["accepted"][at])
    for each in (least, sure.threshold_for_precision(0.8)):
        assert 0.8 <= precision(*TEST, each)[0] < 0.86
    assert metrics.threshold_for_precision(sure, *HELD, 0.8, confidence=0.999) > least
    with pytest.warns(match="No threshold.* right about 0% of the time"):
        assert metrics.threshold_for_precision(sure, HELD[0], HELD[1] + 999, 0.5) == np.inf
    with pytest.raises(ValueError, match="between 0 and 1"):
        metrics.threshold_for_precision(sure, *HELD, 95)


def test_copies_and_groups_add_no_evidence(sure):
    X, y = (each[:400] for each in HELD)
    once = metrics.threshold_for_precision(sure, X, y, 0.6)
    assert metrics.threshold_for_precision(sure, sp.vstack([X] * 9), np.tile(y, 9), 0.6) == once
    with pytest.warns(match=r"evidence of 400 different rows. About [\d,]+ would give one"):
        assert metrics.threshold_for_precision(sure, X, y, 0.6, groups=y % 3) == np.inf


@pytest.mark.parametrize("n_units, size", [(100, 1), (1000, 1), (200, 6)])
@pytest.mark.parametrize("boldness", [1, 0.2])
@pytest.mark.slow
def test_a_threshold_falls_short_no_more_often_than_it_says(n_units, size, boldness):
    """Chances are uniform, so those over t are right (1 + t) / 2 of the time: 0.8 needs t = 0.6."""
    random, found = np.random.default_rng(0), []
    for _ in range(500):
        sizes = random.integers(1, size + 1, n_units)
        true = random.random(n_units)
        right = np.repeat(random.random(n_units) < true, sizes)[:, None]  # a whole unit at once
        claimed, units = (np.repeat(each, sizes) for each in (true**boldness, np.arange(n_units)))
        evidence = Evidence.of(claimed[:, None].astype("f4"), right, units)
        found.append(evidence.threshold(0.8, 0.9).probability ** (1 / boldness))
    assert np.mean(np.array(found) < 0.6) <= 0.1 and np.isfinite(found).mean() > 0.1


def test_the_number_of_rows_that_a_refusal_names_is_about_right():
    def tested(n_rows):
        chances, right = np.full((n_rows, 1), 0.98, "f4"), np.arange(n_rows)[:, None] % 50 < 49
        return Evidence.of(chances, right, np.arange(n_rows)).threshold(0.95, 0.9)

    needed = int(re.search(r"About (\d+) would", tested(50).refusal)[1])
    assert tested(int(1.3 * needed)).n_accepted and tested(int(0.6 * needed)).refusal


def test_few_rows_give_no_bold_probabilities(model):
    excess = []
    for start in range(0, 1200, 60):
        few = model.calibrate(*(each[start : start + 60] for each in HELD))
        labels, chances = (each[:, 0] for each in few.predict_top_k(TEST[0], 1, probabilities=True))
        excess.append((chances - (labels == TEST[1]))[np.argsort(-chances)[:1200]].mean())
    assert max(excess) < 0.05


@pytest.mark.slow
def test_each_label_of_a_set_has_a_probability_and_safe_sets_keep_their_precision(tmp_path):
    other = np.roll(np.arange(12_000), 1)
    rows, sets = (ROWS + ROWS[other]) / 2**0.5, [*map(set, zip(LABELS, LABELS[other], strict=True))]
    svc = xcdask.OneVsRestSVC("squared_hinge", tol=0.3, random_state=0).fit(
        rows[:3000], sets[:3000]
    )
    sure = svc.calibrate(rows[3000:7000], sets[3000:7000])
    promise = {"precision": 0.6, "confidence": 0.999}  # one draw is checked, so it must seldom fail
    xcdask.write_answers(sure, rows[7000:], tmp_path / "safe.parquet", **promise)
    given = pq.read_table(tmp_path / "safe.parquet")["labels"].to_pylist()
    right = [label in true for each, true in zip(given, sets[7000:], strict=True) for label in each]
    assert 0.6 <= np.mean(right) < 0.68 and {*map(len, given)} >= {0, 1, 2}
    labels, chances = sure.predict_top_k(rows[7000:], 3, probabilities=True)
    right = [
        [label in true for label in row] for row, true in zip(labels, sets[7000:], strict=True)
    ]
    np.testing.assert_allclose(chances.mean(axis=0), np.mean(right, axis=0), atol=0.03)
    assert chances.sum(axis=1).max() > 1.3


@pytest.mark.slow
def test_the_search_chooses_a_prior_and_calibrates_without_counting_held_out_rows():
    X, y = TRAIN
    seen = []

    def score(fitted, rows, truth):
        seen.append((fitted.intercept_, truth.compute()))
        return fitted.score(rows, truth)

    svc = xcdask.WestonWatkinsSVC(random_state=0)
    options = {"prior": [0.02, 5], "calibrate": True, "random_state": 0}
    search = xcdask.ValidationSearch(svc, [1], scoring=score, **options).fit(X, y)
    intercepts, held = seen[1]
    logs = np.log(np.bincount(y) - np.bincount(held, minlength=150))
    np.testing.assert_allclose(intercepts, 5 * (logs - logs.mean()), atol=1e-5)
    assert search.best_params_ == {"C": 1, "gamma": 0, "prior": 0.02}
    labels, chances = search.predict_top_k(np.zeros((1, 500)), 1, probabilities=True)
    assert labels == [0] and chances < 0.2
    assert metrics.calibration_error(search, *TEST) < 0.06


def test_a_pipeline_is_calibrated_as_a_copy(tmp_path):
    train, held = products(), products(40, seed=1)
    search = xcdask.ValidationSearch(xcdask.WestonWatkinsSVC(), [1])
    model = xcdask.Pipeline([("text", xcdask.TextVectorizer()), ("svc", search)])
    model.fit(train["name"], train["code"]).calibrate(held["name"], held["code"]).save(tmp_path)
    known, unknown = xcdask.load(tmp_path).predict_proba(["red drill", "?"]).max(axis=1)
    assert known > 0.9 and unknown < 0.5 and not hasattr(model, "predict_proba")
