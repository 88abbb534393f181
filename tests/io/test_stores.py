import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

from xcdask._io import claims, groups
from xcdask._io.folders import DamagedStoreError, Folder
from xcdask._io.groups import read_csr, read_group, write_csr, write_group
from xcdask._io.stores import create_store, open_store


@pytest.fixture(autouse=True)
def quick_claims(monkeypatch):
    monkeypatch.setattr(claims, "_BEAT", 0.02)


def save(path, values, kind="note", version=1, **options):
    with create_store(path, kind, version, **options) as store:
        store.contents["values"] = write_group(store.folder, "values", {"all": np.asarray(values)})


def load(path):
    folder, contents = open_store(path, "note", 1)
    return read_group(folder, contents["values"])["all"]


@pytest.fixture(params=["path", "file URL", "memory URL"])
def address(request, tmp_path):
    path = tmp_path / "new folder" / "store.zarr"
    return {"path": path, "file URL": f"file://{path}", "memory URL": f"memory:/{path}"}[
        request.param
    ]


@pytest.mark.parametrize(
    "values",
    [
        np.array([2**62, -1]),
        np.zeros(3, np.float32),
        np.array([True, False]),
        np.array(["économie", "", "=1+1"]),
        np.empty(0, np.int32),
        np.arange(6.0).reshape(2, 3).T,
    ],
)
def test_arrays_come_back_as_written(tmp_path, values):
    save(tmp_path, values)
    np.testing.assert_array_equal(load(tmp_path), values, strict=True)


def test_a_large_array_is_cut_into_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(groups, "_CHUNK_BYTES", 80)
    save(tmp_path, np.arange(25))
    assert len(list(tmp_path.glob("*/*/all/c.*"))) == 3
    assert load(tmp_path).tolist() == list(range(25))


def test_a_matrix_with_arrays_beside_it(address):
    matrix = sp.csr_array(([1.5, 2], [3, 2**62 - 1], [0, 0, 2]), shape=(2, 2**62))
    with create_store(address, "note", 1) as store:
        store.contents["block"] = write_csr(store.folder, "block", matrix, classes=np.array([4, 9]))
    folder, contents = open_store(address, "note", 2)
    read = read_csr(folder, contents["block"])
    assert read.shape == matrix.shape
    assert (read.data.tolist(), read.indices.tolist()) == ([1.5, 2], [3, 2**62 - 1])
    assert read_group(folder, contents["block"], ["classes"])["classes"].tolist() == [4, 9]


def test_the_wrong_kind_a_newer_version_and_no_store_are_refused(tmp_path):
    save(tmp_path / "other", [1], kind="model")
    save(tmp_path / "newer", [1], version=2)
    with pytest.raises(ValueError, match="is a model store, not a note store"):
        load(tmp_path / "other")
    with pytest.raises(ValueError, match="version 2.*upgrade xcdask"):
        load(tmp_path / "newer")
    with pytest.raises(ValueError, match="not an xcdask note store"):
        load(tmp_path)
    with pytest.raises(FileNotFoundError, match="no store at"):
        load(tmp_path / "absent")


