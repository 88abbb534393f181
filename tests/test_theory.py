import math
import pickle
import tracemalloc
from dataclasses import replace
from functools import partial

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError
from sklearn.svm import LinearSVC

import xcdask
from tests.problems import awkward, text_like
from xcdask import theory
from xcdask._io.chunks import row_chunks
from xcdask._io.lazy import lazy_rows
from xcdask.theory import _monte_carlo

X, y = awkward()
DENSE = X.toarray().astype("f8")
UNIT = np.linalg.norm(DENSE) / len(DENSE)
ESTIMATES = [theory.gaussian_complexity, theory.rademacher_complexity]


def dual(p):
    return math.inf if p == 1 else 1 if p == math.inf else p / (p - 1)


def block_norm(noise, rows, q=2):
    return np.linalg.norm(noise, q, axis=1) * np.sqrt(rows.power(2).sum(axis=1))


convex_bound = partial(
    theory.strongly_convex_bound, dual_norm=block_norm, strong_convexity=1, level=0.5
)


@pytest.fixture
def small_pieces(monkeypatch):
    """Several slabs and blocks, even for a small X."""
    monkeypatch.setattr(_monte_carlo, "_SLAB_ROWS", 16)
    monkeypatch.setattr(_monte_carlo, "_BLOCK_VALUES", 2**12)


@pytest.mark.parametrize("p", [1, 1.0001, 1.5, 2, 4, math.inf])
@pytest.mark.parametrize("estimate", ESTIMATES)
def test_estimates_match_numpy(estimate, p, small_pieces):
    noise = np.random.default_rng(0).normal(size=(3000, 5, len(DENSE)))
    noise = noise if estimate is theory.gaussian_complexity else np.sign(noise)
    lengths = np.linalg.norm(noise @ DENSE, axis=2)
    draws = 3 * np.linalg.norm(lengths, dual(round(p, 2)), axis=1) / len(DENSE)
    found = estimate(X, n_classes=5, p=p, radius=3, n_draws=300, random_state=0)
    assert found == pytest.approx(draws.mean(), abs=4 * found.standard_error)
    assert found.standard_error == pytest.approx(draws.std() / math.sqrt(300), rel=0.2)


@pytest.mark.parametrize("p", [1, 1.5, 2, 4])
def test_signs_do_not_change_the_length_of_a_sum_of_orthogonal_rows(p, small_pieces):
    found = theory.rademacher_complexity(2 * np.eye(50), n_classes=30, p=p)
    assert found == pytest.approx(30 ** (1 / dual(p)) * 2 / math.sqrt(50))
    assert found.standard_error == pytest.approx(0)


@pytest.mark.parametrize("n_classes", [2, 3, 8, 300])
@pytest.mark.parametrize("p", [1, 1.1, 1.5, 2, 4])
def test_estimates_lie_under_the_bounds(n_classes, p):
    ball = {"n_classes": n_classes, "radius": 2.5}
    for rows in (X, DENSE[:1]):  # a single row has the heaviest tails
        moment = theory.moment_complexity_bound(rows, p=p, **ball)
        for estimate in ESTIMATES:
            found = estimate(rows, p=p, n_draws=50, random_state=0, **ball)
            assert 0 < found <= moment * (1 + 1e-12) + 3 * found.standard_error
        assert moment <= theory.linear_complexity_bound(rows, **ball)
        assert p > 2 or 4 * moment < theory.lp_complexity_bound(rows, p=p, **ball)


@pytest.mark.parametrize("n_classes", [2, 7, 10**6])
@pytest.mark.parametrize("p", [1, 1.05, 1.4, 2])
def test_the_lp_bound_is_the_published_formula(n_classes, p):
    log, q = math.log(n_classes), dual(p)
    if q >= 2 * log:
        factor = math.sqrt(math.e) * (4 * log) ** (1 + 1 / (2 * log))
    else:
        factor = (2 * q) ** (1 + 1 / q) * n_classes ** (1 / q)
    found = theory.lp_complexity_bound(X, n_classes=n_classes, p=p, radius=3)
    assert found == pytest.approx(3 * UNIT * factor)


def test_growth_with_the_number_of_classes():
    counts = np.array([10**3, 10**6, 10**9])

    def factors(bound, **options):
        return np.array([bound(X, n_classes=K, **options) for K in counts]) / UNIT

    assert factors(theory.lp_complexity_bound, p=2) == pytest.approx(8 * np.sqrt(counts))
    assert factors(theory.lp_complexity_bound, p=1.01) == pytest.approx(
        7.8 * np.log(counts), rel=0.1
    )
    assert factors(theory.moment_complexity_bound, p=4) == pytest.approx(counts**0.75)
    assert factors(theory.linear_complexity_bound) == pytest.approx(counts)
    assert factors(theory.quadratic_complexity_bound) == pytest.approx(counts**2)


