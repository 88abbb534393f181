import numpy as np
import pytest
import scipy.sparse as sp

from xcdask._kernels.arrays import Csr, Weights
from xcdask._kernels.open_class import OpenClass, Summands, Term, built
from xcdask._kernels.panels import panels
from xcdask._kernels.scan import Affine, all_scores
from xcdask._kernels.selection import keep_best, shortlists


def random_matrix(rng, shape, density):
    values = rng.normal(size=shape) * (rng.random(shape) < density)
    return sp.csr_array(values.astype("f4"))


@pytest.mark.parametrize("max_bytes", [10**9, 20_000])
@pytest.mark.parametrize("n_classes", [1, 64, 65, 1100])
def test_scores_and_shortlists_are_those_of_the_product(n_classes, max_bytes):
    rng = np.random.default_rng(n_classes)
    W = random_matrix(rng, (n_classes, 300), np.linspace(0, 1, 300) ** 4)  # lists and dense columns
    X = random_matrix(rng, (1300, 300), np.linspace(0, 1, 1300)[:, None])  # several batches
    expected = (X @ W.T).toarray()
    found = np.full_like(expected, np.nan)
    best = shortlists(np.full(1300, min(3, n_classes)), np.full(1300, -np.inf))
    for scores in all_scores(
        Csr.of(X), panels(Weights.of(Csr.of(W)), 0, 300, max_bytes), Affine(*np.empty((2, 0), "f4"))
    ):
        row, first, count, values, _ = scores
        found[row : row + len(values), first : first + count] = values[:, :count]
        keep_best(scores, best)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    kept = np.take_along_axis(found, best.indices.reshape(1300, -1).astype(int), axis=1)
    np.testing.assert_array_equal(np.sort(kept), np.sort(found)[:, -3:])


@pytest.mark.parametrize("room, n_runs", [(1, 5), (16, 3), (1000, 1)])
def test_built_weights_come_in_runs_that_fit_and_survive_cancellation(room, n_runs):
    rng = np.random.default_rng(0)
    W = random_matrix(rng, (5, 8), 0.1)
    X = sp.csr_array(np.tile(np.arange(1, 9, dtype="f4"), (41, 1)))
    pulls = sp.csr_array(np.tile((-1.0) ** np.arange(41), (5, 1)).astype("f4"))
    pushes = random_matrix(rng, (5, 41), 0.1)
    terms = Term(*map(Csr.of, (X, pulls, pushes))), Term.empty(5)
    runs = [*built(Summands(Csr.of(W), terms), OpenClass.allocate(8), room)]
    expected = (W + (pulls - pushes) @ X).toarray()
    np.testing.assert_allclose(Csr.stacked(runs).matrix(8).toarray(), expected, atol=1e-5)
    assert len(runs) == n_runs
