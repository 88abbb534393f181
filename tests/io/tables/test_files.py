"""Folders, archives, codecs, JSON Lines and Parquet."""

import csv
import gzip
import io
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import xcdask
from tests.tables import column, read, write
from xcdask._io.tables import files, parquet
from xcdask._io.tables.answers import AnswerFile

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CSV, ROWS = "text,label\nsaw,a b\npen,c\n", [("saw", "a b"), ("pen", "c")]
TABLE = pa.table({"text": ["saw", "pen"], "label": ["a b", "c"]})


def test_json_lines_keep_numbers_as_they_are_written_and_may_lack_keys(monkeypatch):
    monkeypatch.setattr(files, "BATCH_ROWS", 1)
    lines = '{"label": 1.10}\n\n{"Text": "saw", "label": 123456789012345678, "v": [1, 2]}\n'
    write("a.jsonl.gz", gzip.compress(lines.encode()))
    assert read("a.jsonl.gz") == [("", "1.10"), ("saw", "123456789012345678")]
    empty, vector = column(xcdask.read_table("a.jsonl.gz", numbers="v")["v"])
    assert empty is None and vector.tolist() == [1, 2]
    for names in (["title", "label"], ["text", "code"]):
        with pytest.raises(ValueError, match="has no column .* Its columns are 'label', 'Text'"):
            read("a.jsonl.gz", *names)
    with pytest.raises(ValueError, match="row 2 of the data: .* 1 numbers where other rows have 2"):
        xcdask.read_table(write("b.jsonl", '{"v": [1, 2]}\n{"v": [1]}'), numbers="v")


@pytest.mark.parametrize("end, codec", [("zst", "zstd"), ("lz4", "lz4"), ("bz2", "bz2")])
def test_codecs(end, codec):
    with pa.CompressedOutputStream(f"a.csv.{end}", codec) as file:
        file.write(CSV.encode())
    assert read(f"a.csv.{end}") == ROWS
    with pytest.raises(ValueError, match="cut short"):
        read(write(f"b.csv.{end}", Path(f"a.csv.{end}").read_bytes()[:-6]))


def test_parquet_whether_its_pages_or_the_file_are_compressed():
    pq.write_table(TABLE, file := io.BytesIO(), row_group_size=1, compression="gzip")
    for content in (file.getvalue(), gzip.compress(file.getvalue())):
        assert read(write("table.parquet.gz", content)) == ROWS
    with pytest.raises(ValueError, match="cannot be read as Parquet"):
        read(write("table.parquet", file.getvalue()[:-9]))


def test_the_parts_of_a_folder_or_a_glob_come_in_the_order_of_their_numbers():
    for name in ("_metadata", "README.md", ".part.1.parquet.crc", "part.3.csv"):
        write(f"job/{name}", "" if name.endswith("csv") else "no table")
    for number in (10, 2, 1):
        pq.write_table(pa.table({"text": [number]}), f"job/part.{number}.parquet")
    for address in ("job", "job/*.parquet", Path("job").absolute().as_uri()):
        assert read(address, label=None) == [("1",), ("2",), ("10",)]


def test_a_folder_gives_no_backup_and_skips_no_table_in_silence():
    write("years/2024.csv", CSV)
    write("years/2025.txt", CSV.replace("saw", "axe"))
    for name in ("2024.csv.bak", "2024.csv~", "2024 - Copy.csv", "old/2024.csv"):
        write(f"years/{name}", CSV)
    for address in ("years", "years/**"):
        with pytest.warns(UserWarning, match="as backups are, so not read: .* and 1 more"):
            assert [text for text, _ in read(address)] == ["saw", "pen", "axe", "pen"]
    write("other/2024.csv", CSV)
    write("other/2025.dat", CSV)
    write("other/_2026.csv", CSV)
    with pytest.warns(UserWarning, match="not read: .*2025.dat, .*_2026.csv"):
        assert read("other") == ROWS
    write("project/a.csv", CSV)
    write("project/requirements.txt", "xcdask\n")
    with pytest.warns(UserWarning, match="requirements.txt lacks the table's columns"):
        assert read("project") == ROWS