@pytest.mark.parametrize("estimate", [*ESTIMATES, convex_bound])
def test_a_seed_gives_one_value_however_x_is_chunked(estimate, small_pieces):
    estimate = partial(estimate, n_classes=300, n_draws=2)
    uneven = da.from_array(DENSE, chunks=((1, 0, 30, 14), 5))
    calls = [(np.asarray, rows) for rows in np.array_split(DENSE, 7)]
    unknown = lazy_rows("unknown", calls, [np.nan] * 7, DENSE.shape[1])
    values = {estimate(rows, random_state=1) for rows in (X, DENSE, X.tocoo(), uneven, unknown)}
    assert len(values) == 1
    assert estimate(X, random_state=2) not in values


@pytest.mark.parametrize("estimate", [theory.gaussian_complexity, convex_bound])
def test_unused_columns_cost_nothing(estimate, small_pieces):
    wide = sp.csr_array((X.data, X.indices.astype("i8") << 27, X.indptr), (X.shape[0], 2**31))
    wide = row_chunks(wide, max_values=60)
    estimate = partial(estimate, n_classes=9, random_state=0)
    assert estimate(wide) == estimate(X)


@pytest.mark.parametrize("estimate", [theory.rademacher_complexity, convex_bound])
def test_memory_is_far_below_rows_or_columns_by_classes(estimate, monkeypatch):
    monkeypatch.setattr(_monte_carlo, "_BLOCK_VALUES", 2**16)
    rows, _ = text_like(n_rows=1000, n_columns=1000, length=6)
    estimate(rows, n_classes=2)  # imports and compiled code are not counted
    tracemalloc.start()
    try:
        with dask.config.set(scheduler="sync"):
            estimate(rows, n_classes=3000, n_draws=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 1000 * 3000 / 5


def test_an_estimate_is_a_float_that_keeps_its_error():
    found = theory.gaussian_complexity(X, n_classes=3, random_state=0)
    copy = pickle.loads(pickle.dumps(found))
    assert isinstance(found, float)
    assert (copy, copy.standard_error) == (found, found.standard_error)
    assert math.isnan(theory.gaussian_complexity(X, n_classes=3, n_draws=1).standard_error)


@pytest.mark.parametrize("function", [*ESTIMATES, convex_bound, theory.lp_complexity_bound])
def test_empty_rows_have_no_complexity(function):
    assert function(np.zeros((4, 3)), n_classes=5) == 0


def test_the_strongly_convex_bound_of_the_frobenius_norm(small_pieces):
    found = convex_bound(X, n_classes=400, level=4.5, random_state=0)  # ½‖W‖² at radius 3
    expected = math.sqrt(math.pi) * 3 * UNIT * math.sqrt(400)
    assert found == pytest.approx(expected, abs=4 * found.standard_error)
    variance = 2 * 400 * np.sum(np.sum(DENSE**2, axis=1) ** 2) / 20
    relative_error = math.sqrt(variance) / (400 * np.sum(DENSE**2)) / 2
    assert found.standard_error == pytest.approx(expected * relative_error, rel=0.4)


@pytest.mark.parametrize("p", [1.1, 1.5, 2])
def test_the_estimate_lies_under_the_strongly_convex_bound(p):
    options = {"n_classes": 40, "random_state": 0}
    norm = partial(block_norm, q=dual(p))
    bound = convex_bound(X, dual_norm=norm, strong_convexity=p - 1, **options)
    assert math.sqrt(math.pi) * theory.gaussian_complexity(X, p=p, **options) < 1.02 * bound


@pytest.mark.parametrize("function", [*ESTIMATES, theory.lp_complexity_bound])
@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("n_classes", 1, ValueError),
        ("n_classes", 2.5, TypeError),
        ("p", 0.5, ValueError),
        ("p", math.nan, ValueError),
        ("p", "2", TypeError),
        ("radius", -1, ValueError),
        ("radius", math.nan, ValueError),
    ],
)
def test_a_bad_ball_is_named(function, name, value, error):
    with pytest.raises(error, match=f"^{name} "):
        function(X, **{"n_classes": 3, name: value})


