import gc
import shutil

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import zarr
from distributed import Client

from xcdask._io import anndata, dataset
from xcdask._io.dataset import from_zarr, to_zarr
from xcdask._io.folders import DamagedStoreError
from xcdask._io.lazy import delayed_chunks
from xcdask._io.readers.svmlight import read_svmlight

ROWS = sp.random_array((60, 40), density=0.2, format="csr", dtype=np.float32, rng=0)
LABELS = np.arange(60) % 7


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    for module in (dataset, anndata):
        monkeypatch.setattr(module, "CHUNK_VALUES", 200)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "set_as_default": False}
    with Client(n_workers=2, threads_per_worker=1, **options) as client:
        yield client


def assert_holds(store, rows, labels):
    X, y = from_zarr(store)
    np.testing.assert_array_equal(X.compute().toarray(), rows.toarray(), strict=True)
    assert y is None if labels is None else y.compute().tolist() == list(labels)


@pytest.mark.parametrize(
    "labels",
    [LABELS, LABELS / 2, None, pd.Series(["é" * (1 + row // 9) for row in range(60)])],
    ids=["integers", "floats", "none", "strings"],
)
def test_round_trip(tmp_path, labels):
    to_zarr(ROWS, labels, tmp_path)
    assert_holds(tmp_path, ROWS, labels)


def test_large_and_empty_chunks_become_small_parts_that_open_lazily(tmp_path):
    X = da.from_array(ROWS.toarray(), chunks=((0, 55, 5), 25))
    to_zarr(X, da.from_array(LABELS, chunks=7), tmp_path)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed early")):
        X, y = from_zarr(tmp_path)
    assert X.shape == (60, 40) and X.chunks[0] == y.chunks[0]
    chunks = dask.compute(*delayed_chunks(X))
    assert len(chunks) == 4
    assert all(type(chunk) is sp.csr_array and 0 < chunk.nnz <= 200 for chunk in chunks)
    assert_holds(tmp_path, ROWS, LABELS)


def test_plain_zarr_reads_the_documented_layout(tmp_path):
    to_zarr(ROWS, LABELS, tmp_path)
    root = zarr.open_group(tmp_path, mode="r")
    manifest = root.attrs["xcdask"]
    assert (manifest["kind"], manifest["version"]) == ("data", 3)
    part = root[manifest["generation"]][manifest["contents"]["parts"][0]["group"]]
    assert part.attrs["encoding-type"] == "csr_matrix"
    buffers = tuple(part[name][:] for name in ("data", "indices", "indptr"))
    rows = sp.csr_array(buffers, shape=tuple(part.attrs["shape"]))
    assert (rows != ROWS[: rows.shape[0]]).nnz == 0
    assert part["labels"][:].tolist() == LABELS[: rows.shape[0]].tolist()


def test_a_store_in_a_zip_archive(tmp_path):
    to_zarr(ROWS, LABELS, tmp_path / "folder" / "s.zarr")
    archive = shutil.make_archive(tmp_path / "a", "zip", tmp_path / "folder")
    assert_holds(f"zip://s.zarr::{archive}", ROWS, LABELS)
    bare = shutil.make_archive(tmp_path / "b", "zip", tmp_path / "folder" / "s.zarr")
    assert_holds(f"zip://::{bare}", ROWS, LABELS)
    with pytest.raises(ValueError, match="An archive can only be read"):
        to_zarr(ROWS, LABELS, f"zip://new.zarr::{archive}")


def test_a_store_can_be_overwritten_from_itself(tmp_path):
    to_zarr(ROWS, LABELS, tmp_path)
    X, y = from_zarr(tmp_path)
    with pytest.raises(FileExistsError):
        to_zarr(X, y, tmp_path)
    with pytest.raises(ValueError, match="NaN"):
        to_zarr(X.map_blocks(lambda rows: rows * np.nan, meta=X), y, tmp_path, overwrite=True)
    assert_holds(tmp_path, ROWS, LABELS)
    to_zarr(X.map_blocks(lambda rows: rows * 2, meta=X), y + 1, tmp_path, overwrite=True)
    assert_holds(tmp_path, ROWS * 2, LABELS + 1)
    with pytest.raises(FileNotFoundError, match="replaced or removed"):
        X.compute()


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (ROWS, LABELS[1:], "60 rows, but y has 59"),
        (ROWS[:0], None, "no rows"),
        (ROWS[:2], [1, np.nan], "NaN"),
        (ROWS[:2], ["a", None], "missing values"),
        (ROWS[:2], [None, None], "numbers or strings"),
    ],
)
def test_bad_input_leaves_no_store(tmp_path, X, y, message):
    with pytest.raises(ValueError, match=message):
        to_zarr(X, y, tmp_path / "store")
    assert list(tmp_path.iterdir()) == []


def test_tasks_may_run_twice(tmp_path):
    def twice(graph, keys, **options):
        results = dask.get(graph, keys, **options)
        dask.get(graph, keys, **options)
        return results

    with dask.config.set(scheduler=twice):
        to_zarr(ROWS, LABELS, tmp_path)
    assert_holds(tmp_path, ROWS, LABELS)


@pytest.mark.slow
def test_a_cluster_writes_and_reads_a_relative_path(tmp_path, cluster, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with dask.config.set(scheduler=cluster):
        to_zarr(ROWS, LABELS.astype(str), "store")
        assert_holds("store", ROWS, LABELS.astype(str))


def test_workers_that_cannot_see_the_store_say_what_to_do(tmp_path, cluster):
    to_zarr(ROWS, LABELS, f"memory:/{tmp_path}/old")  # each process has a memory:// of its own
    with dask.config.set(scheduler=cluster):
        with pytest.raises(FileNotFoundError, match="cannot see.*every worker mounts"):
            to_zarr(ROWS, LABELS, f"memory:/{tmp_path}/new")
        with pytest.raises(FileNotFoundError, match="cannot see.*every worker mounts"):
            from_zarr(f"memory:/{tmp_path}/old")[0].compute()


def test_a_temporary_store_outlives_arrays_that_were_sent_to_a_cluster(tmp_path, cluster):
    (tmp_path / "rows.svm").write_bytes(b"7 1:2\n")
    with dask.config.set({"temporary-directory": str(tmp_path)}):
        X = cluster.persist(read_svmlight(tmp_path / "rows.svm")[0])
    gc.collect()
    assert cluster.compute(X).result().toarray().tolist() == [[0, 2]]
    assert len(list(tmp_path.glob("xcdask-*"))) == 1


def write_like_anndata(path, zarr_format):
    attributes = {"encoding-type": "anndata", "encoding-version": "0.1.0"}
    root = zarr.create_group(path, zarr_format=zarr_format, attributes=attributes)
    attributes = {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": [60, 40]}
    matrix = root.create_group("X", attributes=attributes)
    for name in ("data", "indices", "indptr"):
        matrix.create_array(name, data=getattr(ROWS.astype(np.float64), name), chunks=(128,))
    return matrix


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_matrix_from_anndata(tmp_path, zarr_format, monkeypatch):
    monkeypatch.setattr(anndata, "_INDPTR_WINDOW", 50)
    matrix = write_like_anndata(tmp_path, zarr_format)
    assert_holds(tmp_path, ROWS, None)
    assert_holds(tmp_path / "X", ROWS, None)

    chunk = tmp_path / "X" / "data" / matrix["data"].metadata.encode_chunk_key((1,))
    chunk.write_bytes(chunk.read_bytes()[:20])
    with pytest.raises(DamagedStoreError, match="X is damaged in rows"):
        from_zarr(tmp_path)[0].compute(scheduler="sync")
    chunk.unlink()
    with pytest.raises(DamagedStoreError, match="data/(c/)?1 is missing"):
        from_zarr(tmp_path)
    matrix.attrs["encoding-type"] = "csc_matrix"
    with pytest.raises(ValueError, match="only 'csr_matrix'"):
        from_zarr(tmp_path)