def test_a_delta_lake_is_refused():
    write("lake/_delta_log/00000000000000000000.json", '{"remove": {"path": "a.parquet"}}')
    pq.write_table(TABLE, "lake/a.parquet")
    for address in ("lake", "lake/*.parquet", ["lake/a.parquet"]):
        with pytest.raises(ValueError, match="Delta Lake.* deleted rows"):
            read(address)


def test_what_jobs_write():
    pq.write_to_dataset(TABLE, "by label", partition_cols=["label"])
    write("by label/label=c/empty.parquet", b"")
    assert read("by label") == ROWS
    with pytest.raises(ValueError, match="no column 'label'"):  # since no partition was asked for
        read(write("label=x/a.csv", CSV.replace("label", "lable")))
    assert read(write("cut.jsonl", '{"text": "a \\ud83d", "label": 1}')) == [("a \ud83d", "1")]
    write("job/part-0.json", '{"text": "unsure"}\n')
    write("job/part-1.json", '{"text": "saw", "label": "a"}\n')
    with pytest.warns(UserWarning, match="left out: 1 of them, from .*part-0"):
        assert read("job") == [("saw", "a")]
    with zipfile.ZipFile("x.zip", "w") as archive:
        archive.writestr("folder/a.csv", CSV)
        archive.writestr("b.csv", "not,this\n")
    assert read("zip://folder::x.zip") == ROWS


@pytest.mark.parametrize(
    "save",
    [
        pq.write_table,
        lambda table, path: pq.write_table(table.cast(pa.schema({"text": pa.string_view()})), path),
        lambda table, path: pq.write_table(
            table.cast(pa.schema({"text": pa.dictionary(pa.int32(), pa.string())})), path
        ),
        lambda table, path: pl.from_arrow(table).write_parquet(path),
    ],
)
@pytest.mark.slow
def test_texts_that_parquet_shares_are_inflated_a_few_at_a_time(save):
    save(pa.table({"text": [f"{row % 5} {'word ' * 10_000}" for row in range(1000)]}), "a.parquet")
    tracemalloc.start()
    table = xcdask.read_table("a.parquet", "text", memory_limit="100MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(table) == 1000 and peak < 25e6  # the texts have 50 MB


@pytest.mark.parametrize("options", [{}, {"use_dictionary": False, "data_page_version": "2.0"}])
def test_a_parquet_row_past_the_limit_is_refused_before_it_is_inflated(options, monkeypatch):
    texts = [*map(str, np.arange(5000)), "a " * 12_000_000, "b"]
    pq.write_table(pa.table({"text": texts}), "a.parquet", compression="zstd", **options)
    with pytest.raises(ValueError, match="a row of 24,0.* bytes, over the limit"):
        xcdask.read_table("a.parquet", "text")
    monkeypatch.setattr(parquet.pq.ParquetFile, "iter_batches", None)
    with pytest.raises(ValueError, match="a page or a row of 24 MB.* memory_limit"):
        xcdask.read_table("a.parquet", "text", memory_limit="70MB")


def test_formulas_stay_text_in_csv_and_as_they_are_in_parquet():
    texts = ["=1+1", " @SUM(A1)", "-2+3", "+x", "\tx", "-1", "+4.5", "a=b", 'a,"\nb', "007"]
    with pytest.warns(UserWarning, match="11 cell.* got an apostrophe"):
        AnswerFile("answers.csv.gz", False).write([pa.table({"=id": texts})] * 2)
    AnswerFile("answers.parquet", False).write([pa.table({"=id": texts})] * 2)
    with gzip.open("answers.csv.gz", "rt", newline="") as file:
        written = [cell for (cell,) in csv.reader(file)]
    assert written == ["'=id", *[*(f"'{text}" for text in texts[:5]), *texts[5:]] * 2]
    assert pq.read_table("answers.parquet")["=id"].to_pylist() == texts * 2


def test_a_write_that_fails_leaves_what_was_there():
    def failing():
        yield pa.table({"id": ["1"]})
        raise KeyboardInterrupt

    Path("answers.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        AnswerFile("answers.csv", True).write(failing())
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]
