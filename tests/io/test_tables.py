import csv
import gzip
import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xcdask._io.readers import pieces
from xcdask._io.readers.files import find_files
from xcdask._io.tables.answers import AnswerFile
from xcdask._io.tables.files import Wanted, find_tables, read_batches

CLEAN = 'sku,name,code\n007,"Drill, 1/2""\nred",NA\n123456789012345678,3" saw,1.10\n'
CELLS = {
    "sku": ["007", "123456789012345678"],
    "name": ['Drill, 1/2"\nred', '3" saw'],
    "code": ["NA", "1.10"],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cells(files, names=tuple(CELLS), **options):
    batches = [each for file in files for each in read_batches(file, Wanted(names), **options)]
    return {name: [cell for each in batches for cell in each.cells[name]] for name in names}


def read(content, name="table.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return cells(find_tables([name]), **options)


def with_separator(separator):
    return CLEAN.replace(", ", "\0").replace(",", separator).replace("\0", ", ")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        *map(with_separator, ";\t|"),
        "sep=;\n" + with_separator(";"),
        "Tools by name, code and sku,,\nname\n\n" + CLEAN,
        CLEAN.replace("NA\n", "NA\n\n,,\n \n , ,\n,\n") + ",,\n\n",
        CLEAN.replace("sku,name,code", ' SKU\xa0, "Name",Code '),
        CLEAN.replace("NA\n", "NA\nsku,name,code\n"),
        CLEAN.replace("code\n", 'code,"un\nused"\n').replace("NA", "NA,").replace(".10", ".10,"),
    ],
)
def test_a_table_as_spreadsheets_save_it(text):
    assert read(text) == CELLS


@settings(deadline=None, max_examples=40)
@given(st.lists(st.text('a,"\n ', max_size=8), min_size=1, max_size=20), st.integers(12, 40))
def test_rows_may_cross_the_pieces_anywhere(texts, length):
    csv.writer(file := io.StringIO()).writerows([("n", "name"), *enumerate(texts)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_LENGTH", length)
        found = cells(find_files(io.BytesIO(file.getvalue().encode()), None), ["name"])
    assert found == {"name": texts}


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "is empty"),
        (
            CLEAN.replace("name", "title"),
            "no column 'name'. Its columns are 'sku', 'title', 'code'",
        ),
        ("Tools\na;b\n", "Its columns are 'a', 'b'"),
        (CLEAN.replace("code", "code,code"), "2 columns named 'code'"),
        (CLEAN + "3,saw, blue,7\n", r"csv:5: the row '3,saw, blue,7' has 4 cells.* Quote a cell"),
        (CLEAN + "Total: 2\n", "csv:5: .* 1 cells.* a note or a total"),
        (CLEAN + '3,"saw,7\n4,"axe",8\n', "csv:5: the cell '\"saw,7' starts with a quotation mark"),
        (CLEAN + '3,saw,"7\n4,axe,8\n', "csv:5: .* starts with a quotation mark"),
        ((CLEAN + "3,é,7\n").encode("cp1252"), "csv:5: .* save the file as UTF-8"),
        (CLEAN.encode("utf-16-le"), "csv:1: .* save the file as UTF-8"),
        ('[{"sku": 1},\n{"sku": 2}]', "csv:1: .* one object on each line"),
        ('{"sku": 1, "name": "", "code": 1}\n{"Name": ""}', "'name' in some lines, and 'Name'"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_file_that_quotes_nothing():
    found = read('sku\tname\tcode\n1\t"Best" saw\t"\n', quoting=False)
    assert found == {"sku": ["1"], "name": ['"Best" saw'], "code": ['"']}


def test_json_lines_keep_numbers_as_they_are_written():
    rows = [
        json.dumps(dict(zip(CELLS, row, strict=True))) for row in zip(*CELLS.values(), strict=True)
    ]
    text = (
        "\n\n".join(rows)
        .replace('"1.10"', "1.10")
        .replace('"123456789012345678"', "123456789012345678")
    )
    assert read(gzip.compress(text.encode()), "table.jsonl.gz") == CELLS


def test_parquet_whether_its_pages_or_the_file_are_compressed():
    pq.write_table(pa.table(CELLS), file := io.BytesIO(), row_group_size=1, compression="gzip")
    for content in (file.getvalue(), gzip.compress(file.getvalue())):
        assert read(content, "table.parquet.gz") == CELLS
    with pytest.raises(ValueError, match="cannot be read as Parquet"):
        read(file.getvalue()[:-9], "table.parquet")


def test_the_parts_of_a_folder_or_a_glob_come_in_the_order_of_their_numbers():
    Path("job").mkdir()
    for number in (10, 2, 1):
        pq.write_table(pa.table({"sku": [number]}), f"job/part.{number}.parquet")
    for name in ("_metadata", "README.md", ".part.1.parquet.crc"):
        Path("job", name).write_text("no table")
    for address in ("job", "job/*.parquet", Path("job").absolute().as_uri()):
        assert cells(find_tables([address]), ["sku"]) == {"sku": [1, 2, 10]}


def test_formulas_stay_text_in_csv_and_as_they_are_in_parquet():
    texts = ["=1+1", " @SUM(A1)", "-2+3", "+x", "\tx", "-1", "+4.5", "a=b", 'a,"\nb', "007"]
    for name in ("answers.csv.gz", "answers.parquet"):
        AnswerFile(name, False).write([pa.table({"=id": texts})] * 2)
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
