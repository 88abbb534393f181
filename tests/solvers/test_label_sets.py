"""Both models for several labels a row, against cvxpy and in every way that a fit can be run."""

from functools import partial

import dask
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog

from tests.conftest import ESTIMATORS, FOR_SETS
from tests.problems import awkward, same_weights, tagged
from tests.reference import assert_optimal
from xcdask._kernels.arrays import Csr
from xcdask._kernels.layers import LayerSums, Projection
from xcdask._kernels.slab_sets import SlabFacts, SlabSets
from xcdask._planning import planner

X, Y = tagged()


@pytest.fixture(params=FOR_SETS)
def make(request):
    return partial(ESTIMATORS[request.param], random_state=0, tol=1e-3)


@pytest.mark.parametrize(
    "settings", [{"C": 0.05}, {"fit_intercept": True, "n_blocks": 3}, {"C": 30, "n_blocks": 2}]
)
@pytest.mark.slow
def test_the_optimum_with_rows_of_no_label_and_of_every_label(make, settings):
    assert {0, Y.shape[1]} < set(Y.sum(axis=1))
    s = np.random.default_rng(0).choice([0, 0.5, 1, 3], Y.shape[0])
    assert_optimal(make(**settings).fit(X, Y, s), X, Y, s)


@pytest.mark.slow
def test_classes_that_no_row_has_and_the_mean_of_class_weights(make):
    wide = sp.hstack([Y, sp.csr_array((Y.shape[0], 14))], format="csr")
    model = make(class_weight={0: 4}).fit(X, wide)
    assert model.classes_.tolist() == list(range(21))
    assert_optimal(model, X, wide, 1 + 3 * Y.toarray()[:, 0] / np.maximum(Y.sum(axis=1), 1))


@pytest.mark.slow
def test_one_label_a_row_is_the_plain_model(make):
    X, y = awkward()
    plain = make().fit(X, y)
    for sets in [{label} for label in y], sp.csr_array(np.eye(7)[y]):
        assert same_weights(make().fit(X, sets), plain)


@pytest.mark.slow
def test_many_slabs(make, monkeypatch):
    for name in ("_LARGEST_SLAB", "_LARGEST_BLOCK", "_SMALLEST_BLOCK"):
        monkeypatch.setattr(planner, name, 1200)
    model = make(tol=0.01, n_blocks=1).fit(X, Y)
    assert model.plan_.teams[0].n_slabs > 3
    assert_optimal(model, X, Y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.slow
def test_a_resumed_fit_equals_an_undisturbed_one(make, tmp_path):
    def fail(record):
        if record["pass"] == 2:
            raise KeyboardInterrupt

    make, passes = partial(make, n_blocks=2, C=5, tol=1e-9, max_iter=5), []
    with pytest.raises(KeyboardInterrupt):
        make(checkpoint=tmp_path, callbacks=[fail]).fit(X, Y)
    with pytest.raises(ValueError, match="other data, labels"):
        make(checkpoint=tmp_path).fit(X, Y[:, ::-1])
    resumed = make(checkpoint=tmp_path, callbacks=[passes.append]).fit(X, Y)
    assert passes[0]["pass"] == 2 and same_weights(resumed, make().fit(X, Y))


def test_a_warm_start_at_a_smaller_and_a_larger_C(make):
    model = make(warm_start=True, tol=0.01).fit(X, Y)
    for C in 0.2, 2:
        assert_optimal(model.set_params(C=C).fit(X, Y), X, Y)


@pytest.mark.slow
def test_a_cluster_gives_the_weights_that_threads_do(cluster):
    cluster.add_worker()
    cluster.client.wait_for_workers(1)
    for name in FOR_SETS[:2]:
        make = partial(ESTIMATORS[name], random_state=0, n_blocks=2, tol=0.3)
        remote = make().fit(X, Y)
        with dask.config.set(scheduler="threads"):
            assert same_weights(remote, make().fit(X, Y))


@pytest.mark.parametrize("name", sorted(ESTIMATORS.keys() - set(FOR_SETS)))
def test_the_others_name_the_two_that_take_sets(name):
    with pytest.raises(ValueError, match="one label a row.*WestonWatkinsSVC or OneVsRestSVC"):
        ESTIMATORS[name]().fit(X, Y)


@pytest.mark.parametrize("seed", range(5))
def test_projected_pulls_can_be_split_into_duals_for_each_pair(seed):
    """What the certificate rests on, by linear programming: 4 labels, 6 rivals and U = 0.5."""
    rng, sets = np.random.default_rng(seed), SlabSets.of(np.array([0, 4]), np.arange(4))
    pushes = np.clip(rng.normal(0.7, 1, 6), 0, 2).astype("f4")
    duals, layers = Csr(np.arange(7), np.zeros(6, "u4"), pushes), np.zeros(4)
    (sums := LayerSums(SlabFacts(sets, *np.ones((2, 1), "f4")), 2.0)).add(duals)
    np.add.at(layers, *sums.result())
    wishes = rng.normal(1, 1, 4)
    pulls = Projection.of(wishes, layers, sets).point
    by_label, by_rival = np.kron(np.eye(4), np.ones(6)), np.tile(np.eye(6), 4)
    split = partial(linprog, bounds=(0, 0.5))
    assert split(np.zeros(24), A_eq=np.r_[by_label, by_rival], b_eq=np.r_[pulls, pushes]).success
    furthest = split((pulls - wishes) @ by_label, A_eq=by_rival, b_eq=pushes)
    assert furthest.fun == pytest.approx((pulls - wishes) @ pulls, abs=1e-6)  # so it is the nearest
