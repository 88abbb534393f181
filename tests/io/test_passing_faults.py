import errno
import itertools

import dask.array as da
import numpy as np
import pytest
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.memory import MemoryFileSystem

import xcdask
from tests.problems import same_weights, text_like
from xcdask._io.stores import create_store, open_store


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("xcdask._io.retries._WAITS", (0, 0, 0))


@pytest.mark.parametrize("method", ["_open", "info", "ls", "rm_file"])
def test_a_fit_outlasts_errors_that_pass(method, tmp_path, monkeypatch):
    X, y = text_like(200, 10)
    xcdask.to_zarr(X, y, tmp_path / "rows")
    real, calls = getattr(LocalFileSystem, method), itertools.count(1)

    def flaky(*arguments, **options):
        if next(calls) % 7 == 0:
            raise OSError(errno.EIO, "Input/output error")
        return real(*arguments, **options)

    monkeypatch.setattr(LocalFileSystem, method, flaky)
    monkeypatch.setattr("xcdask._planning.plan.Plan.resident_bytes", 0)
    places = {"work_dir": tmp_path / "work", "checkpoint": tmp_path / "checkpoint"}
    model = xcdask.WestonWatkinsSVC(random_state=0, **places).fit(
        *xcdask.from_zarr(tmp_path / "rows")
    )
    assert next(calls) > 8
    monkeypatch.undo()
    assert same_weights(model, xcdask.WestonWatkinsSVC(random_state=0).fit(X, y))


@pytest.mark.parametrize("failing_read", [1, 2])
def test_so_does_one_whose_rows_fail_to_load_once(failing_read):
    reads = itertools.count(1)

    def read(chunk):
        if next(reads) == failing_read:
            raise ConnectionResetError
        return chunk

    rows = da.from_array(np.eye(4)).map_blocks(read, meta=np.eye(0))
    assert xcdask.WestonWatkinsSVC().fit(rows, range(4)).score(np.eye(4), range(4)) == 1


def test_a_fault_is_not_taken_for_an_empty_place(tmp_path, monkeypatch):
    """A failed write removes a folder that it believes to be new and empty."""
    address = f"memory://{tmp_path.name}/store"
    with create_store(address, "data", 1) as store:
        store.contents["kept"] = True
    info = MemoryFileSystem.info

    def flaky(filesystem, path, **options):
        if path.endswith("/store"):
            raise TimeoutError("try again")
        return info(filesystem, path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(MemoryFileSystem, "info", flaky)
        with pytest.raises(TimeoutError), create_store(address, "data", 1, overwrite=True):
            raise ValueError("the write fails")
    assert open_store(address, "data", 1).contents == {"kept": True}
