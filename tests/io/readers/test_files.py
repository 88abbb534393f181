"""Where rows come from: lists, globs, archives, folders, open files and pipes."""

import gzip
import io
import os
import threading
import zipfile

import fsspec
import numpy as np
import pytest

from tests.io.readers.test_svmlight import CLEAN, CLEAN_ROWS, SAME
from xcdask import read_svmlight

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_lists_globs_and_urls(tmp_path):
    (tmp_path / "part-1.svm.gz").write_bytes(gzip.compress(b"2 2:1\n"))
    (tmp_path / "part-0.svm").write_bytes(b"1 1:1")
    fsspec.filesystem("memory").pipe(f"{tmp_path}/last.svm", b"3 5:1\n")
    X, y = read_svmlight([tmp_path / "part-*", f"memory:/{tmp_path}/last.svm"])
    assert X.shape == (3, 6)
    assert (X.compute().indices.tolist(), y.compute().tolist()) == ([1, 2, 5], [1, 2, 3])
    with pytest.raises(FileNotFoundError, match="No file matches"):
        read_svmlight(tmp_path / "*.txt")
    (tmp_path / "test.svm").write_bytes(b"4 1:1")
    with pytest.raises(IsADirectoryError, match="name its files"):
        read_svmlight(tmp_path)


def test_no_member_of_an_archive_is_silently_left_out(tmp_path):
    path = tmp_path / "rows.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.svm", "1 1:1")
    assert read_svmlight(path)[1].compute().tolist() == [1]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.svm", "2 1:1")
    with pytest.raises(ValueError, match="2 members; name those to read"):
        read_svmlight(path)
    assert read_svmlight(f"zip://*.svm::{path}")[1].compute().tolist() == [1, 2]


def test_the_output_of_a_spark_job(tmp_path):
    (folder := tmp_path / "out").mkdir()
    files = {"_SUCCESS": b"", "._SUCCESS.crc": b"crc\0", ".part-00000.crc": b"crc\0\xff"}
    files |= {"part-00000": CLEAN, "part-00001": b"", "part-00002.gz": gzip.compress(b"3 1:1")}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    for paths in folder, folder / "*":
        assert read_svmlight(paths)[1].compute().tolist() == [7, 12, 7, 3]
    with pytest.raises(ValueError, match="part-00001: the file is empty.*nor has any other"):
        read_svmlight([folder / "part-00001"] * 2)
    (folder / "_temporary").mkdir()
    (folder / "_temporary" / "part-00003").write_bytes(CLEAN)
    with pytest.raises(ValueError, match="has not finished"):
        read_svmlight(folder)


def test_open_files_are_read_and_left_open(tmp_path):
    (tmp_path / "rows.gz").write_bytes(gzip.compress(CLEAN))
    saved = b"\xef\xbb\xbf" + SAME["crlf"]
    with gzip.open(tmp_path / "rows.gz") as inflated:
        for file in io.BytesIO(saved), io.StringIO(saved.decode()), inflated:
            np.testing.assert_array_equal(read_svmlight(file)[0].compute().toarray(), CLEAN_ROWS)
            assert not file.closed
    with pytest.raises(ValueError, match="<stream>:2: 'x' is not"):
        read_svmlight([io.BytesIO(CLEAN), io.BytesIO(b"7 1:1\n7 x\n")])


@pytest.mark.parametrize("name", ["clean.svm", "clean.svm.gz"])
def test_a_pipe(tmp_path, name):
    os.mkfifo(pipe := tmp_path / name)
    threading.Thread(target=pipe.write_bytes, args=[SAME[name]], daemon=True).start()
    assert read_svmlight(pipe)[1].compute().tolist() == [7, 12, 7]


@pytest.mark.parametrize("line", [b"0\n", b"\n", b"# 1:1\n"])
def test_what_cannot_be_data_is_not_read_to_its_end(line):
    endless = io.BytesIO(line * (20_000_000 // len(line)))
    with pytest.raises(ValueError, match="no index:value pair in its first 6 MB"):
        read_svmlight(endless)
    assert endless.tell() < 7_000_000
