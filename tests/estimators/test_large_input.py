"""Long labels and many columns. Allocations are counted, so the load does not matter."""

import io
import tracemalloc
from contextlib import contextmanager

import dask
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import xcdask
from tests.conftest import needs_graph_arrays
from xcdask._io.chunks import row_chunks
from xcdask._utils.tally import Tally

pytestmark = pytest.mark.slow

N_ROWS, NAMES = 20_000, ["a", "b", "c" * 1000]  # which would take 80 MB at a fixed width
CODES = np.append(np.arange(N_ROWS - 1) % 2, 2)


@contextmanager
def under(megabytes):
    tracemalloc.start()
    try:
        with dask.config.set(scheduler="sync"):
            yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def test_one_long_label_does_not_widen_the_others(tmp_path):
    (tmp_path / "rows").write_text("".join(f"{NAMES[code]} {code}:1\n" for code in CODES))
    model = xcdask.OneVsRestSVC(tol=1e9).fit(*xcdask.read_svmlight(io.StringIO("a 0:1\nb 1:1")))
    with under(30):
        xcdask.to_zarr(*xcdask.read_svmlight(tmp_path / "rows"), tmp_path / "store")
        X, y = xcdask.from_zarr(tmp_path / "store")
        for labels in y, pd.Series(NAMES)[CODES], [NAMES[code] for code in CODES]:
            assert model.plan(X, labels).n_classes == 3
        assert model.fit(X, y).classes_.tolist() == NAMES
        assert xcdask.metrics.evaluate(model, X.compute(), y)["top_5_accuracy"] == 1
    assert y.dtype == y[:2].compute().dtype == "U1000"


@needs_graph_arrays
def test_labels_that_were_changed_in_place_are_not_taken_for_the_stored_ones(tmp_path):
    xcdask.to_zarr(np.eye(3), [*"abc"], tmp_path)
    X, y = xcdask.from_zarr(tmp_path)
    y[0] = "z"
    assert xcdask.WestonWatkinsSVC().fit(X, y).predict(np.eye(3)).tolist() == [*"zbc"]


def test_adding_two_tallies_takes_little_more_than_the_result():
    one, other = (Tally.of_columns(np.arange(0, 3_000_000, step)) for step in (2, 3))
    with under(32 + 4):
        keys, (sums,) = one.plus(other)
    np.testing.assert_array_equal(sums, (keys % 2 == 0).astype(int) + (keys % 3 == 0))
    assert len(keys) == 2_000_000


def test_counting_stops_once_the_columns_are_too_many_for_the_limit():
    n, reads = 2_000_000, []
    wide = sp.csr_array((np.ones(n, "f4"), np.arange(n), np.arange(0, n + 1, 1000)))
    rows = row_chunks(wide, 100_000)
    X = rows.map_blocks(lambda chunk: reads.append(1) or chunk, meta=rows._meta)
    with under(30), pytest.raises(ValueError, match="60 MB, but X uses .* columns or more"):
        xcdask.WestonWatkinsSVC(memory_limit="60MB").fit(X, np.arange(2000) % 2)
    assert len(reads) < rows.numblocks[0]
    with pytest.raises(ValueError, match="60 MB, but X uses .* columns or more"):
        xcdask.TfidfTransformer(memory_limit="60MB").fit(X)
    with pytest.raises(ValueError, match="60 MB, but X uses .* columns or more"):
        xcdask.TextVectorizer(memory_limit="60MB").fit([f"{n} a{n}" for n in range(60_000)])