def flip_a_bit(chunk):
    content = bytearray(chunk.read_bytes())
    content[len(content) // 2] ^= 1
    chunk.write_bytes(content)


def swap_in_a_valid_chunk(chunk):
    other = chunk.parents[4] / "other"
    save(other, np.arange(1, 1001))
    shutil.copy(next(other.glob("*/*/all/c.0")), chunk)


DAMAGE = {
    "missing": lambda chunk: chunk.unlink(),
    "empty": lambda chunk: chunk.write_bytes(b""),
    "short": lambda chunk: chunk.write_bytes(chunk.read_bytes()[:-9]),
    "altered": flip_a_bit,
    "swapped": swap_in_a_valid_chunk,
    "no metadata": lambda chunk: chunk.with_name("zarr.json").unlink(),
    "short metadata": lambda chunk: chunk.with_name("zarr.json").write_text("{"),
    "no array": lambda chunk: shutil.rmtree(chunk.parent),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damage_is_an_error_that_names_the_place(tmp_path, damage):
    save(tmp_path / "store", np.arange(1000))
    (chunk,) = tmp_path.glob("store/*/*/all/c.0")
    damage(chunk)
    with pytest.raises(DamagedStoreError) as error:
        load(tmp_path / "store")
    assert str(chunk.parent) in str(error.value)


def test_an_altered_manifest_is_refused(tmp_path):
    save(tmp_path, [1])
    metadata = json.loads((tmp_path / "zarr.json").read_text())
    metadata["attributes"]["xcdask"]["contents"]["extra"] = 1
    (tmp_path / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(DamagedStoreError, match="zarr.json has been altered"):
        load(tmp_path)


def test_a_store_is_replaced_only_when_asked_and_only_by_a_whole_one(address):
    save(address, [1])
    with pytest.raises(FileExistsError, match="overwrite=True"):
        save(address, [2])
    with pytest.raises(KeyboardInterrupt), create_store(address, "note", 1, overwrite=True) as new:
        write_group(new.folder, "values", {"all": np.array([3])})
        assert load(address).tolist() == [1]
        raise KeyboardInterrupt
    assert load(address).tolist() == [1]
    save(address, [4], overwrite=True)
    assert load(address).tolist() == [4]
    assert len(Folder(address).entries()) == 2


def test_other_files_are_never_overwritten(tmp_path):
    thesis = tmp_path / "thesis.tex"
    thesis.write_text("years of work")
    for path in (tmp_path, thesis):
        with pytest.raises(FileExistsError, match="not an xcdask store"):
            save(path, [1], overwrite=True)
    assert list(tmp_path.iterdir()) == [thesis]
    assert thesis.read_text() == "years of work"


@pytest.mark.parametrize(
    "place, cause", [("", "is empty"), ("memory://run[1]/store", "cannot have")]
)
def test_addresses_that_would_mean_another_place_are_refused(place, cause):
    with pytest.raises(ValueError, match=cause):
        save(place, [1])


def test_a_bare_protocol_is_not_a_local_folder():
    assert (Folder("memory://") / "store").fs.protocol == "memory"


def test_a_failed_first_write_leaves_nothing(tmp_path):
    with pytest.raises(TypeError, match="Only numbers and strings"):
        save(tmp_path / "store", [None])
    assert list(tmp_path.iterdir()) == []


def test_killed_writers_leave_no_false_store_and_the_old_one_whole(tmp_path):
    save(tmp_path / "old", [1])
    script = """
import os, numpy
from xcdask._io.groups import write_group
from xcdask._io.stores import create_store
with create_store("old", "note", 1, overwrite=True) as old, create_store("new", "note", 1) as new:
    for store in (old, new):
        store.contents["values"] = write_group(store.folder, "values", {"all": numpy.array([2])})
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    assert load(tmp_path / "old").tolist() == [1]
    with pytest.raises(DamagedStoreError, match="cut short"):
        load(tmp_path / "new")
    save(tmp_path / "new", [3])
    assert load(tmp_path / "new").tolist() == [3]
    assert len(list((tmp_path / "new").iterdir())) == 2


def test_two_writers_both_end_well_and_the_later_one_stays(address):
    with create_store(address, "note", 1, overwrite=True) as slow:
        slow.contents["values"] = write_group(slow.folder, "values", {"all": np.array([1])})
        save(address, [2], overwrite=True)
        assert load(address).tolist() == [2]
    assert load(address).tolist() == [1] and len(Folder(address).entries()) == 2


def test_without_overwrite_the_later_of_two_writers_is_told(address):
    with pytest.raises(FileExistsError, match="overwrite=True"), create_store(address, "note", 1):
        save(address, [2])
    assert load(address).tolist() == [2] and len(Folder(address).entries()) == 2


@pytest.mark.parametrize("overwrite", [True, False])
def test_writers_that_commit_at_the_same_moment_leave_a_whole_store(
    overwrite, tmp_path, monkeypatch
):
    together, commit = threading.Barrier(3, timeout=60), Folder.replace_json

    def commit_together(*arguments):
        together.wait()
        try:
            commit(*arguments)
        finally:
            together.wait()

    monkeypatch.setattr(Folder, "replace_json", commit_together)
    for race in range(10):
        place = tmp_path / str(race)
        with ThreadPoolExecutor(3) as pool:
            saves = [pool.submit(save, place, [n], overwrite=overwrite) for n in range(3)]
        saved = [n for n, each in enumerate(saves) if not each.exception()]
        assert len(saved) == (3 if overwrite else 1) and load(place)[0] in saved
        assert len(list(place.iterdir())) == 2


def test_all_of_a_new_store_is_on_the_disk_before_the_old_one_goes(tmp_path, synced, monkeypatch):
    save(tmp_path, [1])
    (old,), replace, unsynced = tmp_path.glob("generation-*"), os.replace, []

    def watch(source, target):
        if Path(target) == tmp_path / "zarr.json":
            (new,) = {*tmp_path.glob("generation-*")} - {old}
            paths = [tmp_path, Path(source), new, *new.rglob("*")]
            unsynced.append([path for path in paths if path.stat().st_ino not in synced])
        replace(source, target)

    synced.clear()
    monkeypatch.setattr(os, "replace", watch)
    save(tmp_path, [2], overwrite=True)
    assert unsynced == [[]] and not old.exists()


def test_a_store_that_has_gone_is_not_blamed_on_workers(tmp_path):
    save(tmp_path, [1])
    folder, contents = open_store(tmp_path, "note", 1)
    save(tmp_path, [2], overwrite=True)
    with pytest.raises(FileNotFoundError, match="replaced or removed") as error:
        read_group(folder, contents["values"])
    assert "worker" not in str(error.value)
