import pytest
from fsspec.implementations.memory import MemoryFileSystem

from xcdask._io.stores import create_store, open_store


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
