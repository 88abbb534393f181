"""The bundles of arrays that kernels work on."""

import numpy as np
import scipy.sparse as sp

from xcdask._kernels.arrays import Csr


def test_a_matrix_shares_entries_that_are_a_small_part_of_a_buffer():
    whole = sp.random_array((100, 50), density=0.2, format="csr", dtype="f4", rng=0)
    part = Csr.of(whole).between(10, 20)
    matrix = part.matrix(50)
    assert np.shares_memory(matrix.data, whole.data)
    assert np.shares_memory(matrix.indices, whole.indices)
    assert np.array_equal(matrix.toarray(), whole[10:20].toarray())
    assert np.array_equal(
        part.take(np.array([3, 1])).matrix(50).toarray(), whole[[13, 11]].toarray()
    )
