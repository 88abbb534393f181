import math

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp

from xcdask.theory import covering_complexity_bound, moment_complexity_bound

ONES = np.ones((100_000, 1))


def test_it_is_the_shortest_chain_for_the_longest_row():
    rows = np.vstack([ONES[1:] / 2, [[3]]])
    chain = 1 / 8 + 9 * math.sqrt(2.5 * math.log(2e9 + 1) / 1e5)
    for X in rows, da.from_array(rows, 30_000):
        assert covering_complexity_bound(X, n_classes=10_000, radius=2) == pytest.approx(6 * chain)
    assert covering_complexity_bound(rows[-9:], n_classes=10) == 3  # no score is larger


def test_it_is_logarithmic_up_to_p_2_and_overtakes_the_moment_bound():
    few, many = (covering_complexity_bound(ONES, n_classes=count) for count in (11_140, 11_141))
    assert few > moment_complexity_bound(ONES, n_classes=11_140)
    assert many < moment_complexity_bound(ONES, n_classes=11_141)
    assert covering_complexity_bound(ONES, n_classes=11_141**2) < math.sqrt(2) * many
    assert covering_complexity_bound(ONES, n_classes=11_141, p=1) == many
    beyond = covering_complexity_bound(ONES, n_classes=11_141, p=4)
    assert beyond == pytest.approx(many * 11_141**0.25)


@pytest.mark.parametrize("n_rows", [50, 20_000])
def test_it_is_above_a_complexity_that_is_known(n_rows):
    """Orthogonal rows, and a class for each: the best W follows the positive part of the noise."""
    noise = np.random.default_rng(0).normal(size=(20, n_rows))
    reached = np.linalg.norm(np.maximum(noise, 0), axis=1).mean() / n_rows
    assert reached < covering_complexity_bound(sp.eye_array(n_rows), n_classes=n_rows)