@pytest.mark.parametrize(
    ("function", "rows", "options", "message"),
    [
        (theory.lp_complexity_bound, X, {"p": 4}, "moment_complexity_bound takes any p"),
        (theory.lp_complexity_bound, X[:0], {}, "no rows"),
        (theory.gaussian_complexity, X, {"n_draws": 0}, "n_draws"),
        (theory.gaussian_complexity, [[math.nan]], {}, "NaN"),
        (theory.gaussian_complexity, [1, 2], {}, "2-D"),
        (convex_bound, X, {"strong_convexity": 0}, "strong_convexity must be positive"),
        (convex_bound, X, {"level": -1}, "level must be positive"),
        (convex_bound, X, {"dual_norm": lambda noise, rows: 1.0}, "each of its 45 rows"),
    ],
)
def test_other_bad_arguments(function, rows, options, message):
    with pytest.raises(ValueError, match=message):
        function(rows, n_classes=3, **options)


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "intercept"])
def fitted(request):
    model = xcdask.CrammerSingerSVC(fit_intercept=request.param, n_blocks=2, random_state=0)
    return model.fit(X, y)


def weights_of(model):
    return np.column_stack([model.coef_.toarray(), model.intercept_]).astype("f8")


@pytest.mark.parametrize(("p", "margin"), [(1, 1), (2, 0.3), (4, 50)])
def test_the_terms_of_the_margin_bound(fitted, p, margin):
    found = theory.margin_bound(fitted, X, y, p=p, margin=margin, delta=0.1)
    rows = np.column_stack([DENSE, np.full(len(y), fitted.fit_intercept)])
    scores, own = rows @ weights_of(fitted).T, np.eye(7, dtype=bool)[y]
    margins = scores[own] - np.where(own, -np.inf, scores).max(axis=1)
    assert found.empirical_loss == pytest.approx(np.clip(1 - margins / margin, 0, 1).mean(), 1e-5)

    assert found.norm == pytest.approx(
        np.linalg.norm(np.linalg.norm(weights_of(fitted), axis=1), p)
    )
    assert found.norm <= found.radius < 1.1 * found.norm
    complexity = theory.moment_complexity_bound(rows, n_classes=7, p=p, radius=found.radius)
    assert found.complexity_term == pytest.approx(2 * math.sqrt(math.pi) * complexity / margin)

    step = abs(math.log(found.radius / margin, 1.1))
    assert step == pytest.approx(round(step))
    share = 2 * math.exp(-2 * len(y) * (found.confidence_term / 3) ** 2)
    assert share == pytest.approx(0.1 / (1.5 * (step + 1) * (step + 2)))
    assert float(found) == found.empirical_loss + found.complexity_term + found.confidence_term
    assert found.vacuous and "vacuous" in str(found)


def test_the_norm_counts_the_shared_vector_and_the_scale(fitted):
    shared = np.linspace(-1, 1, fitted._fitted.weights.columns.n_columns, dtype="f4")
    shifted = fitted._edited(
        replace(fitted._fitted.weights, shared=shared, scale=np.linspace(0.5, 2, 7))
    )
    expected = np.linalg.norm(weights_of(shifted))
    assert theory.margin_bound(shifted, X, y).norm == pytest.approx(expected)


def test_the_margin_bound_takes_dask_input(fitted):
    lazy = da.from_array(DENSE, chunks=((20, 0, 25), 5)), da.from_array(y, chunks=8)
    expected = theory.margin_bound(fitted, X, y).value
    assert theory.margin_bound(fitted, *lazy).value == pytest.approx(expected)


def test_an_easy_problem_has_a_bound_that_says_something():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=20_000)
    rows = np.eye(3)[labels] + 0.3 * rng.normal(size=(len(labels), 3))
    names = np.array(["ant", "bee", "cat"])[labels]
    model = xcdask.CrammerSingerSVC(C=0.01, random_state=0).fit(rows[:10_000], names[:10_000])
    found = theory.margin_bound(model, rows[:10_000], names[:10_000])
    assert 0 < 1 - model.score(rows[10_000:], names[10_000:]) < found.value < 1
    assert not found.vacuous and "vacuous" not in str(found)


def test_bad_arguments_of_the_margin_bound(fitted):
    for name, value in [("delta", 0), ("delta", 1), ("margin", 0), ("p", 0.9)]:
        with pytest.raises(ValueError, match=f"^{name} must be"):
            theory.margin_bound(fitted, X, y, **{name: value})
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        theory.margin_bound(fitted, X, y[1:])
    with pytest.raises(ValueError, match="labels are text"):
        theory.margin_bound(fitted, X, y.astype(str))
    with pytest.raises(ValueError, match="has 3 features"):
        theory.margin_bound(fitted, X[:, :3], y)
    with pytest.raises(NotFittedError):
        theory.margin_bound(xcdask.CrammerSingerSVC(), X, y)
    with pytest.raises(TypeError, match="needs an xcdask estimator, not LinearSVC"):
        theory.margin_bound(LinearSVC(), X, y)
